"""The importance sampler's proposal: a multivariate t, notched where a non-local prior is zero.

An ellipsoid loses about half of its draws for each weak coefficient. So those are
drawn one at a time from θ² times a normal density, given the ones before them.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.evidence.moments import without_factor

_DEGREES = 5  # walls near ρ = ±1 leave exponential tails
_WEAK = 3.5  # mean over standard deviation, below which the notch matters


class Proposal(NamedTuple):
    mean: Floats
    scale: Floats
    has_own_factor: Mask

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return points, one in each column, and the log densities to weigh them by."""
        size, sd = len(self.mean), np.sqrt(np.diag(self.scale))
        strength = np.where(self.has_own_factor, np.abs(self.mean) / sd, np.inf)
        order = np.argsort(strength, kind="stable")
        mean, root = self.mean[order], np.linalg.cholesky(self.scale[np.ix_(order, order)])
        spread = np.sqrt(_DEGREES / rng.chisquare(_DEGREES, count))
        whitened, log_density = spread * rng.standard_normal((size, count)), np.zeros(count)
        for j in range((strength < _WEAK).sum()):
            centre, step = mean[j] + root[j, :j] @ whitened[:j], root[j, j]
            precision, shift = _factor_as_normal(mean[j], sd[order[j]])
            variance = 1 / (step**-2 - precision)
            value, log_notched = _notched(
                variance * (centre / step**2 - shift), math.sqrt(variance) * spread, rng
            )
            whitened[j] = (value - centre) / step
            log_density += log_notched + 0.5 * (whitened[j] / spread) ** 2 + np.log(step * spread)
        points = np.empty_like(whitened)
        points[order] = mean[:, None] + root @ whitened
        return points, log_density + _log_t(whitened) - np.log(np.diag(root)).sum()


def _factor_as_normal(mean: float, sd: float) -> tuple[float, float]:
    """Return what θ² adds to a normal's precision and shift, if the product has these moments."""
    t, without = without_factor(mean, sd)
    return sd**-2 - without**-2, mean / sd**2 - t / without


def _notched(mean: Floats, sd: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draw from θ² N(θ; mean, sd²). Return the log density too, without its 2π."""
    t, x = mean / sd, rng.standard_normal(len(mean))
    # The even part of (x + t)² φ(x) mixes a normal and a χ(3); the odd part sets the sign.
    is_chi = rng.random(len(x)) * (1 + t**2) < 1
    x = np.sqrt(x**2 + is_chi * rng.chisquare(2, len(x)))
    x = np.where(rng.random(len(x)) * 2 * (x**2 + t**2) < (x + t) ** 2, x, -x)
    return mean + sd * x, np.log((x + t) ** 2 / ((1 + t**2) * sd)) - 0.5 * x**2


def _log_t(whitened: Floats) -> Floats:
    size = len(whitened)
    constant = math.lgamma((_DEGREES + size) / 2) - math.lgamma(_DEGREES / 2)
    constant -= size / 2 * math.log(_DEGREES * math.pi)
    return constant - (_DEGREES + size) / 2 * np.log1p((whitened**2).sum(axis=0) / _DEGREES)
