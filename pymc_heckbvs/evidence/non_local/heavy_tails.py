"""What a prior's t tails do to a normal distribution, for floats or lanes.

A term of k columns has the factor exp(b‖θ‖²/2) (1 + ‖θ‖²/νg)^−shape, besides any that vanishes at
zero; b is the precision that its normal part has borrowed. That is the mean of exp(−t‖θ‖²/2) with
t = λ − b, over a precision λ that is Gamma. Given λ the integral is Gaussian, and the trapezoid
rule in log λ does the rest.
"""

import math
from typing import Any, NamedTuple

from pymc_heckbvs.compiled.jit import inlined, kernel
from pymc_heckbvs.compiled.lanes import if_negative, is_negative_anywhere
from pymc_heckbvs.evidence.non_local.factors import without_factor
from pymc_heckbvs.evidence.non_local.ridges import add_ridge, ridge_costs, tridiagonalise
from pymc_heckbvs.posterior.column_prior import Factor, vanishes
from pymc_heckbvs.posterior.linear_algebra import add_outer, entry
from pymc_heckbvs.posterior.products import Span
from pymc_heckbvs.priors.tmom import DEGREES

_MOST_NODES = 400  # on each side. Only a covariance that is not positive gets that far.
_NOTHING = -1e300


class _Rule(NamedTuple):
    step: float  # in the least standard deviation that log λ can have
    last_share: float  # of the mass, at which a walk ends
    least_precision: float  # of a likelihood, over b. Neighbours' tails can seem to leave it none.


# A surrogate extrapolates, and must not follow a flat likelihood far into the tails.
_FINE, _ROUGH = _Rule(1.2, 1e-4, 0.02), _Rule(1.7, 3e-3, 0.5)


class Tails(NamedTuple):
    """The Gamma distribution of λ, and the rule that integrates over it."""

    shape: float
    rate: float
    borrowed: float
    rule: _Rule


@inlined
def tails_of(factor: Factor, g: float, width: int) -> Tails:
    shape = 0.5 * (DEGREES + width) + vanishes(factor, width)
    rule = _ROUGH if factor.is_rough else _FINE
    return Tails(shape, 0.5 * DEGREES * g, factor.loan * width, rule)


@kernel
def lone_skewness(tails: Tails, mean: float, sd: float) -> float:
    """Return roughly what the tails add to the skewness of a coefficient with this mean and sd."""
    square = 2.0 * tails.rate + mean * mean + sd * sd
    return 4.0 * tails.shape * mean * (3.0 * square - 4.0 * mean * mean) * (sd / square) ** 3


@kernel
def absorb_lone(mean: Any, covariance: Any, size: int, j: int, tails: Tails, column: Any) -> Any:
    """As `absorb_wide`, for one column. Times θ², the result has the exact mass and moments."""
    square, variance, (shape, rate, borrowed, rule) = mean[j] * mean[j], covariance[j, j], tails
    room, step = 1.0 / variance - rule.least_precision * borrowed, rule.step / math.sqrt(shape)
    middle = shape / (rate + 0.5 * (square + variance))
    removed = if_negative(room - borrowed, room, borrowed)
    top = -middle * rate - 0.5 * (middle - removed) * square / (1.0 + (middle - removed) * variance)
    mass = first = second = 0.0 * square  # a float or lanes
    for direction in (step, -step):
        ratio, rise = math.exp(direction), math.exp(shape * direction)
        precision, power = middle * math.sqrt(ratio), math.sqrt(rise)
        for _ in range(_MOST_NODES):
            left = 1.0 / (1.0 + (precision - removed) * variance)
            exponent = -precision * rate - 0.5 * (precision - removed) * square * left
            weight = power * math.sqrt(left) * math.exp(exponent - top)
            centre, spread = square * left * left, variance * left
            part = weight * (centre + spread)
            mass, first = mass + part, first + weight * left * (centre + 3.0 * spread)
            second += weight * (centre * (centre + 6.0 * spread) + 3.0 * spread * spread)
            if not is_negative_anywhere(rule.last_share * mass - part):
                break
            precision, power = precision * ratio, power * rise
    first = mean[j] * first / mass
    centre, spread = without_factor(first, second / mass - first * first)
    slope = (centre - mean[j]) / variance
    for i in range(size):
        column[i] = entry(covariance, j, i)
        mean[i] += slope * column[i]
    add_outer(covariance, size, (spread - variance) / (variance * variance), column)
    log_constant = top + shape * math.log(rate * middle) - math.lgamma(shape)
    return log_constant + math.log(mass * step / (centre * centre + spread))


@kernel
def _over_precision(
    tridiagonal: Any, width: int, square: Any, variance: Any, tails: Tails
) -> tuple[Any, Any, Any]:
    """Return the log mass, and the mean and variance of the share of θ that λ leaves."""
    shape, rate, borrowed, rule = tails
    step, depth = rule.step / math.sqrt(shape), -math.log(rule.last_share)
    middle = math.log(shape / (rate + 0.5 * (square + width * variance)))
    zero = 0.0 * square  # a float or lanes
    top, mass, first, second = zero + _NOTHING, zero, zero, zero
    for direction in (step, -step):
        u = middle + 0.5 * direction
        for _ in range(_MOST_NODES):
            t = math.exp(u) - borrowed
            log_determinant, squares = ridge_costs(tridiagonal, width, square, t)
            value = shape * u - rate * (t + borrowed) - 0.5 * (log_determinant + squares)
            value = if_negative(_NOTHING - value, value, _NOTHING)
            higher = if_negative(top - value, value, top)
            kept, weight = math.exp(top - higher), math.exp(value - higher)
            left = 1.0 / (1.0 + t * variance)
            mass, first = kept * mass + weight, kept * first + weight * left
            second, top, u = kept * second + weight * left * left, higher, u + direction
            if not is_negative_anywhere(top - depth - value):
                break
    log_mass = top + math.log(mass * step) + shape * math.log(rate) - math.lgamma(shape)
    return log_mass, first / mass, second / mass - first * first / (mass * mass)


@kernel
def absorb_wide(mean: Any, covariance: Any, size: int, term: Span, tails: Tails, work: Any) -> Any:
    """Multiply N(mean, covariance) by one term's tails, and return the log of the mass.

    The mass is exact. The new mean and covariance are too, if the term's covariance is spherical.
    """
    square, trace = tridiagonalise(mean, covariance, term, work)
    width, column = term[1] - term[0], work[0]
    variance = trace / width
    log_mass, left, spread = _over_precision(work, width, square, variance, tails)
    add_ridge(mean, covariance, size, term, (1.0 / left - 1.0) / variance, column)
    for i in range(size):  # the mean's derivative in t, which is itself uncertain
        column[i] = 0.0
        for k in range(term[0], term[1]):
            column[i] += entry(covariance, k, i) * mean[k]
    slope = variance * left * left
    add_outer(covariance, size, spread / (slope * slope), column)
    return log_mass
