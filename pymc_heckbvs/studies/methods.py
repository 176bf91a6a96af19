"""The ways of selecting that a study can compare."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from pymc_heckbvs.api.result import Result
from pymc_heckbvs.api.submodel import Submodel
from pymc_heckbvs.models.heckman import HeckmanBVS
from pymc_heckbvs.priors.recipes import PAPER, usual_priors
from pymc_heckbvs.support.errors import require_choice

type Selector = Callable[[pd.DataFrame, int], Result | Submodel]


@dataclass(frozen=True)
class Method:
    """Build a Heckman model of `y` and `s` on all other columns, and call one of its methods.

    Parameters
    ----------
    call
        "search", "spike_and_slab" or "adaptive_lasso".
    model
        Arguments of `HeckmanBVS`, such as ``{"prior": "g"}``.
    options
        Arguments of the call, such as ``{"tolerance": 0.02}``.
    """

    call: str = "search"
    model: Mapping[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_choice("call", self.call, ("search", "spike_and_slab", "adaptive_lasso"))
        object.__setattr__(self, "model", dict(self.model))

    def spelled_out(self) -> Method:
        """Name each way in which a search departs from the paper, since defaults can change."""
        if self.call != "search":
            return self
        model = usual_priors(is_linear=False) | dict(self.model)
        return replace(self, model={k: v for k, v in model.items() if (k, v) not in PAPER.items()})

    def __call__(self, data: pd.DataFrame, seed: int) -> Result:
        formulas: dict[str, Any] = {"outcome": "y ~ .", "selection": "s ~ ."}
        model = HeckmanBVS(data=data, **{**formulas, **self.model})
        # The study keeps every core busy with other replicates.
        quietly = {"random_seed": seed, "cores": 1, "progressbar": False}
        options = self.options if self.call == "adaptive_lasso" else quietly | self.options
        result: Result = getattr(model, self.call)(**options)
        return result


NAMED = {
    "default": Method(),
    "paper": Method(model=PAPER),
    "non-local": Method(model=PAPER, options={"marginal": "laplace"}),
    "local": Method(model={**PAPER, "prior": "g"}, options={"marginal": "laplace"}),
    "spike-and-slab": Method("spike_and_slab"),
    "adaptive-lasso": Method("adaptive_lasso"),
}
