"""A Heckman model's posterior at a few values of z, as strata for importance sampling."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from pymc_heckbvs.evidence.correlation.normal_slices import PosteriorOfZ, Slice, slices
from pymc_heckbvs.evidence.importance.correction import Stratum
from pymc_heckbvs.evidence.importance.proposal import Proposal
from pymc_heckbvs.posterior.density import density_of, log_posteriors
from pymc_heckbvs.posterior.linear_algebra import symmetric
from pymc_heckbvs.posterior.newton import expansion_at
from pymc_heckbvs.posterior.problem import Problem, only_rows
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Mask


def strata(problem: Problem, model: Mask, posterior: PosteriorOfZ, count: int) -> list[Stratum]:
    """They are the integral's own nodes at so many quantiles. Each stands for its neighbours."""
    z, heights, _ = np.unique(posterior.nodes, axis=0).T
    masses = softmax(heights) * np.gradient(z)
    quantiles = (np.arange(count) + 0.5) / count * masses.sum()
    chosen = np.unique(np.searchsorted(masses.cumsum(), quantiles))
    shares = np.bincount(np.abs(z[:, None] - z[chosen]).argmin(axis=1), masses / masses.sum())
    pieces = slices(problem, model, z[chosen], np.flatnonzero(problem.prior.term < 0), True)
    return [
        Stratum(share, _near(problem, model, piece, height), proposal_for(problem, piece))
        for share, height, piece in zip(shares, heights[chosen], pieces, strict=False)
        if math.isfinite(piece.node.log_density)
    ]


def proposal_for(problem: Problem, piece: Slice) -> Proposal:
    return Proposal(piece.node.mean, piece.covariance, problem.prior.has_own_factor(piece.columns))


def given_z(problem: Problem, model: Mask, z: float) -> Callable[[Floats], Floats]:
    """Return the log posterior of rows of points that lack z."""
    density = density_of(problem, model)

    def log_density(others: Floats) -> Floats:
        points = np.full((len(others), density.places.z + 1), z)
        points[:, :-1] = others
        return log_posteriors(problem, density, points)

    return log_density


def _near(problem: Problem, model: Mask, piece: Slice, height: float) -> Callable[[Floats], Floats]:
    """As `given_z`, less `height`, at a cost that does not grow with the rows.

    The most skewed rows count exactly. The rest are all but quadratic, and count by their Taylor
    expansion about the slice's mean.
    """
    if problem.y.size <= 1.5 * tuning.EXACT_ROWS:
        exact = given_z(problem, model, piece.node.z)
        return lambda points: exact(points) - height
    skewed = only_rows(problem, np.argsort(-piece.row_skewness, kind="stable")[: tuning.EXACT_ROWS])
    (value, whole), (own_value, own) = (
        expansion_at(rows, model, np.append(piece.node.mean, piece.node.z))
        for rows in (problem, skewed)
    )
    gradient = (whole.gradient - own.gradient)[:-1]
    curvature = symmetric(whole.curvature - own.curvature)[:-1, :-1]
    exact, rest = given_z(skewed, model, piece.node.z), value - own_value - height

    def log_density(points: Floats) -> Floats:
        step = points - piece.node.mean
        return exact(points) + rest + np.einsum("ij,ij->i", gradient - step @ curvature / 2, step)

    return log_density
