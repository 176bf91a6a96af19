"""One model's exact log posterior and its gradient, from the graphs that the search uses."""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, entry_point, kernel
from pymc_heckbvs.compiled.lanes import WIDTH, LaneArray, as_lanes, broadcast, lane_sum, zero_lanes
from pymc_heckbvs.evidence.non_local.factor_means import mean_square_of
from pymc_heckbvs.evidence.non_local.factors import log_factor
from pymc_heckbvs.evidence.propagation.quadratic import (
    RUN,
    jacobian,
    nuisance_prior,
    row_of,
    run_from,
)
from pymc_heckbvs.posterior.linear_algebra import multiply
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.posterior.products import Span, add_products, combine
from pymc_heckbvs.posterior.rows import SLOPE, place_of_shared, shared_at, taylor_site
from pymc_heckbvs.support.arrays import Floats, Indices, Mask


class Density(NamedTuple):
    problem: Problem
    columns: Indices
    outcome_start: int
    precision: Floats
    log_constant: float
    factors: Indices  # the span of each term with a factor
    dispersion: Floats  # of each such term
    floors: Floats  # rows (log κ, d): κ exp(−d · mean square) is added to the factor, to soften it

    @classmethod
    def of(cls, problem: Problem, model: Mask) -> Density:
        prior = problem.prior
        columns = prior.columns_of(model)
        precision, term = prior.precision[columns[:, None], columns], prior.term[columns]
        log_determinant = np.linalg.slogdet(precision[:-1, :-1])[1]
        normalising = float(log_determinant - len(columns) * math.log(2 * math.pi)) / 2
        edges = np.flatnonzero(term[1:] != term[:-1]) + 1
        spans = np.column_stack([edges[:-1], edges[1:]])
        dispersion = prior.dispersion[columns[spans[:, 0]]]
        return cls(
            problem,
            columns,
            int(np.searchsorted(columns, problem.outcome_start)),
            precision,
            problem.log_constant + normalising + prior.log_constants[columns].sum(),
            spans[dispersion > 0],
            dispersion[dispersion > 0],
            np.tile([-math.inf, 0.0], (int(np.count_nonzero(dispersion)), 1)),
        )


@kernel
def _log_prior(density: Density, point: Floats, gradient: Floats) -> float:
    problem, size = density.problem, len(point) - 1
    total = density.log_constant - 0.5 * multiply(density.precision, size, point, gradient)
    for i in range(size):
        gradient[i] = -gradient[i]
    nuisance, slopes, _ = nuisance_prior(point[-2], point[-1], *problem.nuisance_prior)
    gradient[-2], gradient[-1] = slopes
    for k in range(len(density.factors)):
        start, stop = density.factors[k, 0], density.factors[k, 1]
        square, (log_floor, decay) = mean_square_of(point, start, stop), density.floors[k]
        factor, slope, _ = log_factor(
            problem.prior.factor, square, density.dispersion[k], stop - start
        )
        softened = np.logaddexp(factor, log_floor - decay * square)
        total, share = total + softened, math.exp(factor - softened)
        for i in range(start, stop):
            gradient[i] += (share * slope - (1.0 - share) * decay) * 2.0 * point[i] / (stop - start)
    return total + nuisance


@kernel
def _differentiate_run(
    problem: Problem, rows: LaneArray, lanes: Span, point: Floats, gradient: Floats
) -> float:
    """Turn each row's index and residual into its slopes in them and its log density.

    Add the slopes in z and in any shape to `gradient`, and return the sum of the log densities.
    """
    total = z_slope = broadcast(0.0)
    start, tau = lanes[0], len(point) - 2
    shared = shared_at(problem.tag, point[-1], point, tau)
    present = as_lanes(problem.columns)[0][start:]  # the intercept, which is zero in the padding
    for i in range(lanes[1] - start):
        row = row_of(problem, start < problem.selected_lanes, start + i, shared)
        site = taylor_site(row, (rows[0, i], rows[1, i]))
        (rows[0, i], rows[1, i]), rows[2, i] = site.gradient, site.value
        total += present[i] * site.value
        z_slope += present[i] * site.shared[0][SLOPE]
        for k in range(1, len(shared)):
            slope = lane_sum(present[i] * site.shared[k][SLOPE])
            gradient[place_of_shared(k, len(shared), tau)] += slope
    gradient[-1] += lane_sum(z_slope)
    return lane_sum(total)


@allocating
def _sum_rows(density: Density, point: Floats, gradient: Floats, values: LaneArray) -> float:
    """Add the rows' gradients to `gradient`, and keep their log densities if there is room."""
    problem, columns = density.problem, density.columns
    data, rows = as_lanes(problem.columns), zero_lanes(3, RUN)
    spans = (0, density.outcome_start), (density.outcome_start, len(columns))
    total, start = 0.0, 0
    while start < data.shape[1]:
        stop, is_selected = run_from(problem, start)
        for e in range(1 + is_selected):
            combine(data, columns, spans[e], point, (start, stop), rows[e])
        total += _differentiate_run(problem, rows, (start, stop), point, gradient)
        for e in range(1 + is_selected):
            add_products(data, columns, spans[e], rows[e], (start, stop), gradient)
        for lane in range(start, min(stop, len(values))):
            values[lane] = rows[2, lane - start]
        start = stop
    return total


@allocating
def log_posterior(density: Density, point: Floats, gradient: Floats) -> float:
    """Return log p(data, point) with every constant, and set its gradient. NaN if τ ≤ 0."""
    total = _log_prior(density, point, gradient)
    total += _sum_rows(density, point, gradient, zero_lanes(1, 0)[0])
    log_jacobian, (slope,), _ = jacobian(point[-2], density.problem.n_densities)
    gradient[-2] += slope
    return total + log_jacobian


@entry_point
def row_log_likelihoods(
    density: Density, positions: Indices, y_scale: float, points: Floats, out: Floats
) -> None:
    """Set `out[draw, row]`, in the outcome's units, for the rows at these padded positions."""
    problem = density.problem
    values, gradient = np.empty((problem.columns.shape[1], WIDTH)), np.zeros(points.shape[1])
    flat, first_unselected = values.reshape(-1), problem.selected_lanes * WIDTH
    for draw in range(len(points)):
        _sum_rows(density, points[draw], gradient, as_lanes(values))
        log_jacobian = jacobian(points[draw, -2], 1.0)[0] - math.log(y_scale)
        for row, position in enumerate(positions):
            out[draw, row] = flat[position] + log_jacobian * (position < first_unselected) * (
                problem.n_densities > 0
            )
