"""Log marginal likelihoods by importance sampling, sharing no code with the package.

On a fine grid of z = atanh(rho), the other parameters are drawn from a multivariate t
that is refitted to the weighted draws as the grid moves out from zero.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, special, stats

type Array = NDArray[np.float64]

G_OUTCOME = 0.1**2 / stats.chi2.ppf(0.05, 3)
G_SELECTION = special.ndtri(0.55) ** 2 / stats.chi2.ppf(0.05, 3)
DEGREES = 15


class Estimate(NamedTuple):
    log_marginal: float
    se: float
    rho_mean: float


class Posterior:
    """One model under the default hyperparameters. Parameters are (alpha, theta, log tau).

    `x` and `w` list the terms, each a column or a matrix of orthonormal columns.
    """

    def __init__(
        self, y: Array, selected: NDArray[np.bool_], x: list[Array], w: list[Array], prior: str
    ) -> None:
        self.y_scale, self.y = y[selected].std(ddof=1), stats.zscore(y[selected], ddof=1)
        self.x, x_covariance, x_factors = _equation(
            [term[selected] for term in x], len(self.y), prior, G_OUTCOME
        )
        self.w, w_covariance, w_factors = _equation(w, len(y), prior, G_SELECTION)
        self.selected, self.q = selected, self.w.shape[1]
        self.normal = stats.multivariate_normal(cov=linalg.block_diag(w_covariance, x_covariance))
        self.factors = [(columns, G_SELECTION) for columns in w_factors]
        self.factors += [(columns + self.q, G_OUTCOME) for columns in x_factors]
        self.size = self.q + self.x.shape[1] + 1

    def log_density(self, draws: Array, z: float, with_factors: bool = True) -> Array:
        log_tau = draws[:, -1]
        index = draws[:, : self.q] @ self.w.T
        residual = np.outer(np.exp(log_tau), self.y) - draws[:, self.q : -1] @ self.x.T
        total = special.log_ndtr(-index[:, ~self.selected]).sum(axis=1)
        total += special.log_ndtr(np.cosh(z) * index[:, self.selected] + np.sinh(z) * residual).sum(
            axis=1
        )
        total += (
            len(self.y) * (log_tau - np.log(self.y_scale * np.sqrt(2 * np.pi)))
            - (residual**2).sum(axis=1) / 2
        )
        total += (
            self.normal.logpdf(draws[:, :-1])
            + log_tau
            - np.exp(log_tau)
            - np.log(np.pi * np.cosh(z))
        )
        for columns, g in self.factors if with_factors else []:
            total += np.log((draws[:, columns] ** 2).mean(axis=1) / g)
        return total


def _equation(
    terms: list[Array], rows: int, prior: str, g: float
) -> tuple[Array, Array, list[NDArray[np.int64]]]:
    columns = np.column_stack([np.ones(rows), *(stats.zscore(term, ddof=1) for term in terms)])
    slopes = columns[:, 1:]
    covariance = (
        g * np.eye(slopes.shape[1]) if prior == "mom" else rows * np.linalg.inv(slopes.T @ slopes)
    )
    ends = np.cumsum([1, *(term.size // rows for term in terms)])
    factors = [np.arange(start, stop) for start, stop in itertools.pairwise(ends)]
    return columns, linalg.block_diag(100.0, covariance), factors if prior == "mom" else []


def _normal_fit_at_zero(posterior: Posterior) -> tuple[Array, Array]:
    def loss(point: Array) -> float:
        return -posterior.log_density(point[None], 0.0, with_factors=False)[0]

    mode = optimize.minimize(loss, np.zeros(posterior.size)).x
    return mode, 1.5 * np.linalg.inv(hessian(loss, mode))


def hessian(f: Callable[[Array], float], x: Array) -> Array:
    steps = 1e-3 * np.eye(len(x))
    return (
        np.array(
            [
                [f(x + a + b) - f(x + a - b) - f(x - a + b) + f(x - a - b) for a in steps]
                for b in steps
            ]
        )
        / 4e-6
    )


def _weighted_draws(
    posterior: Posterior, z: float, fit: tuple[Array, Array], size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    proposal = stats.multivariate_t(fit[0], fit[1], df=DEGREES)
    draws = proposal.rvs(size, random_state=rng)
    return draws, posterior.log_density(draws, z) - proposal.logpdf(draws)


def _adapt(
    posterior: Posterior, z: float, fit: tuple[Array, Array], rng: np.random.Generator
) -> tuple[tuple[Array, Array], float]:
    """Refit the proposal, tempering the weights until they are even enough to use whole."""
    for _ in range(12):
        draws, log_weights = _weighted_draws(posterior, z, fit, 3000, rng)
        for power in 0.75 ** np.arange(40):
            weights = special.softmax(power * log_weights)
            if 1 / (weights @ weights) > 12 * posterior.size:
                break
        fit = weights @ draws, 0.8 * np.cov(draws.T, aweights=weights) + 0.2 * fit[1]
        if power == 1:
            break
    return fit, special.logsumexp(log_weights) - np.log(len(draws))


def log_marginal(
    posterior: Posterior, draws: int = 100_000, seed: int = 0, step: float = 0.08
) -> Estimate:
    """The grid is z = sinh(k · step); draws are shared out by each node's mass."""
    rng, start = np.random.default_rng(seed), _normal_fit_at_zero(posterior)
    fits, rough = {}, {}
    for direction in (1, -1):
        fit = start
        for k in range(0 if direction > 0 else 1, int(3.1 / step)):
            z = np.sinh(direction * k * step)
            fit, log_density = _adapt(posterior, z, fit, rng)
            fits[z], rough[z] = fit, log_density + np.log(step * np.hypot(1, z))
            if (abs(z) > 2.5 and rough[z] < max(rough.values()) - 9) or rough[z] < max(
                rough.values()
            ) - 150:
                break
    total = special.logsumexp(list(rough.values()))
    masses, variances = [], []
    for z, fit in fits.items():
        share = np.exp(rough[z] - total)
        weights = np.array([share])
        if share > 1e-4:
            batches = [
                _weighted_draws(posterior, z, fit, 2000, rng)[1]
                for _ in range(1 + int(draws * share / 2000))
            ]
            weights = np.exp(np.concatenate(batches) - total) * step * np.hypot(1, z)
        masses.append(weights.mean())
        variances.append(weights.var() / len(weights))
    mass = sum(masses)
    return Estimate(
        total + np.log(mass), np.sqrt(sum(variances)) / mass, np.tanh(list(fits)) @ masses / mass
    )
