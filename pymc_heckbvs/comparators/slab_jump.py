"""A Metropolis step along the posterior's ridge in z = atanh ρ, with s* integrated out.

The Gibbs steps move ρ slowly, and almost never from one of its modes to another.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.comparators.slab_state import (
    SLOPE_SPREAD,
    VARIANCE_SCALE,
    VARIANCE_SHAPE,
    Data,
    Regressors,
    State,
    set_prior_precisions,
)
from pymc_heckbvs.compiled.jit import allocating
from pymc_heckbvs.posterior.row_sum import new_run, sum_rows
from pymc_heckbvs.support.arrays import Floats, Mask


class Ridge(NamedTuple):
    """Evenly spaced values of z, the chance of proposing each one's cell, and typical values."""

    z: Floats
    chances: Floats
    alpha: Floats
    beta: Floats
    log_sigma: Floats


@allocating
def _log_prior(equation: Regressors, model: Mask, coefficients: Floats) -> float:
    precisions, total = np.empty(len(coefficients)), 0.0
    set_prior_precisions(equation, model, precisions)
    for j in range(len(coefficients)):
        total -= 0.5 * precisions[j] * coefficients[j] ** 2
    return total


@allocating
def _log_posterior(data: Data, state: State) -> float:
    """The density of (α, β, log σ, z), given the model."""
    slope, variance = state.errors[0], state.errors[1]
    sigma, z = math.sqrt(variance + slope**2), math.asinh(slope / math.sqrt(variance))
    total = _log_prior(data.w, state.model, state.alpha)
    total += _log_prior(data.x, state.model, state.beta)
    total -= (VARIANCE_SCALE + 0.5 * slope**2 / SLOPE_SPREAD) / variance
    total -= (VARIANCE_SHAPE + 0.5) * math.log(variance) + (len(data.y) - 1) * math.log(sigma)
    problem, point = data.problem, np.empty(len(state.alpha) + len(state.beta) + 2)
    for j in range(problem.places.tau):
        point[j] = (
            state.alpha[j] if j < len(state.alpha) else state.beta[j - len(state.alpha)] / sigma
        )
    point[problem.places.tau], point[-1] = data.y_scale / sigma, z
    return total + sum_rows(problem, problem.places, point, new_run(problem), None, None)


@allocating
def _shifted(equation: Regressors, model: Mask, start: Floats, old: Floats, new: Floats) -> Floats:
    """Coefficients in the spike stay there."""
    moved = start.copy()
    moved[0] += new[0] - old[0]
    for term in equation.terms:
        for j in range(term[1], term[2]):
            moved[j] += model[term[0]] * (new[j] - old[j])
    return moved


@allocating
def jump(data: Data, ridge: Ridge, state: State, rng: np.random.Generator) -> None:
    """Propose another cell of z, keeping every parameter's offset from the ridge."""
    slope, variance = state.errors[0], state.errors[1]
    z = math.asinh(slope / math.sqrt(variance))
    old = round((z - ridge.z[0]) / (ridge.z[1] - ridge.z[0]))
    if not 0 <= old < len(ridge.z):
        return
    new, left = 0, rng.random() - ridge.chances[0]
    while left > 0.0 and new < len(ridge.z) - 1:
        new += 1
        left -= ridge.chances[new]
    z += ridge.z[new] - ridge.z[old]
    sigma = math.sqrt(variance + slope**2) * math.exp(ridge.log_sigma[new] - ridge.log_sigma[old])
    proposal = State(
        state.model,
        _shifted(data.w, state.model, state.alpha, ridge.alpha[old], ridge.alpha[new]),
        _shifted(data.x, state.model, state.beta, ridge.beta[old], ridge.beta[new]),
        np.array([sigma * math.tanh(z), (sigma / math.cosh(z)) ** 2]),
    )
    gain = _log_posterior(data, proposal) - _log_posterior(data, state)
    if math.log(ridge.chances[new] / ridge.chances[old]) - gain < rng.standard_exponential():
        for own, proposed in zip(state[1:], proposal[1:]):  # noqa: B905
            for j in range(len(own)):
                own[j] = proposed[j]
