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
from pymc_heckbvs.search.explore import require_regular_base
from pymc_heckbvs.search.gibbs import Chain, Draws, Moves
from pymc_heckbvs.search.joint import Start
from pymc_heckbvs.search.moves import informed_moves
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.space import log_prior
from pymc_heckbvs.search.targets import Approximation, approximate_scores
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import ScoringError
from pymc_heckbvs.support.workers import Workers

_INNER_SWEEPS = 8  # of the surrogate, in each direction
_SETTLING = 10  # rounds in which the cells adapt to a model
_CALIBRATION = 200  # sweeps
_MAX_SWEEPS = 3000
_UNEVEN = 0.3  # range of the leading models' corrections, which the chain goes without


class HeckmanChain:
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
        self.data, self.space, self.template, self.moves = data, space, template, moves
        self._anchors = anchors
        self.model = self._propose(Approximation.of(space, template), start)[0]
        if self._score(self.model) == -math.inf:
            self.model = template.anchors[0]

    def advance(self, sweeps: int) -> Draws:
        draws = Draws.blank(self.model, sweeps)
        for t in range(sweeps):
            draws.scores[t], draws.conditionals[t] = self._step()
            draws.models[t] = self.model
        return draws

    def _step(self) -> tuple[float, Floats]:
        """Return the new model's score, and an estimate of its expectation."""
        current = self.model
        self.data.draw(current)
        surrogate = join([anchor.surrogate_on(self.data.problem) for anchor in self._anchors])
        surrogate = surrogate._replace(
            by_term=self.template.by_term, by_distance=self.template.by_distance
        )
        target = Approximation.of(self.space, surrogate)
        proposal, expected = self._propose(target, current)
        pair = np.array([current, proposal])
        exact, guess = list(map(self._score, pair)), approximate_scores(target, pair).tolist()
        gain = (exact[1] - guess[1]) - (exact[0] - guess[0])
        chance = 0.0 if math.isnan(gain) else math.exp(min(gain, 0.0))
        moved = int(self.data.rng.random() < chance)
        self.model = pair[moved]
        return exact[moved], expected + (1 - chance) * (current.astype(float) - proposal)

    def _score(self, model: Mask) -> float:
        log_marginal = self.data.evidence.quick_log_marginal(model)
        return (
            -math.inf if math.isnan(log_marginal) else log_marginal + log_prior(self.space, model)
        )

    def _propose(self, target: Approximation, start: Mask) -> tuple[Mask, Floats]:
        """Sweep forwards and then backwards, which makes the whole move reversible."""
        terms, groups, swaps = self.moves
        back_terms, back_groups = terms[::-1].copy(), groups[::-1].copy()
        chain, conditionals = Chain(target, self.moves, start, self.data.rng), []
        for moves, sweeps in (
            (Moves(terms, groups, 0), _INNER_SWEEPS),
            (Moves(terms[:0], groups[:0], swaps), _INNER_SWEEPS),
            (Moves(terms[:0], back_groups, 0), 1),
            (Moves(back_terms, back_groups, 0), _INNER_SWEEPS - 1),
            (Moves(back_terms, groups[:0], 0), 1),
        ):
            chain.moves = moves
            drawn = chain.advance(sweeps).conditionals
            conditionals += [drawn] if len(moves.terms) == len(terms) else []
        return chain.model, np.concatenate(conditionals)[_INNER_SWEEPS // 2 :].mean(axis=0)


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
    moves = informed_moves(target, anchors.summits + list(target.surrogate.anchors))
    # Each rejection adds noise, so it pays to calibrate on typical models too.
    typical = Chain(target, moves, target.surrogate.anchors[0], rng).advance(_CALIBRATION)
    scores.of(typical.models[::2], "Checking the approximation")
    anchors.typical = float(np.quantile(typical.scores, 0.05))
    template = anchors.surrogate()
    is_rough = np.ptp(scores.corrections_of(scores.ranked()[0][:4])) > _UNEVEN or bool(
        scores.evidence.rough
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
