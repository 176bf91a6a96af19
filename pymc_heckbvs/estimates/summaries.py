"""Summaries of posterior draws, as tables."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.errors import require_between

SUMMARIES = ["mean", "sd", "lower", "upper"]


def summarise(draws: Floats, level: float) -> Floats:
    """Return each row's mean, sd and equal-tailed interval. The rows end up sorted."""
    require_between("level", level, high=1)
    draws.sort(axis=1)
    mean, count = draws.mean(axis=1), draws.shape[1]
    centred = draws - mean[:, None]
    sd = np.sqrt(np.einsum("ij,ij->i", centred, centred) / (count - 1))
    places, shares = np.divmod(np.array([1 - level, 1 + level]) / 2 * (count - 1), 1)
    below, above = (draws[:, np.minimum(places.astype(int) + k, count - 1)] for k in (0, 1))
    return np.column_stack([mean, sd, below + shares * (above - below)])


def summary_table(draws: Floats, index: pd.Index, level: float) -> pd.DataFrame:
    return pd.DataFrame(summarise(np.array(draws, order="C"), level), index, SUMMARIES)


def in_order(keys: Iterable[tuple[object, ...]], names: Sequence[str]) -> pd.MultiIndex:
    """With levels in their order of appearance, pandas looks up a prefix without a warning."""
    columns = (pd.Index(level).factorize() for level in zip(*keys, strict=True))
    codes, levels = zip(*columns, strict=True)
    return pd.MultiIndex(levels, codes, names=names)
