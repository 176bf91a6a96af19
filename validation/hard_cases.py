"""Simulated data on which Laplace's method is known to struggle. Each design takes a seed."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

import pymc_heckbvs as hb
from validation.importance_sampling import Posterior

type Design = Callable[[int], pd.DataFrame]


def simulated(
    change: Callable[[pd.DataFrame, np.random.Generator], dict] | None = None, **options
) -> Design:
    def design(seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        data = hb.simulate(**{"n": 200} | options, random_seed=rng)
        return data.assign(**change(data, rng)) if change else data

    return design


DESIGNS: dict[str, Design] = {
    "rho = 0": simulated(rho=0),
    "rho = 0.5": simulated(),
    "rho = 0.99": simulated(rho=0.99),
    "rho = -0.999": simulated(rho=-0.999),
    "negative effects": simulated(
        beta=[-0.25, 0.5, -0.5, 0, -1], alpha=[-0.4, -0.7, 0.7, 0, -1], rho=-0.5
    ),
    "contaminated": simulated(scenario=2),
    "Cauchy": simulated(lambda data, rng: {"y": data["y"] + rng.standard_cauchy(len(data))}),
    "log-normal": simulated(lambda data, rng: {"y": np.exp(data["y"] / 2)}),
    "extreme skew": simulated(lambda data, rng: {"y": np.exp(data["y"])}),
    "separation": simulated(lambda data, rng: {"x5": data["s"] * (rng.random(len(data)) < 0.06)}),
    "rare dummy": simulated(lambda data, rng: {"x5": data["s"] * (data["s"].cumsum() <= 2)}),
    "n = 30": simulated(n=30),
}


def posterior_of(
    data: pd.DataFrame, outcome: Sequence[str], selection: Sequence[str], prior: str
) -> Posterior:
    x, w = ([data[name].to_numpy(float) for name in names] for names in (outcome, selection))
    return Posterior(data["y"].to_numpy(), data["s"].to_numpy(bool), x, w, prior)
