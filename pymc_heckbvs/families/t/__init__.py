"""Bivariate t errors (Marchenko and Genton 2012)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from pymc_heckbvs.families.family import FAMILIES, Family, Shape
from pymc_heckbvs.support.arrays import Floats, Graph


def degrees_of_freedom(exp_shape: Any) -> Any:
    """The shape is standard normal, so ν is between 2.4 and 72 with probability 0.95."""
    return 1 + 10 * exp_shape


class StudentT(Family):
    name, description, errors_are, index_is = "t", "Student-t errors", "t", "t"
    densities, means = f"{__name__}.density", f"{__name__}.means"
    shapes = (
        Shape(
            "nu",
            degrees_of_freedom,
            bounds=(1, None),
            prior="log((nu - 1)/10) ~ N(0, 1)",
            meaning="The errors have nu degrees of freedom.",
            limits=("1, the least allowed", "infinity, which is normal errors"),
        ),
    )
    is_scale_mixture, has_heavy_tails, tails_rival = True, True, "normal"

    def draw_errors(
        self, index: Floats, rho: Floats, shapes: Floats, selected: bool, rng: np.random.Generator
    ) -> Floats:
        nu, side = shapes[:, 0], 1.0 if selected else -1.0
        share = np.exp(-rng.standard_exponential(index.shape)) * special.stdtr(nu, side * index)
        selection_error = -side * special.stdtrit(nu, share)
        spread = np.sqrt((nu + selection_error**2) / (nu + 1))
        independent = spread * rng.standard_t(nu + 1, index.shape)
        return rho * selection_error + np.sqrt(1 - rho**2) * independent

    def from_normal(
        self, errors: Floats, shapes: Mapping[str, float], rng: np.random.Generator
    ) -> Floats:
        return errors * np.sqrt(shapes["nu"] / rng.chisquare(shapes["nu"], errors.shape[1]))

    def distribution(self, name: str, *parameters: Graph, **options: Any) -> Graph:
        from pymc_heckbvs.families.distributions import HeckmanT

        return HeckmanT(name, *parameters, **options)


T = FAMILIES[StudentT.name]
