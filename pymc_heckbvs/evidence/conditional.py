"""Integrate out every parameter but z = atanh ρ.

For fixed z the log-likelihood is concave, so under the normal part of the prior
there is one mode.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.arrays import Floats
from pymc_heckbvs.compiled.jit import allocating, kernel
from pymc_heckbvs.evidence.expansion import TAYLOR, Fit, expand
from pymc_heckbvs.evidence.gaussian import copy_block, invert, multiply
from pymc_heckbvs.evidence.moments import absorb_factors
from pymc_heckbvs.evidence.problem import Problem

_MAX_PASSES = 200


class Node(NamedTuple):
    """The log of p(data, z), with the profile's slope and negated curvature in z.

    `mean` is the other parameters' posterior mean and `drift` its derivative in z.
    The log density is NaN if the iteration failed.
    """

    z: float
    log_density: float
    slope: float
    curvature: float
    mean: Floats
    drift: Floats
    skewness: float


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
    return 0.5 * multiply(fit.covariance, len(step), fit.quadratic.gradient, step), -0.5 * log_determinant


@allocating
def _node(problem: Problem, fit: Fit, z: float, log_mass: float, step: Floats, careful: bool) -> Node:
    """Apply the MOM factors to a Gaussian of this mass, centred at `step` from the point."""
    size, quadratic = len(step), fit.quadratic
    mean, drift = np.empty(size), np.empty(size)
    for i in range(size):
        mean[i] = fit.point[i] + step[i]
    cross, slope = quadratic.curvature[size], quadratic.gradient[size]
    curvature = cross[size] - multiply(fit.covariance, size, cross, drift)
    for i in range(size):
        slope -= cross[i] * step[i]
        drift[i] = -drift[i]
    log_mass += fit.log_constant + absorb_factors(problem.prior, quadratic.columns, mean, fit.covariance, careful)
    return Node(z, log_mass, slope, curvature, mean, drift, math.nan)


@allocating
def laplace_node(problem: Problem, fit: Fit, z: float, tolerance: float) -> Node:
    """Climb from `fit.point` by Newton's method until less than `tolerance` is left to gain."""
    step, last_point = np.zeros(len(fit.point)), fit.point.copy()
    last_value, distance, log_mass = -math.inf, 1.0, math.nan
    for _ in range(_MAX_PASSES):
        value = expand(problem, fit, z, TAYLOR, fit.quadratic)
        if value >= last_value:
            rise, log_volume = _newton_step(fit, step)
            if not rise > tolerance:
                log_mass = value + rise + log_volume
                break
            last_point, last_value, distance = fit.point.copy(), value, 1.0
        else:
            distance *= 0.3
        move(fit.point, last_point, distance, step)
    return _node(problem, fit, z, log_mass, step, np.bool_(False))


@allocating
def matched_node(problem: Problem, fit: Fit, z: float, tolerance: float) -> Node:
    """Run expectation propagation from the fit's sites, until a pass changes little.

    The rows are expanded about the MOM posterior's mean, not the normal one's.
    """
    size = len(fit.point)
    step, change, work = np.empty(size), np.empty(size), np.empty(size)
    rate, last_change, last_volume, log_mass = 1.0, math.inf, math.inf, math.nan
    for _ in range(_MAX_PASSES):
        value = expand(problem, fit, z, rate, fit.quadratic)
        rise, log_volume = _newton_step(fit, step)
        mean = _node(problem, fit, z, 0.0, step, np.bool_(False)).mean
        for i in range(size):
            change[i] = mean[i] - fit.point[i]
        shift = multiply(fit.quadratic.curvature, size, change, work)
        if not (shift + (log_volume - last_volume) ** 2) > tolerance * rate**2:
            log_mass = value + rise + log_volume
            break
        if shift > 0.7 * last_change:  # updating all sites at once overshoots when they are steep
            rate = max(0.7 * rate, 0.2)
        last_change, last_volume = shift, log_volume
        move(fit.point, fit.point, 1.0, change)
    _newton_step(fit, step)  # back to the covariance without the factors
    return _node(problem, fit, z, log_mass, step, np.bool_(True))
