"""Refuse rows that an analysis has already received, which would count twice.

Different people can have the same values, so a repeat must be more than chance would give.
"""

import numpy as np
import pandas as pd
from scipy import special

from pymc_heckbvs.support.arrays import Indices
from pymc_heckbvs.support.errors import InputError

_UNLIKELY = 1e-4


def require_new_rows(table: pd.DataFrame, n_earlier: int) -> None:
    """`table` has the earlier rows, and then the new ones."""
    kinds = table.groupby(list(table), dropna=False, sort=False).ngroup().to_numpy(np.int64)
    earlier, new = kinds[:n_earlier], kinds[n_earlier:]
    if count := _repeated_in_order(earlier, new) or _repeated_in_any_order(earlier, new):
        raise InputError(
            f"{count:,} of these {len(new):,} rows have been added before, and would count twice. "
            f"Give only the rows that follow the {n_earlier:,} so far."
        )


def _repeated_in_order(earlier: Indices, new: Indices) -> int:
    """Count the first new rows, if they copy a run of earlier ones until either lot ends."""
    content = new.tobytes()
    runs = (earlier[start : start + len(new)] for start in np.flatnonzero(earlier == new[0]))
    run = next((run for run in runs if content.startswith(run.data)), earlier[:0])
    shares = np.bincount(earlier)[np.unique(run)] / len(earlier)
    return len(run) if len(earlier) * shares.prod() < _UNLIKELY else 0


def _repeated_in_any_order(earlier: Indices, new: Indices) -> int:
    """Count the rows of either lot, if the other has them all."""
    counts = np.bincount(earlier)
    shared = np.minimum(counts, np.bincount(new, minlength=len(counts))[: len(counts)])
    if shared.sum() < min(len(earlier), len(new)):
        return 0
    # Good's (1953) chance that a new row is like one that was seen just once.
    chance = min(2 * ((counts == 2).sum() + 1) / len(earlier), 1.0)
    tail = special.bdtrc(shared[counts == 1].sum() - 1, len(new), chance)
    return int(shared.sum()) if tail < _UNLIKELY**2 else 0
