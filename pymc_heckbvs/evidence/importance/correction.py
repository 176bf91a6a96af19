"""Measure the error of an approximate marginal likelihood, by importance sampling.

The draws have a fixed seed, so a corrected score still depends on the model alone.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.evidence.importance.proposal import Proposal
from pymc_heckbvs.evidence.importance.weighted import Propose, WeightedDraws
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats


class Stratum(NamedTuple):
    """A share of the approximate mass, and the true density there over that mass."""

    share: float
    log_density: Callable[[Floats], Floats]
    proposal: Proposal


class Correction(NamedTuple):
    """What to add to a log marginal likelihood, and the error that may be left."""

    value: float = 0.0
    error: float = 0.0

    @property
    def is_rough(self) -> bool:
        return self.error > tuning.ROUGH


class _Adaptive:
    """Two batches only shape the proposal. It is fitted again whenever the draws have doubled."""

    def __init__(self, stratum: Stratum, rng: np.random.Generator) -> None:
        self.stratum, self.rng = stratum, rng
        self.warm_up = WeightedDraws(
            stratum.proposal.for_target(stratum.log_density, rng), tuning.BATCH
        )
        self.warm_up.propose = self._fitted(self.warm_up)
        self.warm_up.extend(tuning.BATCH)
        self.draws = WeightedDraws(self._fitted(self.warm_up), tuning.BATCH)

    def extend(self) -> None:
        if ((self.warm_up.count + self.draws.count) // tuning.BATCH).bit_count() == 1:
            self.draws.propose = self._fitted(self.warm_up, self.draws)
        self.draws.extend(tuning.BATCH)

    def _fitted(self, *parts: WeightedDraws) -> Propose:
        """Move to the draws' moments, as far as their effective number allows."""
        first = self.stratum.proposal
        log_weights = np.concatenate([part.log_weights for part in parts])
        weights = np.exp(np.fmax(log_weights, -np.inf).clip(max=300))
        weights = np.minimum(weights, weights.sum() / math.sqrt(len(weights)))  # Ionides (2008)
        weights /= max(weights.sum(), 1e-300)
        centred = np.vstack([part.points for part in parts]).T - first.mean[:, None]
        trust = weights.sum() / (1 + 4 * len(centred) * weights @ weights)
        step = trust * centred @ weights
        moments = (1 - trust) * first.scale + trust * (centred * weights) @ centred.T
        fitted = first._replace(mean=first.mean + step, scale=moments - np.outer(step, step))
        return fitted.for_target(self.stratum.log_density, self.rng)


def _masses(strata: Sequence[Stratum], parts: Sequence[WeightedDraws]) -> Floats:
    shares = np.array([stratum.share for stratum in strata])
    return np.exp(np.clip([part.log_mean for part in parts], -300, 300)) * shares / shares.sum()


def _pooled(strata: Sequence[Stratum], parts: Sequence[WeightedDraws]) -> Correction:
    if sum(stratum.share for stratum in strata) < 0.5:
        return Correction(0.0, math.inf)
    masses = _masses(strata, parts)
    error = np.linalg.norm(masses * [part.cautious_error for part in parts]) / masses.sum()
    return Correction(math.log(masses.sum()), float(error))


def _glance(strata: Sequence[Stratum]) -> Correction | None:
    """A few draws settle the matter if the posterior is close to its approximation."""
    rng = np.random.default_rng(0)

    def propose(stratum: Stratum, degrees: float) -> Propose:
        return stratum.proposal._replace(degrees=degrees).for_target(stratum.log_density, rng)

    degrees = tuning.GLANCE_DEGREES
    parts = [WeightedDraws(propose(stratum, degrees), tuning.BATCH // 2) for stratum in strata]
    while True:
        value, error = found = _pooled(strata, parts)
        if not abs(value) + error < tuning.ROUGH:
            return None
        if abs(value) + 2 * error < tuning.NOTICEABLE or error < tuning.TARGET_ERROR:
            return found
        if parts[0].count >= tuning.LONGEST_GLANCE:
            return None
        degrees /= 2  # uneven weights may be a sign of mass in the tails, which light ones miss
        for stratum, part in zip(strata, parts, strict=True):
            part.propose = propose(stratum, degrees)
            part.extend(part.count)


def measure(strata: Sequence[Stratum]) -> Correction:
    """Each batch goes to the stratum in which it lowers the error most."""
    rng = np.random.default_rng(0)
    samplers = [_Adaptive(stratum, rng) for stratum in strata]
    parts = [sampler.draws for sampler in samplers]
    for _ in range(tuning.MOST_BATCHES if parts else 0):
        masses = _masses(strata, parts)
        variances = (masses / masses.sum() * [part.error for part in parts]) ** 2
        if variances.sum() < tuning.TARGET_ERROR**2:
            break
        samplers[(variances / [part.count for part in parts]).argmax()].extend()
    return _pooled(strata, parts)


def correction_by(strata_of: Callable[[int], Sequence[Stratum]]) -> Correction:
    """Check an approximation, given a way to split it into at most so many strata."""
    found = _glance(strata_of(tuning.GLANCE_STRATA)) or measure(strata_of(tuning.STRATA))
    is_useful = abs(found.value) > tuning.NOTICEABLE and found.error < tuning.USELESS
    return found if is_useful else found._replace(value=0.0)
