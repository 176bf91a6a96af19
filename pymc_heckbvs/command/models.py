"""Build or load the model that the command's options describe."""

import dataclasses
import sys
from argparse import Namespace
from typing import Any

import pandas as pd

from pymc_heckbvs import datasets
from pymc_heckbvs.api.result import Result
from pymc_heckbvs.command.options import build_parser
from pymc_heckbvs.command.reading.files import read_table
from pymc_heckbvs.command.reading.needs import needs_of
from pymc_heckbvs.models.heckman import HeckmanBVS
from pymc_heckbvs.models.linear import LinearBVS
from pymc_heckbvs.models.sequential import SequentialBVS
from pymc_heckbvs.priors import CoefficientPrior, GPrior, NonLocalPrior
from pymc_heckbvs.priors.names import resolve
from pymc_heckbvs.priors.recipes import usual_priors
from pymc_heckbvs.simulation import simulate
from pymc_heckbvs.support.errors import InputError


def model_of(options: Namespace) -> HeckmanBVS | LinearBVS:
    if options.job == "linear":
        table = read_table(options, needs_of(options.outcome, None, options.auxiliary))
        return LinearBVS(options.outcome, table, real=options.real, **_model_options(options))
    if options.job in ("spike-and-slab", "adaptive-lasso"):
        return HeckmanBVS(*_formulas_and_data(options), real=options.real, **_term_options(options))
    return HeckmanBVS(
        *_formulas_and_data(options),
        real=options.real,
        family=options.family,
        scale_prior=options.scale_prior,
        **_model_options(options),
    )


def analysis_of(options: Namespace) -> SequentialBVS:
    if options.resume:
        _require_no_new_plan(options)
        return load_as(options.resume, SequentialBVS)
    if not options.outcome:
        raise InputError("Give --outcome to begin an analysis, or --resume to go on with one.")
    return SequentialBVS(
        options.outcome,
        options.selection,
        alpha=options.alpha,
        confidence_set=None if options.confidence_set == "none" else options.confidence_set,
        rate=options.rate,
        start=options.start,
        tolerance=options.tolerance,
        random_seed=options.seed,
        **_model_options(options),
    )


def rows_to_add(analysis: SequentialBVS, options: Namespace) -> pd.DataFrame:
    plan = analysis.record.plan
    needs = needs_of(plan.outcome, plan.selection, plan.auxiliary)
    return read_table(options, needs.like(analysis.record.table) if analysis.n_rows else needs)


def rows_to_predict(result: Result, options: Namespace) -> pd.DataFrame:
    design = result.record.design
    needs = needs_of(*design.formulas, design.auxiliary)
    saved = design.source[[name for name in design.variables if name not in needs.responses]]
    return read_table(options, needs.like(saved))


def _require_no_new_plan(options: Namespace) -> None:
    defaults, of_files = (
        vars(build_parser().parse_args([job, "-"])) for job in ("sequential", "predict")
    )
    for name in sorted(
        defaults.keys() - of_files.keys() - {"every", "resume", "plot", "save", "quiet", "real"}
    ):
        if getattr(options, name) != defaults[name]:
            raise InputError(
                f"--{name.replace('_', '-')} cannot change when an analysis is resumed."
            )


def load_as[Saved](path: str, kind: type[Saved]) -> Saved:
    from pymc_heckbvs.models.loading import load

    loaded = load(path)
    if kind is Result and isinstance(loaded, SequentialBVS):
        loaded = loaded.result
    if not isinstance(loaded, kind):
        raise InputError(f"{path} holds a single search, not a sequential analysis.")
    return loaded


def _model_options(options: Namespace) -> dict[str, Any]:
    is_linear = options.job in ("linear", "sequential") and not vars(options).get("selection")
    usual = usual_priors(is_linear, as_published=options.paper)
    return _term_options(options) | {
        "prior": _coefficient_prior(options.prior or usual["prior"], options),
        "model_prior": options.model_prior or usual["model_prior"],
    }


def _term_options(options: Namespace) -> dict[str, Any]:
    force = [
        *options.force,
        *(("outcome", term) for term in options.force_outcome),
        *(("selection", term) for term in options.force_selection),
    ]
    plain = {name: getattr(options, name) for name in ("missing", "auxiliary", "max_terms")}
    return plain | {"force": force}


def _formulas_and_data(options: Namespace) -> tuple[str, str, pd.DataFrame]:
    if options.job != "demo":
        needs = needs_of(options.outcome, options.selection, options.auxiliary)
        return options.outcome, options.selection, read_table(options, needs)
    if options.name == "simulated":
        print(
            "Simulated data: x1 to x5 drive both equations, and x6 to x10 neither.", file=sys.stderr
        )
        return "y ~ .", "s ~ .", simulate(random_seed=0)
    frame = datasets.rand() if options.name == "rand" else datasets.mroz()
    return frame.attrs["outcome"], frame.attrs["selection"], frame


def _coefficient_prior(name: str, options: Namespace) -> CoefficientPrior:
    keys = ("epsilon", "small_outcome_effect", "small_selection_effect")
    given = {key: getattr(options, key) for key in keys if getattr(options, key) is not None}
    g = options.g
    if isinstance(named := resolve("--prior", "coefficients", name), NonLocalPrior):
        if g is not None:
            raise InputError(
                f"--g does not apply to --prior {name}, whose g follows from --epsilon."
            )
        return dataclasses.replace(named, **given)
    if given:
        flag = next(iter(given)).replace("_", "-")
        raise InputError(f"--{flag} applies only to --prior mom and the other non-local priors.")
    g = 1.0 if g is None else g
    return GPrior(g, g) if name == "g" else dataclasses.replace(named, g=g)
