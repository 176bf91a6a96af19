"""From draws that follow approximate scores to inclusion probabilities under exact ones.

A drawn model has the importance weight w = exp(exact − approximate), which is near 1.
The estimate is the Rao-Blackwellised mean plus the change that w − 1 makes to the
plain mean. That change is small, so it is enough to score a random sample of the
drawn models, each with a chance in proportion to its visits (Horvitz and Thompson 1952).
"""

from typing import NamedTuple

import numpy as np

from pymc_heckbvs.arrays import Floats, Indices, Mask
from pymc_heckbvs.search.convergence import batch_means, variance_of_mean
from pymc_heckbvs.search.gibbs import Draws
from pymc_heckbvs.search.scores import Scores

ALWAYS_SCORED = 32  # of the most probable models


class Visits(NamedTuple):
    """The distinct models among the draws, most probable first."""

    models: Mask
    scores: Floats
    shares: Floats
    of_draw: Indices

    @classmethod
    def of(cls, draws: Draws) -> "Visits":
        models, scores = draws.models.reshape(draws.scores.size, -1), draws.scores.ravel()
        packed = np.packbits(models, axis=1)
        _, first, inverse, counts = np.unique(
            packed.view(f"V{packed.shape[1]}").ravel(),
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        order = np.argsort(-scores[first], kind="stable")
        of_draw = np.argsort(order)[inverse].reshape(draws.scores.shape)
        return cls(models[first[order]], scores[first[order]], counts[order] / len(scores), of_draw)


class Estimate(NamedTuple):
    pip: Floats
    chain_variance: Floats
    sample_variance: Floats  # from scoring only some of the models
    visits: Visits
    weights: Floats  # NaN where a model was not scored
    masses: Floats  # each visited model's estimated posterior probability
    efficiency: float  # effective over actual number of draws, from the weights alone

    @property
    def mcse(self) -> Floats:
        return np.sqrt(self.chain_variance + self.sample_variance)

    @property
    def worst_model(self) -> Mask:
        """The model that does most to make the weights uneven."""
        return self.visits.models[np.nanargmax(self.visits.shares * (self.weights - 1) ** 2)]


class ModelSample:
    """Chooses the drawn models to score. A model once chosen stays chosen."""

    def __init__(self, scores: Scores, rng: np.random.Generator) -> None:
        self.scores, self.rng, self.size = scores, rng, 48.0
        self._tickets: dict[
            bytes, tuple[float, float]
        ] = {}  # a model's uniform draw and its chance

    def chances(self, visits: Visits) -> Floats:
        """Score the sample. Return each model's chance of being in it, or 0 if it is not."""
        # `size` counts the sample beyond the models always scored, unless they leave little mass.
        rest = max(visits.shares[ALWAYS_SCORED:].sum(), 0.15)
        wanted = np.minimum(self.size * visits.shares / rest, 1.0)
        wanted[:ALWAYS_SCORED] = 1.0
        chances, uniforms = np.zeros(len(wanted)), self.rng.random(len(wanted))
        for i, (model, fresh) in enumerate(zip(visits.models, uniforms, strict=True)):
            key = model.tobytes()
            ticket, chance = self._tickets.get(key) or (fresh, float(self.scores.has(model)))
            self._tickets[key] = ticket, chance = ticket, max(chance, wanted[i])
            chances[i] = chance if ticket < chance else 0.0
        self.scores.of(visits.models[chances > 0], "Scoring drawn models")
        return chances


def reweighted(draws: Draws, visits: Visits, chances: Floats, scores: Scores) -> Estimate:
    scored = chances > 0
    weights = np.full(len(chances), np.nan)
    exact = np.array([scores(model) for model in visits.models[scored]])
    weights[scored] = np.exp(np.minimum(exact - visits.scores[scored], 100))
    represented = visits.shares[scored] / chances[scored]
    # Measured from their own mean, the weights change the total mass by nothing.
    mean_weight = (
        represented @ weights[scored] / represented.sum() if weights[scored].any() else 1.0
    )
    excess = np.nan_to_num(weights / mean_weight - 1)
    shifts = represented * excess[scored]

    conditionals = batch_means(draws.conditionals)
    pip = (draws.conditionals.mean(axis=(0, 1), dtype=float) + shifts @ visits.models[scored]).clip(
        0, 1
    )
    pip[scores.space.forced] = 1.0
    draw_excess = excess[visits.of_draw, None].astype(np.float32)
    series = conditionals + batch_means(draw_excess * draws.models) - batch_means(draw_excess) * pip
    sample_variance = ((1 - chances[scored]) * shifts**2) @ (visits.models[scored] - pip) ** 2
    efficiency = (
        1 / (1 + represented @ excess[scored] ** 2 / represented.sum())
        if weights[scored].any()
        else 0.0
    )
    masses = visits.shares * (1 + excess)
    return Estimate(
        pip,
        variance_of_mean(series),
        sample_variance,
        visits,
        weights / mean_weight,
        masses,
        efficiency,
    )
