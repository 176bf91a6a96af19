"""A non-local prior's factor, and what it does to a normal distribution, by quadrature.

Each function takes floats or lanes. The MOM factor has closed forms, in `factor_means.py`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import hermite_e

from pymc_heckbvs.compiled.jit import inlined, kernel
from pymc_heckbvs.compiled.lanes import broadcast, if_negative, lane_maximum
from pymc_heckbvs.posterior.column_prior import Factor
from pymc_heckbvs.posterior.factors import log_factor
from pymc_heckbvs.support import tuning

# Gauss-Hermite rules. The stronger a coefficient, the nearer to normal its integrand is.
_COARSE, _MEDIUM, _FINE, _FINEST = _RULES = (0, 4), (4, 11), (11, 25), (25, 65)
_NODES, _WEIGHTS = np.hstack([hermite_e.hermegauss(stop - start) for start, stop in _RULES])
_NEWTON_STEPS = 8


class _Base(NamedTuple):
    """The log density, in t = log r, of a·t + b·r − c·r²."""

    a: Any
    b: Any
    c: Any


class _Moments(NamedTuple):
    """Of r, or of t."""

    log_mass: Any
    mean: Any
    variance: Any


@inlined
def _largest(x: Any) -> float:
    return lane_maximum(broadcast(x))


@inlined
def _positive_part(x: Any) -> Any:
    return if_negative(x, 0.0, x)


@kernel
def without_factor(mean: Any, variance: Any) -> tuple[Any, Any]:
    """Return m and v such that the density θ² N(θ; m, v) has this mean and variance."""
    second = mean * mean + variance
    ratio = variance / second
    share = if_negative(2.6 * ratio - 1.0, 2.6 * ratio, 1.0)  # v / (m² + v), a cubic's root
    for _ in range(6):
        bend = 2.0 * ratio - 2.0 + 4.0 * share
        value = (1.0 - 4.0 * ratio + bend * share) * share - ratio
        share -= value / (1.0 - 4.0 * ratio + (2.0 * bend + 4.0 * share) * share)
    return mean / (1.0 + 2.0 * share), share * second / (1.0 + (4.0 - 2.0 * share) * share)


@kernel
def _integrate(
    factor: Factor, g: float, width: int, base: _Base, power: float, rule: tuple[int, int]
) -> _Moments:
    """Integrate the base times this `power` of r²'s factor, by Gauss-Hermite about the mode."""
    (a, b, c), zero = base, 0.0 * base.b  # a float or lanes, as the base is
    r, spread = (b + math.sqrt(b * b + 8.0 * c * (a + 2.0))) / (4.0 * c), zero
    for _ in range(_NEWTON_STEPS):
        _, slope, bend = log_factor(factor, r * r, g, width)
        own = 2.0 * power * slope * r * r
        own_slope = 2.0 * own + 4.0 * power * bend * r * r * r * r
        # What pushes r up and what pulls it down are each close to a power of r.
        up = a + _positive_part(b) * r + _positive_part(own)
        down = (2.0 * c * r + _positive_part(-b)) * r + _positive_part(-own)
        up_slope = _positive_part(b) * r + if_negative(own, 0.0, own_slope)
        down_slope = (4.0 * c * r + _positive_part(-b)) * r - if_negative(own, own_slope, 0.0)
        gap = 0.7 + _positive_part(down_slope / down - up_slope / up - 0.7)
        spread = 1.0 / math.sqrt(1.0 + _positive_part(down_slope - up_slope - 1.0))
        move = math.log(up / down) / gap
        r *= math.exp(move)
        if _largest(abs(move) - 0.3 * spread) < 0.0:
            break

    top, mass, first, second = log_factor(factor, r * r, g, width)[0], zero, zero, zero
    for k in range(rule[0], rule[1]):
        t = spread * _NODES[k]
        step = r * (math.exp(t) - 1.0)
        rise = a * t + step * (b - c * (2.0 * r + step)) + 0.5 * _NODES[k] ** 2
        rise += power * (log_factor(factor, (r + step) * (r + step), g, width)[0] - top)
        weight, x = _WEIGHTS[k] * math.exp(rise), step if width == 1 else t
        mass, first, second = mass + weight, first + weight * x, second + weight * x * x
    height = a * math.log(r) + (b - c * r) * r + power * top + math.log(mass * spread)
    shift = first / mass
    return _Moments(
        height, (r if width == 1 else math.log(r)) + shift, second / mass - shift * shift
    )


@kernel
def tilt_coefficient(factor: Factor, g: float, mean: Any, variance: Any) -> tuple[Any, Any, Any]:
    """Return the log of the factor's mean under a normal, and two derivatives in its mean."""
    one, pull = 1.0 + 0.0 * mean, abs(mean) / variance
    strength = -_largest(-abs(mean) * pull)
    if factor.is_rough and strength > tuning.LOPSIDED:
        value, slope, bend = log_factor(factor, mean * mean, g, 1)
        slope, bend = 2.0 * mean * slope, 2.0 * slope + 4.0 * mean * mean * bend
        if _largest((slope * slope + 3.0 * abs(bend)) * variance) < 2.0:  # nearly quadratic
            gain = 1.0 / (1.0 - bend * variance)
            return (
                value + 0.5 * (slope * slope * variance * gain + math.log(gain)),
                slope * gain,
                bend * gain,
            )
    rule = (
        _COARSE if strength > tuning.ONE_SIDED else _MEDIUM if strength > tuning.LOPSIDED else _FINE
    )
    if _largest(variance) > 0.4 * g and not factor.is_rough:  # the prior's peak then stands out
        rule = _FINEST
    log_mass, centre, spread = _integrate(factor, g, 1, _Base(one, pull, 0.5 / variance), 1.0, rule)
    if not strength > tuning.ONE_SIDED:
        rule = _COARSE if rule == _MEDIUM else rule
        far = _integrate(factor, g, 1, _Base(one, -pull, 0.5 / variance), 1.0, rule)
        odds, gap = math.exp(far.log_mass - log_mass), centre + far.mean
        share = odds / (1.0 + odds)
        spread = (1.0 - share) * (spread + share * gap * gap) + share * far.variance
        log_mass, centre = log_mass + math.log(1.0 + odds), centre - share * gap
    log_mass -= 0.5 * (abs(mean) * pull + math.log(2.0 * math.pi * variance))
    shift = if_negative(mean, -centre, centre) - mean
    return log_mass, shift / variance, (spread - variance) / (variance * variance)


@kernel
def tilt_group(
    factor: Factor, g: float, width: int, mean: Any, variance: Any
) -> tuple[Any, Any, Any]:
    """The same for a mean square that is taken to be gamma, with derivatives in its mean."""
    rate = mean / variance
    base = _Base(2.0 * rate * mean, 0.0 * mean, rate)
    tilted = _integrate(factor, g, width, base, 1.0, _FINE)
    plain = _integrate(factor, g, width, base, 0.0, _FINE)
    slope = 2.0 * rate * (tilted.mean - plain.mean)
    bend = 4.0 * rate * rate * (tilted.variance - plain.variance)
    return tilted.log_mass - plain.log_mass, slope, bend
