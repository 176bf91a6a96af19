"""Pareto-smoothed leave-one-out densities (Vehtari, Gelman and Gabry 2017), for blocks of rows.

The numbers are those of `arviz.loo`, which takes one row at a time and keeps every weight.
"""

import math

import numpy as np

from pymc_heckbvs.evidence.importance.weighted import generalised_pareto
from pymc_heckbvs.support.arrays import Floats


def leave_one_out(log_likelihood: Floats, efficiency: float) -> Floats:
    """Take draws along each row. Return its elpd, its in-sample log density and its Pareto k."""
    count = log_likelihood.shape[1]
    length = int(3 * math.sqrt(count / efficiency) if count * efficiency > 225 else count / 5)
    ordered = np.sort(log_likelihood, axis=1)
    ratios = np.exp(ordered[:, :1] - ordered)
    tail, cutoff = ratios[:, length - 1 :: -1], ratios[:, length : length + 1]
    with np.errstate(all="ignore"):
        k, scale = generalised_pareto(tail - cutoff)
        quantiles = np.expm1(-k * np.log1p(-np.arange(0.5, length) / length)) * scale / k
        smoothed = np.where(np.isfinite(k), np.minimum(cutoff + quantiles, 1.0), tail)
        # Outside the tail, weight times likelihood is the same for every draw.
        gains = np.log(smoothed) + ordered[:, length - 1 :: -1] - ordered[:, :1]
    log_sum = np.logaddexp(np.logaddexp.reduce(gains, axis=1), math.log(count - length))
    elpd = ordered[:, 0] + log_sum - np.log(ratios[:, length:].sum(axis=1) + smoothed.sum(axis=1))
    fitted = ordered[:, -1] + np.log(np.exp(ordered - ordered[:, -1:]).mean(axis=1))
    return np.column_stack([elpd, fitted, k])
