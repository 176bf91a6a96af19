"""The mass that expectation propagation misses because rows are skewed in the same direction.

This is the leading term of the cumulant expansion of Opper, Paquet and Winther (2013):
the sum over pairs of rows of cᵢ cⱼ Corr(sᵢ, sⱼ)³ / 6, where row i has skewness cᵢ in
the direction sᵢ. With the parameters whitened, that is the squared length of one
tensor, so the cost is linear in the rows. Pairs of a row and a weak term's factor count likewise.
"""

import math
from typing import NamedTuple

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
from pymc_heckbvs.evidence.propagation.quadratic import (
    RUN,
    Fit,
    predict,
    row_of,
    row_state,
    run_from,
    span_of,
)
from pymc_heckbvs.evidence.propagation.third_derivatives import Cubic, cubics_of
from pymc_heckbvs.posterior.column_prior import has_tails
from pymc_heckbvs.posterior.linear_algebra import log_determinant
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.posterior.products import add_cross_products, combine
from pymc_heckbvs.posterior.rows import shared_at
from pymc_heckbvs.posterior.two_by_two import Symmetric, bilinear_form, quadratic_form
from pymc_heckbvs.support.arrays import Floats

_SMALL = 0.002
_LARGEST = 4.0  # beyond this the expansion means nothing, and importance sampling takes over
_SLIGHT = 0.1  # a factor's skewness that is not worth a pass over the rows


class Skewness(NamedTuple):
    """What to add to the log mass of a converged fit."""

    among_rows: float
    with_factors: float


@allocating
def skewness_correction(problem: Problem, fit: Fit, z: float, cubics: LaneArray) -> Skewness:
    """The three rows of `cubics` receive the rows' skewnesses, one direction after another."""
    sizes, squares = _find_cubics(problem, fit, z, cubics)
    if sizes**2 / 12 < _SMALL:  # what it would be if all rows were perfectly correlated
        return Skewness(0.0, 0.0)
    root = fit.covariance.copy()
    log_determinant(root, len(fit.point), 0.0)
    whitened = zero_lanes(len(fit.point), cubics.shape[1])
    _whiten(problem, fit, root, cubics, whitened)
    among_rows = (_squared_tensor_length(whitened, cubics[0], fit.scratch[0]) - squares) / 12
    with_factors = 0.0
    for k in range(len(fit.factors)):
        j, stop = fit.factors[k, 0], fit.factors[k, 1]
        mean, sd = fit.point[j], math.sqrt(fit.covariance[j, j])
        own = factor_skewness(mean, sd)
        if has_tails(fit.factor):
            own += lone_skewness(tails_of(fit.factor, fit.dispersion[j], 1), mean, sd)
        if stop == j + 1 and abs(own) > _SLIGHT:
            with_factors += own * _skewness_from_rows(root, j, whitened, cubics[0]) / 6
    return Skewness(min(among_rows, _LARGEST), min(max(with_factors, -_LARGEST), _LARGEST))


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
    cubics: LaneArray, lane: int, k: int, stride: int, cubic: Cubic, covariance: Symmetric
) -> Lanes:
    """Store a row's k-th cubic. Return what it adds to the row's pairing with itself."""
    skew, direction = cubic
    variance, total = quadratic_form(covariance, direction), skew * skew
    scale = if_negative(-variance, 1.0 / math.sqrt(variance), 0.0)  # zero in the padding
    unit, place = (scale * direction[0], scale * direction[1]), lane + k * stride
    cubics[0, place], cubics[1, place], cubics[2, place] = skew, unit[0], unit[1]
    for other in range(lane, place, stride):
        correlation = bilinear_form(covariance, unit, (cubics[1, other], cubics[2, other]))
        total += 2.0 * skew * cubics[0, other] * correlation * correlation * correlation
    return total


@kernel
def _find_cubics(problem: Problem, fit: Fit, z: float, cubics: LaneArray) -> tuple[float, float]:
    """Return the sum of the absolute skewnesses, and that of each row paired with itself."""
    data, start = as_lanes(problem.columns), 0
    sizes = squares = broadcast(0.0)
    shared = shared_at(problem.tag, z, fit.point, len(fit.point) - 1)
    while start < data.shape[1]:
        stop, is_selected = run_from(problem, start)
        predict(data, fit, (start, stop), 2 if is_selected else 1, True)
        for lane in range(start, stop):
            mean, covariance, site = row_state(fit.sites[start:], fit.scratch, lane - start)
            row = row_of(problem, is_selected, lane, shared)
            own = cubics_of(problem.tag, row, mean, covariance, site)
            for k in range(len(own)):
                sizes += abs(own[k][0])
                squares += _add_cubic(cubics, lane, k, data.shape[1], own[k], covariance)
        start = stop
    return lane_sum(sizes), lane_sum(squares)


@kernel
def _whiten(
    problem: Problem, fit: Fit, root: Floats, cubics: LaneArray, whitened: LaneArray
) -> None:
    """Give each row coordinates whose inner products are Corr(sᵢ, sⱼ)."""
    data, part = as_lanes(problem.columns), fit.scratch[0]
    for start in range(0, data.shape[1], RUN):
        stop = min(start + RUN, data.shape[1])
        for k in range(len(whitened)):
            for equation in range(2):
                first, last = span_of(fit.quadratic, equation)
                combine(
                    data,
                    fit.quadratic.columns,
                    (first, min(last, k + 1)),
                    root[k],
                    (start, stop),
                    part,
                )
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
