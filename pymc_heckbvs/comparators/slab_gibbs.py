"""The spike-and-slab Gibbs sampler, with the latent selection variable s* as data.

Given the rest, each equation is a normal linear model. So its terms are
drawn with its coefficients integrated out, which mixes far faster than drawing them in turn.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.comparators.slab_jump import Ridge, jump
from pymc_heckbvs.comparators.slab_state import (
    SLOPE_SPREAD,
    VARIANCE_SCALE,
    VARIANCE_SHAPE,
    Data,
    Regressors,
    State,
    predict,
    set_prior_precisions,
)
from pymc_heckbvs.compiled.jit import entry_point, kernel
from pymc_heckbvs.compiled.lanes import WIDTH, as_lanes
from pymc_heckbvs.compiled.variates import positive_normal
from pymc_heckbvs.posterior.linear_algebra import (
    add_outer,
    entry,
    invert,
    log_determinant,
    multiply,
)
from pymc_heckbvs.posterior.products import add_products
from pymc_heckbvs.search.gibbs import Draws
from pymc_heckbvs.search.space import ModelSpace, log_prior
from pymc_heckbvs.support.arrays import Floats, Indices, Mask

_JUMP_CHANCE = 0.05  # a jump costs about as much as an iteration


class _Work(NamedTuple):
    target: Floats
    covariance: Floats
    block: Floats
    vectors: Floats


@kernel
def _add_precision(mean: Floats, covariance: Floats, j: int, gain: float, column: Floats) -> float:
    """Multiply N(mean, covariance) by exp(−gain · xⱼ²/2), and return the log of its mass."""
    shrink, at = 1.0 + gain * covariance[j, j], mean[j]
    for i in range(len(mean)):
        column[i] = entry(covariance, i, j)
        mean[i] -= gain / shrink * at * column[i]
    add_outer(covariance, len(mean), -gain / shrink, column)
    return -0.5 * (math.log(shrink) + gain * at * at / shrink)


@kernel
def _log_bayes_factor(mean: Floats, work: _Work, term: Indices, old: float, new: float) -> float:
    """Compare two prior precisions of one term. Only its own block of the posterior matters."""
    first, width = term[1], term[2] - term[1]
    own, total = work.vectors[1][:width], 0.5 * width * math.log(new / old)
    for i in range(width):
        own[i] = mean[first + i]
        for j in range(i + 1):
            work.block[i, j] = work.covariance[first + i, first + j]
    for j in range(width):
        total += _add_precision(own, work.block, j, new - old, work.vectors[2])
    return total


@kernel
def _set_posterior(
    equation: Regressors, model: Mask, weight: float, work: _Work, mean: Floats
) -> None:
    """The selected rows' precision is `weight`. `work.target` is each response times its own."""
    data, linear, size = as_lanes(equation.columns), work.vectors[0], len(mean)
    set_prior_precisions(equation, model, linear)
    for i in range(size):
        for j in range(i + 1):
            seen = weight * equation.selected_products[i, j]
            work.covariance[i, j] = seen + equation.other_products[i, j]
        work.covariance[i, i], linear[i] = work.covariance[i, i] + linear[i], 0.0
    add_products(data, equation.order, (0, size), as_lanes(work.target), (0, data.shape[1]), linear)
    invert(work.covariance, size, mean)
    multiply(work.covariance, size, linear, mean)


@kernel
def _draw_terms(
    space: ModelSpace,
    equation: Regressors,
    model: Mask,
    mean: Floats,
    work: _Work,
    conditionals: Floats,
    rng: np.random.Generator,
) -> None:
    spike, slab, before = equation.spike_precision, equation.slab_precision, log_prior(space, model)
    for term in equation.terms:
        j = term[0]
        if space.forced[j]:
            continue
        old, new = (slab, spike) if model[j] else (spike, slab)
        model[j] = not model[j]
        after = log_prior(space, model)
        gain = after - before + _log_bayes_factor(mean, work, term, old, new)
        chance = 1.0 / (1.0 + math.exp(-gain))
        conditionals[j] = chance if model[j] else 1.0 - chance
        if rng.random() < chance:
            before = after
            for column in range(term[1], term[2]):
                _add_precision(mean, work.covariance, column, new - old, work.vectors[2])
        else:
            model[j] = not model[j]


