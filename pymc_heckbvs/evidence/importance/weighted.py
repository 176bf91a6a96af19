"""Importance sampling: weighted draws, how far they can be trusted, and resampling."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Indices

type Propose = Callable[[int], tuple[Floats, Floats]]  # points in rows, and their log weights


class WeightedDraws:
    """A weight of NaN counts as zero."""

    def __init__(self, propose: Propose, count: int) -> None:
        self.propose, self._batches, self.log_weights = propose, list[Floats](), np.empty(0)
        self.extend(count)

    @property
    def points(self) -> Floats:
        return np.vstack(self._batches)

    def extend(self, count: int) -> None:
        points, log_weights = self.propose(count)
        self._batches.append(points)
        self.log_weights = np.append(self.log_weights, log_weights)
        log_weights = np.fmax(self.log_weights, -np.inf)
        top, self.count = log_weights.max(), len(log_weights)
        weights = np.exp(log_weights - top) if top > -np.inf else np.eye(1, self.count)[0]
        self.shares, self.log_mean = weights / weights.sum(), top + math.log(weights.mean())
        self.effective = float(1 / (self.shares @ self.shares))
        self.error = math.sqrt(max(1 / self.effective - 1 / self.count, 0))  # of `log_mean`

    @property
    def pareto_k(self) -> float:
        """The weights have 1/k moments (Vehtari et al. 2024). NaN if the largest are tied."""
        largest = np.sort(self.shares)[-int(min(3 * math.sqrt(self.count), self.count / 5)) - 1 :]
        with np.errstate(all="ignore"):
            return float(generalised_pareto(largest[None, 1:] - largest[0])[0].item())

    @property
    def cautious_error(self) -> float:
        """A heavy tail leaves mass beyond the largest weight, which the standard error misses."""
        k = min(self.pareto_k, 0.9)
        return self.error + (self.shares.max() * k / (1 - k) if k > tuning.HEAVY_TAIL else 0.0)

    def resample(self, count: int, rng: np.random.Generator) -> Floats:
        return self.points[systematic(self.shares, count, rng)]


def systematic(weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Choose positions in proportion to the weights, in order and with the least noise."""
    total = weights.cumsum()
    return np.searchsorted(
        total[:-1], (np.arange(count) + rng.random()) * total[-1] / count, "right"
    )


def generalised_pareto(excess: Floats) -> tuple[Floats, Floats]:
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
