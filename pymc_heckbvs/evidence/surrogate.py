"""Approximate marginal likelihoods that never touch the data.

Around an anchor model, the log posterior of all candidate columns is expanded to
second order at eight values of z = atanh ρ, one in each lane. Any other model is then
a Gaussian integral over its own columns, which takes microseconds.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pymc_heckbvs.arrays import Floats, Indices, Mask
from pymc_heckbvs.compiled.jit import entry_point, kernel
from pymc_heckbvs.compiled.lanes import WIDTH, Lanes, aligned_zeros, as_lanes, lane_maximum, lane_sum
from pymc_heckbvs.evidence.coefficient_prior import ColumnPrior, list_columns, log_prior_constant, term_start
from pymc_heckbvs.evidence.conditional import laplace_node, matched_node
from pymc_heckbvs.evidence.expansion import expand, new_fit, new_quadratic
from pymc_heckbvs.evidence.gaussian import entry, invert, multiply, take_block
from pymc_heckbvs.evidence.moments import absorb_factor
from pymc_heckbvs.evidence.problem import Problem


class Surrogate(NamedTuple):
    """Each array but the prior has one entry for each anchor. A model uses the nearest."""

    prior: ColumnPrior
    anchors: Mask
    expansions: Floats  # the negated Hessian, with the gradient at zero as its last row
    log_weights: Floats  # of the values of z
    offsets: Floats  # added for each term in which a model differs from the anchor


class Workspace(NamedTuple):
    columns: Indices
    prior_block: Floats
    covariance: Floats
    vectors: Floats


def new_workspace(prior: ColumnPrior) -> Workspace:
    size = len(prior.term) | 1  # rows of odd length do not compete for cache sets
    return Workspace(
        np.zeros(size, dtype=np.int64), np.zeros((size, size)), aligned_zeros(size, size), aligned_zeros(size + 2, size)
    )


def join(parts: list[Surrogate]) -> Surrogate:
    _, *fields = zip(*parts, strict=True)
    anchors, expansions, log_weights, offsets = fields
    stacked = aligned_zeros(sum(map(len, expansions)), expansions[0][0].size // WIDTH)
    stacked = np.concatenate(expansions, out=stacked.reshape(-1, *expansions[0].shape[1:]))
    return Surrogate(parts[0].prior, np.concatenate(anchors), stacked, np.concatenate(log_weights), np.concatenate(offsets))


def around(problem: Problem, model: Mask, z: Floats, log_mass: Floats) -> Surrogate:
    """Expand around a model whose marginal likelihood has the masses `log_mass` at `z`."""
    size, log_marginal = len(problem.columns), np.logaddexp.reduce(log_mass)
    # In the angle asin ρ the posterior is bounded and smooth up to the ends.
    angles, weights = _gauss_rule(np.arctan(np.sinh(z)), np.exp(log_mass - log_marginal))
    expansions = aligned_zeros(size + 1, size)[None]
    _expand_all_columns(problem, model, np.arcsinh(np.tan(angles)), expansions[0])
    log_weights = log_marginal + np.log(weights)
    surrogate = Surrogate(problem.prior, model[None].copy(), expansions, log_weights[None], np.zeros((1, len(model))))
    _subtract_anchor(surrogate, new_workspace(problem.prior))
    return surrogate


def _gauss_rule(points: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """Return the Gauss nodes and weights of a discrete distribution (Golub and Welsch 1969)."""
    basis, centre, spread = [np.sqrt(masses)], [], []
    for _ in range(WIDTH):
        following = points * basis[-1]
        centre.append(following @ basis[-1])
        for _ in range(2):  # once does not leave it orthogonal in floating point
            following -= (basis @ following) @ np.array(basis)
        spread.append(np.linalg.norm(following))
        basis.append(following / spread[-1])
    nodes, vectors = linalg.eigh_tridiagonal(centre, spread[:-1])
    return nodes.clip(points.min(), points.max()), np.maximum(vectors[0] ** 2, 1e-300)


@entry_point
def _expand_all_columns(problem: Problem, model: Mask, z: Floats, expansions: Floats) -> None:
    fit, size = new_fit(problem, model), len(problem.columns)
    wide, own = new_quadratic(problem, np.arange(size)), fit.quadratic.columns
    for lane in range(WIDTH):
        laplace_node(problem, fit, z[lane], 0.05)
        matched_node(problem, fit, z[lane], 0.01)
        expand(problem, fit, z[lane], 0.5, wide)
        for i in range(size):
            expansions[size, i, lane] = wide.gradient[i]
            for k in range(len(own)):
                expansions[size, i, lane] += entry(wide.curvature, i, own[k]) * fit.point[k]
            for j in range(i + 1):
                expansions[i, j, lane] = wide.curvature[i, j]


@entry_point
def _subtract_anchor(surrogate: Surrogate, work: Workspace) -> None:
    as_lanes(surrogate.log_weights)[0] -= _log_masses(surrogate, work, np.int64(0), surrogate.anchors[0])


@kernel
def _log_masses(surrogate: Surrogate, work: Workspace, anchor: int, model: Mask) -> Lanes:
    """Return the model's log mass at each of the anchor's values of z, less a constant."""
    prior, columns, expansion = surrogate.prior, work.columns, as_lanes(surrogate.expansions)[anchor]
    covariance, vectors = as_lanes(work.covariance), as_lanes(work.vectors)
    gradient, mean, size = vectors[0], vectors[1], list_columns(prior, model, columns)
    take_block(expansion, columns, size, covariance)
    for i in range(size):
        gradient[i] = expansion[-1, columns[i]]
    total = log_prior_constant(prior, columns, size, work.prior_block) - 0.5 * invert(covariance, size, mean)
    total += 0.5 * multiply(covariance, size, gradient, mean)
    while size > 0:  # from the last term back, so that only the leading block needs updating
        start = term_start(prior, columns, size - 1)
        if prior.dispersion[columns[start]] > 0.0:
            total += absorb_factor(mean, covariance, start, (start, size), prior.dispersion[columns[start]], vectors[2:])
        size = start
    return total


@kernel
def approximate_log_marginal(surrogate: Surrogate, work: Workspace, model: Mask) -> float:
    """Return minus infinity for a singular model."""
    nearest, least_distance, offset = 0, len(model) + 1, 0.0
    for anchor in range(len(surrogate.anchors)):
        distance, total = 0, 0.0
        for j in range(len(model)):
            if model[j] != surrogate.anchors[anchor, j]:
                distance, total = distance + 1, total + surrogate.offsets[anchor, j]
        if distance < least_distance:
            nearest, least_distance, offset = anchor, distance, total
    log_masses = as_lanes(surrogate.log_weights)[nearest] + _log_masses(surrogate, work, nearest, model)
    highest = lane_maximum(log_masses)
    value = offset + highest + math.log(lane_sum(math.exp(log_masses - highest)))
    return -math.inf if math.isnan(value) else value
