"""E[∏ x²] over a few normal coordinates, exactly, for one such window in each lane."""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, kernel
from pymc_heckbvs.compiled.lanes import WIDTH, as_lanes, broadcast, lane_sum, zero_lanes
from pymc_heckbvs.posterior.linear_algebra import entry
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Indices


class Windows(NamedTuple):
    moments: Floats  # (tuning.WINDOW + 1, tuning.WINDOW, WIDTH): the covariance, then the mean
    sizes: Indices  # zero for a free lane


@allocating
def new_windows() -> Windows:
    return Windows(
        np.empty((tuning.WINDOW + 1, tuning.WINDOW, WIDTH)), np.zeros(WIDTH, dtype=np.int64)
    )


@allocating
def add_window(windows: Windows, mean: Floats, covariance: Floats, chosen: Indices) -> float:
    """Put the `chosen` coordinates in a free lane. If that takes a `flush`, return its sum."""
    total, lane = flush(windows) if windows.sizes[-1] else 0.0, 0
    while windows.sizes[lane]:
        lane += 1
    windows.sizes[lane] = len(chosen)
    for a, i in enumerate(chosen):
        windows.moments[tuning.WINDOW, a, lane] = mean[i]
        for b, j in enumerate(chosen[: a + 1]):
            windows.moments[a, b, lane] = entry(covariance, i, j)
    return total


@kernel
def _pad(windows: Windows) -> int:
    """Fill each lane up to the largest window's size with the constant 1. Return that size."""
    size = 0
    for lane in range(WIDTH):
        size = max(size, windows.sizes[lane])
    for lane in range(WIDTH):
        for a in range(windows.sizes[lane], size):
            windows.moments[tuning.WINDOW, a, lane] = 1.0
            for b in range(a + 1):
                windows.moments[a, b, lane] = 0.0
        windows.sizes[lane] = 0
    return size


@allocating
def flush(windows: Windows) -> float:
    """Free the lanes, and return the sum over them of log E[∏ x²].

    Stein's recursion fills a table with the moment for every choice of powers 0, 1, 2,
    read as base-3 digits.
    """
    size, given = _pad(windows), as_lanes(windows.moments)
    table, powers = zero_lanes(1, 3**size)[0], np.zeros(size, dtype=np.int64)
    table[0] = broadcast(1.0)
    for code in range(1, len(table)):
        j, place = 0, 1
        while powers[j] == 2:
            powers[j], j, place = 0, j + 1, 3 * place
        lower = code - place
        total = given[tuning.WINDOW, j] * table[lower]
        for i in range(j, size):
            if powers[i]:
                total += powers[i] * given[i, j] * table[lower - place]
            place *= 3
        powers[j] += 1
        table[code] = total
    return lane_sum(math.log(table[-1]))
