"""Draws as a DataTree, with the variables of the PyMC model."""

from functools import partial

import numpy as np
import xarray as xr

from pymc_heckbvs.design import Design
from pymc_heckbvs.posterior.by_row import fill_log_likelihoods
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.sampling.nuts import Draws
from pymc_heckbvs.sampling.units import Parameters, coordinates, standardised
from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.errors import InputError
from pymc_heckbvs.support.workers import fill_in_parts

MOST_LOG_LIKELIHOODS = 500_000_000
_BY_DRAW = ("chain", "draw")


def require_room_for_log_likelihood(draws: int, rows: int) -> None:
    if draws * rows > MOST_LOG_LIKELIHOODS:
        raise InputError(
            f"The log-likelihood of {rows:,} rows in {draws:,} draws would take "
            f"{8e-9 * draws * rows:.1f} GB; the limit is {8e-9 * MOST_LOG_LIKELIHOODS:.0f} GB. "
            "Ask sample() for fewer draws, or for log_likelihood=False."
        )


def to_datatree(
    design: Design, problem: Problem, draws: Draws, log_likelihood: bool, cores: int | None
) -> xr.DataTree:
    groups = {
        "posterior": _posterior(design, draws.points),
        "sample_stats": draws.statistics,
        "observed_data": xr.Dataset({"y": ("row", design.y_by_row)}),
    }
    if log_likelihood:
        groups["log_likelihood"] = _log_likelihood(design, problem, draws.points, cores)
    chains, count, _ = draws.points.shape
    coords = coordinates(design) | {"chain": np.arange(chains), "draw": np.arange(count)}
    for name, group in groups.items():
        groups[name] = group.assign_coords({dim: coords[str(dim)] for dim in group.dims})
    return xr.DataTree.from_dict(groups)


def _posterior(design: Design, points: Floats) -> xr.Dataset:
    parameters = Parameters.of(design, points)
    posterior = xr.Dataset()
    posterior["beta"] = (*_BY_DRAW, "outcome_column"), parameters.beta
    posterior["alpha"] = (*_BY_DRAW, "selection_column"), parameters.alpha
    for name, draws in parameters.errors(design).items():
        if name != "lambda":  # which the PyMC model lacks
            posterior[name] = _BY_DRAW, draws
    for name, (intercept, slopes) in standardised(design, points).items():
        posterior[f"std_{name}_intercept"] = _BY_DRAW, intercept
        if slopes.size:
            posterior[f"std_{name}"] = (*_BY_DRAW, f"{name}_basis"), slopes
    return posterior


def _log_likelihood(
    design: Design, problem: Problem, points: Floats, cores: int | None
) -> xr.Dataset:
    flat = np.ascontiguousarray(points).reshape(-1, points.shape[-1])
    values = np.empty((len(flat), design.n_rows))
    fill_in_parts(partial(fill_log_likelihoods, design, problem), flat, values, cores)
    return xr.Dataset({"y": ((*_BY_DRAW, "row"), values.reshape(*points.shape[:2], -1))})
