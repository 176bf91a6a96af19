"""The log of the bivariate normal distribution function, on lanes.

Plackett's (1954) integral over the correlation is quick, but fails in the tails and near ρ = ±1.
There we use that the sum and the difference of the two variables are independent. Conditioning on
the one with the smaller variance leaves smooth integrals of φ(v) Φ(a + bv) with |b| ≤ 1. They are
taken on the log scale, so the relative accuracy holds however far out.
"""

import math

import numpy as np
from numpy.polynomial import legendre

from pymc_heckbvs.compiled.jit import inlined, kernel
from pymc_heckbvs.compiled.lanes import Lanes, if_negative, is_negative_anywhere
from pymc_heckbvs.compiled.special import log_cdf_and_mills

# Gauss-Legendre rules on (0, 1), end to end.
_SHORT, _MEDIUM, _LONG, _FOR_TAILS = _RULES = (0, 8), (8, 24), (24, 48), (48, 68)
_OFFSETS, _WEIGHTS = np.hstack([legendre.leggauss(b - a) for a, b in _RULES]) / 2
_NODES = 0.5 + _OFFSETS
_TAIL = 1e-4  # the probability above which Plackett's integral is good to ten digits
_DEPTH = 26.0  # fall in the log integrand at which an integral ends
_TINY = 1e-300


@inlined
def _at_least(bound: Lanes, x: Lanes) -> Lanes:
    return if_negative(x - bound, bound, x)


@kernel
def _log_integral(start: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """Return the log integral of φ(v) Φ(a + bv) above `start`, plus max(start, 0)²/2.

    The sum always runs away from the mode. If that is downwards, it is taken from the whole.
    """
    side = if_negative(start + b * if_negative(a, a, 0.0) / (1.0 + b * b), -1.0, 1.0)
    first, mills = log_cdf_and_mills(a + b * start)
    decay, total = side * (start - b * mills), 0.0
    reach = 2.0 * _DEPTH / (decay + math.sqrt(decay * decay + 2.0 * _DEPTH))
    for k in range(_FOR_TAILS[0], _FOR_TAILS[1]):
        step = side * reach * _NODES[k]
        fall = log_cdf_and_mills(a + b * start + b * step)[0] - first
        total += _WEIGHTS[k] * math.exp(fall - step * (start + 0.5 * step))
    beyond = math.log(total * reach * (2.0 * math.pi) ** -0.5) + first
    whole, square = log_cdf_and_mills(a / math.sqrt(1.0 + b * b))[0], 0.5 * start * start
    rest = whole + math.log1p(-math.exp(beyond - square - whole))
    return if_negative(
        side, rest + if_negative(start, 0.0, square), beyond - if_negative(start, square, 0.0)
    )


@inlined
def _by_plackett(h: Lanes, k: Lanes, rho: Lanes, rule: tuple[int, int]) -> Lanes:
    """Return the probability. The correlation runs from 0 as 2t / (1 + t²)."""
    end, total = rho / (1.0 + math.sqrt(1.0 - rho * rho)), 0.0
    for j in range(rule[0], rule[1]):
        t = end * _NODES[j]
        plus, minus = 1.0 + t * t, 1.0 - t * t
        exponent = plus * (2.0 * t * h * k - 0.5 * plus * (h * h + k * k)) / (minus * minus)
        total += _WEIGHTS[j] * math.exp(exponent) / plus
    return math.exp(log_cdf_and_mills(h)[0] + log_cdf_and_mills(k)[0]) + total * end / math.pi


@inlined
def _by_conditioning(h: Lanes, k: Lanes, rho: Lanes) -> Lanes:
    low, high = if_negative(h - k, h, k), if_negative(h - k, k, h)
    wide = math.sqrt(0.5 + 0.5 * abs(rho))
    narrow = math.sqrt(_at_least(1e-18, 0.5 - 0.5 * abs(rho)))
    # For ρ ≥ 0, one bound holds on each side of a kink. For ρ < 0, both hold beyond a tip.
    sign = if_negative(rho, -1.0, 1.0)
    corner = (sign * low - high) / (2.0 * narrow)
    first = _log_integral(corner, low / wide, -sign * narrow / wide)
    second = _log_integral(-sign * corner, sign * high / wide, -narrow / wide)
    square = 0.5 * corner * corner
    ratio = math.exp(second - first - if_negative(rho, 0.0, square))
    return first - if_negative(corner, 0.0, square) + math.log(_at_least(_TINY, 1.0 + sign * ratio))


@kernel
def bivariate_log_cdf(h: Lanes, k: Lanes, rho: Lanes) -> Lanes:
    """Return log P(X ≤ h, Y ≤ k) for standard normals of correlation ρ."""
    if not is_negative_anywhere(0.99 - abs(rho)):
        rule = _MEDIUM if is_negative_anywhere(0.6 - abs(rho)) else _SHORT
        rule = _LONG if is_negative_anywhere(0.95 - abs(rho)) else rule
        probability = _by_plackett(h, k, rho, rule)
        if not is_negative_anywhere(probability - _TAIL):
            return math.log(probability)
    return _by_conditioning(h, k, rho)
