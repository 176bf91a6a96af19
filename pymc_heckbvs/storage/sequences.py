"""A saved sequential analysis: its plan, the rows so far, and what each look found."""

import dataclasses

import numpy as np
import xarray as xr

from pymc_heckbvs.design.sentinels import as_real_values
from pymc_heckbvs.priors import names
from pymc_heckbvs.sequential.history import History
from pymc_heckbvs.sequential.looks import MEASURES, Look
from pymc_heckbvs.sequential.plan import Plan
from pymc_heckbvs.storage import container, tables
from pymc_heckbvs.support.atomic import PathLike
from pymc_heckbvs.support.errors import InputError
from pymc_heckbvs.support.version import __version__

KIND = "pymc_heckbvs sequence"
_PRIORS, _COUNTS = ("prior", "model_prior"), ("n_rows", "set_size", "set_rows", "converged")


def save(history: History, path: PathLike) -> None:
    plan, looks = dict(vars(history.plan)), history.looks
    if not history.n_rows:
        raise InputError("There is nothing to save until some rows have been added.")
    history.plan.require_safe(history.table.columns)
    plan["legacy_formulas"] = plan.pop("reading").is_legacy
    groups = {"data": tables.encode(history.table)}
    if looks:
        groups["looks"] = xr.Dataset(
            {name: ("look", [getattr(look, name) for look in looks]) for name in _COUNTS}
            | {"log_e_value": ("model", history.highest)}
        )
        for j, name in enumerate(MEASURES):
            groups["looks"][name] = ("look", "term"), [look.measures[:, j] for look in looks]
    description = plan | {name: names.to_record(plan[name]) for name in _PRIORS}
    container.write(path, KIND, __version__, description | {"terms": history.terms}, groups)


def rebuild(tree: xr.DataTree) -> History:
    about, reading = container.description_of(tree)
    table = tables.decode(tree["data"].to_dataset())
    terms, real = about.pop("terms"), as_real_values(about.pop("real", ()))
    about |= {name: names.from_record(about[name]) for name in _PRIORS}
    plan = dataclasses.replace(Plan.of(**about), real=real, reading=reading)
    plan.require_safe(table.columns)
    history = History(plan)
    history.table, history.terms = table, tuple(map(tuple, terms))
    if "looks" in tree:
        stored = tree["looks"]
        measures = np.stack([stored[name] for name in MEASURES], axis=-1)
        counts = zip(*(stored[name].to_numpy().tolist() for name in _COUNTS), strict=True)
        history.looks = tuple(
            Look(n_rows, own, *rest) for own, (n_rows, *rest) in zip(measures, counts, strict=True)
        )
        history.highest = stored["log_e_value"].to_numpy()
    return history
