"""Heckman's (1979) bivariate normal errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from pymc_heckbvs.families.family import FAMILIES, Family
from pymc_heckbvs.support.arrays import Floats, Graph


class Normal(Family):
    name, description, errors_are = "normal", "normal errors", "normal"
    densities, means = f"{__name__}.density", f"{__name__}.means"
    predictions = (*Family.predictions, *(f"exp_{kind}" for kind in Family.predictions[:4]))
    features = frozenset(
        {"blanks", "natural_scale", "two_step()", "spike_and_slab()", "adaptive_lasso()"}
    )
    tails_rival = "t"
    skews_one_way, resists_outliers = True, False
    sigma_is, index_is = "standard deviation", "probit"

    def draw_errors(
        self, index: Floats, rho: Floats, shapes: Floats, selected: bool, rng: np.random.Generator
    ) -> Floats:
        side, log_uniform = 1.0 if selected else -1.0, -rng.standard_exponential(index.shape)
        selection_error = -side * special.ndtri_exp(log_uniform + special.log_ndtr(side * index))
        return rho * selection_error + np.sqrt(1 - rho**2) * rng.standard_normal(index.shape)

    def from_normal(
        self, errors: Floats, shapes: Mapping[str, float], rng: np.random.Generator
    ) -> Floats:
        return errors

    def distribution(self, name: str, *parameters: Graph, **options: Any) -> Graph:
        from pymc_heckbvs.families.distributions import Heckman

        return Heckman(name, *parameters, **options)

    def describe(self) -> dict[str, str]:
        return {}  # it goes without saying


NORMAL = FAMILIES[Normal.name]
