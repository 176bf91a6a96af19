"""The `random_seed` argument."""

import numpy as np

from pymc_heckbvs.support.arrays import Seed
from pymc_heckbvs.support.errors import require_count


def whole_seed(seed: Seed) -> int:
    """Return a number that repeats the run, also if no seed was given."""
    if seed is None or isinstance(seed, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(seed).integers(2**32))
    require_count("random_seed", seed, least=0)
    return int(seed)


def generator(seed: Seed) -> np.random.Generator:
    return np.random.default_rng(whole_seed(seed))
