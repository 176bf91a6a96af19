"""Correct quick scores that are in doubt, for as few models as the tolerance allows.

A correction takes a hundred times as long as a quick score, but it is small and much the
same from model to model. So the search runs on quick scores, the leading models are
corrected, and a sample of the others stands for the rest.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from pymc_heckbvs.search.model_sample import ModelSample
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Mask


class Corrected(NamedTuple):
    """Factors on the models' masses. The uncorrected models get the sample's average."""

    factors: Floats
    residuals: Floats  # a sampled model's departure from that average, over its chance
    chances: Floats

    @classmethod
    def none(cls, count: int) -> Corrected:
        return cls(np.ones(count), np.zeros(count), np.ones(count))


class CorrectionSample(ModelSample):
    def __init__(self, scores: Scores, rng: np.random.Generator) -> None:
        super().__init__(scores.is_corrected, scores.corrections_of, rng, 0, tuning.LEAST_CORRECTED)
        self.scores = scores
        scores.corrections_of(scores.ranked()[0][: tuning.ALWAYS_CORRECTED])

    def corrected(self, models: Mask, masses: Floats) -> Corrected:
        chances = self.chances(models, masses / masses.sum())
        known, factors = chances > 0, np.ones(len(models))
        factors[known] = np.exp(self.scores.corrections_of(models[known]))
        sampled = known & (masses > 0)
        if not masses[sampled].any():
            return Corrected.none(len(models))
        average = np.average(factors[sampled], weights=masses[sampled] / chances[sampled])
        residuals = np.divide(factors - average, chances, out=np.zeros(len(models)), where=sampled)
        return Corrected(np.where(known, factors, average), residuals, chances)


def correct_in_order(scores: Scores, tolerance: float) -> None:
    """Go down the ranks until the models that are left cannot move any probability much."""
    (models, quick), count = scores.ranked(), tuning.ALWAYS_CORRECTED
    masses = softmax(quick)
    while True:
        corrections = scores.corrections_of(models[:count])
        spread = max(np.abs(corrections - corrections.mean()).mean(), 0.02)
        if masses[count:].sum() * spread <= tolerance / 2:  # twice the most that a pip can move
            return
        count += max(count // 2, 1)
