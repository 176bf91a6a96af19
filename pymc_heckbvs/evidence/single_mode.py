"""The marginal likelihood of Iqbal, Ogundimu and Rubio (2025): Laplace's method at one mode.

The mode is taken in (log τ, atanh ρ), with the Jacobian. In (τ, ρ) the Beta(½, ½)
density is unbounded and some models have no mode. A point is a vector over all the
problem's columns, zero where the model has none, followed by z.
"""

import math

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, entry_point
from pymc_heckbvs.compiled.lanes import as_lanes, broadcast, lane_sum
from pymc_heckbvs.evidence.non_local.factor_means import mean_square_of
from pymc_heckbvs.evidence.non_local.factors import log_factor
from pymc_heckbvs.evidence.propagation.nodes import laplace_node
from pymc_heckbvs.evidence.propagation.quadratic import Fit, expand, jacobian, new_fit
from pymc_heckbvs.evidence.propagation.sites import TAYLOR
from pymc_heckbvs.families.dispatch import trait
from pymc_heckbvs.posterior.linear_algebra import copy_block, invert, multiply
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.support.arrays import Floats, Mask

_NEAR_ZERO = 0.01  # where a coefficient new to a carried start begins
_has_two_step = trait(lambda family: "two_step()" in family.features)


@allocating
def _log_posterior(problem: Problem, fit: Fit, point: Floats) -> float:
    """Evaluate at the model's own parameters and z, leaving the derivatives in the fit.

    They are in τ. At a mode the Hessian in log τ differs only by factors of τ.
    """
    size, gradient, curvature = len(fit.point), fit.quadratic.gradient, fit.quadratic.curvature
    for i in range(size):
        fit.point[i] = point[i]
    value = expand(problem, fit, point[size], TAYLOR, fit.quadratic)
    log_tau, (slope,), ((bend,),) = jacobian(point[size - 1], 1.0)
    value, gradient[size - 1] = value + log_tau, gradient[size - 1] + slope
    curvature[size - 1, size - 1] -= bend
    terms = fit.factors
    for k in range(len(terms)):
        start, stop = terms[k, 0], terms[k, 1]
        mean_square, scale = mean_square_of(point, start, stop), 2.0 / (stop - start)
        factor, slope, bend = log_factor(
            fit.factor, mean_square, fit.dispersion[start], stop - start
        )
        value += factor
        for i in range(start, stop):
            gradient[i] += slope * scale * point[i]
            curvature[i, i] -= slope * scale
            for j in range(start, i + 1):
                curvature[i, j] -= bend * scale**2 * point[i] * point[j]
    return value


@allocating
def _two_step(problem: Problem, fit: Fit) -> Floats:
    """Heckman's (1979) estimate: a probit, then least squares with the inverse Mills ratio."""
    size, first = len(fit.point), fit.quadratic.outcome_start
    # At ρ = 0 the equations separate, and each site is the probit's.
    laplace_node(problem, fit, 0.0, 1e-4)
    data, columns = as_lanes(problem.columns), fit.quadratic.columns
    width = size - first
    # Products of the outcome columns, then the ratio in y's place, then y.
    products, with_y, shrinkage = np.zeros((width, width)), np.zeros(width), broadcast(0.0)
    y_squared = 0.0
    for lane in range(problem.selected_lanes):
        index = broadcast(0.0)
        for i in range(first):
            index += fit.point[i] * data[columns[i], lane]
        mills = data[0, lane] * (fit.sites[lane, 0] - fit.sites[lane, 2] * index)
        shrinkage += data[0, lane] * fit.sites[lane, 2]
        y_squared += lane_sum(data[-1, lane] * data[-1, lane])
        for i in range(width):
            x = mills if i == width - 1 else -data[columns[first + i], lane]
            with_y[i] += lane_sum(x * data[-1, lane])
            for j in range(i):
                products[i, j] -= lane_sum(x * data[columns[first + j], lane])
            # The ratio is constant if nothing drives selection.
            products[i, i] += lane_sum(x * x) + 1e-9
    beta = np.empty(width)
    invert(products, width, beta)
    residual_squares = y_squared - multiply(products, width, with_y, beta)
    sigma = math.sqrt(
        max(residual_squares + beta[-1] ** 2 * lane_sum(shrinkage), 1e-12) / problem.n_selected
    )

    point = np.empty(size + 1)
    for i in range(size - 1):
        point[i] = fit.point[i] if i < first else beta[i - first] / sigma
    point[-2], point[-1] = 1.0 / sigma, math.atanh(min(max(beta[-1] / sigma, -0.95), 0.95))
    return point


