"""What the MOM prior's factors add to a linear model's marginal likelihood.

Under the prior's normal part, τ² is Gamma and θ = βτ is normal given τ.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point, kernel
from pymc_heckbvs.engines.linear.sums import Regression
from pymc_heckbvs.engines.linear.trapezoid import trapezoid_rule
from pymc_heckbvs.evidence.importance.proposal import Proposal
from pymc_heckbvs.evidence.non_local.factor_means import (
    Factored,
    absorb_factors,
    entanglement,
    log_mean_of_factors,
    mean_square_of,
)
from pymc_heckbvs.evidence.non_local.factors import moment_factor
from pymc_heckbvs.posterior.column_prior import ColumnPrior, terms_with_factors
from pymc_heckbvs.posterior.linear_algebra import symmetric
from pymc_heckbvs.support.arrays import Floats, Indices, Mask


class NormalPart(NamedTuple):
    """θ ~ N(τ · slopes, covariance), and τ² ~ Gamma(shape, rate)."""

    columns: Indices
    slopes: Floats
    covariance: Floats
    shape: float
    rate: float

    @classmethod
    def of(cls, regression: Regression, model: Mask, spread: float) -> NormalPart:
        columns = regression.prior.columns_of(model)
        data, prior = regression.sums[:, columns[:, None], columns]
        covariance, pull = np.linalg.inv(data + prior / spread), regression.sums[0, -1, columns]
        slopes, total = covariance @ pull, regression.sums[0, -1, -1]
        rate = max(total - pull @ slopes, 1e-14 * total) / 2
        return cls(columns, slopes, covariance, (regression.n - 1) / 2, float(rate))


class Tilted(NamedTuple):
    log_mean: float  # of the factors
    tau: float  # its mode
    mean: Floats  # of θ there, with the factors
    covariance: Floats
    entanglement: float


@kernel
def _set_mean(part: NormalPart, tau: float, mean: Floats) -> None:
    for j in range(len(mean)):
        mean[j] = tau * part.slopes[j]


@trapezoid_rule
@kernel
def _over_log_tau(u: float, part: NormalPart, normal: Factored, mean: Floats) -> float:
    _set_mean(part, math.exp(u), mean)
    log_gamma = 2.0 * part.shape * u - part.rate * math.exp(2.0 * u)
    return log_gamma + log_mean_of_factors(normal, mean, True)


@entry_point
def tilt(prior: ColumnPrior, part: NormalPart) -> Tilted:
    """Average the factors over τ."""
    dispersion = np.full(len(part.columns), prior.dispersion[0])
    normal = Factored(
        terms_with_factors(prior, part.columns), dispersion, prior.factor, part.covariance
    )
    middle = 0.5 * math.log(part.shape / part.rate)
    step = 0.5 / math.sqrt(part.shape + len(dispersion))
    mean = part.slopes.copy()
    log_integral, mode = _over_log_tau(middle, step, part, normal, mean)
    _set_mean(part, math.exp(mode), mean)
    tilted = Factored(normal.factors, dispersion, prior.factor, part.covariance.copy())
    tangle = entanglement(tilted, mean)
    absorb_factors(tilted, tilted.factors, mean, True)
    constant = math.log(2.0) + part.shape * math.log(part.rate) - math.lgamma(part.shape)
    return Tilted(log_integral + constant, math.exp(mode), mean, tilted.covariance, tangle)


@entry_point
def _log_factors(prior: ColumnPrior, columns: Indices, points: Floats) -> Floats:
    factors, totals = terms_with_factors(prior, columns), np.zeros(len(points))
    for i in range(len(points)):
        for k in range(len(factors)):
            square = mean_square_of(points[i], factors[k, 0], factors[k, 1])
            totals[i] += moment_factor(square, prior.dispersion[0], 1.0)[0]
    return totals


def weighted_draws(
    prior: ColumnPrior, part: NormalPart, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return rows (θ, τ), and log weights whose mean estimates that of the factors."""
    tilted, drift = tilt(prior, part), np.append(part.slopes, 1.0)
    scale = np.pad(symmetric(tilted.covariance), (0, 1)) + np.outer(drift, drift) / (4 * part.rate)
    has_own_factor = np.append(prior.has_own_factor(part.columns), False)
    points, log_proposal = Proposal(np.append(tilted.mean, tilted.tau), scale, has_own_factor).draw(
        count, rng
    )
    theta, tau = points[:-1], np.maximum(points[-1], 1e-300)
    root = np.linalg.cholesky(part.covariance)
    whitened = np.linalg.solve(root, theta - np.outer(part.slopes, tau))
    log_normal = (
        -0.5 * (whitened**2 + math.log(2 * math.pi)).sum(axis=0) - np.log(root.diagonal()).sum()
    )
    log_gamma = (2 * part.shape - 1) * np.log(tau) - part.rate * tau**2
    log_gamma += math.log(2) + part.shape * math.log(part.rate) - math.lgamma(part.shape)
    log_factors = _log_factors(prior, part.columns, np.ascontiguousarray(theta.T))
    return points.T, log_normal + log_gamma + log_factors - log_proposal
