"""Run chains until the inclusion probabilities are as precise as asked."""

import itertools
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import softmax

from pymc_heckbvs.search.anchors import Anchors, dispersed_starts
from pymc_heckbvs.search.chains import Chains, least_sweeps
from pymc_heckbvs.search.convergence import split_rhat
from pymc_heckbvs.search.correction_sample import ALWAYS_CORRECTED, CorrectionSample
from pymc_heckbvs.search.gibbs import Chain, Moves
from pymc_heckbvs.search.model_sample import ModelSample
from pymc_heckbvs.search.moves import basic_moves, informed_moves
from pymc_heckbvs.search.posterior import Findings, Trace
from pymc_heckbvs.search.reweighting import Estimate, Visits, reweighted
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.targets import Approximation, Target
from pymc_heckbvs.support.arrays import Floats, Mask

FEWEST_SWEEPS = 10
MAX_RHAT = 1.05
# What each attempt asks of the weights. The next one gets a mended surrogate.
_EFFICIENCY_ASKED = (0.8, 0.7, 0.6, 0.4, 0.2, 0.05)
_TRIAL_SWEEPS, _LARGE_MODEL = 40, 25
_ALWAYS_SCORED = 32  # of the most probable models
_PILOT_SIZE = 8.0  # enough to check the weights while the chains are still short
_LEAST_SIZE = 48.0
_MODELS_PER_CORRECTION = 20  # in the budget
_CHAINS_SHARE = 0.85  # the most of the allowed variance that is left to the chains

type Need = Literal["sweeps", "mending", "nothing"]


class Goal(NamedTuple):
    """The error to reach, and the budgets of sweeps for each chain and of models scored."""

    tolerance: float
    max_sweeps: int
    max_models: int

    @property
    def for_chains(self) -> float:
        return _CHAINS_SHARE * self.tolerance**2


