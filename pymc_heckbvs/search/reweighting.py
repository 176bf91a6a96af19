"""From draws that follow approximate scores to inclusion probabilities under exact ones.

A drawn model has the importance weight w = exp(exact − approximate), which is near 1.
The estimate is the Rao-Blackwellised mean plus the change that w − 1 makes to the
plain mean. That change is small, so it is enough to score a random sample of the
drawn models, each with a chance in proportion to its visits (Horvitz and Thompson 1952).
"""

from typing import NamedTuple

import numpy as np

from pymc_heckbvs.search.convergence import batch_means, variance_of_mean
from pymc_heckbvs.search.correction_sample import Corrected, CorrectionSample
from pymc_heckbvs.search.gibbs import Draws
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Indices, Mask


def distinct(models: Mask) -> tuple[Indices, Indices]:
    """Return where each distinct model first occurs, and which of those each model is."""
    packed = np.packbits(models, axis=1)
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first, inverse


class Visits(NamedTuple):
    """The distinct models among the draws, most probable first."""

    models: Mask
    scores: Floats
    shares: Floats
    of_draw: Indices

    @classmethod
    def of(cls, draws: Draws) -> Visits:
        models, scores = draws.models.reshape(draws.scores.size, -1), draws.scores.ravel()
        first, inverse = distinct(models)
        counts = np.bincount(inverse)
        order = np.argsort(-scores[first], kind="stable")
        of_draw = np.argsort(order)[inverse].reshape(draws.scores.shape)
        return cls(models[first[order]], scores[first[order]], counts[order] / len(scores), of_draw)


class Estimate(NamedTuple):
    pip: Floats
    chain_variance: Floats
    sample_variance: Floats  # from scoring only some of the models
    correction_variance: Floats  # from correcting only some of the scores
    visits: Visits
    weights: Floats  # NaN where a model was not scored
    efficiency: float  # effective over actual number of draws, from the weights alone

    @property
    def mcse(self) -> Floats:
        return np.sqrt(self.chain_variance + self.sample_variance + self.correction_variance)

    @property
    def masses(self) -> Floats:
        """Each visited model's estimated posterior probability."""
        return self.visits.shares * np.nan_to_num(self.weights, nan=1.0)

    @property
    def all_scored(self) -> bool:
        return not np.isnan(self.weights).any()

    @property
    def worst_model(self) -> Mask:
        """The model that does most to make the weights uneven."""
        return self.visits.models[np.nanargmax(self.visits.shares * (self.weights - 1) ** 2)]


def reweighted(
    draws: Draws,
    visits: Visits,
    chances: Floats,
    scores: Scores,
    corrections: CorrectionSample | None = None,
) -> Estimate:
    """`chances` are the visited models' chances of being scored; 0 for those that were not."""
    scored = chances > 0
    models, represented = visits.models[scored], visits.shares[scored] / chances[scored]
    quick = np.exp(np.minimum(scores.of(models) - visits.scores[scored], 100))
    corrected, efficiency = Corrected.none(len(models)), 0.0
    if quick.any():
        if corrections:
            corrected = corrections.corrected(models, represented * quick)
        mean_weight = np.average(quick * corrected.factors, weights=represented)
        quick /= mean_weight
        evenness = 1 / np.average((quick * corrected.factors) ** 2, weights=represented)
        efficiency = min(evenness, mean_weight / tuning.LEAST_MEAN_WEIGHT)
    weights = np.full(len(chances), np.nan)
    weights[scored] = quick * corrected.factors
    excess = np.nan_to_num(weights - 1)
    shifts = represented * excess[scored]  # they sum to zero, because the weights have mean one
    residuals = represented * quick * corrected.residuals

    pip = draws.conditionals.mean(axis=(0, 1), dtype=float) + shifts @ models
    pip += (residuals * (1 - corrected.chances)) @ (models - pip)  # for the uncorrected models
    pip = np.where(scores.space.forced, 1.0, pip.clip(0, 1))
    draw_excess = excess[visits.of_draw, None].astype(np.float32)
    correction = batch_means(draw_excess * draws.models) - batch_means(draw_excess) * pip
    chain_variance = variance_of_mean(batch_means(draws.conditionals) + correction)
    sample_variance = np.maximum(
        ((1 - chances[scored]) * shifts**2) @ (models - pip) ** 2,
        _unseen_variance(visits, scored, pip) * (1 / max(efficiency, 0.01) - 1),
    )
    correction_variance = ((1 - corrected.chances) * residuals**2) @ (models - pip) ** 2
    return Estimate(
        pip, chain_variance, sample_variance, correction_variance, visits, weights, efficiency
    )


def _unseen_variance(visits: Visits, scored: Mask, pip: Floats) -> Floats:
    """A floor on the sample's variance, for weights of variance one.

    If few of the models in which a term is in its rarer state were scored, the sample
    cannot show that the others may all be off in the same direction.
    """
    rarer = visits.models ^ (pip > 0.5)
    unscored_mass = np.einsum("m,mj->j", visits.shares * ~scored, rarer)
    return unscored_mass**2 / (1 + rarer[scored].sum(axis=0))
