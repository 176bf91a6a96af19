"""Pareto-smoothed leave-one-out densities (Vehtari, Gelman and Gabry 2017), for blocks of rows.

The numbers are those of `arviz.loo`, which takes one row at a time and keeps every weight.
"""

import math

import numpy as np
from scipy.special import softmax

from pymc_heckbvs.support.arrays import Floats


def leave_one_out(log_likelihood: Floats, efficiency: float) -> Floats:
    """Take draws along each row. Return its elpd, its in-sample log density and its Pareto k."""
    count = log_likelihood.shape[1]
    length = int(3 * math.sqrt(count / efficiency) if count * efficiency > 225 else count / 5)
    ordered = np.sort(log_likelihood, axis=1)
    ratios = np.exp(ordered[:, :1] - ordered)
    tail, cutoff = ratios[:, length - 1 :: -1], ratios[:, length : length + 1]
    with np.errstate(all="ignore"):
        k, scale = _generalised_pareto(tail - cutoff)
        quantiles = np.expm1(-k * np.log1p(-np.arange(0.5, length) / length)) * scale / k
        smoothed = np.where(np.isfinite(k), np.minimum(cutoff + quantiles, 1.0), tail)
        # Outside the tail, weight times likelihood is the same for every draw.
        gains = np.log(smoothed) + ordered[:, length - 1 :: -1] - ordered[:, :1]
    log_sum = np.logaddexp(np.logaddexp.reduce(gains, axis=1), math.log(count - length))
    elpd = ordered[:, 0] + log_sum - np.log(ratios[:, length:].sum(axis=1) + smoothed.sum(axis=1))
    fitted = ordered[:, -1] + np.log(np.exp(ordered - ordered[:, -1:]).mean(axis=1))
    return np.column_stack([elpd, fitted, k])


def _generalised_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """Zhang and Stephens's (2009) estimate for each sorted row, with k drawn towards one half."""
    n, size = excess.shape[1], 30 + math.isqrt(excess.shape[1])
    quartile = excess[:, [int(n / 4 + 0.5) - 1]]
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(size / np.arange(0.5, size))) / (3 * quartile)
    shapes = np.log1p(-grid[:, :, None] * excess[:, None]).mean(axis=2)
    weights = softmax(n * (np.log(-grid / shapes) - shapes - 1), axis=1)
    rate = (weights * grid).sum(axis=1, keepdims=True)
    k = np.log1p(-rate * excess).mean(axis=1, keepdims=True)
    shrunk = np.nan_to_num((n * k + 5) / (n + 10), nan=np.inf)
    return np.where(quartile > excess[:, :1], shrunk, np.nan), -k / rate
