"""The saved result: the columns used, the formulas and priors, and what the search found.

Loading builds the model again from the first three. docs/publishing.md describes the format.
"""

import dataclasses
import warnings
from itertools import compress
from typing import Any

import numpy as np
import xarray as xr

from pymc_heckbvs.base_model import VariableSelection
from pymc_heckbvs.comparators.results import KINDS, ComparatorResult, LassoPath
from pymc_heckbvs.design import build_design
from pymc_heckbvs.design.names import find_terms, is_same_list
from pymc_heckbvs.design.sides import read_sides
from pymc_heckbvs.errors import SearchWarning
from pymc_heckbvs.families import FAMILIES
from pymc_heckbvs.linear.model import LinearBVS
from pymc_heckbvs.model import HeckmanBVS
from pymc_heckbvs.priors import Priors, names
from pymc_heckbvs.result import SearchResult
from pymc_heckbvs.search import Diagnostics, ModelPosterior, Settings
from pymc_heckbvs.search.posterior import Findings, Trace
from pymc_heckbvs.storage import container, sequences, tables
from pymc_heckbvs.storage.atomic import PathLike

KIND = "pymc_heckbvs result"
_PATH = ("step", ("step", "parameter"), ("step", "term"), "step", "step")  # dimensions
_PRIORS = [field.name for field in dataclasses.fields(Priors)]


def require_savable(model: VariableSelection) -> None:
    """Read the formulas as loading will."""
    design = model._design
    texts = design.outcome.formula, design.selection.formula or None, design.auxiliary
    read_sides(*texts, design.variables, design.reading._replace(is_trusted=False))


def save(result: SearchResult, path: PathLike) -> None:
    model, design = result.model, result.model._design
    require_savable(model)
    settings = dataclasses.replace(
        result._settings, random_seed=result.diagnostics.random_seed, cores=None
    )
    description: dict[str, Any] = {
        "outcome": design.outcome.formula,
        "selection": design.selection.formula or None,
        "auxiliary": design.auxiliary,
        "legacy_formulas": design.reading.is_legacy,
        "missing": design.missing,
        "family": design.family.name,
        "priors": {field: names.to_record(getattr(model.priors, field)) for field in _PRIORS},
        "terms": model.terms,
        "forced": list(compress(model.terms, model._space.forced)),
        "max_terms": model._space.max_size,
        "marginal": result.marginal,
        "settings": dataclasses.asdict(settings),
        "diagnostics": dataclasses.asdict(result.diagnostics),
    }
    groups = {"data": tables.encode(design.source[list(design.variables)])}
    if isinstance(result, ComparatorResult):
        description["comparator"] = own = dict(result._own)
        if "path" in own:
            groups["path"] = xr.Dataset(
                dict(zip(LassoPath._fields, zip(_PATH, own.pop("path"), strict=True), strict=True))
            )
    container.write(path, KIND, result.version, description, groups | _groups(result._posterior))


def load(path: PathLike) -> Any:
    """Open what a `SearchResult` or a `SequentialBVS` saved. No code in the file is run.

    If a search ended with a `SearchWarning`, it is issued again.
    """
    loaded = container.read(path, {KIND: _rebuild, sequences.KIND: sequences.rebuild})
    for problem in loaded.warnings:
        warnings.warn(problem, SearchWarning, stacklevel=2)
    return loaded


def _rebuild(tree: xr.DataTree) -> SearchResult:
    (about, reading), table = (
        container.description_of(tree),
        tables.decode(tree["data"].to_dataset()),
    )
    about = {"missing": "raise", "auxiliary": [], "family": "normal"} | about  # for versions 1, 2
    design = build_design(
        about["outcome"],
        about["selection"],
        table,
        about["missing"],
        about["auxiliary"],
        reading=reading,
        screen=False,
        family=FAMILIES[about["family"]],
    )
    priors = Priors(
        **{
            field: names.resolve(field, field, names.from_record(about["priors"][field]))
            for field in _PRIORS
        }
    )
    forced = find_terms(map(tuple, about["forced"]), [term.key for term in design.terms])
    model = (HeckmanBVS if design.has_selection else LinearBVS)._of(
        design, priors, forced, about["max_terms"]
    )
    lengths = {group.sizes["term"] for group in tree.subtree if "term" in group.sizes}
    if not is_same_list(model.terms, about["terms"]) or lengths != {len(model.terms)}:
        raise ValueError("The formulas give other terms than were saved.")
    posterior = _posterior(tree, Diagnostics(**about["diagnostics"]))
    settings, version = Settings(**about["settings"]), tree.attrs["package_version"]
    if (own := about.get("comparator")) is None:
        return SearchResult(model, about["marginal"], settings, posterior, version)
    if "path" in tree:
        own["path"] = LassoPath(*(np.array(tree["path"][name]) for name in LassoPath._fields))
    return KINDS[posterior.diagnostics.method](model, settings, posterior, version, **own)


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
