"""What stays the same from look to look."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pymc_heckbvs.base_model import VariableSelection
from pymc_heckbvs.design import blanks, build_design, formulas
from pymc_heckbvs.design.names import find_terms
from pymc_heckbvs.design.sides import read_sides
from pymc_heckbvs.errors import InputError, require_between, require_choice, require_count
from pymc_heckbvs.linear.model import LinearBVS
from pymc_heckbvs.model import HeckmanBVS
from pymc_heckbvs.priors import (
    BetaCorrelation,
    CoefficientPrior,
    GammaScale,
    ModelPrior,
    Priors,
    ReferenceScale,
)


@dataclass(frozen=True)
class Plan:
    """The arguments of `SequentialBVS`, which documents them."""

    outcome: str
    selection: str | None
    alpha: float
    confidence_set: str | None
    rate: float
    start: int
    prior: CoefficientPrior
    model_prior: ModelPrior
    force: tuple[Any, ...]
    max_terms: int | None
    missing: str
    auxiliary: tuple[str, ...]
    tolerance: float
    random_seed: int
    real: tuple[float, ...] = ()  # as the rows so far have declared
    reading: formulas.Reading = formulas.TYPED

    def __post_init__(self) -> None:
        formulas.split(self.outcome, "outcome")
        require_between("alpha", self.alpha, high=1)
        require_between("rate", self.rate)
        require_between("tolerance", self.tolerance, high=1)
        require_count("start", self.start)
        require_choice("missing", self.missing, blanks.CHOICES)
        if self.confidence_set is not None:
            require_choice("confidence_set", self.confidence_set, ("e-process", "arnold-ly"))
            if self.selection is not None:
                raise InputError(
                    "No confidence set is known to keep its coverage in a Heckman model. Leave "
                    "confidence_set out, to follow the inclusion probabilities alone."
                )

    def require_safe(self, columns: Collection[str]) -> None:
        """Read the formulas as those of a saved analysis are read at each look."""
        reading = self.reading._replace(is_trusted=False)
        read_sides(self.outcome, self.selection, self.auxiliary, columns, reading)

    def model_of(self, table: pd.DataFrame) -> VariableSelection:
        given = self.outcome, self.selection, table, self.missing, self.auxiliary
        design = build_design(*given, real=self.real, reading=self.reading)
        is_linear = self.selection is None
        scale = ReferenceScale() if is_linear else GammaScale()
        return (LinearBVS if is_linear else HeckmanBVS)._of(
            design,
            Priors(self.prior, scale, BetaCorrelation(), self.model_prior),
            find_terms(self.force, [term.key for term in design.terms]),
            self.max_terms,
        )
