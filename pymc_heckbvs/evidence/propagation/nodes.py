"""Integrate out every parameter but z = atanh ρ.

For fixed z the log-likelihood is concave, or for t errors nearly so, and under the normal
part of the prior there is one mode.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, inlined, kernel
from pymc_heckbvs.evidence.non_local.factor_means import (
    absorb_factors,
    entanglement,
    gather_narrowing,
    log_mean_of_factors,
)
from pymc_heckbvs.evidence.propagation.quadratic import Fit, expand
from pymc_heckbvs.evidence.propagation.sites import TAYLOR
from pymc_heckbvs.evidence.propagation.skewness import Skewness
from pymc_heckbvs.families.dispatch import is_log_concave
from pymc_heckbvs.posterior.linear_algebra import copy_block, invert, multiply
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.support.arrays import Floats

_MAX_NEWTON_STEPS = 200
_FIRST_STRETCH = 0.05  # assumed of a first pass, whose change of volume is mostly due to z
_EASY_Z = 1.5  # up to here, Laplace's sites are a good start


class Node(NamedTuple):
    """The log of p(data, z), NaN if the iteration failed, and what a neighbour starts from."""

    z: float
    log_density: float
    slope: float  # of the profile in z
    curvature: float  # likewise, negated
    mean: Floats  # of the other parameters
    drift: Floats  # the mean's derivative in z
    is_matched: bool  # by expectation propagation, rather than by Laplace's method
    entanglement: float  # of the weak coefficients
    skewness: Skewness  # the part of `log_density` that corrects for it; NaN if not added yet


@inlined
def rate_after(node: Node) -> float:
    """Return how far to renew converged sites, when they are only expanded in more columns."""
    return 0.2 if node.is_matched else TAYLOR


@kernel
def move(point: Floats, start: Floats, distance: float, direction: Floats) -> None:
    """Set `point` to start + distance · direction, except that τ at most halves."""
    least_tau = 0.5 * start[len(point) - 1]
    for i in range(len(point)):
        point[i] = start[i] + distance * direction[i]
    point[-1] = max(point[-1], least_tau)


@kernel
def _newton_step(fit: Fit, step: Floats) -> tuple[float, float]:
    """Set the covariance and the step. Return the rise it promises and the log volume."""
    copy_block(fit.quadratic.curvature, len(step), fit.covariance)
    log_determinant = invert(fit.covariance, len(step), step)
    rise = 0.5 * multiply(fit.covariance, len(step), fit.quadratic.gradient, step)
    return rise, -0.5 * log_determinant


@kernel
def _ridged_step(fit: Fit, step: Floats) -> float:
    """Far from its mode, a heavy-tailed likelihood is not concave. Return NaN if no step helps."""
    for power in range(25):
        for i in range(len(step)):
            fit.quadratic.curvature[i, i] += 4.0**power
        if not math.isnan(_newton_step(fit, step)[1]):
            return math.inf
    return math.nan


@allocating
def _node(fit: Fit, z: float, log_mass: float, is_matched: bool) -> Node:
    """Apply the prior's factors to the fit's Gaussian, which has this mass."""
    size = len(fit.point)
    step, mean, drift = np.empty(size), np.empty(size), np.empty(size)
    _newton_step(fit, step)
    move(mean, fit.point, 1.0, step)
    cross, slope = fit.quadratic.curvature[size], fit.quadratic.gradient[size]
    curvature = cross[size] - multiply(fit.covariance, size, cross, drift)
    for i in range(size):
        slope -= cross[i] * step[i]
        drift[i] = -drift[i]
    log_density = log_mass + fit.log_constant + log_mean_of_factors(fit, mean, is_matched)
    tangle = entanglement(fit, mean) if is_matched else 0.0
    unknown = Skewness(math.nan, math.nan)
    return Node(z, log_density, slope, curvature, mean, drift, is_matched, tangle, unknown)


@allocating
def laplace_node(problem: Problem, fit: Fit, z: float, tolerance: float) -> Node:
    """Climb from `fit.point` by Newton's method until less than `tolerance` is left to gain."""
    step, last_point = np.zeros(len(fit.point)), fit.point.copy()
    last_value, distance, log_mass = -math.inf, 1.0, math.nan
    for _ in range(_MAX_NEWTON_STEPS):
        value = expand(problem, fit, z, TAYLOR, fit.quadratic)
        if value >= last_value:
            rise, log_volume = _newton_step(fit, step)
            if not is_log_concave(problem.tag) and math.isnan(log_volume):
                rise = _ridged_step(fit, step)
            if not rise > tolerance:
                log_mass = value + rise + log_volume
                break
            last_point, last_value, distance = fit.point.copy(), value, 1.0
        else:
            distance *= 0.3
        move(fit.point, last_point, distance, step)
    return _node(fit, z, log_mass, False)


