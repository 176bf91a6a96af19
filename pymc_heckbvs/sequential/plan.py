"""What stays the same from look to look."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from pymc_heckbvs.base_model import VariableSelection
from pymc_heckbvs.design import blanks, formulas
from pymc_heckbvs.errors import InputError, require_between, require_choice, require_count
from pymc_heckbvs.linear.model import LinearBVS
from pymc_heckbvs.model import HeckmanBVS
from pymc_heckbvs.priors import CoefficientPrior, ModelPrior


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

    def model_of(self, table: pd.DataFrame) -> VariableSelection:
        names = "prior", "model_prior", "force", "max_terms", "missing", "auxiliary"
        options = {name: getattr(self, name) for name in names}
        if self.selection is None:
            return LinearBVS(self.outcome, table, **options)
        return HeckmanBVS(self.outcome, self.selection, table, **options)
