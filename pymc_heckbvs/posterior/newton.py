"""Quadratic expansions of one model's log posterior, and Newton's method on them."""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, entry_point, kernel
from pymc_heckbvs.compiled.lanes import zero_lanes
from pymc_heckbvs.posterior.density import Density, density_of, log_normal_part
from pymc_heckbvs.posterior.factors import add_factors
from pymc_heckbvs.posterior.linear_algebra import copy_block, invert, multiply
from pymc_heckbvs.posterior.places import NO_SCALE, Places
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.posterior.row_sum import Run, SecondOrder, new_run
from pymc_heckbvs.posterior.sites import TAYLOR, Sites
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Mask

_ROUNDING = 1e-13


class Quadratic(NamedTuple):
    """A gradient, and the lower triangle of the negated Hessian."""

    places: Places
    gradient: Floats
    curvature: Floats


class Fit(NamedTuple):
    """Working memory for one model."""

    density: Density
    point: Floats
    quadratic: Quadratic
    run: Run
    sites: Sites


@allocating
def new_quadratic(places: Places) -> Quadratic:
    size = len(places.columns) + 1
    return Quadratic(places, np.zeros(size), np.zeros((size, size)))


@allocating
def new_fit(problem: Problem, model: Mask) -> Fit:
    """Start with no effects, τ = 1 and ρ = 0."""
    density = density_of(problem, model)
    point, lanes = np.zeros(len(density.precision) + 1), len(problem.y)
    if density.places.tau != NO_SCALE:
        point[density.places.tau] = 1.0
    sites = Sites(zero_lanes(lanes, 2), zero_lanes(lanes, 3), np.zeros((len(point), len(point))))
    return Fit(density, point, new_quadratic(density.places), new_run(problem), sites)


@kernel
def expand(problem: Problem, fit: Fit, rate: float, into: Quadratic) -> float:
    """Renew the sites at the fit's point. Return the log posterior there, without the factors."""
    second = SecondOrder(into.places, into.curvature, fit.sites, rate)
    return log_normal_part(problem, fit.density, fit.point, fit.run, into.gradient, second)


@kernel
def move(places: Places, point: Floats, start: Floats, distance: float, direction: Floats) -> None:
    """Set the front of `point` to start + distance · direction, except that τ at most halves."""
    for i in range(len(direction)):
        moved = start[i] + distance * direction[i]
        point[i] = max(moved, 0.5 * start[i]) if i == places.tau else moved


@kernel
def newton_step(fit: Fit, step: Floats, ridge: float) -> tuple[float, float]:
    """Set the covariance and the step. Return the rise that it promises, and the log volume."""
    covariance, size = fit.sites.covariance, len(step)
    copy_block(fit.quadratic.curvature, size, covariance)
    for i in range(size):
        covariance[i, i] += ridge
    log_determinant = invert(covariance, size, step)
    rise = 0.5 * multiply(covariance, size, fit.quadratic.gradient, step)
    return rise, 0.5 * (size * math.log(2 * math.pi) - log_determinant)


@kernel
def _uphill_step(fit: Fit, step: Floats) -> tuple[float, float]:
    """A direction may be flat, as under separation, or convex, as far out in heavy tails."""
    largest = 0.0
    for i in range(len(step)):
        largest = max(largest, fit.quadratic.curvature[i, i])
    for ridge in (0.0, _ROUNDING * largest):
        rise, log_volume = newton_step(fit, step, ridge)
        if math.isfinite(log_volume):
            return rise, log_volume
    ridge = 1.0
    while ridge < 1 / _ROUNDING and not math.isfinite(newton_step(fit, step, ridge)[1]):
        ridge *= 4.0
    return math.inf, math.nan


@kernel
def _crosses_zero(fit: Fit, start: Floats) -> bool:
    """Whether a lone coefficient has passed its factor's zero, and so left for another mode."""
    spans = fit.density.factors.spans
    for k in range(len(spans)):
        if spans[k, 1] == spans[k, 0] + 1 and fit.point[spans[k, 0]] * start[spans[k, 0]] <= 0.0:
            return True
    return False


@kernel
def taylor_expand(problem: Problem, fit: Fit, with_factors: bool) -> float:
    value = expand(problem, fit, TAYLOR, fit.quadratic)
    places, gradient, curvature = fit.quadratic
    if with_factors:
        second = SecondOrder(places, curvature, fit.sites, TAYLOR)
        value += add_factors(fit.density.factors, fit.point, gradient, second)
    return value


@allocating
def climb(problem: Problem, fit: Fit, tolerance: float, jointly: bool) -> tuple[float, float]:
    """Move the fit's point until less than `tolerance` is left to gain.

    Only a climb made `jointly` moves z and sees the prior's factors. Return the height of the
    mode and Laplace's log volume; NaN if there is no mode.
    """
    step, start = np.zeros(len(fit.point) - (not jointly)), fit.point.copy()
    height, distance = -math.inf, 1.0
    for _ in range(tuning.MOST_EVALUATIONS):
        is_barred = jointly and _crosses_zero(fit, start)
        value = math.nan if is_barred else taylor_expand(problem, fit, jointly)
        if value >= height - _ROUNDING * abs(height):
            rise, log_volume = _uphill_step(fit, step)
            if rise < tolerance + _ROUNDING * abs(value):
                return value + rise, log_volume
            start, height, distance = fit.point.copy(), value, 1.0
        elif distance < _ROUNDING:
            break
        else:
            distance *= tuning.BACKTRACK
        move(fit.density.places, fit.point, start, distance, step)
    return math.nan, math.nan


@entry_point
def expansion_at(problem: Problem, model: Mask, point: Floats) -> tuple[float, Quadratic]:
    """Return the Taylor expansion of the log posterior, without the prior's factors."""
    fit = new_fit(problem, model)
    move(fit.density.places, fit.point, point, 0.0, point)
    return expand(problem, fit, TAYLOR, fit.quadratic), fit.quadratic


@entry_point
def mode_given_z(
    problem: Problem, model: Mask, start: Floats
) -> tuple[float, Floats, float, Floats]:
    """Return its height and point, the slope in z of such heights, and the curvature."""
    fit, step = new_fit(problem, model), np.empty(len(start) - 1)
    move(fit.density.places, fit.point, start, 0.0, start)
    height, (places, gradient, curvature) = climb(problem, fit, 1e-9, False)[0], fit.quadratic
    _uphill_step(fit, step)
    move(places, fit.point, fit.point, 1.0, step)
    slope = gradient[-1]
    for i in range(len(step)):
        slope -= curvature[-1, i] * step[i]
    return height, fit.point, slope, curvature