@kernel
def _add_noise(mean: Floats, covariance: Floats, rng: np.random.Generator) -> None:
    log_determinant(covariance, len(mean), 0.0)
    for k in range(len(mean)):
        noise = rng.standard_normal() / math.sqrt(covariance[k, k])
        for j in range(k + 1):
            mean[j] += noise * covariance[k, j]


@kernel
def _draw_latent(data: Data, state: State, rows: Floats, rng: np.random.Generator) -> None:
    """Draw s*, and set the selection equation's target."""
    index, mean, latent, target = rows[0], rows[1], rows[2], rows[3]
    slope, variance = state.errors[0], state.errors[1]
    pull, sd = slope / (variance + slope**2), math.sqrt(variance / (variance + slope**2))
    for i in range(len(data.y)):
        error = data.y[i] - mean[i]
        latent[i] = sd * positive_normal((index[i] + pull * error) * (1.0 / sd), rng)
        target[i] = latent[i] + slope / variance * (slope * latent[i] - error)
    for i in range(len(data.y), data.n_rows):
        target[i] = -positive_normal(-index[i], rng)


@kernel
def _draw_errors(data: Data, state: State, rows: Floats, rng: np.random.Generator) -> None:
    precision, product, squares = 1.0 / SLOPE_SPREAD, 0.0, 0.0
    for i in range(len(data.y)):
        u, error = rows[2, i] - rows[0, i], data.y[i] - rows[1, i]
        precision, product, squares = precision + u * u, product + u * error, squares + error**2
    scale = VARIANCE_SCALE + 0.5 * (squares - product**2 / precision)
    variance = scale / rng.standard_gamma(VARIANCE_SHAPE + 0.5 * len(data.y))
    state.errors[0] = product / precision + math.sqrt(variance / precision) * rng.standard_normal()
    state.errors[1] = variance


@entry_point
def iterate(data: Data, ridge: Ridge, state: State, draws: Draws, rng: np.random.Generator) -> None:
    size, lanes = max(len(state.alpha), len(state.beta)), data.w.columns.shape[1]
    by_lane = np.zeros((4, lanes, WIDTH))  # wᵀα, xᵀβ, s* and the target
    rows, squares = by_lane.reshape(4, -1), np.zeros((2, size, size))
    work = _Work(by_lane[3], squares[0], squares[1], np.zeros((3, size)))
    for t in range(len(draws.models)):
        jumps = rng.random() < _JUMP_CHANCE
        if jumps:
            jump(data, ridge, state, rng)
        if jumps or t == 0:
            predict(data.w, state.alpha, by_lane[0])
            predict(data.x, state.beta, by_lane[1])
        slope, variance, conditionals = state.errors[0], state.errors[1], draws.conditionals[t]
        _draw_latent(data, state, rows, rng)
        _set_posterior(data.w, state.model, 1.0 + slope**2 / variance, work, state.alpha)
        _draw_terms(data.space, data.w, state.model, state.alpha, work, conditionals, rng)
        _add_noise(state.alpha, work.covariance, rng)
        predict(data.w, state.alpha, by_lane[0])

        for i in range(len(data.y)):
            rows[3, i] = (data.y[i] - slope * (rows[2, i] - rows[0, i])) * (1.0 / variance)
        _set_posterior(data.x, state.model, 1.0 / variance, work, state.beta)
        _draw_terms(data.space, data.x, state.model, state.beta, work, conditionals, rng)
        _add_noise(state.beta, work.covariance, rng)
        predict(data.x, state.beta, by_lane[1])

        _draw_errors(data, state, rows, rng)
        for j in range(len(state.model)):
            draws.models[t, j] = state.model[j]
