"""Any non-local prior as a PyMC variable."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from pymc_heckbvs.arrays import Floats, Graph
from pymc_heckbvs.priors import NonLocalPrior


def non_local(
    name: str, prior: NonLocalPrior, equation: str, terms: Sequence[Hashable], **kwargs: Any
) -> Graph:
    """Add one equation's standardised coefficients, whose terms have these labels."""
    g, membership = prior.dispersion(equation), pd.get_dummies(list(terms), dtype=float).to_numpy()
    widths = membership.sum(axis=0).astype(int).tolist()
    constant = sum(prior.log_constant(g, width) for width in widths)

    def logp(value: Graph) -> Graph:
        normal = pm.logp(pm.Normal.dist(0.0, math.sqrt(prior.normal_variance(g))), value)
        factors = prior.log_factor(value**2 @ membership / widths, g, np.array(widths, float))
        return constant + normal.sum(-1) + factors.sum(-1)

    def random(rng: np.random.Generator, size: tuple[int, ...] | None) -> Floats:
        direction = rng.standard_normal((*(size or ()), len(terms)))
        squares = np.stack([prior.draw_squares(k, size or (), rng) for k in widths], axis=-1)
        return np.asarray(
            direction * np.sqrt(g * squares / (direction**2 @ membership) @ membership.T)
        )

    def support_point(rv: Graph, size: Graph, *unused: Graph) -> Graph:
        return pt.full(rv.shape, math.sqrt(2 * g))

    return pm.CustomDist(
        name,
        np.zeros(len(terms)),  # gives PyMC the shape
        logp=lambda value, _: logp(value),
        random=lambda _, rng, size: random(rng, size),
        support_point=support_point,
        signature="(k)->(k)",
        **kwargs,
    )
