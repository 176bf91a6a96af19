"""Any non-local prior as a PyMC variable."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import rv_size_is_none

from pymc_heckbvs.design.information import BOUNDLESS, Information
from pymc_heckbvs.priors import NonLocalPrior
from pymc_heckbvs.support.arrays import Floats, Graph

_STEP = 0.01


def non_local(
    name: str,
    prior: NonLocalPrior,
    equation: str,
    terms: Sequence[Hashable | None],
    information: Information = BOUNDLESS,
    precision: Floats | None = None,
    **kwargs: Any,
) -> Graph:
    """Add one equation's standardised coefficients, whose terms have these labels.

    Those labelled None are jointly normal instead, with this `precision`.
    """
    membership = pd.get_dummies(list(terms), dtype=float).to_numpy()
    widths, others = membership.sum(axis=0), np.eye(len(terms))[~membership.any(axis=1)]
    densities = [prior.term_density(equation, int(k), information) for k in widths]
    g, variance, log_constants = np.transpose(densities)
    root = np.linalg.cholesky(np.eye(0) if precision is None else precision)
    constant = log_constants.sum() + np.log(root.diagonal() / math.sqrt(2 * math.pi)).sum()

    def log_density(squares: Graph) -> Graph:
        normal = -0.5 * (squares / variance + widths * np.log(2 * math.pi * variance))
        return normal + prior.log_factor(squares / widths, g, widths)

    def logp(value: Graph, zeros: Graph) -> Graph:
        whitened = value @ (others.T @ root)
        return constant + log_density(value**2 @ membership).sum(-1) - 0.5 * (whitened**2).sum(-1)

    def draw(zeros: Graph, size: Graph) -> Graph:
        """A uniform direction, and a length from its density on a fine grid of logarithms."""
        batch = () if rv_size_is_none(size) else tuple(size)
        grid = pt.as_tensor(np.log(g * widths) / 2 + _STEP * np.arange(-600, 1400)[:, None])
        chances = pt.special.softmax(widths * grid + log_density(pt.exp(2 * grid)), axis=0)
        cell = pm.Categorical.dist(chances.T, size=(*batch, len(g)))
        length = pt.exp(grid[0] + _STEP * pm.Uniform.dist(cell - 0.5, cell + 0.5))
        normal = pm.Normal.dist(size=(*batch, len(terms)))
        own = normal * (length / pt.sqrt(normal**2 @ membership) @ membership.T)
        return own + normal @ (others.T @ np.linalg.solve(root, others))

    def support_point(rv: Graph, size: Graph, zeros: Graph) -> Graph:
        return pt.full(rv.shape, membership @ np.sqrt(2 * g))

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
