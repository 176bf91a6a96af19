"""A linear model's joint chain over the model, G, the random effects' precisions and the cells.

V is integrated out, as in `linear.regression`. That leaves a prior for β which depends on
the completed cells, and the step that fills them in allows for it exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, entry_point, kernel
from pymc_heckbvs.design.cells import Layout
from pymc_heckbvs.engines.blanks.covariate_model import Completion, add_square, dot, draw_parameters
from pymc_heckbvs.engines.blanks.imputation import Predictors, draw_blanks
from pymc_heckbvs.engines.linear.draws import draw_log_spread, draw_slopes
from pymc_heckbvs.engines.linear.random_effects import draw_precisions
from pymc_heckbvs.engines.linear.regression import (
    log_bayes_factor_at,
    log_mixing_constant,
    log_mixing_kernel,
)
from pymc_heckbvs.engines.linear.sums import (
    Regression,
    Work,
    centre,
    count_shared,
    factorise,
    is_random,
)
from pymc_heckbvs.posterior.column_prior import list_columns
from pymc_heckbvs.search.gibbs import Draws, Moves, sweep
from pymc_heckbvs.search.space import ModelSpace, log_prior
from pymc_heckbvs.search.targets import COMPILED_SCORES
from pymc_heckbvs.support.arrays import Floats, Indices, Mask


class Joint(NamedTuple):
    """A chain's state, apart from its model. The regression's sums follow the completion."""

    space: ModelSpace
    regression: Regression
    work: Work
    log_spread: Floats  # one number: log(G / g)
    layout: Layout
    picked: Indices
    completion: Completion
    spare: Completion  # to go back to after a rejection
    predictors: Predictors


@kernel
def _log_posterior(joint: Joint, model: Mask) -> float:
    score, regression, u = log_prior(joint.space, model), joint.regression, joint.log_spread[0]
    if score == -math.inf:
        return score
    size = list_columns(regression.prior, model, joint.work.columns)
    shared = count_shared(regression.prior, joint.work, size)
    score += log_mixing_constant(regression, shared) + log_mixing_kernel(regression, shared, u)
    return score + log_bayes_factor_at(regression, joint.work, size, regression.g * math.exp(u))


COMPILED_SCORES[Joint] = _log_posterior


@kernel
def _draw_coefficients(joint: Joint, size: int, point: Floats, rng: np.random.Generator) -> None:
    """Set `point` to (θ₀, θ, τ), and the residual's effects to (−θ₀, −θ, τ) in the cells' order."""
    regression, effects = joint.regression, joint.predictors.effects[1]
    joint.log_spread[0] = draw_log_spread(regression, joint.work, size, joint.log_spread[0], rng)
    draw_slopes(regression, joint.work, size, joint.log_spread[0], point[1:], rng)
    effects.fill(0.0)
    for a, j in enumerate(joint.picked):
        effects[j] = -point[1 + a]
    effects[-1] = point[-1]
    mean = dot(effects, joint.completion.grams[1, 0], len(effects)) / regression.n
    point[0] = mean + rng.standard_normal() / math.sqrt(regression.n)
    effects[0] = -point[0]


@allocating
def _add_prior_of_slopes(joint: Joint, spread: float, rng: np.random.Generator) -> None:
    """exp(−θᵀSθ / 2G) is one more normal part for each row, given a drawn centre of xᵀθ."""
    grams, slopes = joint.completion.grams, joint.predictors.effects[1].copy()
    slopes[0] = slopes[-1] = 0.0
    for a in range(len(joint.picked) - 1):
        slopes[joint.picked[a]] *= not is_random(joint.regression.prior, a)
    rows = grams[0, 0, 0] + grams[1, 0, 0]
    total = dot(slopes, grams[0, 0], len(slopes)) + dot(slopes, grams[1, 0], len(slopes))
    slopes[0] = math.sqrt(spread / rows) * rng.standard_normal() - total / rows
    for seen in range(2):
        add_square(joint.completion.precisions[seen], slopes, len(slopes), 1.0 / spread)


@kernel
def _copy(layout: Layout, source: Completion, target: Completion) -> None:
    for i in layout.rows:
        for j in range(layout.spans[0, 0], source.values.shape[1]):
            target.values[i, j] = source.values[i, j]
        for v in range(len(layout.spans)):
            target.levels[i, v] = source.levels[i, v]
    for seen in range(2):
        for i in range(source.values.shape[1]):
            for j in range(source.values.shape[1]):
                target.grams[seen, i, j] = source.grams[seen, i, j]


@kernel
def _refresh_sums(joint: Joint) -> None:
    centre(joint.completion.grams, joint.picked, False, joint.regression.sums[0])
    if joint.regression.is_g_prior:
        centre(joint.completion.grams, joint.picked, True, joint.regression.sums[1])


@allocating
def _draw_cells(joint: Joint, size: int, rng: np.random.Generator) -> None:
    regression, work = joint.regression, joint.work
    draw_parameters(joint.layout, joint.completion, rng)
    if joint.regression.is_g_prior:
        _add_prior_of_slopes(joint, regression.g * math.exp(joint.log_spread[0]), rng)
        _copy(joint.layout, joint.completion, joint.spare)
    before = factorise(regression, work, size, 0.0, 1.0)[0]
    draw_blanks(joint.layout, joint.completion, joint.predictors, rng)
    _refresh_sums(joint)
    # All that is left of the prior is its |S|^½.
    if (
        not 0.5 * (before - factorise(regression, work, size, 0.0, 1.0)[0])
        < rng.standard_exponential()
    ):
        _copy(joint.layout, joint.spare, joint.completion)
        _refresh_sums(joint)


@entry_point
def advance(
    joint: Joint,
    moves: Moves,
    model: Mask,
    uniforms: Floats,
    draws: Draws,
    points: Floats,
    rng: np.random.Generator,
) -> None:
    """Make a sweep for each row of `uniforms`. Several `points` may share one set of cells."""
    each = len(points) // len(uniforms)
    for t in range(len(uniforms)):
        size = list_columns(joint.regression.prior, model, joint.work.columns)
        for k in range(t * each, (t + 1) * each):
            _draw_coefficients(joint, size, points[k], rng)
        _draw_cells(joint, size, rng)
        if len(moves.terms):  # a term that is out proposes its return with a λ from the prior
            draw_precisions(joint.regression.prior, joint.work.precision, points[k, 1:], True, rng)
        one = Draws(draws.models[t : t + 1], draws.scores[t : t + 1], draws.conditionals[t : t + 1])
        sweep(joint, moves, model, uniforms[t : t + 1], one)
