"""Carry out a parsed command."""

import io
import itertools
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pymc_heckbvs.api.result import Result
from pymc_heckbvs.api.search_result import SearchResult
from pymc_heckbvs.command import output
from pymc_heckbvs.command.cluster import connected
from pymc_heckbvs.command.models import analysis_of, load_as, model_of, rows_to_add, rows_to_predict
from pymc_heckbvs.support.atomic import require_writable, write_atomically
from pymc_heckbvs.support.errors import InputError, SearchWarning

_SETTINGS = {
    *("method", "tolerance", "max_sweeps", "max_models", "sweeps", "chains"),
    *("marginal", "estimator", "imputations", "outcome_unit"),
}


def run(options: Namespace) -> str:
    """Print the findings to standard output and doubts to standard error. Return the status."""
    _require_writable_outputs(options)
    quietly = warnings.catch_warnings(action="ignore", category=SearchWarning)
    with quietly, connected(vars(options).get("scheduler")) as options.cluster:
        if options.job == "study":
            return _study(options)
        if "result" in options:
            return _from_saved(options)
        if options.job == "sequential":
            return _sequential(options)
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
    result = load_as(options.result, Result)
    if options.job == "report":
        result.report(options.report)
        _warn(result.warnings)
    elif options.job == "coefficients":
        table = result.coefficients(conditional=options.conditional, level=options.level)
        _show(output.of_table(table.reset_index(), result), options)
    else:
        new = rows_to_predict(result, options) if options.file else None
        table = result.predict(
            new, options.kind, natural_scale=options.natural_scale, level=options.level
        )
        rows = np.flatnonzero(result.record.design.kept) if new is None else new.index
        table.insert(0, "row", rows + 1)
        _show(output.of_table(table.reset_index(drop=True), result), options)
    return "converged" if result.converged else "budget spent"


def _running(options: Namespace) -> dict[str, Any]:
    given = {"random_seed": options.seed, "progressbar": not options.quiet}
    return given | {"cores": options.cores, "cluster": options.cluster}


def _search(options: Namespace) -> Any:
    model: Any = model_of(options)
    if options.save:
        from pymc_heckbvs.storage.results import require_savable

        require_savable(model.engine.design)
    settings = {name: value for name, value in vars(options).items() if name in _SETTINGS}
    if options.job == "adaptive-lasso":
        return model.adaptive_lasso(options.penalties)
    select = model.spike_and_slab if options.job == "spike-and-slab" else model.search
    return select(**settings, **_running(options))


def _study(options: Namespace) -> str:
    from pymc_heckbvs.studies.run import study

    names = ("scenario", "n", "p", "rho")
    grid = itertools.product(*(getattr(options, name) for name in names))
    designs = [dict(zip(names, values, strict=True)) for values in grid]
    findings = study(
        {" ".join(f"{name}={x}" for name, x in design.items()): design for design in designs},
        options.methods,
        options.replicates,
        checkpoint=options.checkpoint,
        **_running(options),
    )
    _show(output.of_study(findings), options)
    if not findings.complete:
        return "interrupted"
    return "budget spent" if findings.warnings else "converged"


def _sequential(options: Namespace) -> str:
    analysis = analysis_of(options)
    rows, before = rows_to_add(analysis, options), analysis.n_rows
    if options.every is None:
        analysis = analysis.update(rows, real=options.real)
    else:
        analysis = analysis.replay(
            rows, options.every, real=options.real, progressbar=not options.quiet
        )
    if options.save:
        analysis.save(options.save)
    _show(output.of_sequence(analysis), options)
    if options.plot and len(analysis.looks):
        _save_plot(analysis.plot(), options.plot)
    if analysis.n_rows < before + len(rows):
        _warn([f"Interrupted after {analysis.n_rows - before:,} of the file's {len(rows):,} rows."])
        return "interrupted"
    return "budget spent" if analysis.warnings else "converged"


def _save_plot(figure: Any, path: str) -> None:
    image = io.BytesIO()
    figure.savefig(image, format=Path(path).suffix[1:].lower(), dpi=150)
    write_atomically(path, image.getvalue())


def _audit(result: SearchResult, options: Namespace) -> str:
    audit = result.audit(options.models, max_error=options.max_error, **_running(options))
    _show(output.of_audit(audit), options)
    if options.plot:
        _save_plot(audit.plot(), options.plot)
    return audit.status if result.converged or audit.status != "confirmed" else "budget spent"


def _sensitivity(result: SearchResult, options: Namespace) -> str:
    sensitivity = result.sensitivity(options.epsilons, options.priors, **_running(options))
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
