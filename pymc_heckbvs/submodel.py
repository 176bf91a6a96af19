"""One choice of terms for the two equations."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

from pymc_heckbvs.arrays import Mask
from pymc_heckbvs.design.names import find_terms
from pymc_heckbvs.errors import ScoringError, SearchWarning

if TYPE_CHECKING:
    from pymc_heckbvs.model import HeckmanBVS


@dataclass(frozen=True, repr=False)
class Submodel:
    """The terms of each equation, in the formulas' order. Both also have an intercept."""

    model: HeckmanBVS
    outcome: tuple[str, ...]
    selection: tuple[str, ...]

    @classmethod
    def of(cls, model: HeckmanBVS, mask: Mask) -> Submodel:
        terms = list(compress(model.terms, mask))
        outcome, selection = (
            tuple(name for e, name in terms if e == equation)
            for equation in ("outcome", "selection")
        )
        return cls(model, outcome, selection)

    def log_marginal(self, method: str = "integrated") -> float:
        """Return the log marginal likelihood, with all constants and in the outcome's units.

        `method` is "integrated" or "laplace", as in `HeckmanBVS.search`. A model with
        collinear columns gives minus infinity.
        """
        mask = find_terms({"outcome": self.outcome, "selection": self.selection}, self.model.terms)
        evidence = self.model._evidence(method)
        value = evidence.log_marginal(mask)
        if evidence.rough:
            doubt = "The posterior is far from normal, so this value may be off by 1 or more."
            warnings.warn(doubt, SearchWarning, stacklevel=2)
        if math.isnan(value):
            raise ScoringError(f"The {method} marginal likelihood of {self!r} did not converge.")
        return value

    def __repr__(self) -> str:
        return f"Submodel(outcome={self.outcome!r}, selection={self.selection!r})"
