"""Simulated data with blank covariates. Each design takes a seed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import optimize, special

COMMENT_EFFECTS = (1, 2, 0, 0, 0, 1, 2, 0, 0, 0)


def linear_design(
    seed: int,
    n: int = 100,
    p: int = 10,
    effects: Sequence[float] = COMMENT_EFFECTS,
    correlation: float = 0.1,
    variance: float = 2.5,
) -> pd.DataFrame:
    """Equally correlated normal covariates, of which the first have these effects."""
    rng = np.random.default_rng(seed)
    x = np.sqrt(1 - correlation) * rng.normal(size=(n, p))
    x += np.sqrt(correlation) * rng.normal(size=(n, 1))
    y = x[:, : len(effects)] @ effects + rng.normal(0, np.sqrt(variance), n)
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(1, p + 1)]).assign(y=y)


def lost_at_random(score: pd.Series, share: float, rng: np.random.Generator) -> np.ndarray:
    """Mark about this share of the rows, with a chance that is logistic in the score."""
    shift = optimize.brentq(lambda a: special.expit(a + score).mean() - share, -50, 50)
    return rng.random(len(score)) < special.expit(shift + score.to_numpy())


def comment_design(seed: int, share: float = 0.4, **options) -> pd.DataFrame:
    """After Arnold and Ly (2025): some rows lose one of x6 to x10, by x1 + ... + x5."""
    data, rng = linear_design(seed, **options), np.random.default_rng([seed, 1])
    if share:
        lost = lost_at_random(data.iloc[:, :5].sum(axis=1), share, rng)
        column = rng.integers(5, 10, len(data))
        data = data.mask(lost[:, None] & (column[:, None] == np.arange(data.shape[1])))
    return data


def with_blank_cells(
    data: pd.DataFrame, share: float, seed: int, spare: Sequence[str] = ("y", "s")
) -> pd.DataFrame:
    """Blank this share of the covariates' cells, completely at random."""
    lost = np.random.default_rng([seed, 2]).random(data.shape) < share
    return data.mask(lost & ~data.columns.isin(spare))
