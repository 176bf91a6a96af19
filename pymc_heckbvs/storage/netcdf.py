"""The saved result: the columns used, the formulas and priors, and what the search found.

Loading builds the model again from the first three. docs/publishing.md describes the format.
"""

import dataclasses
import json
import warnings
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pymc_heckbvs import __version__
from pymc_heckbvs.design import build_design
from pymc_heckbvs.design.names import find_terms
from pymc_heckbvs.errors import InputError, SearchWarning
from pymc_heckbvs.model import HeckmanBVS
from pymc_heckbvs.priors import Priors, names
from pymc_heckbvs.result import SearchResult
from pymc_heckbvs.search import Diagnostics, ModelPosterior, Settings
from pymc_heckbvs.search.posterior import Findings, Trace
from pymc_heckbvs.storage import tables
from pymc_heckbvs.storage.atomic import PathLike, write_atomically
from pymc_heckbvs.storage.safe_formula import require_safe

FORMAT, FORMAT_VERSION = "pymc_heckbvs result", 2
_PRIORS = [field.name for field in dataclasses.fields(Priors)]


def require_savable(model: HeckmanBVS) -> None:
    design = model._design
    for equation in ("outcome", "selection"):
        require_safe(getattr(design, equation).formula, equation, design.variables)


def save(result: SearchResult, path: PathLike) -> None:
    model, design = result.model, result.model._design
    require_savable(model)
    settings = dataclasses.replace(
        result._settings, random_seed=result.diagnostics.random_seed, cores=None
    )
    description = {
        "outcome": design.outcome.formula,
        "selection": design.selection.formula,
        "priors": {field: names.to_record(getattr(model.priors, field)) for field in _PRIORS},
        "terms": model.terms,
        "forced": list(compress(model.terms, model._space.forced)),
        "max_terms": model._space.max_size,
        "marginal": result.marginal,
        "settings": dataclasses.asdict(settings),
        "diagnostics": dataclasses.asdict(result.diagnostics),
    }
    attributes = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "package_version": result.version,
        "description": json.dumps(description, default=np.generic.item),
    }
    groups = {"data": tables.encode(design.source[list(design.variables)])} | _groups(
        result._posterior
    )
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attributes)} | groups)
    packed = {"zlib": True, "complevel": 1, "fletcher32": True}
    encoding = {
        f"/{name}": {key: packed for key, variable in group.items() if variable.size}
        for name, group in groups.items()
    }
    write_atomically(path, tree.to_netcdf(engine="h5netcdf", encoding=encoding))


def load(path: PathLike) -> SearchResult:
    """Open a result that `SearchResult.save` wrote. No code in the file is run.

    If the search ended with a `SearchWarning`, it is issued again.
    """
    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    try:
        with xr.open_datatree(content, engine="h5netcdf") as tree:
            _require_known_format(tree.attrs, path)
            result = _rebuild(tree.load())
    except InputError:
        raise
    except (OSError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a saved result, or is damaged.") from error
    for problem in result.warnings:
        warnings.warn(problem, SearchWarning, stacklevel=2)
    return result


def _require_known_format(attributes: dict[Any, Any], path: PathLike) -> None:
    if attributes.get("format") != FORMAT:
        raise InputError(f"{path} is a netCDF file, but not a saved result.")
    if attributes["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {attributes['format_version']}, from pymc_heckbvs "
            f"{attributes['package_version']}. This is {__version__}; upgrade to open it."
        )


def _rebuild(tree: xr.DataTree) -> SearchResult:
    about, table = json.loads(tree.attrs["description"]), tables.decode(tree["data"].to_dataset())
    for equation in ("outcome", "selection"):
        require_safe(about[equation], equation, table.columns)
    design = build_design(about["outcome"], about["selection"], table, "drop", screen=False)
    priors = Priors(
        **{
            field: names.resolve(field, field, names.from_record(about["priors"][field]))
            for field in _PRIORS
        }
    )
    forced = find_terms(map(tuple, about["forced"]), [term.key for term in design.terms])
    model = HeckmanBVS._of(design, priors, forced, about["max_terms"])
    lengths = {group.sizes["term"] for group in tree.subtree if "term" in group.sizes}
    if model.terms != tuple(map(tuple, about["terms"])) or lengths != {len(model.terms)}:
        raise ValueError("The formulas give other terms than were saved.")
    posterior = _posterior(tree, Diagnostics(**about["diagnostics"]))
    settings = Settings(**about["settings"])
    return SearchResult(
        model, about["marginal"], settings, posterior, tree.attrs["package_version"]
    )


def _groups(posterior: ModelPosterior) -> dict[str, xr.Dataset]:
    findings = posterior.findings
    groups = {
        "search": xr.Dataset(
            {
                "pip": ("term", findings.pip),
                "mcse": ("term", findings.mcse),
                "rhat": ("term", findings.rhat),
                "prior": ("term", posterior.prior_inclusion),
                "models": (("model", "term"), findings.models),
                "probability": ("model", findings.probabilities),
                "log_marginal": ("model", posterior.log_marginals),
                "failed_models": (("failed_model", "term"), posterior.failed_models),
            }
        )
    }
    if findings.trace is not None:
        groups["chains"] = xr.Dataset(
            {
                "models": (("chain", "draw", "term"), findings.trace.models),
                "lp": (("chain", "draw"), findings.trace.scores),
                "weight": (("chain", "draw"), findings.trace.weights),
            }
        )
    return groups


def _posterior(tree: xr.DataTree, diagnostics: Diagnostics) -> ModelPosterior:
    def arrays(group: str, *variables: str) -> list[Any]:
        return [np.array(tree[group][name], order="C") for name in variables]

    trace = Trace(*arrays("chains", "models", "lp", "weight")) if "chains" in tree else None
    pip, mcse, rhat, models, probabilities = arrays(
        "search", "pip", "mcse", "rhat", "models", "probability"
    )
    findings = Findings(
        pip, mcse, rhat, models, probabilities, trace, diagnostics.weight_efficiency
    )
    log_marginals, prior, failed = arrays("search", "log_marginal", "prior", "failed_models")
    return ModelPosterior(findings, log_marginals, prior, failed, diagnostics)
