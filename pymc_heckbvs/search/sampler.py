"""Run chains until the inclusion probabilities are as precise as asked."""

import math
import time

import numpy as np
from scipy.special import softmax

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.evidence.surrogate import join
from pymc_heckbvs.search import anchors
from pymc_heckbvs.search.convergence import split_rhat
from pymc_heckbvs.search.gibbs import Chain, Draws, Moves
from pymc_heckbvs.search.posterior import Findings, Trace
from pymc_heckbvs.search.reweighting import ALWAYS_SCORED, Estimate, ModelSample, Visits, reweighted
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.targets import Approximation, Target

FEWEST_SWEEPS = 10
MAX_RHAT = 1.05
_FIRST_SWEEPS = 300
_LEAST_EFFICIENCY = 0.4
_MAX_ANCHORS = 8
_CLIMBS = 4


class Sampler:
    """Chains from dispersed starts. After an interrupt, `findings` has what they drew."""

    def __init__(self, scores: Scores, n_chains: int, rng: np.random.Generator) -> None:
        self.scores, self.n_chains, self.rng = scores, n_chains, rng
        self._chains: list[Chain] = []
        self._blocks: list[Draws] = []
        self._estimate: Estimate | None = None

    @property
    def sweeps(self) -> int:
        return sum(block.scores.shape[1] for block in self._blocks)

    def run_plain(self, sweeps: int) -> None:
        """The paper's scan: single flips on exact scores, for a fixed number of sweeps."""
        space = self.scores.space
        self._start([self.scores] * self.n_chains, Moves.plain(space.free, len(space.forced)), self._starts())
        self._advance_to(sweeps)

    def run(self, tolerance: float, max_sweeps: int) -> None:
        """Follow a surrogate, adding anchors where it proves poor; failing that, the exact scores."""
        scores, space, starts = self.scores, self.scores.space, self._starts()
        climbs = zip(starts, self.rng.spawn(len(starts)), strict=True)
        found = scores.workers.map(lambda job: anchors.climb(scores, *job), climbs, "Finding probable models")
        peaks = [peak for peak in found if peak is not None]
        parts, moves = anchors.calibrated_peaks(scores, peaks), Moves.plain(space.free, len(space.forced))
        summits = [peak.anchors[0] for peak in peaks]
        del found, peaks  # each holds eight Hessians of all the columns
        while 0 < len(parts) <= _MAX_ANCHORS:
            surrogate = join(parts)
            targets = [Approximation.of(space, surrogate, slots=2**17) for _ in range(self.n_chains)]
            moves = anchors.informed_moves(targets[0], summits + list(surrogate.anchors))
            self._start(list(targets), moves, starts)
            worst = self._sample(tolerance, max_sweeps)
            if worst is None:
                return
            if (part := scores.evidence.surrogate_around(worst)) is None:
                break
            parts.append(anchors.calibrated(scores, part))
        self._start([scores] * self.n_chains, moves, starts)
        self._sample(tolerance, max_sweeps)

    def _starts(self) -> list[Mask]:
        count = max(self.n_chains, _CLIMBS)
        jobs = zip(np.linspace(0, 1, count), self.rng.spawn(count), strict=True)
        return self.scores.workers.map(lambda job: anchors.dispersed_start(self.scores, *job), jobs, "Choosing starts")

    def _start(self, targets: list[Target], moves: Moves, starts: list[Mask]) -> None:
        self._blocks, self._estimate = [], None
        spread = np.linspace(0, len(starts) - 1, self.n_chains).round().astype(int)
        streams = zip(targets, spread, self.rng.spawn(self.n_chains), strict=True)
        self._chains = [Chain(target, moves, starts[k], rng) for target, k, rng in streams]

    def _advance_to(self, sweeps: int) -> None:
        """Advance all chains in short slices, so that the bar moves and Ctrl-C loses little."""
        step, done = 1, self.sweeps
        error = "" if self._estimate is None else f", largest error {self._estimate.mcse.max():.3f}"
        while done < sweeps:
            self.scores.workers.show(f"Sampling models{error}", done, sweeps)
            began, length = time.perf_counter(), min(step, sweeps - done)
            drawn = self.scores.workers.map(lambda chain, length=length: chain.advance(length), self._chains)
            self._blocks.append(Draws(*map(np.stack, zip(*drawn, strict=True))))
            self._estimate, done = None, done + length
            step = min(math.ceil(length * 0.2 / (time.perf_counter() - began)), 16 * length)

    def _kept_draws(self) -> Draws:
        self._blocks = [Draws(*(np.concatenate(field, axis=1) for field in zip(*self._blocks, strict=True)))]
        return Draws(*(field[:, self.sweeps // 10 :] for field in self._blocks[0]))

    def _sample(self, tolerance: float, max_sweeps: int) -> Mask | None:
        """Draw and score until precise enough. If the weights are too uneven, return the worst model."""
        sample, sweeps = ModelSample(self.scores, self.rng), min(_FIRST_SWEEPS, max_sweeps)
        while True:
            self._advance_to(sweeps)
            draws = self._kept_draws()
            visits = Visits.of(draws)
            estimate = reweighted(draws, visits, sample.chances(visits), self.scores)
            while estimate.efficiency >= _LEAST_EFFICIENCY and estimate.sample_variance.max() > tolerance**2 / 4:
                sample.size *= 2
                estimate = reweighted(draws, visits, sample.chances(visits), self.scores)
            if estimate.efficiency < _LEAST_EFFICIENCY:
                return visits.models[np.nanargmax(visits.shares * (estimate.weights - 1) ** 2)]
            self._estimate = estimate
            agree = split_rhat(draws.conditionals).max() <= MAX_RHAT
            if (agree and estimate.mcse.max() <= tolerance) or sweeps >= max_sweeps:
                return None
            shortfall = (estimate.chain_variance / (tolerance**2 - estimate.sample_variance)).max()
            sweeps = min(round(sweeps * np.clip(1.2 * shortfall, 1.5, 8)), max_sweeps)

    def findings(self) -> Findings | None:
        """Summarise the draws so far without scoring anything new; None if they are too few."""
        if self.sweeps < FEWEST_SWEEPS:
            return None
        draws, estimate = self._kept_draws(), self._estimate
        if estimate is None:
            visits = Visits.of(draws)
            known = np.array([self.scores.has(model) for model in visits.models], dtype=float)
            estimate = reweighted(draws, visits, known, self.scores)
        trace = Trace(draws.models, draws.scores, estimate.weights[estimate.visits.of_draw])
        models, probabilities = _most_probable(self.scores, estimate)
        rhat = split_rhat(draws.conditionals)
        return Findings(estimate.pip, estimate.mcse, rhat, models, probabilities, trace, estimate.efficiency)


def _most_probable(scores: Scores, estimate: Estimate) -> tuple[Mask, Floats]:
    """Return the scored models down to the first drawn one that was not, with their probabilities."""
    models, exact = scores.ranked()
    visits, unscored = estimate.visits, np.isnan(estimate.weights)
    floor = visits.scores[unscored].max() if unscored.any() else visits.scores.min()
    count = max(int((exact >= floor).sum()), min(ALWAYS_SCORED // 2, len(exact)))
    listed = {model.tobytes() for model in models[:count]}
    share = estimate.masses[[model.tobytes() in listed for model in visits.models]].sum() / estimate.masses.sum()
    return models[:count], share * softmax(exact[:count])
