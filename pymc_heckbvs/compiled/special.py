"""Special functions of lanes, without branches and accurate to about 1e-14."""

import math
from typing import Any

import numpy as np
from scipy.special import bernoulli, erfcx

from pymc_heckbvs.compiled.jit import implements, inlined
from pymc_heckbvs.compiled.lanes import (
    Lanes,
    binary_exponent,
    if_negative,
    is_lanes,
    nearest_whole,
    power_of_two,
)

_LOG_2 = math.log(2)
_ROOT_2PI = math.sqrt(2 * math.pi)
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(16))
_ATANH_SERIES = tuple(1 / (2 * k + 1) for k in range(12))
_TAIL_CENTRE = 5.0
_EVEN, _BERNOULLI = np.arange(2, 18, 2), bernoulli(16)[2::2]
_STIRLING = tuple(
    tuple((_BERNOULLI / divisor).tolist()) for divisor in (_EVEN * (_EVEN - 1), -_EVEN, 1)
)


def mills_ratio(t: Any) -> Any:
    """Return φ(t) / Φ(t) for NumPy's floats and arrays."""
    return 2 / (_ROOT_2PI * erfcx(-t / math.sqrt(2)))


def _tail_series() -> tuple[float, ...]:
    """Fit (t + c) Φ(-t) exp(t²/2) on t ≥ 0 by a polynomial in (t - c) / (t + c)."""

    def scaled_tail(y: Any) -> Any:
        t = _TAIL_CENTRE * (1 + y) / (1 - y)
        return (t + _TAIL_CENTRE) / (_ROOT_2PI * mills_ratio(-t))

    chebyshev = np.polynomial.chebyshev
    return tuple(map(float, chebyshev.cheb2poly(chebyshev.chebinterpolate(scaled_tail, 23))))


_TAIL_SERIES = _tail_series()


@inlined
def polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    # Four terms at a time: Horner's rule alone would leave the processor waiting.
    square = x * x
    total = 0.0
    for k in range(len(coefficients) - 4, -1, -4):
        low = coefficients[k] + coefficients[k + 1] * x
        high = coefficients[k + 2] + coefficients[k + 3] * x
        total = total * (square * square) + (low + high * square)
    return total


def _exp(x: Lanes) -> Lanes:
    bounded = if_negative(x + 708.0, -708.0, if_negative(709.0 - x, 709.0, x))
    power = nearest_whole(bounded * (1 / _LOG_2))
    value = polynomial(bounded - power * _LOG_2, _EXP_SERIES) * power_of_two(power)
    return if_negative(x + 708.0, 0.0, value)


def _log(x: Lanes) -> Lanes:
    power = binary_exponent(x * math.sqrt(2.0))
    mantissa = x * power_of_two(-power)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    value = power * _LOG_2 + 2.0 * ratio * polynomial(ratio * ratio, _ATANH_SERIES)
    return if_negative(-x, value, math.nan)


def _log1p(x: Lanes) -> Lanes:
    rounded = 1.0 + x
    return math.log(rounded) + (x - (rounded - 1.0)) / rounded


implements(math.log1p)(lambda x: _log1p if is_lanes(x) else None)
implements(math.exp)(lambda x: _exp if is_lanes(x) else None)
implements(math.log)(lambda x: _log if is_lanes(x) else None)


@inlined
def log_cdf_and_mills(t: Lanes) -> tuple[Lanes, Lanes]:
    """Return log Φ(t) and the inverse Mills ratio φ(t) / Φ(t)."""
    shrink = 1.0 / (abs(t) + _TAIL_CENTRE)
    scaled_tail = shrink * polynomial(1.0 - 2.0 * _TAIL_CENTRE * shrink, _TAIL_SERIES)
    exponent = -0.5 * t * t
    bell = math.exp(exponent)
    tail = scaled_tail * bell
    scaled_cdf = if_negative(t, scaled_tail, 1.0 - tail)
    rounding = (1.0 - scaled_cdf) - tail  # what 1 - tail lost, as in log1p
    log_cdf = math.log(scaled_cdf) + if_negative(t, exponent, rounding)
    return log_cdf, if_negative(t, 1.0, bell) / (_ROOT_2PI * scaled_cdf)


@inlined
def log_gamma(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Return log Γ(x) and two derivatives for x > 0, by Stirling's series ten steps further on."""
    product, slope, bend = 1.0, 0.0, 0.0
    for k in range(10):
        step = 1.0 / (x + k)
        product, slope, bend = product * (x + 10.0) * step, slope - step, bend + step * step
    far = x + 10.0
    log_far, inverse = math.log(far), 1.0 / far
    square = inverse * inverse
    value = (x - 0.5) * log_far - far + math.log(_ROOT_2PI * product)
    value += inverse * polynomial(square, _STIRLING[0])
    slope += log_far - 0.5 * inverse + square * polynomial(square, _STIRLING[1])
    return (
        value,
        slope,
        bend + inverse + square * (0.5 + inverse * polynomial(square, _STIRLING[2])),
    )
