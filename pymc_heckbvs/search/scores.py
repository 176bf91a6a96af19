"""The cache of scores from the data: each model's log marginal likelihood plus its log prior."""

import math
from collections.abc import Iterable

import numpy as np

from pymc_heckbvs.evidence.importance.correction import Correction
from pymc_heckbvs.evidence.protocol import Evidence
from pymc_heckbvs.search.space import ModelSpace, log_prior
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.workers import Workers


class Scores:
    """Scores each model once. One that cannot be scored is recorded and gets probability 0."""

    def __init__(self, space: ModelSpace, evidence: Evidence, workers: Workers) -> None:
        self.space, self.evidence, self.workers = space, evidence, workers
        self._log_posteriors: dict[bytes, float] = {}
        self.log_marginals: dict[bytes, float] = {}  # without the corrections
        self.corrections: dict[bytes, Correction] = {}
        self.in_doubt = False  # whether `check` found that they need corrections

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

    def check(self) -> bool:
        """Measure the errors of the best score and of the largest probable model's.

        Errors grow with the weak terms, and the second has most of them. Return `in_doubt`.
        """
        models, quick = self.ranked()
        probable = models[quick > quick.max(initial=-np.inf) - tuning.PROBABLE]
        chosen = [*probable[:1], *probable[np.argsort(-probable.sum(axis=1), kind="stable")[:1]]]
        self._correct(np.unique(chosen, axis=0))
        self.in_doubt = any(one.value or one.is_rough for one in self.corrections.values())
        return self.in_doubt

    @property
    def work(self) -> int:
        return len(self.log_marginals) + tuning.MODELS_PER_CORRECTION * len(self.corrections)

    def is_corrected(self, model: Mask) -> bool:
        """Whether a model has its correction, or needs none."""
        is_possible = self._log_posteriors.get(model.tobytes(), -math.inf) > -math.inf
        return not (self.in_doubt and is_possible) or model.tobytes() in self.corrections

    def _correct(self, models: Iterable[Mask]) -> None:
        def correct(model: Mask) -> None:
            self.corrections[model.tobytes()] = self.evidence.correction(model)

        wanted = [model for model in models if model.tobytes() not in self.corrections]
        self.workers.map(correct, wanted, "Checking the scores by importance sampling")

    def corrections_of(self, models: Mask) -> Floats:
        self._correct(model for model in models if not self.is_corrected(model))
        return self.known_corrections(models)

    def known_corrections(self, models: Mask) -> Floats:
        """A model that lacks its own gets the mean of those that are known."""
        known = {key: correction.value for key, correction in self.corrections.copy().items()}
        mean = math.fsum(known.values()) / max(len(known), 1)
        return np.array([known.get(model.tobytes(), mean) for model in models])

    def are_rough(self, models: Mask) -> Mask:
        found = (self.corrections.get(model.tobytes(), Correction()) for model in models)
        return np.array([correction.is_rough for correction in found], dtype=bool)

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
        scores = -np.array([loss for loss, _ in pairs])
        return models.reshape(len(pairs), len(self.space.forced)), scores
