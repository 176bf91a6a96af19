"""Warm-up: find the peaks of the posterior and build a surrogate that is right around them."""

import math

import numpy as np

from pymc_heckbvs.evidence.surrogate import Surrogate
from pymc_heckbvs.search.calibration import calibrated, levelled, probe, underrated
from pymc_heckbvs.search.gibbs import Chain, Moves
from pymc_heckbvs.search.moves import basic_moves, informed_moves
from pymc_heckbvs.search.reweighting import Estimate
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.targets import Approximation, approximate_scores
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Mask


def dispersed_starts(scores: Scores, n_chains: int, rng: np.random.Generator) -> list[Mask]:
    count = max(n_chains, tuning.CLIMBS)
    jobs = zip(np.linspace(0, 1, count), rng.spawn(count), strict=True)
    return scores.workers.map(lambda job: _start(scores, *job), jobs, "Choosing starts")


def _start(scores: Scores, share: float, rng: np.random.Generator) -> Mask:
    """Return a random model of positive probability, `share` of the way from small to large."""
    size = round(share * min(scores.space.max_size, tuning.LARGEST_START))
    model = scores.space.random_model(size, rng)
    while size > 0 and not scores.evidence.can_start_from(model):
        size //= 2
        model = scores.space.random_model(size, rng)
    return model


class Anchors:
    """The models that the surrogate is expanded around, found by climbing from each start."""

    def __init__(self, scores: Scores, starts: list[Mask], rng: np.random.Generator) -> None:
        jobs = zip(starts, rng.spawn(len(starts)), strict=True)
        found = scores.workers.map(
            lambda job: _climb(scores, *job), jobs, "Finding probable models"
        )
        peaks = [peak for peak in found if peak is not None]
        self.summits = [peak.anchors[0] for peak in peaks]
        heights = scores.of(self.summits)
        peaks = [
            levelled(scores, peak)
            for peak, height in zip(peaks, heights, strict=True)
            if height > -math.inf
        ]
        self.scores, self.parts = scores, _distinct(scores, peaks)
        self.typical = float(heights.max(initial=-math.inf)) - 4  # a low score among the draws
        self.mendings = 0
        self.strict = self.recalibrated = False
        self.spreadings = 0  # how often the surrogate was fitted to a diffuse posterior
        for part in self.parts:
            probe(scores, part)

    def add(self, model: Mask) -> bool:
        if len(self.parts) == tuning.MOST_ANCHORS or self.scores(model) == -math.inf:
            return False
        part = self.scores.evidence.surrogate_around(model)
        if part is not None:
            self.parts.append(levelled(self.scores, part))
            probe(self.scores, self.parts[-1])
        return part is not None

    def moves(self, target: Approximation) -> Moves:
        peaks = self.summits + list(target.surrogate.anchors)
        return basic_moves(target, []) if self.spreadings else informed_moves(target, peaks)

    def can_mend(self) -> bool:
        return self.mendings < tuning.MOST_MENDINGS and self.spreadings < 2

    def mend(self, poor: Estimate) -> None:
        """Improve the surrogate after chains on it drew badly weighted models."""
        self.mendings += 1
        visits, count = poor.visits, tuning.DRAWS_PER_TERM * len(self.scores.space.free)
        draws = visits.of_draw.ravel()
        self.strict = self.strict or poor.efficiency < tuning.WASTEFUL_WEIGHTS
        self.typical = float(np.quantile(visits.scores[draws], 0.05))
        drawn = visits.models[draws[np.linspace(0, len(draws) - 1, count).astype(int)]]
        distances = np.min([(drawn ^ part.anchors).sum(axis=1) for part in self.parts], axis=0)
        if self.spreadings or np.median(distances) >= tuning.DIFFUSE:
            self._spread_over(drawn)
        elif poor.efficiency > tuning.FAIR_WEIGHTS and not self.recalibrated:
            # Many small errors, which a regression mends better than another anchor would.
            self.recalibrated = True
            self.scores.of(drawn[::2], "Checking the approximation")
        else:
            self.add(poor.worst_model)

    def _spread_over(self, drawn: Mask) -> None:
        """The peaks of a diffuse posterior hardly matter. One large anchor serves it best."""
        exact = self.scores.of(drawn, "Checking the approximation")
        if not np.isfinite(exact).any():
            return
        self.typical = float(np.quantile(exact[np.isfinite(exact)], 0.05))
        drawn, self.spreadings = drawn[exact >= self.typical], self.spreadings + 1
        if self.spreadings == 1:
            self.parts = []
            self.add(drawn[np.argsort(drawn.sum(axis=1), kind="stable")[2 * len(drawn) // 3]])

    def surrogate(self) -> Surrogate:
        """Return the calibrated surrogate, anchored also at any probable model that it hid."""
        while True:
            surrogate = calibrated(self.scores, self.parts, self.typical, self.strict)
            hidden = underrated(self.scores, surrogate)
            if hidden is None or self.spreadings or not self.add(hidden):
                return surrogate


def _climb(scores: Scores, model: Mask, rng: np.random.Generator) -> Surrogate | None:
    """Expand at the best model that the surrogate finds, and repeat while that helps."""
    peak, height = None, -math.inf
    while (surrogate := scores.evidence.surrogate_around(model)) is not None:
        target = Approximation.of(scores.space, surrogate)
        (score,) = approximate_scores(target, surrogate.anchors)
        if not score > height:
            break
        peak, height = surrogate, score
        draws = Chain(target, basic_moves(target, []), model, rng).advance(10)
        if draws.scores.max() < height + tuning.NEAR_ENOUGH:
            break
        model = draws.models[draws.scores.argmax()]
    return peak


def _distinct(scores: Scores, peaks: list[Surrogate]) -> list[Surrogate]:
    """Return the peaks that matter, except those that a better one already describes."""
    kept: list[Surrogate] = []
    for peak in sorted(peaks, key=lambda peak: -scores(peak.anchors[0])):
        score = scores(peak.anchors[0])
        if kept and score < scores(kept[0].anchors[0]) - tuning.MATTERS:
            break
        guesses = [
            approximate_scores(Approximation.of(scores.space, other), peak.anchors)[0]
            for other in kept
        ]
        if not any(abs(guess - score) < 0.3 for guess in guesses):
            kept.append(peak)
    return kept
