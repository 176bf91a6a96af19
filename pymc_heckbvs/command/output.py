"""Each job's findings in each of the command's formats."""

import dataclasses
import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from pymc_heckbvs.api.result import Result
from pymc_heckbvs.api.search_result import SearchResult
from pymc_heckbvs.output.tables import as_text, to_latex, to_markdown
from pymc_heckbvs.support.display import Summary, text_table

if TYPE_CHECKING:
    from pymc_heckbvs.checks.audit import Audit
    from pymc_heckbvs.checks.sensitivity import Sensitivity
    from pymc_heckbvs.models.sequential import SequentialBVS
    from pymc_heckbvs.studies.findings import Study

_MODELS_IN_JSON = 20


class Output(NamedTuple):
    table: pd.DataFrame  # for CSV, Markdown and LaTeX
    content: Any  # for JSON
    warnings: Sequence[str]
    notes: Sequence[str] = ()
    summary: Summary | None = None

    def formatted(self, style: str) -> str:
        if style == "csv":
            text = self.table.select_dtypes(exclude="number")
            table = self.table.assign(**{name: text[name].map(_as_cell) for name in text})
            return table.to_csv(index=False, lineterminator="\n").rstrip("\n")
        if style == "json":
            return json.dumps(_plain(self.content), indent=2, allow_nan=False)
        if style == "table":
            return (
                repr(self.summary)
                if self.summary
                else "\n".join(text_table(as_text(self.table))[1:])
            )
        return to_latex(self.table) if style == "latex" else to_markdown(self.table)


def of_search(result: Result) -> Output:
    return _summarised(result.summary(), result.inclusion.reset_index(), _search_content(result))


def of_audit(audit: Audit) -> Output:
    content = {
        "status": audit.status,
        "verdict": audit.verdict,
        "models": audit.table,
        "inclusion": audit.inclusion.reset_index(),
        "warnings": audit.warnings,
    }
    return _summarised(audit.summary(), audit.table, content)


def of_sensitivity(sensitivity: Sensitivity[SearchResult]) -> Output:
    content = {label: _search_content(result) for label, result in sensitivity.results.items()}
    return _summarised(sensitivity.summary(), sensitivity.inclusion.reset_index(), content)


def of_sequence(analysis: SequentialBVS) -> Output:
    content: dict[str, Any] = {"rows": analysis.n_rows, "looks": analysis.looks.reset_index()}
    paths, summary = pd.DataFrame(columns=["n_rows", "equation", "term", "pip"]), analysis.summary()
    if len(analysis.looks):
        paths = analysis.trajectory.reset_index()
        content |= {"trajectory": paths, "crossings": analysis.crossings.reset_index()}
        if "set_based" in paths:
            content |= {
                "confidence_set": analysis.confidence_set,
                "certain_terms": analysis.certain_terms,
            }
    return _summarised(
        summary, paths, content | {"warnings": summary.warnings, "notes": summary.notes}
    )


def of_study(study: Study) -> Output:
    table = study.table.reset_index()
    content = {"seed": study.random_seed, "table": table, "warnings": study.warnings}
    return _summarised(
        study.summary(), table, content | {"inclusion": study.inclusion.reset_index()}
    )


def of_table(table: pd.DataFrame, result: Result) -> Output:
    return Output(table, table, result.warnings)


def _summarised(summary: Summary, table: pd.DataFrame, content: dict[str, Any]) -> Output:
    return Output(table, content, summary.warnings, summary.notes, summary)


def _search_content(result: Result) -> dict[str, Any]:
    preparation = result.preparation
    tails = result.reported_tails if isinstance(result, SearchResult) else None
    return ({"probability_of_t": tails.probability} if tails else {}) | {
        "model": result.describe(),
        "marginal": result.marginal,
        "inclusion": result.inclusion.reset_index(),
        "median_model": result.record.design.names_in(result.record.median),
        "models": result.top_models(_MODELS_IN_JSON),
        "diagnostics": dataclasses.asdict(result.diagnostics),
        "warnings": result.warnings,
        "notes": result.notes,
        "data": {
            "rows": preparation.n_rows,
            "selected": preparation.n_selected,
            "dropped": preparation.dropped,
            "integrated": preparation.integrated,
            "coding": preparation.coding.reset_index(),
        },
    }


def _as_cell(value: object) -> object:
    if isinstance(value, tuple):
        value = " + ".join(value)
    # The apostrophe keeps a spreadsheet from running a name as a formula.
    is_risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_risky else value


def _plain(value: Any) -> Any:
    """Turn tables into lists of records, and numbers that JSON lacks into null."""
    if isinstance(value, pd.DataFrame):
        return [_plain(record) for record in value.to_dict("records")]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
