"""What the MOM prior's factors add to a linear model's marginal likelihood.

Under the prior's normal part, τ² is Gamma and θ = βτ is normal given τ.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point, kernel
from pymc_heckbvs.engines.linear.sums import Regression
from pymc_heckbvs.engines.linear.trapezoid import trapezoid_rule
from pymc_heckbvs.evidence.importance.correction import Stratum
from pymc_heckbvs.evidence.importance.proposal import Proposal
from pymc_heckbvs.evidence.non_local.factor_means import absorb_factors, log_mean_of_factors
from pymc_heckbvs.posterior.column_prior import ColumnPrior
from pymc_heckbvs.posterior.factors import Factors, add_factors, factors_of
from pymc_heckbvs.posterior.linear_algebra import symmetric
from pymc_heckbvs.support.arrays import Floats, Indices, Mask


class NormalPart(NamedTuple):
    """θ ~ N(τ · slopes, covariance), and τ² ~ Gamma(shape, rate)."""

    columns: Indices
    slopes: Floats
    covariance: Floats
    shape: float
    rate: float
    log_constant: float  # of the density of log τ

    @classmethod
    def of(cls, regression: Regression, model: Mask, spread: float) -> NormalPart:
        columns = regression.prior.columns_of(model)
        data, prior = regression.sums[:, columns[:, None], columns]
        covariance, pull = np.linalg.inv(data + prior / spread), regression.sums[0, -1, columns]
        slopes, total = covariance @ pull, regression.sums[0, -1, -1]
        rate = max(total - pull @ slopes, 1e-14 * total) / 2
        shape = (regression.n - 1) / 2
        log_constant = math.log(2) + shape * math.log(rate) - math.lgamma(shape)
        return cls(columns, slopes, covariance, shape, float(rate), log_constant)


class Tilted(NamedTuple):
    log_mean: float  # of the factors
    tau: float  # its mode
    mean: Floats  # of θ there, with the factors
    covariance: Floats


@kernel
def _set_mean(part: NormalPart, tau: float, mean: Floats) -> None:
    for j in range(len(mean)):
        mean[j] = tau * part.slopes[j]


@trapezoid_rule
@kernel
def _over_log_tau(u: float, part: NormalPart, factors: Factors, mean: Floats) -> float:
    _set_mean(part, math.exp(u), mean)
    log_gamma = 2.0 * part.shape * u - part.rate * math.exp(2.0 * u)
    return log_gamma + log_mean_of_factors(factors, mean, part.covariance, True)


@entry_point
def tilt(prior: ColumnPrior, part: NormalPart) -> Tilted:
    """Average the factors over τ."""
    factors = factors_of(prior, part.columns)
    middle = 0.5 * math.log(part.shape / part.rate)
    step = 0.5 / math.sqrt(part.shape + len(part.columns))
    mean = part.slopes.copy()
    log_integral, mode = _over_log_tau(middle, step, part, factors, mean)
    _set_mean(part, math.exp(mode), mean)
    covariance = part.covariance.copy()
    absorb_factors(factors, mean, covariance, True)
    return Tilted(log_integral + part.log_constant, math.exp(mode), mean, covariance)


@entry_point
def _log_factors(prior: ColumnPrior, columns: Indices, points: Floats) -> Floats:
    factors, totals = factors_of(prior, columns), np.empty(len(points))
    for i in range(len(points)):
        totals[i] = add_factors(factors, points[i], None, None)
    return totals


def as_stratum(prior: ColumnPrior, part: NormalPart) -> Stratum:
    """Return the posterior of (θ, τ), over the mass that `tilt` finds."""
    tilted, drift = tilt(prior, part), np.append(part.slopes, 1.0)
    scale = np.pad(symmetric(tilted.covariance), (0, 1)) + np.outer(drift, drift) / (4 * part.rate)
    has_own_factor = np.append(prior.has_own_factor(part.columns), False)
    root = np.linalg.cholesky(part.covariance)
    constant = part.log_constant - tilted.log_mean - np.log(root.diagonal()).sum()

    def log_density(points: Floats) -> Floats:
        theta, tau = np.ascontiguousarray(points[:, :-1]), np.maximum(points[:, -1], 1e-300)
        whitened = np.linalg.solve(root, theta.T - np.outer(part.slopes, tau))
        log_normal = -0.5 * (whitened**2 + math.log(2 * math.pi)).sum(axis=0)
        log_gamma = (2 * part.shape - 1) * np.log(tau) - part.rate * tau**2
        return constant + log_normal + log_gamma + _log_factors(prior, part.columns, theta)

    proposal = Proposal(np.append(tilted.mean, tilted.tau), scale, has_own_factor)
    return Stratum(1.0, log_density, proposal)