class Sampler:
    """Chains from dispersed starts. After an interrupt, `findings` has what they drew."""

    def __init__(self, scores: Scores, n_chains: int, rng: np.random.Generator) -> None:
        self.scores, self.n_chains, self.rng = scores, n_chains, rng
        self._least_sweeps = least_sweeps(scores.space)
        self.cut_short = False  # by the budget of models, before the errors could be trusted
        self._chains = Chains([], scores.workers)
        self._estimate: Estimate | None = None
        self._corrections: CorrectionSample | None = None

    @property
    def sweeps(self) -> int:
        return self._chains.sweeps

    def run_plain(self, sweeps: int) -> None:
        """The paper's scan: single flips on exact scores, for a fixed number of sweeps."""
        space = self.scores.space
        moves = Moves.plain(space.free, len(space.forced))
        self._start(
            [self.scores] * self.n_chains,
            moves,
            dispersed_starts(self.scores, self.n_chains, self.rng),
        )
        self._advance_to(sweeps)
        if self.scores.evidence.doubtful:
            draws, corrections = self._chains.kept_draws(), CorrectionSample(self.scores, self.rng)
            visits = Visits.of(draws)
            everywhere = np.ones(len(visits.models))
            self._estimate = reweighted(draws, visits, everywhere, self.scores, corrections)

    def run(self, goal: Goal) -> None:
        """Follow a surrogate, mending it while it proves poor; failing that, the exact scores."""
        scores = self.scores
        space = self.scores.space
        starts = dispersed_starts(self.scores, self.n_chains, self.rng)
        anchors = Anchors(scores, starts, self.rng)
        moves = Moves.plain(space.free, len(space.forced))
        for least_efficiency in _EFFICIENCY_ASKED if anchors.parts else ():
            surrogate = anchors.surrogate()
            target = Approximation.of(space, surrogate, slots=2**18)
            peaks = anchors.summits + list(surrogate.anchors)
            moves = basic_moves(target, []) if anchors.spreadings else informed_moves(target, peaks)
            self._start([target.for_another_thread() for _ in range(self.n_chains)], moves, starts)
            # Large models make sweeps slow, so look at the weights early, and settle for less.
            self._advance_to(min(_TRIAL_SWEEPS, goal.max_sweeps))
            is_slow = self._chains.kept_draws().models.sum(axis=2).mean() > _LARGE_MODEL
            poor = self._sample(
                goal,
                _TRIAL_SWEEPS if is_slow else self._least_sweeps,
                least_efficiency if anchors.spreadings < 2 else _EFFICIENCY_ASKED[-1],
            )
            if poor is None:
                return
            anchors.mend(poor)
        self._start([scores] * self.n_chains, moves, starts)
        self._sample(goal, 2 * FEWEST_SWEEPS, 0.0)

    def _start(self, targets: list[Target], moves: Moves, starts: list[Mask]) -> None:
        spread = np.linspace(0, len(starts) - 1, self.n_chains).round().astype(int)
        streams = zip(targets, spread, self.rng.spawn(self.n_chains), strict=True)
        chains = [Chain(target, moves, starts[k], rng) for target, k, rng in streams]
        self._chains = Chains(chains, self.scores.workers, local=targets[0] is self.scores)
        self._estimate = None

    def _advance_to(self, sweeps: int) -> None:
        error = None if self._estimate is None else self._estimate.mcse.max()
        self._estimate = self._estimate if sweeps <= self.sweeps else None
        self._chains.advance_to(sweeps, error)

    def _sample(self, goal: Goal, sweeps: int, least_efficiency: float) -> Estimate | None:
        """Draw and score until precise enough or out of budget. Return an estimate to mend."""
        score = partial(self.scores.of, description="Scoring drawn models")
        sample = ModelSample(self.scores.has, score, self.rng, _ALWAYS_SCORED, _PILOT_SIZE)
        self._corrections = None
        while True:
            self._advance_to(min(sweeps, goal.max_sweeps))
            estimate, need = self._score_draws(goal, sweeps, least_efficiency, sample)
            if need != "sweeps":
                return estimate if need == "mending" else None
            wanted = 1.3 * estimate.chain_variance.max() / goal.for_chains
            sweeps = round(sweeps * max(min(wanted, goal.max_models / self._work(), 8), 1.3))

    def _score_draws(
        self, goal: Goal, sweeps: int, least_efficiency: float, sample: ModelSample
    ) -> tuple[Estimate, Need]:
        """Score and correct more of the drawn models, for as long as that is what helps most."""
        draws = self._chains.kept_draws()
        visits = Visits.of(draws)
        settled = split_rhat(draws.conditionals).max() <= MAX_RHAT and sweeps >= self._least_sweeps
        while True:
            chances = sample.chances(visits.models, visits.shares)
            estimate = reweighted(draws, visits, chances, self.scores, self._corrections)
            self._estimate = estimate
            self.cut_short = self._work() >= goal.max_models
            if self.cut_short:
                return estimate, "nothing"
            if estimate.efficiency < least_efficiency and not self._corrections:
                return estimate, "mending"
            long_enough = settled and estimate.chain_variance.max() <= goal.for_chains
            if sweeps < goal.max_sweeps and not long_enough:
                return estimate, "sweeps"
            if need := self._enlarge(sample, estimate, goal, sweeps):
                return estimate, need

    def _enlarge(
        self, sample: ModelSample, estimate: Estimate, goal: Goal, sweeps: int
    ) -> Need | None:
        """Enlarge the sample of scores or that of corrections; or else say what is needed."""
        left = goal.tolerance**2 - np.minimum(estimate.chain_variance, goal.for_chains)
        excess = estimate.sample_variance + estimate.correction_variance - left
        worst = excess.argmax()
        # A sweep costs about as much as a score.
        sweeps_gain_more = (
            estimate.chain_variance[worst] / sweeps > estimate.sample_variance[worst] / sample.size
        )
        if excess[worst] <= 0 and _is_large_enough(sample, estimate):
            if self._corrections or not self.scores.evidence.doubtful:
                return "nothing"
            self._corrections = CorrectionSample(self.scores, self.rng)
        elif self._corrections and estimate.correction_variance[worst] > 0.5 * left[worst]:
            self._corrections.grow()
        elif excess[worst] > 0 and sweeps < goal.max_sweeps and sweeps_gain_more:
            return "sweeps"
        else:
            sample.grow(_LEAST_SIZE)
        return None

    def _work(self) -> int:
        return len(self.scores.log_marginals) + _MODELS_PER_CORRECTION * len(
            self.scores.corrections
        )

    def findings(self) -> Findings | None:
        """Summarise the draws so far without scoring anything new; None if they are too few."""
        if self.sweeps < FEWEST_SWEEPS:
            return None
        draws, estimate = self._chains.kept_draws(), self._estimate
        if estimate is None:
            visits = Visits.of(draws)
            known = np.array([self.scores.has(model) for model in visits.models], dtype=float)
            estimate = reweighted(draws, visits, known, self.scores)
        trace = Trace(draws.models, draws.scores, estimate.weights[estimate.visits.of_draw])
        models, probabilities = _most_probable(self.scores, estimate)
        rhat = split_rhat(draws.conditionals)
        return Findings(
            estimate.pip, estimate.mcse, rhat, models, probabilities, trace, estimate.efficiency
        )


def _is_large_enough(sample: ModelSample, estimate: Estimate) -> bool:
    """Whether the sample can estimate its own variance. Uneven weights have heavy tails."""
    efficiency = estimate.efficiency
    wanted = max(_LEAST_SIZE * efficiency, 2000 * (1 - efficiency))
    return estimate.all_scored or sample.size * efficiency >= wanted


def _most_probable(scores: Scores, estimate: Estimate) -> tuple[Mask, Floats]:
    """Return the models above every unscored draw and uncorrected score, with probabilities."""
    models, quick = scores.ranked()
    visits, unscored = estimate.visits, np.isnan(estimate.weights)
    floor = visits.scores[unscored].max() if unscored.any() else visits.scores.min()
    certain = sum(1 for _ in itertools.takewhile(scores.is_corrected, models[quick >= floor]))
    count = max(certain, ALWAYS_CORRECTED)
    models, exact = scores.with_corrections(models[:count], quick[:count])
    listed = {model.tobytes() for model in models}
    is_listed = [model.tobytes() in listed for model in visits.models]
    share = estimate.masses[is_listed].sum() / estimate.masses.sum()
    # In a diffuse posterior, no chain may have drawn any of them. They then count as half a draw.
    return models, (share or 0.5 / visits.of_draw.size) * softmax(exact)
