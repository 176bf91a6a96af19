"""Search and estimate a linear model whose covariates have blanks."""

import copy

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point
from pymc_heckbvs.design import Design
from pymc_heckbvs.engines.blanks.covariate_model import Completion
from pymc_heckbvs.engines.blanks.imputation import Predictors, impute
from pymc_heckbvs.engines.blanks.linear_chain import Joint, advance
from pymc_heckbvs.engines.linear.evidence import LinearEvidence
from pymc_heckbvs.engines.linear.problem import picked_cells
from pymc_heckbvs.engines.linear.sums import Regression, Work, centre
from pymc_heckbvs.search import ModelSpace, Settings
from pymc_heckbvs.search.anchors import dispersed_starts
from pymc_heckbvs.search.chains import least_sweeps
from pymc_heckbvs.search.explore import require_regular_base
from pymc_heckbvs.search.gibbs import Draws, Moves
from pymc_heckbvs.search.joint import Start
from pymc_heckbvs.search.moves import basic_moves
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.targets import Approximation
from pymc_heckbvs.support.arrays import Floats, Indices, Mask
from pymc_heckbvs.support.workers import Workers

WARM_UP = 50  # rounds that take the cells from their stand-ins to the covariates' distribution
_THINNING = 4  # rounds between two completed data sets


class LinearChain:
    def __init__(
        self,
        design: Design,
        regression: Regression,
        space: ModelSpace,
        start: Mask,
        rng: np.random.Generator,
        moves: Moves | None = None,
    ) -> None:
        """Without `moves`, the model stays as it is set."""
        assert design.cells is not None
        layout, completion = design.cells.layout, Completion.of(design.cells)
        predictors, changing = Predictors.none(layout), slice(1 + regression.is_g_prior)
        impute(layout, completion, predictors, WARM_UP, rng)
        picked, sums = picked_cells(design), regression.sums.copy()
        sums[changing] = completed_sums(completion.grams, picked)[changing]
        self.joint = Joint(
            space,
            regression._replace(sums=sums),
            Work.of(regression),
            np.log([regression.degrees if regression.mixing else 1.0]),
            layout,
            picked,
            completion,
            copy.deepcopy(completion),
            predictors,
        )
        self.model, (self.rng, self._of_moves) = start.copy(), rng.spawn(2)
        self.moves = moves or Moves.plain(space.free[:0], len(start))

    def advance(self, sweeps: int) -> Draws:
        return self._run(sweeps, 1)[0]

    @property
    def completion(self) -> Completion:
        return self.joint.completion

    def draw(self, model: Mask, count: int) -> Floats:
        """Return rows (θ₀, θ, τ) for the present cells, and then renew the cells."""
        self.model = model.copy()
        return self._run(1, count)[1]

    def _run(self, sweeps: int, points_each: int) -> tuple[Draws, Floats]:
        uniforms = self._of_moves.random((sweeps, self.moves.uniforms_per_sweep))
        draws = Draws.blank(self.model, sweeps)
        points = np.empty((sweeps * points_each, len(self.joint.picked) + 1))
        advance(self.joint, self.moves, self.model, uniforms, draws, points, self.rng)
        return draws, points


@entry_point
def completed_sums(grams: Floats, picked: Indices) -> Floats:
    sums = np.empty((2, len(picked), len(picked)))
    for with_unseen in range(2):
        centre(grams, picked, with_unseen > 0, sums[with_unseen])
    return sums


def start_linear(
    design: Design,
    regression: Regression,
    space: ModelSpace,
    settings: Settings,
    workers: Workers,
    rng: np.random.Generator,
) -> Start:
    """Starts and moves are chosen with the stand-ins, which is good enough for that."""
    evidence = LinearEvidence(regression, 0.0)
    scores = Scores(space, evidence, workers)
    require_regular_base(scores)
    surrogate = evidence.surrogate_around(space.forced)
    moves = (
        basic_moves(Approximation.of(space, surrogate), [])
        if surrogate and len(space.free)
        else None
    )
    starts = dispersed_starts(scores, settings.chains, rng)

    def chain(job: tuple[Mask, np.random.Generator]) -> LinearChain:
        begun = LinearChain(design, regression, space, *job, moves)
        begun.advance(WARM_UP)
        return begun

    first, *rest = zip(starts, rng.spawn(settings.chains), strict=False)
    chains = [chain(first), *workers.map(chain, rest, "Filling in the blanks")]  # one compiles
    # Fewer sweeps suffice for a loose tolerance, and with many rows, which leave little doubt.
    wanted = min(2_000_000 / design.n_rows, 0.1 / settings.tolerance**2)
    least = int(np.clip(wanted, 200, least_sweeps(space)))
    return Start(chains, least, settings.sweep_budget(space))


def imputed_sums(design: Design, count: int, rng: np.random.Generator) -> Floats:
    """Return the sums of completed data sets, drawn without looking at the outcome."""
    assert design.cells is not None
    layout, completion, sums = design.cells.layout, Completion.of(design.cells), []
    picked, no_outcome = picked_cells(design), Predictors.none(layout)
    for k in range(count):
        impute(layout, completion, no_outcome, _THINNING if k else 10 * WARM_UP, rng)
        sums.append(completed_sums(completion.grams, picked))
    return np.array(sums)
