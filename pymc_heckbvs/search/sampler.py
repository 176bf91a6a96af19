"""Chains that follow a surrogate, weighted by the exact scores of some of their draws."""

import itertools
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from pymc_heckbvs.search.anchors import Anchors, dispersed_starts
from pymc_heckbvs.search.chains import Chains
from pymc_heckbvs.search.convergence import split_rhat
from pymc_heckbvs.search.correction_sample import CorrectionSample
from pymc_heckbvs.search.delayed import DelayedChain
from pymc_heckbvs.search.gibbs import Chain, Moves
from pymc_heckbvs.search.posterior import Findings, Trace
from pymc_heckbvs.search.precision import Goal, run_until_precise
from pymc_heckbvs.search.reweighting import Estimate, Visits, reweighted
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.targets import Approximation
from pymc_heckbvs.search.weighing import Weighing
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Mask


class Sampler:
    """Chains from dispersed starts. After an interrupt, `findings` has what they drew."""

    def __init__(self, scores: Scores, n_chains: int, rng: np.random.Generator) -> None:
        self.scores, self.n_chains, self.rng = scores, n_chains, rng
        self._chains = Chains([], scores.workers)
        self._weighing: Weighing | None = None

    @property
    def sweeps(self) -> int:
        return self._chains.sweeps

    @property
    def is_cut_short(self) -> bool:
        return bool(self._weighing and self._weighing.is_cut_short)

    def run_plain(self, goal: Goal) -> None:
        """The paper's scan: single flips on exact scores, for a fixed number of sweeps."""
        self._start(self.scores, None, dispersed_starts(self.scores, self.n_chains, self.rng))
        self._chains.advance_to(goal.max_sweeps, None)
        if self.scores.check():
            self._weighing = weighing = Weighing(self.scores, goal, 0.0, self.rng)
            weighing.corrections = CorrectionSample(self.scores, self.rng)
            weighing.weigh(draws := self._chains.kept_draws(), Visits.of(draws))

    def run(self, goal: Goal) -> None:
        """Follow a surrogate, mending it while that pays. If it stays poor, delay acceptance."""
        starts = dispersed_starts(self.scores, self.n_chains, self.rng)
        anchors, spent = Anchors(self.scores, starts, self.rng), tuning.MENDING
        target: Scores | Approximation = self.scores
        moves = None
        while anchors.parts:
            target = Approximation.of(self.scores.space, anchors.surrogate(), slots=2**18)
            self._start(target, moves := anchors.moves(target), starts)
            # Large models make sweeps slow, so look at their weights early.
            self._chains.advance_to(min(tuning.TRIAL_SWEEPS, goal.max_sweeps), None)
            is_slow = self._chains.kept_draws().models.sum(axis=2).mean() > tuning.LARGE_MODEL
            # At this efficiency, the scores still needed equal the work done so far.
            bar = 1 / (1 + (spent + self.scores.work) / tuning.SCORES_PER_VARIANCE)
            bar = bar if anchors.can_mend() else tuning.HOPELESS_WEIGHTS
            poor = self._sample(goal, tuning.TRIAL_SWEEPS if is_slow else goal.least_sweeps, bar)
            if poor is None:
                return
            if not anchors.can_mend():
                break
            anchors.mend(poor)
            spent += self.sweeps
        self._start(target, moves, starts, is_delayed=moves is not None)
        self._sample(goal, 2 * tuning.FEWEST_SWEEPS, 0.0)

    def _start(
        self,
        target: Scores | Approximation,
        moves: Moves | None,
        starts: list[Mask],
        is_delayed: bool = False,
    ) -> None:
        moves, chains = moves or Moves.plain(self.scores.space.free, len(starts[0])), []
        spread = np.linspace(0, len(starts) - 1, self.n_chains).round().astype(int)
        for k, rng in zip(spread, self.rng.spawn(self.n_chains), strict=True):
            own: Any = target if isinstance(target, Scores) else target.for_another_thread()
            kind: Any = partial(DelayedChain, self.scores) if is_delayed else Chain
            chains.append(kind(own, moves, starts[k], rng))
        self._chains = Chains(
            chains, self.scores.workers, local=is_delayed or target is self.scores
        )
        self._weighing = None

    def _sample(self, goal: Goal, first: int, bar: float) -> Estimate | None:
        """Draw and score until precise enough or out of budget. Return the estimate if poor."""
        self._weighing = weighing = Weighing(self.scores, goal, bar, self.rng)
        run_until_precise(self._chains, goal, first, weighing.judge)
        return weighing.estimate if weighing.is_poor else None

    def findings(self) -> Findings | None:
        """Summarise the draws so far without scoring anything new; None if they are too few."""
        if self.sweeps < tuning.FEWEST_SWEEPS:
            return None
        draws = self._chains.kept_draws()
        estimate = self._weighing.estimate if self._weighing else None
        if estimate is None or estimate.visits.of_draw.shape != draws.scores.shape:
            visits = Visits.of(draws)
            known = np.array([self.scores.has(model) for model in visits.models], dtype=float)
            estimate = reweighted(draws, visits, known, self.scores)
        trace = Trace(draws.models, draws.scores, estimate.weights[estimate.visits.of_draw])
        models, probabilities = _most_probable(self.scores, estimate)
        rhat = split_rhat(draws.conditionals)
        return Findings(
            estimate.pip, estimate.mcse, rhat, models, probabilities, trace, estimate.efficiency
        )


def _most_probable(scores: Scores, estimate: Estimate) -> tuple[Mask, Floats]:
    """Return the models above every unscored draw and uncorrected score, with probabilities."""
    models, quick = scores.ranked()
    visits, unscored = estimate.visits, np.isnan(estimate.weights)
    floor = visits.scores[unscored].max() if unscored.any() else visits.scores.min()
    certain = sum(1 for _ in itertools.takewhile(scores.is_corrected, models[quick >= floor]))
    count = max(certain, tuning.ALWAYS_CORRECTED)
    models, exact = scores.with_corrections(models[:count], quick[:count])
    listed = {model.tobytes() for model in models}
    is_listed = [model.tobytes() in listed for model in visits.models]
    share = estimate.masses[is_listed].sum() / estimate.masses.sum()
    return models, softmax(exact) * (share or _undrawn_share(exact, estimate))


def _undrawn_share(exact: Floats, estimate: Estimate) -> float:
    """Return the mass of models that no chain met, as happens in a diffuse posterior.

    The posterior's constant is from Gelfand and Dey's (1994) identity, with independent terms.
    """
    visits, pip = estimate.visits, estimate.pip
    log_ratios = np.log(np.where(visits.models, pip, 1 - pip) + 1e-300).sum(axis=1) - visits.scores
    log_share = logsumexp(exact) + logsumexp(log_ratios, b=visits.shares)
    return float(np.exp(min(log_share, -np.log(visits.of_draw.size))))
