"""Carry out a parsed command."""

import io
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pymc_heckbvs import datasets
from pymc_heckbvs.command import output
from pymc_heckbvs.command.files import read_table
from pymc_heckbvs.errors import InputError, SearchWarning
from pymc_heckbvs.model import HeckmanBVS
from pymc_heckbvs.priors import CoefficientPrior, GPrior, MOMPrior
from pymc_heckbvs.result import SearchResult
from pymc_heckbvs.simulation import simulate
from pymc_heckbvs.storage.atomic import require_writable, write_atomically


def run(options: Namespace) -> str:
    """Print the findings to standard output and doubts to standard error. Return the status."""
    _require_writable_outputs(options)
    with warnings.catch_warnings(action="ignore", category=SearchWarning):
        if "result" in options:
            return _from_saved(options)
        result = _search(options)
        if options.save:
            result.save(options.save)
        status: str = result.diagnostics.status
        if options.job == "audit" and status != "interrupted":
            status = _audit(result, options)
        elif options.job == "sensitivity" and status != "interrupted":
            status = _sensitivity(result, options)
        else:
            _show(output.of_search(result), options)
        if options.report:
            result.report(options.report)
    return status


def _from_saved(options: Namespace) -> str:
    from pymc_heckbvs.storage.netcdf import load

    result = load(options.result)
    if options.job == "report":
        result.report(options.report)
        _warn(result.warnings)
    elif options.job == "coefficients":
        table = result.coefficients(conditional=options.conditional, level=options.level)
        _show(output.of_table(table.reset_index(), result), options)
    else:
        new = read_table(options) if options.file else None
        table = result.predict(
            new, options.kind, natural_scale=options.natural_scale, level=options.level
        )
        rows = np.flatnonzero(result.model._design.kept) if new is None else new.index
        table.insert(0, "row", rows + 1)
        _show(output.of_table(table.reset_index(drop=True), result), options)
    return "converged" if result.converged else "budget spent"


def _search(options: Namespace) -> SearchResult:
    model = HeckmanBVS(
        *_formulas_and_data(options),
        missing=options.missing,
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
    if options.save:
        from pymc_heckbvs.storage.netcdf import require_savable

        require_savable(model)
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
        image = io.BytesIO()
        audit.plot().savefig(image, format=Path(options.plot).suffix[1:].lower(), dpi=150)
        write_atomically(options.plot, image.getvalue())
    return audit.status if result.converged or audit.status != "confirmed" else "budget spent"


def _sensitivity(result: SearchResult, options: Namespace) -> str:
    sensitivity = result.sensitivity(
        options.epsilons, options.priors, progressbar=not options.quiet
    )
    _show(output.of_sensitivity(sensitivity), options)
    statuses = {other.diagnostics.status for other in sensitivity.results.values()}
    return next(s for s in ("interrupted", "budget spent", "converged") if s in statuses)


def _show(findings: output.Output, options: Namespace) -> None:
    print(findings.formatted(options.format), flush=True)
    _warn(findings.warnings)
    for note in findings.notes if options.format not in ("table", "json") else ():
        print(f"heckbvs: note: {note}", file=sys.stderr)


def _warn(doubts: Sequence[str]) -> None:
    for doubt in doubts:
        print(f"heckbvs: warning: {doubt}", file=sys.stderr)


def _require_writable_outputs(options: Namespace) -> None:
    """Refuse a bad path before the work, and one that would overwrite another of the files."""
    given = {
        name: path
        for name in ("file", "result", "save", "report", "plot")
        if (path := vars(options).get(name))
    }
    if "plot" in given and Path(given["plot"]).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(
            f"--plot needs a name that ends in .png, .pdf or .svg, not {given['plot']!r}."
        )
    places = [Path(path).expanduser().resolve() for path in given.values()]
    for (name, path), place in zip(given.items(), places, strict=True):
        if name in ("save", "report", "plot"):
            require_writable(path)
            if places.count(place) > 1:
                raise InputError(f"{path} is named twice; writing it would lose the other file.")


def _formulas_and_data(options: Namespace) -> tuple[str, str, pd.DataFrame]:
    if options.job != "demo":
        return options.outcome, options.selection, read_table(options)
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