@allocating
def matched_node(problem: Problem, fit: Fit, z: float, tolerance: float) -> Node:
    """Run expectation propagation from the fit's point and sites.

    Near ρ = ±1 that can fail from a poor start. The node is then approached again from
    a smaller correlation, in short steps and with more damping. With t errors it can fail
    anywhere. Laplace's node is then the last resort, which importance sampling corrects.
    """
    start = fit.point.copy()
    node = _propagate(problem, fit, z, tolerance, 1.0)
    for rate in (0.3, 0.07):
        if not math.isnan(node.log_density):
            break
        move(fit.point, start, 0.0, start)
        node = laplace_node(problem, fit, min(max(z, -_EASY_Z), _EASY_Z), tolerance)
        easy, steps = node.z, math.ceil(2.0 * abs(z - node.z))
        for left in range(steps, -1, -1):
            here = z - (z - easy) * left / max(steps, 1)
            move(fit.point, node.mean, here - node.z, node.drift)
            node = _propagate(problem, fit, here, (20.0 if left else 1.0) * tolerance, rate)
    if not is_log_concave(problem.tag) and fit.cautious and math.isnan(node.log_density):
        move(fit.point, start, 0.0, start)
        return laplace_node(problem, fit, z, tolerance)
    return node


@allocating
def _propagate(problem: Problem, fit: Fit, z: float, tolerance: float, first_rate: float) -> Node:
    """Match all sites to the posterior, factors included, until a pass changes little.

    Steep sites overshoot when renewed together, so the rate falls if the mean swings back.
    """
    size = len(fit.point)
    step, mean, change, pull = np.empty(size), np.empty(size), np.empty(size), np.zeros(size)
    rate, last_shift, last_volume, log_mass = first_rate, math.inf, math.inf, math.nan
    factors = fit.factors
    for passes in range(int(40 / first_rate)):
        value = expand(problem, fit, z, rate, fit.quadratic)
        rise, log_volume = _newton_step(fit, step)
        move(mean, fit.point, 1.0, step)
        if passes == 0 and fit.cautious:
            factors = gather_narrowing(fit, mean)
        absorb_factors(fit, factors, mean, passes == 0)  # an order that kept changing could cycle
        onward = 0.0
        for i in range(size):
            change[i] = mean[i] - fit.point[i]
            onward += change[i] * pull[i]
        shift = multiply(fit.quadratic.curvature, size, change, pull)
        stretch = (log_volume - last_volume) ** 2 if passes else _FIRST_STRETCH
        if not shift + stretch > tolerance * rate**2:
            log_mass = value + rise + log_volume
            break
        if shift > (0.3 if onward < 0.0 else 1.0) * last_shift:
            rate = max(0.6 * rate, 0.2 * first_rate)
        last_shift, last_volume = shift, log_volume
        move(fit.point, fit.point, 1.0, change)
    node = _node(fit, z, log_mass, True)
    absorb_factors(fit, factors, node.mean, False)
    return node
