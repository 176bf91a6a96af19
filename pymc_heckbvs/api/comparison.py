"""Compare models by leave-one-out cross-validation."""

import gc
from collections.abc import Mapping
from functools import partial
from typing import Any

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr

from pymc_heckbvs.api.result import Result
from pymc_heckbvs.api.submodel import Submodel
from pymc_heckbvs.checks.loo import score
from pymc_heckbvs.support.arrays import Floats, Seed
from pymc_heckbvs.support.errors import InputError, require_choice
from pymc_heckbvs.support.seeds import generator


def compare(
    models: Mapping[str, Submodel | Result | xr.DataTree],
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
    fits = {n: m.median_model if isinstance(m, Result) else m for n, m in models.items()}
    _require_same_rows({name: _outcome(name, fit) for name, fit in fits.items()})

    rng, scores = generator(random_seed), {}
    for name, fit in fits.items():
        # One fit at a time: a log-likelihood can take gigabytes.
        sample = partial(Submodel.sample, random_seed=rng, progressbar=progressbar)
        scores[name] = score(name, sample(fit) if isinstance(fit, Submodel) else fit)
        gc.collect()  # a DataTree refers to itself
    table = az.compare(scores, method=method, round_to="none")
    ranked = [scores[name] for name in table.index]
    return table.assign(
        max_pareto_k=[float(one.pareto_k.max()) for one in ranked],
        high_pareto_k=[int((one.pareto_k > one.good_k).sum()) for one in ranked],
    )


def _outcome(name: str, fit: Any) -> Floats:
    if isinstance(fit, Submodel):
        return fit.record.design.y_by_row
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
