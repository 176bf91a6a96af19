"""The log of the bivariate normal distribution function, on lanes.

The sum and the difference of the two variables are independent. Conditioning on the one with
the smaller variance leaves integrals of φ(v) Φ(a + bv) with |b| ≤ 1, which stay smooth as ρ nears
±1. They are taken on the log scale, so the relative accuracy holds in the tails.
"""

import math

from numpy.polynomial import legendre

from pymc_heckbvs.compiled.jit import inlined, kernel
from pymc_heckbvs.compiled.lanes import Lanes, if_negative
from pymc_heckbvs.compiled.special import log_cdf_and_mills

_NODES, _WEIGHTS = (legendre.leggauss(20)[0] + 1) / 2, legendre.leggauss(20)[1] / 2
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
    for k in range(len(_NODES)):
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
def bivariate_log_cdf(h: Lanes, k: Lanes, rho: Lanes) -> Lanes:
    """Return log P(X ≤ h, Y ≤ k) for standard normals of correlation ρ."""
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
