"""One model's log posterior at many points, one in each lane."""

import math

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point, kernel
from pymc_heckbvs.compiled.lanes import WIDTH, LaneArray, Lanes, as_lanes, broadcast
from pymc_heckbvs.evidence.correlation.normal_slices import Slice
from pymc_heckbvs.evidence.non_local.factor_means import mean_square_of
from pymc_heckbvs.evidence.non_local.factors import log_factor
from pymc_heckbvs.evidence.propagation.nodes import move
from pymc_heckbvs.evidence.propagation.quadratic import (
    Fit,
    expand,
    jacobian,
    new_fit,
    nuisance_prior,
)
from pymc_heckbvs.evidence.propagation.sites import TAYLOR
from pymc_heckbvs.posterior.linear_algebra import symmetric
from pymc_heckbvs.posterior.problem import Problem, only_rows
from pymc_heckbvs.posterior.rows import Row, shared_at, taylor_site
from pymc_heckbvs.support.arrays import Floats, Mask

_EXACT_ROWS = 384


class PointwisePosterior:
    """log p(data, parameters, z) near a slice, at a cost that does not grow with the rows.

    The most skewed rows count exactly. The rest are all but quadratic, and count by
    their Taylor expansion about the slice's mean.
    """

    def __init__(self, problem: Problem, model: Mask, piece: Slice) -> None:
        self.model, self.z, self.mean = model, piece.z, piece.mean
        self.exact_part = only_rows(
            problem, np.argsort(-piece.row_skewness, kind="stable")[:_EXACT_ROWS]
        )
        whole, part = (
            taylor_expansion(rows, model, piece.mean, piece.z)
            for rows in (problem, self.exact_part)
        )
        self.value, self.gradient = whole[0] - part[0], (whole[1] - part[1])[:-1]
        self.curvature = symmetric(whole[2] - part[2])[:-1, :-1]

    def __call__(self, points: Floats) -> Floats:
        """Evaluate the columns of `points`, a multiple of `WIDTH` in number. NaN if τ ≤ 0."""
        step = points - self.mean[:, None]
        return (
            log_posterior_at(self.exact_part, self.model, points, self.z)
            + self.value
            + self.gradient @ step
            - 0.5 * (self.curvature @ step * step).sum(axis=0)
        )


def log_posterior_at(problem: Problem, model: Mask, points: Floats, z: float) -> Floats:
    batches = np.ascontiguousarray(points.reshape(len(points), -1, WIDTH).swapaxes(0, 1))
    values = np.empty((len(batches), WIDTH))
    _evaluate(problem, model, batches, z, values)
    return values.ravel()


@entry_point
def taylor_expansion(
    problem: Problem, model: Mask, point: Floats, z: float
) -> tuple[float, Floats, Floats]:
    """Return the value, the gradient and the curvature's lower triangle, without the factors."""
    fit = new_fit(problem, model, False)
    move(fit.point, point, 0.0, point)
    return (
        expand(problem, fit, z, TAYLOR, fit.quadratic),
        fit.quadratic.gradient,
        fit.quadratic.curvature,
    )


@entry_point
def _evaluate(problem: Problem, model: Mask, batches: Floats, z: float, values: Floats) -> None:
    fit, points, out = new_fit(problem, model, False), as_lanes(batches), as_lanes(values)
    for k in range(len(points)):
        out[k] = _log_prior(problem, fit, points[k], z) + _log_likelihood(
            problem, fit, points[k], z
        )


@kernel
def _log_prior(problem: Problem, fit: Fit, point: LaneArray, z: float) -> Lanes:
    columns = fit.quadratic.columns
    total = nuisance_prior(point[-1], z, *problem.nuisance_prior)[0]
    total += fit.log_constant - 0.5 * len(point) * math.log(2 * math.pi)
    for i in range(len(point)):
        for j in range(len(point)):
            total -= 0.5 * problem.prior.precision[columns[i], columns[j]] * point[i] * point[j]
    for k in range(len(fit.factors)):
        start, stop = fit.factors[k, 0], fit.factors[k, 1]
        total += log_factor(
            fit.factor, mean_square_of(point, start, stop), fit.dispersion[start], stop - start
        )[0]
    return total


@kernel
def _log_likelihood(problem: Problem, fit: Fit, point: LaneArray, z: float) -> Lanes:
    data, columns, zero = problem.columns, fit.quadratic.columns, broadcast(0.0)
    shared = shared_at(problem.tag, z, point, len(point) - 1)
    total = jacobian(point[-1], problem.n_densities)[0]
    for lane in range(data.shape[1]):
        for row in range(WIDTH):
            if data[0, lane, row] != 0.0:  # not padding
                index = residual = zero
                for i in range(fit.quadratic.outcome_start):
                    index += point[i] * data[columns[i], lane, row]
                for i in range(fit.quadratic.outcome_start, len(point)):
                    residual += point[i] * data[columns[i], lane, row]
                side = broadcast(-data[problem.outcome_start, lane, row])
                own = Row(problem.tag, lane < problem.selected_lanes, shared, side)
                total += taylor_site(own, (index, residual)).value
    return total
