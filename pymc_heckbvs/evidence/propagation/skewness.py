"""The mass that expectation propagation misses because rows are skewed in the same direction.

This is the leading term of the cumulant expansion of Opper, Paquet and Winther (2013):
the sum over pairs of rows of cᵢ cⱼ Corr(sᵢ, sⱼ)³ / 6, where row i has skewness cᵢ in
the direction sᵢ. With the parameters whitened, that is the squared length of one
tensor, so the cost is linear in the rows. Pairs of a row and a weak term's factor count likewise.
"""

import math

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, inlined, kernel
from pymc_heckbvs.compiled.lanes import (
    LaneArray,
    Lanes,
    as_lanes,
    broadcast,
    if_negative,
    lane_sum,
    zero_lanes,
)
from pymc_heckbvs.evidence.non_local.factor_means import factor_skewness
from pymc_heckbvs.evidence.non_local.heavy_tails import lone_skewness, tails_of
from pymc_heckbvs.evidence.propagation.third_derivatives import Cubic, cubics_of, directions
from pymc_heckbvs.posterior.column_prior import has_tails
from pymc_heckbvs.posterior.linear_algebra import log_determinant
from pymc_heckbvs.posterior.newton import Fit
from pymc_heckbvs.posterior.places import INDEX, RESIDUAL, span_of
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.posterior.products import add_cross_products, combine
from pymc_heckbvs.posterior.row_sum import RUN, predict, predict_spread, row_at, run_from, shared_at
from pymc_heckbvs.posterior.sites import site_at
from pymc_heckbvs.posterior.two_by_two import Symmetric, bilinear_form, quadratic_form
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats


@allocating
def skewness_correction(problem: Problem, fit: Fit) -> float:
    """Return what to add to the log mass of a converged fit."""
    cubics, sizes, squares = find_cubics(problem, fit)
    if (
        sizes**2 / 12 < tuning.SLIGHT_SKEWNESS
    ):  # what it would be if all rows were perfectly correlated
        return 0.0
    size, covariance = len(fit.point) - 1, fit.sites.covariance
    root, whitened = covariance.copy(), zero_lanes(size, cubics.shape[1])
    log_determinant(root, size, 0.0)
    _whiten(problem, fit, root, cubics, whitened)
    among_rows = (_squared_tensor_length(whitened, cubics[0], fit.run.scores[0]) - squares) / 12
    with_factors, (factor, terms, dispersion, _) = 0.0, fit.density.factors
    for k in range(len(terms)):
        j, stop = terms[k, 0], terms[k, 1]
        mean, sd = fit.point[j], math.sqrt(covariance[j, j])
        own = factor_skewness(mean, sd)
        if has_tails(factor):
            own += lone_skewness(tails_of(factor, dispersion[j], 1), mean, sd)
        if stop == j + 1 and abs(own) > tuning.SLIGHT_FACTOR_SKEWNESS:
            with_factors += own * _skewness_from_rows(root, j, whitened, cubics[0]) / 6
    if math.isnan(among_rows + with_factors):  # too far from normal for the expansion to exist
        return 0.0
    return float(
        min(among_rows, tuning.MOST_SKEWNESS)
        + min(max(with_factors, -tuning.MOST_SKEWNESS), tuning.MOST_SKEWNESS)
    )


@allocating
def _skewness_from_rows(root: Floats, j: int, whitened: LaneArray, third: LaneArray) -> float:
    """Return Σ c Corr(s, θⱼ)³ over the rows."""
    loadings, variance = np.zeros(len(whitened)), 0.0
    for k in range(j, len(whitened)):
        loadings[k] = root[k, j] / math.sqrt(root[k, k])
        variance += loadings[k] ** 2
    total = broadcast(0.0)
    for lane in range(len(third)):
        covariance = broadcast(0.0)
        for k in range(j, len(whitened)):
            covariance += loadings[k] * whitened[k, lane]
        total += third[lane] * covariance * covariance * covariance
    return lane_sum(total) / variance**1.5


