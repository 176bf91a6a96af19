"""What stays the same from look to look."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pymc_heckbvs.design import blanks, build_design, formulas
from pymc_heckbvs.design.names import listed_names
from pymc_heckbvs.design.sides import read_sides
from pymc_heckbvs.engines.choice import engine_for
from pymc_heckbvs.engines.engine import Engine
from pymc_heckbvs.priors import (
    BetaCorrelation,
    CoefficientPrior,
    GammaScale,
    ModelPrior,
    Priors,
    ReferenceScale,
)
from pymc_heckbvs.priors.names import resolve
from pymc_heckbvs.priors.recipes import usual_priors
from pymc_heckbvs.support.errors import InputError, require_between, require_choice, require_count
from pymc_heckbvs.support.seeds import whole_seed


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

    @classmethod
    def of(cls, **given: Any) -> Plan:
        """Fill in the defaults that depend on the kind of model, and resolve names."""
        is_linear, auxiliary = given["selection"] is None, given["auxiliary"]
        if not isinstance(given["selection"], str | None):
            raise InputError("selection must be a formula. Give the rows to update() or replay().")
        defaults = usual_priors(is_linear) | {"start": 20 if is_linear else 100}
        given |= {name: value for name, value in defaults.items() if given[name] is None}
        if given["confidence_set"] == "auto":
            given["confidence_set"] = "e-process" if is_linear else None
        resolved = {
            "prior": resolve("prior", "coefficients", given["prior"]),
            "model_prior": resolve("model_prior", "models", given["model_prior"]),
            "force": tuple(listed_names(given["force"])),
            "auxiliary": (auxiliary,) if isinstance(auxiliary, str) else tuple(auxiliary),
            "random_seed": whole_seed(given["random_seed"]),
        }
        return cls(**given | resolved)

    def require_safe(self, columns: Collection[str]) -> None:
        """Read the formulas as those of a saved analysis are read at each look."""
        reading = self.reading._replace(is_trusted=False)
        read_sides(self.outcome, self.selection, self.auxiliary, columns, reading)

    def engine_of(self, table: pd.DataFrame) -> Engine:
        given = self.outcome, self.selection, table, self.missing, self.auxiliary
        design = build_design(*given, real=self.real, reading=self.reading)
        scale = ReferenceScale() if self.selection is None else GammaScale()
        priors = Priors(self.prior, scale, BetaCorrelation(), self.model_prior)
        return engine_for(design, priors, self.force, self.max_terms)
