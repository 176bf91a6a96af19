"""The saved result: the columns used, the formulas and priors, and what the search found.

Loading builds the model again from the first three. docs/publishing.md describes the format.
"""

import dataclasses
from itertools import compress
from typing import Any

import numpy as np
import xarray as xr

from pymc_heckbvs.design import Design, build_design
from pymc_heckbvs.design.names import is_same_list
from pymc_heckbvs.design.sides import read_sides
from pymc_heckbvs.engines.choice import engine_for
from pymc_heckbvs.estimates.searched import Search
from pymc_heckbvs.families import FAMILIES
from pymc_heckbvs.priors import Priors, names
from pymc_heckbvs.search import Diagnostics, ModelPosterior, Settings
from pymc_heckbvs.search.posterior import Findings, Trace
from pymc_heckbvs.storage import container, tables
from pymc_heckbvs.support.atomic import PathLike

KIND = "pymc_heckbvs result"
_PATH = {"points": ("step", "parameter"), "models": ("step", "term")}  # the LASSO's dimensions
_PRIORS = [field.name for field in dataclasses.fields(Priors)]


def require_savable(design: Design) -> None:
    """Read the formulas as loading will."""
    texts = *design.formulas, design.auxiliary
    read_sides(*texts, design.variables, design.reading._replace(is_trusted=False))


def save(search: Search, path: PathLike) -> None:
    design, priors, space = search.design, search.engine.priors, search.engine.space
    require_savable(design)
    settings = dataclasses.replace(search.settings, random_seed=search.seed, cores=None)
    description: dict[str, Any] = {
        **dict(zip(("outcome", "selection"), design.formulas, strict=True)),
        "auxiliary": design.auxiliary,
        "legacy_formulas": design.reading.is_legacy,
        "missing": design.missing,
        "family": design.family.name,
        "priors": {field: names.to_record(getattr(priors, field)) for field in _PRIORS},
        "terms": design.keys,
        "forced": list(compress(design.keys, space.forced)),
        "max_terms": space.max_size,
        "marginal": search.marginal,
        "settings": dataclasses.asdict(settings),
        "diagnostics": dataclasses.asdict(search.diagnostics),
    }
    groups = {"data": tables.encode(design.source[list(design.variables)])}
    if search.own is not None:
        description["comparator"] = own = dict(search.own)
        if steps := own.pop("path", None):
            groups["path"] = xr.Dataset({n: (_PATH.get(n, "step"), x) for n, x in steps.items()})
    container.write(path, KIND, search.version, description, groups | _groups(search.posterior))


def rebuild(tree: xr.DataTree) -> Search:
    about, reading = container.description_of(tree)
    table = tables.decode(tree["data"].to_dataset())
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
    recorded = {field: names.from_record(about["priors"][field]) for field in _PRIORS}
    priors = Priors(**{field: names.resolve(field, field, one) for field, one in recorded.items()})
    engine = engine_for(design, priors, map(tuple, about["forced"]), about["max_terms"])
    lengths = {group.sizes["term"] for group in tree.subtree if "term" in group.sizes}
    if not is_same_list(design.keys, about["terms"]) or lengths != {len(design.keys)}:
        raise ValueError("The formulas give other terms than were saved.")
    posterior = _posterior(tree, Diagnostics(**about["diagnostics"]))
    settings, version = Settings(**about["settings"]), tree.attrs["package_version"]
    own = about.get("comparator")
    if own is not None and "path" in tree:
        own["path"] = {name: np.array(steps) for name, steps in tree["path"].data_vars.items()}
    return Search(engine, about["marginal"], settings, posterior, version, own)


def _groups(posterior: ModelPosterior) -> dict[str, xr.Dataset]:
    findings = posterior.findings
    search = {
        "pip": ("term", findings.pip),
        "mcse": ("term", findings.mcse),
        "rhat": ("term", findings.rhat),
        "prior": ("term", posterior.prior_inclusion),
        "models": (("model", "term"), findings.models),
        "probability": ("model", findings.probabilities),
        "log_marginal": ("model", posterior.log_marginals),
        "failed_models": (("failed_model", "term"), posterior.failed_models),
    }
    if findings.trace is None:
        return {"search": xr.Dataset(search)}
    chains = {
        "models": (("chain", "draw", "term"), findings.trace.models),
        "lp": (("chain", "draw"), findings.trace.scores),
        "weight": (("chain", "draw"), findings.trace.weights),
    }
    return {"search": xr.Dataset(search), "chains": xr.Dataset(chains)}


def _posterior(tree: xr.DataTree, diagnostics: Diagnostics) -> ModelPosterior:
    def arrays(group: str, *variables: str) -> list[Any]:
        return [np.array(tree[group][name], order="C") for name in variables]

    trace = Trace(*arrays("chains", "models", "lp", "weight")) if "chains" in tree else None
    pip, mcse, rhat, models, shares = arrays(
        "search", "pip", "mcse", "rhat", "models", "probability"
    )
    findings = Findings(pip, mcse, rhat, models, shares, trace, diagnostics.weight_efficiency)
    log_marginals, prior, failed = arrays("search", "log_marginal", "prior", "failed_models")
    return ModelPosterior(findings, log_marginals, prior, failed, diagnostics)
