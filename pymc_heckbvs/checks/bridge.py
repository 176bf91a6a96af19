"""The optimal bridge of Meng and Wong (1996), for draws and a density on all of ℝᵈ."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from scipy import linalg
from scipy.special import expit, logsumexp

from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.errors import InputError, ScoringError

_FEWEST_DRAWS = 100
_PROPOSALS_PER_DRAW = 2  # they cost a fraction of a NUTS draw
_MAX_ITERATIONS = 1000
_MAX_RHAT = 1.05
_LARGEST_ERROR = 0.25  # beyond this the error's own formula fails
_MISSED = math.log(1000)


@dataclass(frozen=True)
class BridgeEstimate:
    """A log marginal likelihood and its Monte Carlo standard error."""

    log_marginal: float
    se: float
    iterations: int


def bridge(
    draws: Floats, log_density: Callable[[Floats], Floats], rng: np.random.Generator
) -> BridgeEstimate:
    """Estimate the log integral of a density from its draws, by chain, draw and coordinate.

    A normal proposal is fitted to the first half of each chain, and the second half is
    held out for the estimate. `log_density` takes one point in each row.
    """
    chains, length, size = draws.shape
    _require_usable(draws)
    fitted, held_out = draws[:, : length // 2], draws[:, length // 2 :]
    mean, root = _normal_fit(fitted.reshape(-1, size))

    def log_ratio(points: Floats) -> Floats:
        whitened = linalg.solve_triangular(root, (points - mean).T, lower=True)
        log_proposal = -0.5 * (whitened**2 + math.log(2 * math.pi)).sum(axis=0)
        return log_density(points) - log_proposal + np.log(np.diag(root)).sum()

    proposals = mean + rng.standard_normal((_PROPOSALS_PER_DRAW * chains * length, size)) @ root.T
    at_draws = log_ratio(held_out.reshape(-1, size)).reshape(chains, -1)
    if not np.isfinite(at_draws).all():
        raise InputError("The model gives some of the draws no density, so they are not its own.")
    return _iterate(at_draws, np.nan_to_num(log_ratio(proposals), nan=-np.inf, neginf=-np.inf))


def draws_needed(size: int, chains: int) -> int:
    """Return the fewest draws of each chain that can fit a proposal in this many dimensions."""
    return max(_FEWEST_DRAWS, math.ceil(4 * size / chains))


def _require_usable(draws: Floats) -> None:
    chains, length, size = draws.shape
    needed = draws_needed(size, chains)
    if length < needed:
        raise InputError(
            f"Bridge sampling {size:,} parameters needs at least {needed:,} draws in each of "
            f"{chains} chains; there are {length:,}."
        )
    if (draws == draws[:, :1]).all(axis=1).any():
        raise ScoringError("Bridge sampling failed: a chain never moves.")
    parts = draws if chains > 1 else draws[:, : length // 2 * 2].reshape(2, -1, size)
    rhat = array_stats.rhat(parts, chain_axis=0, draw_axis=1).max()
    if not rhat <= _MAX_RHAT:
        raise ScoringError(
            f"Bridge sampling failed: the chains have not converged (R-hat {rhat:.2f})."
        )


def _normal_fit(points: Floats) -> tuple[Floats, Floats]:
    try:
        return points.mean(axis=0), np.linalg.cholesky(np.atleast_2d(np.cov(points, rowvar=False)))
    except np.linalg.LinAlgError:
        raise ScoringError("Bridge sampling failed: the draws' covariance is singular.") from None


def _iterate(at_draws: Floats, at_proposals: Floats) -> BridgeEstimate:
    """Solve for the constant, given log(density / proposal) at both kinds of point."""
    log_odds = math.log(_effective_size(at_draws) / len(at_proposals))
    estimate, iterations, step = float(np.median(at_draws)), 0, math.inf
    while abs(step) > 1e-8:
        # The probability that each point is of the other kind than it is.
        mistaken_draws = expit(estimate - at_draws - log_odds)
        mistaken_proposals = expit(at_proposals + log_odds - estimate)
        overlaps = mistaken_draws.mean(), mistaken_proposals.mean()
        if min(overlaps) == 0 or iterations == _MAX_ITERATIONS:
            raise _too_little_overlap("the iteration did not converge")
        step = math.log(overlaps[1] / overlaps[0]) - log_odds
        estimate, iterations = estimate + step, iterations + 1

    # Frühwirth-Schnatter (2004), with the draws counted by their effective number.
    se = math.sqrt(
        np.var(mistaken_draws / overlaps[0]) / _effective_size(mistaken_draws)
        + np.var(mistaken_proposals / overlaps[1]) / len(at_proposals)
    )
    if not se <= _LARGEST_ERROR:
        raise _too_little_overlap(f"the standard error is {se:.2g}")
    # By Markov's inequality, plain importance sampling is seldom far above the truth.
    if logsumexp(at_proposals) - math.log(len(at_proposals)) > estimate + _MISSED:
        raise ScoringError(
            "Bridge sampling failed: the model has much probability where there are no draws."
        )
    return BridgeEstimate(estimate, se, iterations)


def _effective_size(values: Floats) -> float:
    return min(float(array_stats.ess(values - values.mean(), method="mean")), values.size)


def _too_little_overlap(symptom: str) -> ScoringError:
    return ScoringError(
        f"Bridge sampling failed: {symptom}. Either the draws are too few for a posterior this "
        "far from normal, or they are not from this model."
    )
