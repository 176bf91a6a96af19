"""The second step of Heckman's (1979) estimator: least squares with the inverse Mills ratio."""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point
from pymc_heckbvs.compiled.lanes import as_lanes, broadcast, lane_sum, zero_lanes
from pymc_heckbvs.compiled.special import log_cdf_and_mills
from pymc_heckbvs.posterior.linear_algebra import invert, multiply
from pymc_heckbvs.posterior.places import INDEX, RESIDUAL, Places, span_of
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.posterior.products import add_cross_products, add_products, combine
from pymc_heckbvs.support.arrays import Floats


class TwoStep(NamedTuple):
    """For the standardised outcome."""

    coefficients: Floats  # (β₀, β, λ)
    sigma: float


@entry_point
def second_step(problem: Problem, places: Places, probit: Floats) -> TwoStep:
    """`probit` starts with the first step's coefficients."""
    data = as_lanes(problem.columns)
    weights = as_lanes(problem.weights)
    lanes = problem.selected_lanes
    mills, span, rows = zero_lanes(1, lanes)[0], span_of(places, RESIDUAL), (0, lanes)
    combine(data, places.columns, span_of(places, INDEX), probit, rows, mills)
    squares = shrinkage = broadcast(0.0)
    for lane in range(lanes):
        index, ratio = mills[lane], log_cdf_and_mills(mills[lane])[1]
        mills[lane] = weights[lane] * ratio
        squares = squares + mills[lane] * ratio
        shrinkage = shrinkage + mills[lane] * (ratio + index)
    # The sums of products of (−1, −x, y), in which the negated ratio then takes y's place.
    columns, own, size = places.columns[span[0] :], (0, span[1] - span[0]), span[1] - span[0]
    products, with_mills, beta = np.zeros((size, size)), np.zeros(size), np.empty(size)
    add_cross_products(data, columns, own, own, weights, rows, products)
    add_products(data, columns, own, mills, rows, with_mills)
    with_y, total = np.empty(size), products[-1, -1]
    for j in range(size):
        with_y[j], products[-1, j] = -products[-1, j], -with_mills[j]
    # The ratio is constant if nothing drives selection, and so gets a slight ridge.
    with_y[-1], products[-1, -1] = with_mills[-1], lane_sum(squares) * (1 + 1e-13)
    invert(products, size, beta)
    total -= multiply(products, size, with_y, beta)
    total += beta[-1] ** 2 * lane_sum(shrinkage)
    return TwoStep(beta, math.sqrt(max(total, 1e-12) / problem.n_selected))