@allocating
def _uncorrelated(problem: Problem, fit: Fit) -> Floats:
    """The start for a family without a two-step estimate: its mode at ρ = 0."""
    point = np.zeros(len(fit.point) + 1)
    for i, value in enumerate(laplace_node(problem, fit, 0.0, 1e-4).mean):
        point[i] = value
    return point


@allocating
def _carried(fit: Fit, mode: Floats, signs: Floats) -> Floats:
    """Another model's mode, with the coefficients it lacks set just off zero."""
    point = np.empty(len(signs))
    for i, column in enumerate(fit.quadratic.columns):
        point[i] = mode[column] if mode[column] != 0.0 else math.copysign(_NEAR_ZERO, signs[i])
    point[-1] = mode[-1]
    return point


@allocating
def _ascent_step(fit: Fit, step: Floats) -> tuple[float, float]:
    """Set Newton's step, with a ridge if need be. Return its rise and the log determinant."""
    size, ridge = len(step), 0.0
    while ridge < 1e15:
        copy_block(fit.quadratic.curvature, size, fit.covariance)
        for i in range(size):
            fit.covariance[i, i] += ridge
        log_determinant = invert(fit.covariance, size, step)
        if not math.isnan(log_determinant):
            rise = 0.5 * multiply(fit.covariance, size, fit.quadratic.gradient, step)
            return rise, math.nan if ridge else log_determinant
        ridge = max(1.0, 4.0 * ridge)
    return math.nan, math.nan


@allocating
def _line_search(
    problem: Problem, fit: Fit, point: Floats, value: float, step: Floats
) -> tuple[Floats, float]:
    """Halve the step until it climbs without carrying a coefficient across its factor's zero."""
    trial, terms = point.copy(), fit.factors
    for halvings in range(40):
        for i in range(len(point)):
            trial[i] = point[i] + step[i] * 0.5**halvings
        crosses = False
        for k in range(len(terms)):
            start = terms[k, 0]
            crosses |= terms[k, 1] == start + 1 and trial[start] * point[start] <= 0.0
        trial_value = math.nan if crosses else _log_posterior(problem, fit, trial)
        if trial_value >= value - 1e-12 * abs(value):
            return trial, trial_value
    return point, math.nan


@entry_point
def laplace(problem: Problem, model: Mask, other_mode: Floats) -> tuple[float, Floats]:
    """Climb from the better of the two-step estimate and `other_mode`, which may be NaN.

    Return the log marginal likelihood (minus infinity if singular, NaN if no mode was
    found) and the mode.
    """
    fit, mode = new_fit(problem, model, False), np.zeros(len(other_mode))
    if fit.log_constant == -math.inf:
        return -math.inf, mode
    point = _two_step(problem, fit) if _has_two_step(problem.tag) else _uncorrelated(problem, fit)
    carried = _carried(fit, other_mode, point)
    carried_value = _log_posterior(problem, fit, carried)
    value = _log_posterior(problem, fit, point)
    if carried_value > value:
        point, value = carried, _log_posterior(problem, fit, carried)

    step = np.empty(len(point))
    for _ in range(200):
        rise, log_determinant = _ascent_step(fit, step)
        if rise < 1e-8 and not math.isnan(log_determinant):
            for i, column in enumerate(fit.quadratic.columns):
                mode[column] = point[i]
            mode[-1] = point[-1]
            log_volume = 0.5 * (math.log(2 * math.pi) - log_determinant) - math.log(point[-2])
            return value + log_volume + fit.log_constant, mode
        point, value = _line_search(problem, fit, point, value, step)
        if math.isnan(value):
            break
    return math.nan, mode
