"""Score and correct more of the drawn models, for as long as that lowers the error most."""

from functools import partial
from typing import Literal

import numpy as np

from pymc_heckbvs.search.correction_sample import CorrectionSample
from pymc_heckbvs.search.gibbs import Draws
from pymc_heckbvs.search.model_sample import ModelSample
from pymc_heckbvs.search.precision import Goal, Progress
from pymc_heckbvs.search.reweighting import Estimate, Visits, reweighted
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.support import tuning


class Weighing:
    """It stops the chains early if their weights prove less efficient than `bar`."""

    def __init__(self, scores: Scores, goal: Goal, bar: float, rng: np.random.Generator) -> None:
        self.scores, self.goal, self.bar, self.rng = scores, goal, bar, rng
        score = partial(scores.of, description="Scoring drawn models")
        self.sample = ModelSample(scores.has, score, rng, tuning.ALWAYS_SCORED, tuning.PILOT_SIZE)
        self.corrections: CorrectionSample | None = None
        self.estimate: Estimate | None = None
        self.is_poor = self.is_cut_short = False  # the second by the budget of models

    def weigh(self, draws: Draws, visits: Visits) -> Estimate:
        chances = self.sample.chances(visits.models, visits.shares)
        self.estimate = reweighted(draws, visits, chances, self.scores, self.corrections)
        return self.estimate

    def judge(self, draws: Draws, sweeps: int, is_settled: bool) -> Progress:
        goal, visits = self.goal, Visits.of(draws)
        while True:
            found = self.weigh(draws, visits)
            error, room = found.mcse.max(), goal.max_models / self.scores.work
            self.is_cut_short = room <= 1
            self.is_poor = found.efficiency < self.bar and room > 1 and not self.corrections
            if self.is_cut_short or self.is_poor:
                return Progress(error, 0.0)
            growth = float(found.chain_variance.max()) / (tuning.CHAINS_SHARE * goal.tolerance**2)
            is_short = sweeps < goal.max_sweeps and (growth > 1 or not is_settled)
            need = "sweeps" if is_short else self._enlarge(found, sweeps)
            if need != "scores":
                return Progress(error, max(min(growth, room), 1.0) if need == "sweeps" else 0.0)

    def _enlarge(self, estimate: Estimate, sweeps: int) -> Literal["scores", "sweeps", "nothing"]:
        """Say what is needed. For scores, enlarge their sample or that of the corrections."""
        allowed, sample = self.goal.tolerance**2, self.sample
        left = allowed - np.minimum(estimate.chain_variance, tuning.CHAINS_SHARE * allowed)
        excess = estimate.sample_variance + estimate.correction_variance - left
        worst = excess.argmax()
        # A sweep costs about as much as a score.
        by_sweep = estimate.chain_variance[worst] / sweeps * (sweeps < self.goal.max_sweeps)
        if excess[worst] <= 0 and _is_large_enough(sample, estimate):
            if self.corrections or not self.scores.check():
                return "nothing"
            self.corrections = CorrectionSample(self.scores, self.rng)
        elif self.corrections and estimate.correction_variance[worst] > 0.5 * left[worst]:
            self.corrections.grow()
        elif excess[worst] > 0 and by_sweep > estimate.sample_variance[worst] / sample.size:
            return "sweeps"
        else:
            sample.grow(tuning.LEAST_SCORED)
        return "scores"


def _is_large_enough(sample: ModelSample, estimate: Estimate) -> bool:
    """Whether the sample can estimate its own variance. Uneven weights have heavy tails."""
    efficiency = estimate.efficiency
    wanted = max(tuning.LEAST_SCORED * efficiency, tuning.SCORES_PER_VARIANCE * (1 - efficiency))
    return estimate.all_scored or sample.size * efficiency >= wanted
