"""The marginal likelihood of Iqbal, Ogundimu and Rubio (2025): Laplace's method at one mode.

The mode is taken in (log τ, atanh ρ), with the Jacobian. In (τ, ρ) the Beta(½, ½)
density is unbounded and some models have no mode. A mode is a point of the full model,
zero where this one has no coefficient.
"""

import math

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, entry_point
from pymc_heckbvs.families.dispatch import trait
from pymc_heckbvs.posterior.newton import Fit, climb, move, new_fit, taylor_expand
from pymc_heckbvs.posterior.places import NO_SCALE, RESIDUAL
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.posterior.two_step import second_step
from pymc_heckbvs.support.arrays import Floats, Mask

_NEAR_ZERO = 0.01  # where a coefficient new to a carried start begins
_has_two_step = trait(lambda family: "two_step()" in family.features)


def in_log_tau(problem: Problem) -> Problem:
    """The Jacobian of log τ is one more in its Gamma shape. It leaves a mode's volume as it is."""
    shape, *rest = problem.scale_prior
    return problem._replace(scale_prior=(shape + 1, *rest))


@allocating
def _own_start(problem: Problem, fit: Fit) -> Floats:
    """Return the two-step estimate, or for a family that has none, the mode at ρ = 0."""
    climb(problem, fit, 1e-6, False)
    point, places = fit.point.copy(), fit.density.places
    if _has_two_step(problem.tag):
        beta, sigma = second_step(problem, places, point)
        for j in range(len(beta) - 1):
            point[places.starts[RESIDUAL] + j] = beta[j] / sigma
        point[places.tau] = 1.0 / sigma
        point[-1] = math.atanh(min(max(beta[-1] / sigma, -0.95), 0.95))
    return point


@entry_point
def laplace(problem: Problem, model: Mask, other_mode: Floats) -> tuple[float, Floats]:
    """Climb from the better of the model's own start and `other_mode`, which may be NaN.

    The problem is `in_log_tau`. Return the log marginal likelihood (minus infinity if singular,
    NaN if no mode was found) and the mode.
    """
    fit, mode = new_fit(problem, model), np.zeros(len(other_mode))
    if fit.density.log_constant == -math.inf:
        return -math.inf, mode
    own, places = _own_start(problem, fit), fit.density.places
    move(places, fit.point, own, 0.0, own)
    own_value = taylor_expand(problem, fit, True)
    for i, column in enumerate(places.columns):
        fit.point[i] = other_mode[column] or math.copysign(_NEAR_ZERO, own[i])
    fit.point[-1] = other_mode[-1]
    if not taylor_expand(problem, fit, True) > own_value:
        move(places, fit.point, own, 0.0, own)
    height, log_volume = climb(problem, fit, 1e-8, True)
    for i, column in enumerate(places.columns):
        mode[column] = fit.point[i]
    mode[-1], tau = fit.point[-1], 1.0 if places.tau == NO_SCALE else fit.point[places.tau]
    return height + log_volume - math.log(tau), mode
