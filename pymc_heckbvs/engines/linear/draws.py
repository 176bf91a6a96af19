"""Posterior draws of a linear model's parameters."""

import math

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point, kernel
from pymc_heckbvs.compiled.variates import draw_normal
from pymc_heckbvs.engines.linear.mom_factors import NormalPart, as_stratum
from pymc_heckbvs.engines.linear.random_effects import draw_precisions
from pymc_heckbvs.engines.linear.regression import (
    log_bayes_factor_at,
    log_mixing_kernel,
    mixing_scale,
)
from pymc_heckbvs.engines.linear.sums import Regression, Work, count_shared, factorise, is_random
from pymc_heckbvs.evidence.importance.weighted import WeightedDraws
from pymc_heckbvs.posterior.column_prior import list_columns
from pymc_heckbvs.support.arrays import Floats, Mask

_STEPS = 6  # of G between draws
_SETTLING = 10  # draws, for the precision of a random effect that has just entered
_CANDIDATES = 30  # for each draw under the MOM prior


@kernel
def draw_log_spread(
    regression: Regression, work: Work, size: int, u: float, rng: np.random.Generator
) -> float:
    """Take a Metropolis step in u = log(G / g), for the first `size` of `work.columns`."""
    shared = count_shared(regression.prior, work, size)
    step = mixing_scale(regression, shared)[1]
    if step == 0.0:
        return u
    proposal, loss = u + 2.4 * step * rng.standard_normal(), 0.0
    for sign, value in ((1.0, u), (-1.0, proposal)):
        loss += sign * log_mixing_kernel(regression, shared, value)
        loss += sign * log_bayes_factor_at(regression, work, size, regression.g * math.exp(value))
    return proposal if loss < rng.standard_exponential() else u


@kernel
def draw_slopes(
    regression: Regression, work: Work, size: int, u: float, point: Floats, rng: np.random.Generator
) -> None:
    """Set `point` to (θ, τ), with zeros for the columns that are left out. Renew each λ."""
    squares = factorise(regression, work, size, 1.0, math.exp(-u) / regression.g)[1]
    tau, slopes = math.sqrt(rng.chisquare(regression.n - 1.0) / squares), work.root[size]
    draw_normal(work.root, size, slopes, 1.0 / tau, rng)
    point.fill(0.0)
    for a in range(size):
        point[work.columns[a]] = tau * slopes[a]
    point[-1] = tau
    draw_precisions(regression.prior, work.precision, point, False, rng)


@entry_point
def _draw_normal_prior(
    regression: Regression, work: Work, models: Mask, rng: np.random.Generator
) -> Floats:
    prior, points = regression.prior, np.zeros((len(models), regression.sums.shape[1]))
    u = mixing_scale(regression, 0)[0]
    for t in range(len(models)):
        size, has_entered = list_columns(prior, models[t], work.columns), False
        for j in work.columns[:size]:
            has_entered |= is_random(prior, j) and points[t - 1, j] == 0.0
        for _ in range(_STEPS if t else 100 * _STEPS):
            u = draw_log_spread(regression, work, size, u, rng)
        for _ in range(_SETTLING if has_entered else 1):
            draw_slopes(regression, work, size, u, points[t], rng)
    return points


def draw_points(
    regression: Regression, means: Floats, models: Mask, rng: np.random.Generator
) -> Floats:
    """Return a row (θ₀, θ, τ) for each model. `means` are over the rows with an outcome."""
    points = _draw_normal_prior(regression, Work.of(regression), models, rng)
    for model in np.unique(models, axis=0) if regression.has_moment_factors else ():
        own, part = (models == model).all(axis=1), NormalPart.of(regression, model, regression.g)
        if model.any():
            _, log_density, proposal = as_stratum(regression.prior, part)
            count = _CANDIDATES * (own.sum() + 10)
            drawn = WeightedDraws(proposal.for_target(log_density, rng), count)
            points[np.ix_(own, [*part.columns, -1])] = drawn.resample(own.sum(), rng)
    intercepts = rng.standard_normal(len(points)) / math.sqrt(regression.n) - points[:, :-1] @ means
    return np.column_stack([intercepts, points])
