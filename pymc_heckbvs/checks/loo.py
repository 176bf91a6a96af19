"""One fit's leave-one-out predictive density, in the form that ArviZ compares."""

import math
import warnings

import arviz as az
import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from pymc_heckbvs.checks.psis import leave_one_out
from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.errors import InputError
from pymc_heckbvs.support.workers import Workers

_BLOCK, _FEWEST_DRAWS = 32, 25


def score(name: str, fit: xr.DataTree) -> ELPDDataLOO:
    (variable,) = fit["log_likelihood"].data_vars.values()
    variable, posterior = variable.transpose("chain", "draw", ...), fit["posterior"].to_dataset()
    count = variable.sizes["chain"] * variable.sizes["draw"]
    if count < _FEWEST_DRAWS:
        raise InputError(f"{name!r} has {count} draws; LOO needs at least {_FEWEST_DRAWS}.")
    values, efficiency = variable.to_numpy().reshape(count, -1), 1.0
    if variable.sizes["chain"] > 1:
        sizes = az.ess(posterior, method="mean").data_vars.values()
        efficiency = (
            float(np.nanmean(np.hstack([size.to_numpy().ravel() for size in sizes]))) / count
        )

    def block(first: int) -> Floats:
        return leave_one_out(
            np.array(values[:, first : first + _BLOCK].T, float, order="C"), efficiency
        )

    with Workers(None, progressbar=False) as workers:
        elpd, fitted, k = np.vstack(workers.map(block, range(0, values.shape[1], _BLOCK))).T
    if not np.isfinite(elpd).all():
        raise InputError(f"The log-likelihood of {name!r} is not finite in every row and draw.")
    good_k, rows = min(1 - 1 / math.log10(count), 0.7), variable.isel(chain=0, draw=0, drop=True)
    if high := int((k > good_k).sum()):
        where = f"{high:,} row{'s' * (high > 1)} of {name!r}"
        doubt = f"LOO is unreliable for {where}: Pareto k is above {good_k:.2f}."
        warnings.warn(doubt, UserWarning, stacklevel=3)
    return ELPDDataLOO(
        elpd=elpd.sum(),
        se=math.sqrt(len(elpd) * elpd.var(ddof=1)),
        p=(fitted - elpd).sum(),
        n_samples=count,
        n_data_points=len(elpd),
        scale="log",
        warning=bool(high),
        good_k=good_k,
        elpd_i=rows.copy(data=elpd.reshape(rows.shape)),
        pareto_k=rows.copy(data=k.reshape(rows.shape)),
    )
