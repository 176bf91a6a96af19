"""Integrate out every parameter but z = atanh ρ.

For fixed z the log-likelihood is concave, or for t errors nearly so, and under the normal
part of the prior there is one mode.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, kernel
from pymc_heckbvs.evidence.non_local.factor_means import absorb_factors, log_mean_of_factors
from pymc_heckbvs.posterior.linear_algebra import multiply
from pymc_heckbvs.posterior.newton import Fit, climb, expand, move, newton_step
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats


class Node(NamedTuple):
    """The log of p(data, z), NaN if the iteration failed, and what a neighbour starts from."""

    z: float
    log_density: float
    slope: float  # of the profile in z
    curvature: float  # likewise, negated
    mean: Floats  # of the other parameters
    drift: Floats  # the mean's derivative in z
    is_matched: bool  # by expectation propagation, rather than by Laplace's method
    skewness: float  # the part of `log_density` that corrects for it; NaN if not added yet


@kernel
def start_near(fit: Fit, node: Node, z: float) -> None:
    move(fit.density.places, fit.point, node.mean, z - node.z, node.drift)
    fit.point[-1] = z


@allocating
def _node(fit: Fit, log_mass: float, is_matched: bool) -> Node:
    """Apply the prior's factors to the fit's Gaussian, which has this mass."""
    size, covariance = len(fit.point) - 1, fit.sites.covariance
    step, mean, drift = np.empty(size), np.empty(size), np.empty(size)
    newton_step(fit, step, 0.0)
    move(fit.density.places, mean, fit.point, 1.0, step)
    cross, slope = fit.quadratic.curvature[size], fit.quadratic.gradient[size]
    curvature = cross[size] - multiply(covariance, size, cross, drift)
    for i in range(size):
        slope -= cross[i] * step[i]
        drift[i] = -drift[i]
    log_mass += log_mean_of_factors(fit.density.factors, mean, covariance, is_matched)
    return Node(fit.point[size], log_mass, slope, curvature, mean, drift, is_matched, math.nan)


@allocating
def laplace_node(problem: Problem, fit: Fit, tolerance: float) -> Node:
    """Climb from the fit's point."""
    height, log_volume = climb(problem, fit, tolerance, False)
    return _node(fit, height + log_volume, False)


@allocating
def matched_node(problem: Problem, fit: Fit, tolerance: float) -> Node:
    """Run expectation propagation from the fit's point and sites.

    Near ρ = ±1 that can fail from a poor start. The node is then approached from a smaller
    correlation, in short, damped steps. What is still not matched keeps Laplace's value.
    """
    start, places, z = fit.point.copy(), fit.density.places, fit.point[-1]
    node = _propagate(problem, fit, tolerance, 1.0)
    if math.isnan(node.log_density):
        move(places, fit.point, start, 0.0, start)
        fit.point[-1] = easy = min(max(z, -tuning.EASY_Z), tuning.EASY_Z)
        node = laplace_node(problem, fit, tolerance)
        steps = math.ceil(2 * abs(z - easy))
        for left in range(steps, -1, -1):
            start_near(fit, node, z - (z - easy) * left / max(steps, 1))
            node = _propagate(problem, fit, (20.0 if left else 1.0) * tolerance, tuning.DAMPED_RATE)
    if math.isnan(node.log_density):
        move(places, fit.point, start, 0.0, start)
        return laplace_node(problem, fit, tolerance)
    return node


@allocating
def _propagate(problem: Problem, fit: Fit, tolerance: float, first_rate: float) -> Node:
    """Match all sites to the posterior, factors included, until a pass changes little.

    Steep sites overshoot when renewed together, so the rate falls if the mean swings back.
    """
    size, places = len(fit.point) - 1, fit.density.places
    step, mean, change, pull = np.empty(size), np.empty(size), np.empty(size), np.zeros(size)
    rate, last_shift, last_volume, log_mass = first_rate, math.inf, math.inf, math.nan
    for passes in range(int(tuning.EP_PASSES / first_rate)):
        value = expand(problem, fit, rate, fit.quadratic)
        rise, log_volume = newton_step(fit, step, 0.0)
        move(places, mean, fit.point, 1.0, step)
        # An order that kept changing could cycle.
        absorb_factors(fit.density.factors, mean, fit.sites.covariance, passes == 0)
        onward = 0.0
        for i in range(size):
            change[i] = mean[i] - fit.point[i]
            onward += change[i] * pull[i]
        shift = multiply(fit.quadratic.curvature, size, change, pull)
        stretch = (log_volume - last_volume) ** 2 if passes else tuning.FIRST_STRETCH
        if not shift + stretch > tolerance * rate**2:
            log_mass = math.nan if math.isnan(shift) else value + rise + log_volume
            break
        if shift > (0.3 if onward < 0.0 else 1.0) * last_shift:
            rate = max(0.6 * rate, tuning.DAMPED_RATE * first_rate)
        last_shift, last_volume = shift, log_volume
        move(places, fit.point, fit.point, 1.0, change)
    node = _node(fit, log_mass, True)
    absorb_factors(fit.density.factors, node.mean, fit.sites.covariance, False)
    return node
