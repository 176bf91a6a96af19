"""The importance sampler's proposal: a multivariate t, notched where a non-local prior is zero.

An ellipsoid loses about half of its draws for each weak coefficient. So those are
drawn one at a time from θ² times a normal density, given the ones before them.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point, inlined, kernel
from pymc_heckbvs.evidence.importance.weighted import Propose
from pymc_heckbvs.evidence.non_local.factors import without_factor
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Mask


class Proposal(NamedTuple):
    mean: Floats
    scale: Floats
    has_own_factor: Mask
    degrees: float = 5.0  # walls near ρ = ±1 leave exponential tails

    def for_target(
        self, log_density: Callable[[Floats], Floats], rng: np.random.Generator
    ) -> Propose:
        def propose(count: int) -> tuple[Floats, Floats]:
            points, log_proposal = self.draw(count, rng)
            return points, log_density(points) - log_proposal

        return propose

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return points, one in each row, and the log densities to weigh them by."""
        size, sd = len(self.mean), np.sqrt(np.diag(self.scale))
        strength = np.where(self.has_own_factor, np.abs(self.mean) / sd, np.inf)
        order = np.argsort(strength, kind="stable")
        mean, root = self.mean[order], np.linalg.cholesky(self.scale[np.ix_(order, order)])
        spread = np.sqrt(self.degrees / rng.chisquare(self.degrees, count))
        whitened = spread * rng.standard_normal((size, count))
        weak = (strength < tuning.NOTCHED).sum()
        log_density = _notch(mean[:weak], sd[order], root, spread, whitened, rng)
        points = np.empty_like(whitened)
        points[order] = mean[:, None] + root @ whitened
        return points.T, log_density + _log_t(whitened, self.degrees) - np.log(np.diag(root)).sum()


@entry_point
def _notch(
    mean: Floats,
    sd: Floats,
    root: Floats,
    spread: Floats,
    whitened: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Draw the leading coordinates again. Return what that adds to each draw's log density."""
    log_density = np.zeros(len(spread))
    for j in range(len(mean)):
        (precision, shift), step = _factor_as_normal(mean[j], sd[j]), root[j, j]
        variance = 1 / (step**-2 - precision)
        for i in range(len(spread)):
            centre = mean[j]
            for k in range(j):
                centre += root[j, k] * whitened[k, i]
            scale = math.sqrt(variance) * spread[i]
            t = variance * (centre / step**2 - shift) / scale
            x = _notched(t, rng)
            whitened[j, i] = (scale * (x + t) - centre) / step
            log_density[i] += math.log((x + t) ** 2 / (1 + t**2) * step / math.sqrt(variance))
            log_density[i] += 0.5 * ((whitened[j, i] / spread[i]) ** 2 - x**2)
    return log_density


@kernel
def _factor_as_normal(mean: float, sd: float) -> tuple[float, float]:
    """Return what θ² adds to a normal's precision and shift, if the product has these moments."""
    centre, variance = without_factor(mean, sd**2)
    return sd**-2 - 1 / variance, mean / sd**2 - centre / variance


@inlined
def _notched(t: float, rng: np.random.Generator) -> float:
    """Draw from (x + t)² φ(x). Its even part mixes a normal and a χ(3); the odd one is a sign."""
    x = rng.standard_normal()
    if rng.random() * (1 + t**2) < 1:
        x = math.sqrt(x**2 + 2 * rng.standard_exponential())
    return x if rng.random() * 2 * (x**2 + t**2) < (x + t) ** 2 else -x


def _log_t(whitened: Floats, degrees: float) -> Floats:
    size = len(whitened)
    constant = math.lgamma((degrees + size) / 2) - math.lgamma(degrees / 2)
    constant -= size / 2 * math.log(degrees * math.pi)
    return constant - (degrees + size) / 2 * np.log1p((whitened**2).sum(axis=0) / degrees)
