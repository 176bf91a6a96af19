"""A Heckman model's joint chain over the model and the blank cells.

A step draws the parameters and then the cells. It expands the surrogate again on the new
cells, lets a short chain on it propose a model, and accepts that by the scores from the data.
"""

import math

import numpy as np

from pymc_heckbvs.design import Design
from pymc_heckbvs.engines.blanks.completed_problem import CompletedProblem
from pymc_heckbvs.engines.blanks.renewal import Anchor
from pymc_heckbvs.evidence.surrogate import Surrogate, join
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.priors import Priors
from pymc_heckbvs.search import ModelSpace, Settings
from pymc_heckbvs.search.anchors import Anchors, dispersed_starts
from pymc_heckbvs.search.delayed import DelayedChain
from pymc_heckbvs.search.explore import require_regular_base
from pymc_heckbvs.search.gibbs import Chain, Moves
from pymc_heckbvs.search.joint import Start
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.space import log_prior
from pymc_heckbvs.search.targets import Approximation
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import ScoringError
from pymc_heckbvs.support.workers import Workers

_INNER_SWEEPS = 8  # of the surrogate, in each direction
_SETTLING = 10  # rounds in which the cells adapt to a model
_CALIBRATION = 200  # sweeps
_MAX_SWEEPS = 3000
_UNEVEN = 0.3  # range of the leading models' corrections, which the chain goes without


class HeckmanChain(DelayedChain):
    def __init__(
        self,
        data: CompletedProblem,
        space: ModelSpace,
        template: Surrogate,
        anchors: list[Anchor],
        moves: Moves,
        start: Mask,
    ) -> None:
        """The `template` has the surrogate's calibration, and its `anchors` renew it."""
        super().__init__(self._score, Approximation.of(space, template), moves, start, data.rng)
        self.data, self.space, self.template, self._anchors = data, space, template, anchors
        self.model = self.propose(moves, _INNER_SWEEPS)[0]
        if self._score(self.model) == -math.inf:
            self.model = template.anchors[0]

    def sweep(self, conditionals: Floats) -> float:
        self.data.draw(self.model)
        surrogate = join([anchor.surrogate_on(self.data.problem) for anchor in self._anchors])
        surrogate = surrogate._replace(
            by_term=self.template.by_term, by_distance=self.template.by_distance
        )
        self.target = Approximation.of(self.space, surrogate)
        score, conditionals[:] = self.step(self.moves, _INNER_SWEEPS)
        return score

    def _score(self, model: Mask) -> float:
        log_marginal = self.data.evidence.quick_log_marginal(model)
        return (
            -math.inf if math.isnan(log_marginal) else log_marginal + log_prior(self.space, model)
        )


def _find_anchors(
    data: CompletedProblem, space: ModelSpace, n_chains: int, workers: Workers
) -> tuple[Anchors, list[Mask]]:
    scores = Scores(space, data.evidence, workers)
    require_regular_base(scores)
    starts = dispersed_starts(scores, n_chains, data.rng)
    anchors = Anchors(scores, starts, data.rng)
    if not anchors.parts:
        raise ScoringError("No model's marginal likelihood could be computed.")
    return anchors, starts


def start_heckman(
    design: Design,
    priors: Priors,
    problem: Problem,
    space: ModelSpace,
    settings: Settings,
    workers: Workers,
    rng: np.random.Generator,
) -> Start:
    data = CompletedProblem(design, priors, problem, rng)
    summit = _find_anchors(data, space, settings.chains, workers)[0].parts[0].anchors[0]
    for _ in range(_SETTLING):
        data.draw(summit)
    anchors, starts = _find_anchors(data, space, settings.chains, workers)
    scores = anchors.scores
    target = Approximation.of(space, anchors.surrogate())
    moves = anchors.moves(target)
    # Each rejection adds noise, so it pays to calibrate on typical models too.
    typical = Chain(target, moves, target.surrogate.anchors[0], rng).advance(_CALIBRATION)
    scores.of(typical.models[::2], "Checking the approximation")
    anchors.typical = float(np.quantile(typical.scores, 0.05))
    template = anchors.surrogate()
    best = scores.ranked()[0][:4]
    is_rough = scores.check() and (
        np.ptp(scores.corrections_of(best)) > _UNEVEN or scores.are_rough(best).any()
    )

    def begin(job: tuple[Mask, np.random.Generator]) -> HeckmanChain:
        # Cells of its own, so that chains which move slowly show it by disagreeing.
        own = CompletedProblem(design, priors, problem, job[1])
        for _ in range(_SETTLING):
            own.draw(template.anchors[0])
        return HeckmanChain(own, space, template, renewals, moves, job[0])

    renewals = [Anchor.of(data.evidence, model) for model in template.anchors]
    jobs = zip(starts, rng.spawn(settings.chains), strict=False)
    # A short run can miss slow drifts and rare rejections, and so understate its error.
    least = int(np.clip(min(400_000 / design.n_rows, 5 / settings.tolerance), 60, 300))
    return Start(
        workers.map(begin, jobs, "Filling in the blanks"), least, _MAX_SWEEPS, bool(is_rough)
    )
