"""Approximate marginal likelihoods that never touch the data.

Around an anchor model, the log posterior of all candidate columns is expanded to
second order at eight values of z = atanh ρ, one in each lane. Any other model is then
a Gaussian integral over its own columns, which takes microseconds.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pymc_heckbvs.compiled.jit import entry_point, inlined, kernel
from pymc_heckbvs.compiled.lanes import (
    WIDTH,
    LaneArray,
    Lanes,
    aligned_zeros,
    as_lanes,
    if_negative,
    lane_maximum,
    lane_sum,
)
from pymc_heckbvs.evidence.correlation.normal_slices import PosteriorOfZ, Slice, gauss_rule, slices
from pymc_heckbvs.evidence.non_local.factor_means import absorb_factor, absorb_tails
from pymc_heckbvs.posterior.column_prior import (
    COLLINEAR,
    ColumnPrior,
    has_tails,
    list_columns,
    log_prior_constant,
    term_start,
)
from pymc_heckbvs.posterior.linear_algebra import invert, multiply, take_block
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Indices, Mask


class Surrogate(NamedTuple):
    """Each array but the prior has one entry for each anchor."""

    prior: ColumnPrior
    anchors: Mask
    expansions: Floats  # the negated Hessian, with the gradient at zero as its last row
    log_weights: Floats  # of the values of z
    by_term: Floats  # added for each term in which a model differs from the anchor
    by_distance: Floats  # added for the number of such terms


class Workspace(NamedTuple):
    columns: Indices
    prior_block: Floats
    covariance: Floats
    vectors: Floats


def new_workspace(prior: ColumnPrior) -> Workspace:
    size = len(prior.term) | 1  # rows of odd length do not compete for cache sets
    return Workspace(
        np.zeros(size, dtype=np.int64),
        np.zeros((size, size)),
        aligned_zeros(size, size),
        aligned_zeros(2 + size + 2, size),  # the gradient, the mean and `room_for_factors`
    )


def join(parts: list[Surrogate]) -> Surrogate:
    prior, *fields = zip(*parts, strict=True)
    anchors, expansions, *rest = fields
    size = len(prior[0].term)
    stacked = aligned_zeros(sum(map(len, anchors)) * (size + 1), size).reshape(
        -1, size + 1, size, WIDTH
    )
    return Surrogate(
        prior[0],
        np.concatenate(anchors),
        np.concatenate(expansions, out=stacked),
        *map(np.concatenate, rest),
    )


def around(problem: Problem, model: Mask, posterior: PosteriorOfZ) -> Surrogate:
    """Expand around a model, so that the surrogate gives it the total mass of `posterior`."""
    return anchored(problem.prior.of_terms(), model, *lanes_around(problem, model, posterior))


def lanes_around(
    problem: Problem, model: Mask, posterior: PosteriorOfZ
) -> tuple[list[Floats], Floats]:
    """Return each lane's expansion, and the model's log mass in it."""
    z, weights = gauss_rule(posterior)
    pieces = list(slices(problem, model, z, problem.places.columns))
    expansions = [expansion_of(problem, piece) for piece in pieces]
    varies = problem.prior.term >= 0
    slack = 1e-3 * np.eye(varies.sum()) - problem.prior.precision[np.ix_(varies, varies)]
    if any(linalg.lapack.dpotrf(each[:-1] + slack)[1] for each in expansions):
        expansions = _stiffened(problem, pieces, expansions)
    return expansions, posterior.log_marginal + np.log(weights)


def expansion_of(problem: Problem, piece: Slice) -> Floats:
    """Integrate out, once, the coefficients that every model has.

    The shapes stay put. The ridge along which one trades with the coefficients' size is curved,
    and a quadratic that followed it would overrate large models without bound.
    """
    curvature, varies, shapes = piece.curvature, problem.prior.term >= 0, problem.places.shapes
    held = piece.node.mean[len(piece.columns) - len(shapes) :]
    rows = np.vstack([curvature[varies], piece.linear - held @ curvature[shapes]])
    common = ~varies & (problem.places.columns < problem.places.starts[-1])
    slopes = np.linalg.solve(curvature[common][:, common], curvature[common][:, varies])
    return rows[:, varies] - rows[:, common] @ slopes


def _stiffened(problem: Problem, pieces: list[Slice], expansions: list[Floats]) -> list[Floats]:
    """Put a floor under each lane's curvature, keeping its slope at the mean.

    This is for a likelihood that is found to be convex in some directions, as outliers can make it.
    A large model's Gaussian integral would then be far too high, or boundless.
    """
    varies = problem.prior.term >= 0
    precision = problem.prior.precision[np.ix_(varies, varies)]
    mildest = np.nan_to_num(expansions[np.argmin([abs(piece.node.z) for piece in pieces])][:-1])
    values, vectors = np.linalg.eigh(mildest - precision)
    least = np.median(np.abs(values)) / 4 if (values < -1e-6).any() else 0.0
    of_rows = (vectors * np.maximum(values, least)) @ vectors.T
    floor = tuning.LEAST_CURVATURE * (of_rows + precision + COLLINEAR * np.eye(len(precision)))

    def raised(piece: Slice, expansion: Floats) -> Floats:
        mean = np.zeros(len(varies))
        mean[piece.columns] = piece.node.mean
        shares, directions = linalg.eigh(np.nan_to_num(expansion[:-1]), floor)
        pushes = floor @ directions
        added = (pushes * np.maximum(1 - shares, 0)) @ pushes.T
        return expansion + np.vstack([added, added @ mean[varies]])

    return list(map(raised, pieces, expansions, strict=True))


def anchored(
    prior: ColumnPrior, model: Mask, expansions: list[Floats], log_masses: Floats
) -> Surrogate:
    """Return the surrogate that has one expansion in each lane, and gives `model` these masses."""
    lanes = aligned_zeros(*expansions[0].shape)[None]
    np.stack(expansions, axis=-1, out=lanes[0])
    by_term, by_distance = np.zeros((1, len(model))), np.zeros((1, len(model) + 1))
    surrogate = Surrogate(
        prior, model[None].copy(), lanes, log_masses[None].copy(), by_term, by_distance
    )
    _subtract_anchor(surrogate, new_workspace(prior))
    return surrogate


@entry_point
def _subtract_anchor(surrogate: Surrogate, work: Workspace) -> None:
    as_lanes(surrogate.log_weights)[0] -= _log_masses(surrogate, work, 0, surrogate.anchors[0])


@kernel
def _log_masses(surrogate: Surrogate, work: Workspace, anchor: int, model: Mask) -> Lanes:
    """Return the model's log mass at each of the anchor's values of z, less a constant."""
    prior = surrogate.prior
    columns = work.columns
    expansion = as_lanes(surrogate.expansions)[anchor]
    covariance, vectors = as_lanes(work.covariance), as_lanes(work.vectors)
    gradient, mean, room = vectors[0], vectors[1], vectors[2:]
    size = list_columns(prior, model, columns)
    take_block(expansion, columns, size, covariance)
    for i in range(size):
        gradient[i] = expansion[-1, columns[i]]
    total = -0.5 * invert(covariance, size, mean)
    total += 0.5 * multiply(covariance, size, gradient, mean)
    total += log_prior_constant(prior, columns, size, work.prior_block)
    ceilings, stop = gradient, size * has_tails(prior.factor)  # the gradient is done with
    while stop > 0:
        start = term_start(prior, columns, stop - 1)
        g = prior.dispersion[columns[start]]
        if g > 0.0:
            total += absorb_tails(mean, covariance, size, (start, stop), prior.factor, g, room)
        stop = start
    for i in range(size):
        ceilings[i] = tuning.MOST_GROWTH * (mean[i] * mean[i] + covariance[i, i])
    while size > 0:  # from the last term back, so that only the leading block needs updating
        start = term_start(prior, columns, size - 1)
        g = prior.dispersion[columns[start]]
        if g > 0.0:
            if has_tails(prior.factor) and size == start + 1:
                _hold_below(ceilings[start], mean, covariance, start)
            total += absorb_factor(mean, covariance, start, (start, size), prior.factor, g, room)
        size = start
    return total


@inlined
def _hold_below(ceiling: Lanes, mean: LaneArray, covariance: LaneArray, last: int) -> None:
    """Fix a coefficient at the ceiling on its mean square, in the lanes where it has passed it.

    The factors θ² of correlated coefficients push each other outwards. The tails would push back,
    but they have been absorbed already.
    """
    slack = ceiling - mean[last] * mean[last] - covariance[last, last]
    mean[last] = if_negative(slack, math.sqrt(ceiling), mean[last])
    for i in range(last + 1):
        covariance[last, i] = if_negative(slack, 0.0, covariance[last, i])


@kernel
def approximate_log_marginal(surrogate: Surrogate, work: Workspace, model: Mask) -> float:
    """Return the highest of the anchors' values, less a penalty on all but the nearest.

    Rating a model too high wastes draws, but rating it too low would hide it. A singular
    model gets minus infinity.
    """
    best, least_distance = -math.inf, len(model)
    for anchor in range(len(surrogate.anchors)):
        distance, correction = 0, 0.0
        for j in range(len(model)):
            if model[j] != surrogate.anchors[anchor, j]:
                distance, correction = distance + 1, correction + surrogate.by_term[anchor, j]
        log_masses = as_lanes(surrogate.log_weights)[anchor] + _log_masses(
            surrogate, work, anchor, model
        )
        highest = lane_maximum(log_masses)
        value = highest + math.log(lane_sum(math.exp(log_masses - highest)))
        value += (
            correction
            + surrogate.by_distance[anchor, distance]
            - tuning.PENALTY_PER_FLIP * distance
        )
        best, least_distance = value if value > best else best, min(least_distance, distance)
    return best + tuning.PENALTY_PER_FLIP * least_distance
