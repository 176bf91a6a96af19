"""Student's t distribution function for ν ≥ 1, on lanes, to about 1e-11 however far out.

With w = 1 + t²/ν and y = t/√w, the tail is T(−t) = w^(−ν/2) S / (y + c). S is smooth and bounded
up to both t = ∞ and ν = ∞, so one polynomial in two variables serves everywhere.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, legendre
from scipy import special

from pymc_heckbvs.compiled.jit import inlined
from pymc_heckbvs.compiled.lanes import Lanes, if_negative
from pymc_heckbvs.compiled.special import polynomial
from pymc_heckbvs.support.arrays import Floats

_CENTRE, _BEND = 2.5, 3.0
_STEP = 5e-4  # of the central differences in log ν
_UP, _DOWN = math.exp(_STEP), math.exp(-_STEP)

type WithSlopes = tuple[Lanes, Lanes, Lanes]  # a value and two derivatives in log ν


def _degrees_at(v: Floats) -> Floats:
    """Map (−1, 1) onto ν from ∞ to 1."""
    return ((2 * (1 + _BEND) / (1 + v) - 1) / _BEND) ** 2


def _density_at_zero(nu: Floats) -> Floats:
    return np.asarray(special.poch(nu / 2, 0.5) / np.sqrt(np.pi * nu))


def _scaled_tail(u: Floats, nu: Floats) -> Floats:
    """Integrate over the deviate s = √(ν log w), in which the density is nearly normal."""
    y = _CENTRE / (2 * (1 + _CENTRE / np.sqrt(nu)) / (1 + u) - 1)
    start = np.sqrt(-nu * np.log1p(-y * y / nu))[..., None]
    (nodes, weights), reach = legendre.leggauss(60), 80 / (start + np.sqrt(start**2 + 80))
    step = reach * (1 + nodes) / 2
    stretch = special.exprel(-((start + step) ** 2) / nu[..., None]) ** -0.5
    integral = (reach * np.exp(-start * step - step**2 / 2) * stretch) @ weights / 2
    return np.asarray((y + _CENTRE) * _density_at_zero(nu) * integral)


def _in_powers(values: Floats) -> Floats:
    """Interpolate each column through its values at the Chebyshev points."""
    count = len(values)
    series = np.linalg.solve(chebyshev.chebvander(chebyshev.chebpts1(count), count - 1), values)
    return np.array([np.pad(x := chebyshev.cheb2poly(s), (0, count - len(x))) for s in series.T]).T


def _stirling_remainder(half: Floats) -> Floats:
    """Return log Γ less Stirling's formula. The series takes over where the terms would cancel."""
    formula = (half - 0.5) * np.log(half) - half + math.log(2 * math.pi) / 2
    series = np.polyval([-1 / 1680, 1 / 1260, -1 / 360, 1 / 12], half**-2) / half
    return np.where(half > 20, series, special.gammaln(half) - formula)


_U, _NU = np.meshgrid(chebyshev.chebpts1(16), _degrees_at(chebyshev.chebpts1(20)), indexing="ij")
_SURFACE = np.ascontiguousarray(_in_powers(_in_powers(_scaled_tail(_U, _NU)).T).T)
_LOG_CONSTANT, _REMAINDER = (
    tuple(_in_powers(values.T)[:, 0].tolist())
    for values in (np.log(_density_at_zero(_NU[:1])), _stirling_remainder(_NU[:1] / 2))
)


@inlined
def _place_of(nu: Lanes) -> Lanes:
    return 2.0 * (1.0 + _BEND) / (1.0 + _BEND * math.sqrt(nu)) - 1.0


@inlined
def _log_cdf_and_hazard(t: Lanes, nu: Lanes) -> tuple[Lanes, Lanes]:
    shrink, v = 1.0 / math.sqrt(1.0 + t * t / nu), _place_of(nu)
    y = abs(t) * shrink
    u, surface = 2.0 * y / (y + _CENTRE) * (1.0 + _CENTRE / math.sqrt(nu)) - 1.0, 0.0
    for k in range(len(_SURFACE) - 1, -1, -1):
        surface = surface * u + polynomial(v, _SURFACE[k])
    scaled_tail, exponent = surface / (y + _CENTRE), -0.5 * nu * math.log1p(t * t / nu)
    bell = math.exp(exponent)
    tail = scaled_tail * bell
    scaled_cdf = if_negative(t, scaled_tail, 1.0 - tail)
    log_cdf = math.log(scaled_cdf) + if_negative(t, exponent, (1.0 - scaled_cdf) - tail)
    density = math.exp(polynomial(v, _LOG_CONSTANT)) * shrink * if_negative(t, 1.0, bell)
    return log_cdf, density / scaled_cdf


@inlined
def _with_slopes(below: Lanes, at: Lanes, above: Lanes) -> WithSlopes:
    return at, (above - below) * (0.5 / _STEP), (above - 2.0 * at + below) * _STEP**-2


@inlined
def student_cdf(t: Lanes, nu: Lanes) -> tuple[WithSlopes, WithSlopes]:
    """Return log T(t), and the density over T(t)."""
    below, above = _log_cdf_and_hazard(t, nu * _DOWN), _log_cdf_and_hazard(t, nu * _UP)
    at = _log_cdf_and_hazard(t, nu)
    return _with_slopes(below[0], at[0], above[0]), _with_slopes(below[1], at[1], above[1])


@inlined
def _series_with_slopes(nu: Lanes, series: tuple[float, ...]) -> WithSlopes:
    below = polynomial(_place_of(nu * _DOWN), series)
    above = polynomial(_place_of(nu * _UP), series)
    return _with_slopes(below, polynomial(_place_of(nu), series), above)


@inlined
def student_constants(t: Any, nu: Lanes) -> tuple[WithSlopes, WithSlopes]:
    """Return the log density at zero, and Stirling's remainder at ν/2, whatever t is."""
    return _series_with_slopes(nu, _LOG_CONSTANT), _series_with_slopes(nu, _REMAINDER)
