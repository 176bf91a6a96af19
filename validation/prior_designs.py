"""Data that try the default priors. Each takes `random_seed`, and has its truth in `attrs`."""

import numpy as np
import pandas as pd

import pymc_heckbvs as hb

BETA, ALPHA = np.array([0.25, 0.5, 0.5, 1, 1]), np.array([0.5, 1, 1, 1.5, 1.5]) / np.sqrt(2)
P = 15


def independent_sets(random_seed: int) -> pd.DataFrame:
    """Each equation draws its five variables and their signs afresh."""
    rng = np.random.default_rng(random_seed)
    beta, alpha = (
        rng.permutation(np.pad(own * rng.choice([-1, 1], 5), (0, P - 5))) for own in (BETA, ALPHA)
    )
    return hb.simulate(p=P, beta=beta, alpha=alpha, random_seed=rng)


# Pairing does not suit these. Apart from the function, they are arguments of `hb.simulate`.
UNSUITED = {
    "no variable in common": {"p": P, "alpha": (0,) * 5 + tuple(ALPHA)},
    "independent sets": independent_sets,
    "mixed signs": {
        "p": P,
        "rho": -0.4,
        "beta": (0.2, -0.35, 0, 0.6, 0, -2.0),
        "alpha": (0, -0.3, 0.45, 0, 1.6, 0, 0, -0.8),
    },
    "outcome effects times 5": {"p": P, "beta": tuple(5 * BETA)},
    "outcome effects times 10": {"p": P, "beta": tuple(10 * BETA)},
    "all effects times 5": {"p": P, "beta": tuple(5 * BETA), "alpha": tuple(5 * ALPHA)},
}


def strong_neighbours(size: float, random_seed: int) -> pd.DataFrame:
    """The idle x2 is correlated with x1 and x3, whose coefficients are `size`."""
    effects = {"beta": (size, 0, size), "alpha": (0.5, 0, 0, 0.8)}
    return hb.simulate(p=4, **effects, random_seed=random_seed)


def with_factor(
    levels: int, sd: float, random_seed: int, n: int = 3000, unevenness: float = 0.0
) -> pd.DataFrame:
    """The factor g moves the outcome by `sd`, and selection not at all. x3 is an instrument.

    The levels' shares are log-normal with the spread `unevenness`. `attrs` has their effects.
    """
    rng = np.random.default_rng(random_seed)
    data = hb.simulate(n=n, p=3, beta=(0.5,), alpha=(0.5, 0, 1.5), random_seed=rng)
    shares, effects = rng.lognormal(0, unevenness, levels), sd * rng.standard_normal(levels)
    level = rng.choice(levels, n, p=shares / shares.sum())
    names = np.array([f"L{k:03}" for k in range(levels)])
    data["y"], data["g"] = data["y"] + effects[level], names[level]
    data.attrs["levels"] = dict(zip(names.tolist(), effects.tolist(), strict=True))
    if sd:
        data.attrs["outcome"]["g"] = sd
    return data
