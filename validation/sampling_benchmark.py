"""Effective draws per second on RAND's median model, against a plainly written PyMC model.

    python -m validation.sampling_benchmark

Each time is for the whole call, with compiled code already cached. It takes three minutes.
"""

import logging
import statistics
import time
from collections.abc import Callable

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

import pymc_heckbvs as hb

VARIABLES = ["beta", "alpha", "sigma", "rho"]


def plain_fit(data: pd.DataFrame, submodel: hb.Submodel, seed: int) -> xr.DataTree:
    """The same posterior as `Submodel.sample`, with standardised columns and PyMC's defaults."""

    def standardised(columns: pd.DataFrame) -> np.ndarray:
        return ((columns - columns.mean()) / columns.std()).to_numpy()

    selected = data["binexp"].to_numpy(bool)
    y = standardised(data.loc[selected, "lnmeddol"])
    x = np.c_[np.ones(len(y)), standardised(data.loc[selected, list(submodel.outcome)])]
    w = np.c_[np.ones(len(data)), standardised(data[list(submodel.selection)])]
    with pm.Model():
        theta = pm.Normal("theta", 0, 10, shape=x.shape[1])
        alpha = pm.Normal("alpha", 0, 10, shape=w.shape[1])
        sigma = pm.LogNormal("sigma", 0, 1)
        rho = pm.Deterministic("rho", pm.math.tanh(pm.Normal("z")))
        mu = x @ pm.Deterministic("beta", theta * sigma)
        given_y = (w[selected] @ alpha + rho * (y - mu) / sigma) / pm.math.sqrt(1 - rho**2)
        pm.Normal("y", mu, sigma, observed=y)
        pm.Potential("selected", pm.logcdf(pm.Normal.dist(), given_y))
        pm.Potential("unselected", pm.logcdf(pm.Normal.dist(), -w[~selected] @ alpha))
        return pm.sample(
            chains=4, nuts_sampler="nutpie", random_seed=seed, progressbar=False, cores=2
        )


def measure(fit: Callable[[int], xr.DataTree]) -> list[float]:
    """Return the medians over seeds of the time, the smallest ESS of both kinds, and R-hat."""
    fit(0)
    runs = []
    for seed in range(1, 4):
        start = time.perf_counter()
        idata = fit(seed)
        taken, table = time.perf_counter() - start, az.summary(idata, VARIABLES, round_to="none")
        runs.append((taken, table["ess_bulk"].min(), table["ess_tail"].min(), table["r_hat"].max()))
    return [statistics.median(column) for column in zip(*runs, strict=True)]


if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.ERROR)
    rand = hb.datasets.rand()
    result = hb.HeckmanBVS(rand.attrs["outcome"], rand.attrs["selection"], rand, **hb.PAPER).search(
        random_seed=1, progressbar=False
    )
    median = result.median_model
    rows = {
        "Plain PyMC model": measure(lambda seed: plain_fit(rand, median, seed)),
        "`sample()`": measure(lambda seed: median.sample(random_seed=seed, progressbar=False)),
    }
    base = rows["Plain PyMC model"]
    print("| Fit | Time | Bulk ESS | Tail ESS | R-hat | Ratio, bulk | Ratio, tail |")
    print("|---|---|---|---|---|---|---|")
    for name, (taken, bulk, tail, rhat) in rows.items():
        print(
            f"| {name} | {taken:.1f} s | {bulk:,.0f} | {tail:,.0f} | {rhat:.3f} "
            f"| {bulk / taken * base[0] / base[1]:.1f} | {tail / taken * base[0] / base[2]:.1f} |"
        )
    result.audit(1, progressbar=False)
    for name, job in (
        ("An audit of ten models", result.audit),
        ("Sensitivity", result.sensitivity),
    ):
        start = time.perf_counter()
        job(progressbar=False)
        taken = time.perf_counter() - start
        print(f"\n{name}: {taken:.1f} s, {taken / base[0]:.1f} times the plain fit.")
