"""Turn weighted draws into equally weighted ones."""

import numpy as np

from pymc_heckbvs.support.arrays import Floats, Indices


def systematic(weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Choose positions in proportion to the weights, in order and with the least noise."""
    total = weights.cumsum()
    return np.searchsorted(
        total[:-1], (np.arange(count) + rng.random()) * total[-1] / count, "right"
    )
