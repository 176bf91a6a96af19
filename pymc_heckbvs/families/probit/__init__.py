"""A binary outcome under selection (Van de Ven and Van Praag 1981)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pymc_heckbvs.families.family import FAMILIES, Family
from pymc_heckbvs.families.normal import NORMAL
from pymc_heckbvs.support.arrays import Floats, Graph


class Probit(Family):
    name, description, errors_are, index_is = "probit", "binary outcome", "normal", "probit"
    densities, means = f"{__name__}.density", f"{__name__}.means"
    is_binary, has_scale = True, False
    mean_is = "prevalence", "prevalence"

    def location_and_scale(self, y: Floats) -> tuple[float, float]:
        return 0.0, 1.0

    def observed(self, latent: Floats) -> Floats:
        return (latent > 0).astype(float)

    def draw_errors(
        self, index: Floats, rho: Floats, shapes: Floats, selected: bool, rng: np.random.Generator
    ) -> Floats:
        return NORMAL.draw_errors(index, rho, shapes, selected, rng)

    def from_normal(
        self, errors: Floats, shapes: Mapping[str, float], rng: np.random.Generator
    ) -> Floats:
        return errors

    def distribution(self, name: str, *parameters: Graph, **options: Any) -> Graph:
        from pymc_heckbvs.families.distributions import HeckmanProbit

        return HeckmanProbit(name, *parameters, **options)

    def describe_units(self, has_selection: bool) -> str:
        return "Both equations are on the probit scale, and rho is their errors' correlation."


PROBIT = FAMILIES[Probit.name]
