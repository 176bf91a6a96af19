"""Compare models by leave-one-out cross-validation."""

import gc
import math
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from pymc_heckbvs.arrays import Floats, Seed
from pymc_heckbvs.checks.psis import leave_one_out
from pymc_heckbvs.errors import InputError, require_choice
from pymc_heckbvs.result import SearchResult
from pymc_heckbvs.search.workers import Workers
from pymc_heckbvs.seeds import generator
from pymc_heckbvs.submodel import Submodel

_BLOCK, _FEWEST_DRAWS = 32, 25


def compare(
    models: Mapping[str, Submodel | SearchResult | xr.DataTree],
    *,
    method: str = "stacking",
    random_seed: Seed = None,
    progressbar: bool = True,
) -> pd.DataFrame:
    """Rank models by their PSIS-LOO predictive density (Vehtari, Gelman and Gabry 2017).

    Parameters
    ----------
    models
        Names for fits, submodels, or search results, which stand for their median models.
        Those not yet fitted are sampled under the weak priors. All must have the same
        outcome in the same rows.
    method
        For the weights: "stacking", "BB-pseudo-BMA" or "pseudo-BMA".
    random_seed
        Makes the sampling repeatable.
    progressbar
        Whether to show the sampler's progress.

    Returns
    -------
    DataFrame
        The table of `arviz.compare`, unrounded, with two more columns: `max_pareto_k`, and
        `high_pareto_k` for the number of rows whose estimate is unreliable.
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError("compare needs a dictionary of two or more models, by name.")
    require_choice("method", method, ("stacking", "BB-pseudo-BMA", "pseudo-BMA"))
    fits = {n: m.median_model if isinstance(m, SearchResult) else m for n, m in models.items()}
    _require_same_rows({name: _outcome(name, fit) for name, fit in fits.items()})

    rng, scores = generator(random_seed), {}
    for name, fit in fits.items():
        # One fit at a time: a log-likelihood can take gigabytes.
        sample = partial(Submodel.sample, random_seed=rng, progressbar=progressbar)
        scores[name] = _loo(name, sample(fit) if isinstance(fit, Submodel) else fit)
        gc.collect()  # a DataTree refers to itself
    table = az.compare(scores, method=method, round_to="none")
    ranked = [scores[name] for name in table.index]
    return table.assign(
        max_pareto_k=[float(score.pareto_k.max()) for score in ranked],
        high_pareto_k=[int((score.pareto_k > score.good_k).sum()) for score in ranked],
    )


def _loo(name: str, fit: xr.DataTree) -> ELPDDataLOO:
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


def _outcome(name: str, fit: Any) -> Floats:
    if isinstance(fit, Submodel):
        return fit.model._design.y_by_row
    if not isinstance(fit, xr.DataTree):
        raise InputError(
            f"{name!r} must be a fit, a Submodel or a SearchResult, not a {type(fit).__name__}."
        )
    variables = list(map(str, fit["log_likelihood"].data_vars)) if "log_likelihood" in fit else []
    if len(variables) != 1:
        raise InputError(
            f"{name!r} needs a log_likelihood group with one variable; it has {len(variables)}. "
            "See pymc.compute_log_likelihood."
        )
    if "observed_data" not in fit or variables[0] not in fit["observed_data"]:
        raise InputError(f"{name!r} has no observed_data, so its rows cannot be checked.")
    return np.asarray(fit["observed_data"][variables[0]], dtype=float).ravel()


def _require_same_rows(outcomes: Mapping[str, Floats]) -> None:
    (first, y), *others = outcomes.items()
    for name, other in others:
        if len(other) != len(y):
            difference = f"they have {len(y):,} and {len(other):,} rows"
        else:
            rounding = 1e-6 * np.nanstd(y)
            differs = ~np.isclose(y, other, rtol=0, atol=rounding, equal_nan=True)
            if not differs.any():
                continue
            row = differs.argmax()
            difference = f"the outcome in row {row + 1} is {y[row]:g} and {other[row]:g}"
        raise InputError(
            f"{first!r} and {name!r} are not fitted to the same rows and outcome: {difference}."
        )
