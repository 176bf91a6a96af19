"""Carry out a parsed command."""

import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pandas as pd

from pymc_heckbvs import datasets
from pymc_heckbvs.command import output
from pymc_heckbvs.design.files import read_table
from pymc_heckbvs.errors import InputError, SearchWarning
from pymc_heckbvs.model import HeckmanBVS
from pymc_heckbvs.priors import CoefficientPrior, GPrior, MOMPrior
from pymc_heckbvs.result import SearchResult
from pymc_heckbvs.simulation import simulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def run(options: Namespace) -> str:
    """Print the findings to standard output and doubts to standard error. Return the status."""
    if options.job == "audit" and options.plot:
        _require_plot_path(options.plot)
    with warnings.catch_warnings(action="ignore", category=SearchWarning):
        result = _search(options)
        status: str = result.diagnostics.status
        if options.job == "audit" and status != "interrupted":
            return _audit(result, options)
        if options.job == "sensitivity" and status != "interrupted":
            return _sensitivity(result, options)
    _show(output.of_search(result), options)
    return status


def _search(options: Namespace) -> SearchResult:
    model = HeckmanBVS(
        *_formulas_and_data(options),
        prior=_coefficient_prior(options),
        model_prior=options.model_prior,
        scale_prior=options.scale_prior,
        force=[
            *options.force,
            *(("outcome", term) for term in options.force_outcome),
            *(("selection", term) for term in options.force_selection),
        ],
        max_terms=options.max_terms,
    )
    return model.search(
        marginal=options.marginal,
        method=options.method,
        tolerance=options.tolerance,
        max_sweeps=options.max_sweeps,
        max_models=options.max_models,
        sweeps=options.sweeps,
        chains=options.chains,
        cores=options.cores,
        random_seed=options.seed,
        progressbar=not options.quiet,
    )


def _audit(result: SearchResult, options: Namespace) -> str:
    audit = result.audit(options.models, max_error=options.max_error, progressbar=not options.quiet)
    _show(output.of_audit(audit), options)
    if options.plot:
        try:
            cast("Figure", audit.plot().figure).savefig(options.plot, dpi=150)
        except OSError as error:
            raise InputError(f"Cannot write {options.plot}: {error.strerror}.") from None
    return audit.status if result.converged or audit.status != "confirmed" else "budget spent"


def _sensitivity(result: SearchResult, options: Namespace) -> str:
    sensitivity = result.sensitivity(
        options.epsilons, options.priors, progressbar=not options.quiet
    )
    _show(output.of_sensitivity(sensitivity), options)
    statuses = {other.diagnostics.status for other in sensitivity.results.values()}
    return next(s for s in ("interrupted", "budget spent", "converged") if s in statuses)


def _show(findings: output.Output, options: Namespace) -> None:
    print(findings.formatted(options.format))
    summary = findings.summary
    for warning in summary.warnings:
        print(f"heckbvs: warning: {warning}", file=sys.stderr)
    for note in summary.notes if options.format == "csv" else ():
        print(f"heckbvs: note: {note}", file=sys.stderr)


def _require_plot_path(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"--plot needs a name that ends in .png, .pdf or .svg, not {path.name!r}.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")


def _formulas_and_data(options: Namespace) -> tuple[str, str, pd.DataFrame]:
    if options.job != "demo":
        return options.outcome, options.selection, read_table(options.file)
    if options.name == "simulated":
        print(
            "Simulated data: x1 to x5 drive both equations, and x6 to x10 neither.", file=sys.stderr
        )
        return "y ~ .", "s ~ .", simulate(random_seed=0)
    frame = datasets.rand() if options.name == "rand" else datasets.mroz()
    return frame.attrs["outcome"], frame.attrs["selection"], frame


def _coefficient_prior(options: Namespace) -> CoefficientPrior:
    names = ("epsilon", "small_outcome_effect", "small_selection_effect")
    given = {name: getattr(options, name) for name in names if getattr(options, name) is not None}
    if given and options.prior != "mom":
        raise InputError(f"--{next(iter(given)).replace('_', '-')} applies only to --prior mom.")
    return MOMPrior(**given) if options.prior == "mom" else GPrior()
