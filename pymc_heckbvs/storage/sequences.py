"""A saved sequential analysis: its plan, the rows so far, and what each look found."""

import dataclasses

import numpy as np
import xarray as xr

from pymc_heckbvs import __version__
from pymc_heckbvs.design.sentinels import as_real_values
from pymc_heckbvs.errors import InputError
from pymc_heckbvs.priors import names
from pymc_heckbvs.sequential.looks import MEASURES, Look
from pymc_heckbvs.sequential.model import SequentialBVS
from pymc_heckbvs.storage import container, tables
from pymc_heckbvs.storage.atomic import PathLike

KIND = "pymc_heckbvs sequence"
_PRIORS, _COUNTS = ("prior", "model_prior"), ("n_rows", "set_size", "set_rows", "converged")


def save(analysis: SequentialBVS, path: PathLike) -> None:
    plan, looks = dict(vars(analysis._plan)), analysis._looks
    if not analysis.n_rows:
        raise InputError("There is nothing to save until some rows have been added.")
    analysis._plan.require_safe(analysis._table.columns)
    plan["legacy_formulas"] = plan.pop("reading").is_legacy
    groups = {"data": tables.encode(analysis._table)}
    if looks:
        groups["looks"] = xr.Dataset(
            {name: ("look", [getattr(look, name) for look in looks]) for name in _COUNTS}
            | {"log_e_value": ("model", analysis._highest)}
        )
        for j, name in enumerate(MEASURES):
            groups["looks"][name] = ("look", "term"), [look.measures[:, j] for look in looks]
    description = plan | {name: names.to_record(plan[name]) for name in _PRIORS}
    container.write(path, KIND, __version__, description | {"terms": analysis._terms}, groups)


def rebuild(tree: xr.DataTree) -> SequentialBVS:
    (about, reading), table = (
        container.description_of(tree),
        tables.decode(tree["data"].to_dataset()),
    )
    terms, formula, real = about.pop("terms"), about.pop("outcome"), about.pop("real", ())
    about |= {name: names.from_record(about[name]) for name in _PRIORS}
    analysis = SequentialBVS(formula, **about)
    analysis._plan = dataclasses.replace(analysis._plan, real=as_real_values(real), reading=reading)
    analysis._plan.require_safe(table.columns)
    analysis._table, analysis._terms = table, tuple(map(tuple, terms))
    if "looks" in tree:
        stored = tree["looks"]
        measures = np.stack([stored[name] for name in MEASURES], axis=-1)
        counts = zip(*(stored[name].to_numpy().tolist() for name in _COUNTS), strict=True)
        analysis._looks = tuple(
            Look(n_rows, own, *rest) for own, (n_rows, *rest) in zip(measures, counts, strict=True)
        )
        analysis._highest = stored["log_e_value"].to_numpy()
    return analysis
