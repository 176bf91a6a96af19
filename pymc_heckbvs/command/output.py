"""Each job's findings in each of the command's formats."""

from __future__ import annotations

import dataclasses
import json
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from pymc_heckbvs.display import Summary
from pymc_heckbvs.result import SearchResult

if TYPE_CHECKING:
    from pymc_heckbvs.checks.audit import Audit
    from pymc_heckbvs.checks.sensitivity import Sensitivity

_MODELS_IN_JSON = 20


class Output(NamedTuple):
    summary: Summary
    table: pd.DataFrame  # for CSV
    content: dict[str, Any]  # for JSON

    def formatted(self, style: str) -> str:
        if style == "csv":
            return self.table.map(_as_cell).to_csv(index=False, lineterminator="\n").rstrip("\n")
        if style == "json":
            return json.dumps(_plain(self.content), indent=2, allow_nan=False)
        return repr(self.summary)


def of_search(result: SearchResult) -> Output:
    return Output(result.summary(), result.inclusion.reset_index(), _search_content(result))


def of_audit(audit: Audit) -> Output:
    content = {
        "status": audit.status,
        "verdict": audit.verdict,
        "models": audit.table,
        "inclusion": audit.inclusion.reset_index(),
        "warnings": audit.warnings,
    }
    return Output(audit.summary(), audit.table, content)


def of_sensitivity(sensitivity: Sensitivity) -> Output:
    content = {label: _search_content(result) for label, result in sensitivity.results.items()}
    return Output(sensitivity.summary(), sensitivity.inclusion.reset_index(), content)


def _search_content(result: SearchResult) -> dict[str, Any]:
    median = result.median_model
    return {
        "model": result.model.describe(),
        "marginal": result.marginal,
        "inclusion": result.inclusion.reset_index(),
        "median_model": {"outcome": median.outcome, "selection": median.selection},
        "models": result.top_models(_MODELS_IN_JSON),
        "diagnostics": dataclasses.asdict(result.diagnostics),
        "warnings": result.warnings,
        "notes": result.model.notes,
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
