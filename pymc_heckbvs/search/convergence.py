"""Monte Carlo errors and R-hat, for arrays of shape (chain, sweep, term)."""

import numpy as np

from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats


def batch_means(values: Floats) -> Floats:
    """Average runs of sweeps, dropping the earliest few that do not fill a run."""
    chains, sweeps, terms = values.shape
    length = max(sweeps // tuning.BATCH_MEANS, 1)
    batches = sweeps // length // 2 * 2
    return (
        values[:, sweeps - batches * length :]
        .reshape(chains, batches, length, terms)
        .mean(axis=2, dtype=float)
    )


def _halves(values: Floats) -> Floats:
    half = values.shape[1] // 2
    return np.concatenate([values[:, :half], values[:, -half:]])


def variance_of_mean(series: Floats) -> Floats:
    """Geyer's (1992) initial positive sequence, pooled over split chains as in Stan.

    Chains that disagree count as autocorrelation at every lag, so they raise the error.
    """
    halves = _halves(series)
    chains, length, _ = halves.shape
    means = halves.mean(axis=1, keepdims=True)
    centred = halves - means
    lagged = [
        np.einsum("ctj,ctj->j", centred[:, lag:], centred[:, : length - lag])
        for lag in range(length // 2 * 2)
    ]
    autocovariance = np.array(lagged) / (chains * length) + means[:, 0].var(axis=0, ddof=1)
    autocovariance -= lagged[0] / (chains * length * (length - 1))  # what chance adds to that
    pairs = autocovariance[::2] + autocovariance[1::2]
    initial = np.minimum.accumulate(pairs).clip(min=0)
    long_run = np.maximum(2 * initial.sum(axis=0) - autocovariance[0], autocovariance[0])
    return long_run / (chains * length)


def split_rhat(values: Floats) -> Floats:
    """Gelman and Rubin's ratio over half chains. It is 1 for a term that barely varies."""
    length = values.shape[1] // 2
    halves = [half for chain in values for half in (chain[:length], chain[-length:])]
    within = np.mean([half.var(axis=0, ddof=1, dtype=float) for half in halves], axis=0)
    between = np.var([half.mean(axis=0, dtype=float) for half in halves], axis=0, ddof=1)
    return np.sqrt(np.maximum(1 + (between - within / length) / (within + 1e-6), 0))
