"""Any non-local prior as a PyMC variable."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import rv_size_is_none

from pymc_heckbvs.arrays import Graph
from pymc_heckbvs.priors import NonLocalPrior

_STEP = 0.01


def non_local(
    name: str, prior: NonLocalPrior, equation: str, terms: Sequence[Hashable], **kwargs: Any
) -> Graph:
    """Add one equation's standardised coefficients, whose terms have these labels."""
    g, membership = prior.dispersion(equation), pd.get_dummies(list(terms), dtype=float).to_numpy()
    widths = membership.sum(axis=0)
    constant = sum(prior.log_constant(g, int(width)) for width in widths)

    def log_density(squares: Graph, width: Graph) -> Graph:
        variance = prior.normal_variance(g)
        normal = -0.5 * (squares / variance + width * math.log(2 * math.pi * variance))
        return normal + prior.log_factor(squares / width, g, width)

    def logp(value: Graph, zeros: Graph) -> Graph:
        return constant + log_density(value**2 @ membership, widths).sum(-1)

    def draw(zeros: Graph, size: Graph) -> Graph:
        """A uniform direction, and a length from its density on a fine grid of logarithms."""
        batch, k = () if rv_size_is_none(size) else tuple(size), widths[:, None]
        grid = pt.as_tensor(np.log(g * k) / 2 + _STEP * np.arange(-600, 1400))
        chances = pt.special.softmax(k * grid + log_density(pt.exp(2 * grid), k), axis=-1)
        cell = pm.Categorical.dist(chances, size=(*batch, len(k)))
        length = pt.exp(grid[:, 0] + _STEP * pm.Uniform.dist(cell - 0.5, cell + 0.5))
        direction = pm.Normal.dist(size=(*batch, len(terms)))
        return direction * (length / pt.sqrt(direction**2 @ membership) @ membership.T)

    def support_point(rv: Graph, size: Graph, zeros: Graph) -> Graph:
        return pt.full(rv.shape, math.sqrt(2 * g))

    zeros = np.zeros(len(terms))  # gives PyMC the shape
    return pm.CustomDist(
        name,
        zeros,
        dist=draw,
        logp=logp,
        support_point=support_point,
        signature="(k)->(k)",
        **kwargs,
    )
