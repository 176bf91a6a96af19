"""A search's chains as a DataTree."""

import numpy as np
import pandas as pd
import xarray as xr

from pymc_heckbvs.search.posterior import Findings, Trace


def as_datatree(findings: Findings, terms: pd.MultiIndex, seed: int) -> xr.DataTree:
    trace = findings.trace or _independent_draws(findings, seed)
    by_draw = ("chain", "draw")
    coords = {
        name: np.arange(length) for name, length in zip(by_draw, trace.scores.shape, strict=True)
    }
    posterior = xr.Dataset({"size": (by_draw, trace.models.sum(axis=2))}, coords)
    for equation in terms.unique("equation"):
        own, dimension = terms.get_level_values("equation") == equation, f"{equation}_term"
        posterior[equation] = (*by_draw, dimension), trace.models[..., own].astype(np.int8)
        posterior.coords[dimension] = terms.get_level_values("term")[own].tolist()
    stats = xr.Dataset(
        {"lp": (by_draw, trace.scores.copy()), "weight": (by_draw, trace.weights.copy())},
        coords,
    )
    return xr.DataTree.from_dict(
        {"posterior": posterior.rename(size="model_size"), "sample_stats": stats}
    )


def _independent_draws(findings: Findings, seed: int) -> Trace:
    rng = np.random.default_rng(seed)
    drawn = rng.choice(len(findings.models), size=(4, 1000), p=findings.probabilities)
    return Trace(
        findings.models[drawn], np.log(findings.probabilities[drawn]), np.ones(drawn.shape)
    )