@inlined
def _add_cubic(
    cubics: LaneArray,
    lane: int,
    k: int,
    stride: int,
    cubic: Cubic,
    covariance: Symmetric,
    weight: Lanes,
) -> Lanes:
    """Store a row's k-th cubic. Return what it adds to the row's pairing with itself."""
    skew, direction = cubic
    variance, total = quadratic_form(covariance, direction), weight * skew * skew
    scale = if_negative(-variance, 1.0 / math.sqrt(variance), 0.0)  # zero in the padding
    unit, place = (scale * direction[0], scale * direction[1]), lane + k * stride
    cubics[0, place], cubics[1, place], cubics[2, place] = weight * skew, unit[0], unit[1]
    for other in range(lane, place, stride):
        correlation = bilinear_form(covariance, unit, (cubics[1, other], cubics[2, other]))
        total += 2.0 * skew * cubics[0, other] * correlation * correlation * correlation
    return total


@allocating
def find_cubics(problem: Problem, fit: Fit) -> tuple[LaneArray, float, float]:
    """Return the rows' skewnesses over their directions, one direction after another.

    With them come the sum of their absolute values, and that of each row paired with itself.
    """
    places, stride, weights = fit.density.places, len(problem.y), as_lanes(problem.weights)
    cubics, lanes = zero_lanes(3, directions(problem.tag) * stride), run_from(problem, 0)
    sizes, squares, shared = broadcast(0.0), broadcast(0.0), shared_at(problem, places, fit.point)
    while lanes[0] < lanes[1]:
        predict(problem, places, fit.point, lanes, fit.run)
        predict_spread(problem, places, fit.sites.covariance, lanes, fit.run)
        for lane in range(lanes[0], lanes[1]):
            row, mean, spread = row_at(problem, fit.run, shared, lanes[0], lane - lanes[0])
            own = cubics_of(problem.tag, row, mean, spread, site_at(fit.sites, lane, mean))
            for k in range(len(own)):
                sizes += weights[lane] * abs(own[k][0])
                squares += _add_cubic(cubics, lane, k, stride, own[k], spread, weights[lane])
        lanes = run_from(problem, lanes[1])
    return cubics, lane_sum(sizes), lane_sum(squares)


@kernel
def _whiten(
    problem: Problem, fit: Fit, root: Floats, cubics: LaneArray, whitened: LaneArray
) -> None:
    """Give each row coordinates whose inner products are Corr(sᵢ, sⱼ)."""
    data, part = as_lanes(problem.columns), fit.run.scores[0]
    places = fit.density.places
    for start in range(0, data.shape[1], RUN):
        stop = min(start + RUN, data.shape[1])
        for k in range(len(whitened)):
            for equation in (INDEX, RESIDUAL):
                first, last = span_of(places, equation)
                span = first, min(last, k + 1)
                combine(data, places.columns, span, root[k], (start, stop), part)
                scale = 1.0 / math.sqrt(root[k, k])
                for offset in range(start, cubics.shape[1], data.shape[1]):
                    own, loading = whitened[k][offset:], cubics[1 + equation][offset:]
                    for lane in range(stop - start):
                        own[lane] += scale * loading[lane] * part[lane]


@allocating
def _squared_tensor_length(whitened: LaneArray, third: LaneArray, weights: LaneArray) -> float:
    """Return ‖Σ c e⊗e⊗e‖² over rows e, taking the distinct entries one slice at a time."""
    columns, total = np.arange(len(whitened)), 0.0
    for k in range(len(whitened)):
        entries, span = np.zeros((k + 1, k + 1)), (0, k + 1)
        for start in range(0, len(third), RUN):
            stop = min(start + RUN, len(third))
            for lane in range(start, stop):
                weights[lane - start] = third[lane] * whitened[k, lane]
            add_cross_products(whitened, columns, span, span, weights, (start, stop), entries)
        for i in range(k + 1):
            for j in range(i + 1):
                copies = 1 if j == k else 3 if i == k or j == i else 6
                total += copies * entries[i, j] ** 2
    return total
