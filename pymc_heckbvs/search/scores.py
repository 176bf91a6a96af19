"""The cache of scores from the data: each model's log marginal likelihood plus its log prior."""

import math
from collections.abc import Iterable

import numpy as np

from pymc_heckbvs.evidence.protocol import Evidence
from pymc_heckbvs.search.space import ModelSpace, log_prior
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.workers import Workers


class Scores:
    """Scores each model once. One that cannot be scored is recorded and gets probability 0."""

    def __init__(self, space: ModelSpace, evidence: Evidence, workers: Workers) -> None:
        self.space, self.evidence, self.workers = space, evidence, workers
        self._log_posteriors: dict[bytes, float] = {}
        self.log_marginals: dict[bytes, float] = {}  # without the corrections
        self.corrections: dict[bytes, float] = {}

    def __call__(self, model: Mask) -> float:
        key = model.tobytes()
        if key not in self._log_posteriors:
            if self.workers.closed:
                raise InterruptedError
            score = log_prior(self.space, model)
            if score > -math.inf:
                self.log_marginals[key] = self.evidence.quick_log_marginal(model)
                score += self.log_marginals[key]
            self._log_posteriors[key] = -math.inf if math.isnan(score) else score
        return self._log_posteriors[key]

    def of(self, models: Iterable[Mask], description: str | None = None) -> Floats:
        """Score the models, those that are new on all cores."""
        models = list(models)
        self.workers.map(self, [model for model in models if not self.has(model)], description)
        return np.array([self(model) for model in models])

    def has(self, model: Mask) -> bool:
        return model.tobytes() in self._log_posteriors

    def is_doubtful(self, model: Mask) -> bool:
        return model.tobytes() in self.evidence.doubtful

    def is_corrected(self, model: Mask) -> bool:
        """Whether a scored model has its correction, or needs none."""
        return not self.is_doubtful(model) or model.tobytes() in self.corrections

    def corrections_of(self, models: Mask) -> Floats:
        def correct(model: Mask) -> None:
            self.corrections[model.tobytes()] = self.evidence.correction(model)

        wanted = [model for model in models if not self.is_corrected(model)]
        self.workers.map(correct, wanted, "Refining the scores of far-from-normal models")
        return self.known_corrections(models)

    def known_corrections(self, models: Mask) -> Floats:
        """A model that lacks its own gets the mean of those that are known."""
        known = self.corrections.copy()
        mean = math.fsum(known.values()) / max(len(known), 1)
        return np.array([known.get(m.tobytes(), mean * self.is_doubtful(m)) for m in models])

    def with_corrections(self, models: Mask, quick: Floats) -> tuple[Mask, Floats]:
        """Add the known corrections to these models' scores, and rank them again."""
        exact = quick + self.known_corrections(models)
        order = np.argsort(-exact, kind="stable")
        return models[order], exact[order]

    def ranked(self) -> tuple[Mask, Floats]:
        """Return the scored models of positive probability, best first, and their scores."""
        pairs = sorted(
            (-score, key) for key, score in self._log_posteriors.copy().items() if score > -math.inf
        )
        models = np.frombuffer(bytearray().join(key for _, key in pairs), dtype=bool)
        return models.reshape(len(pairs), len(self.space.forced)), -np.array(
            [loss for loss, _ in pairs]
        )
