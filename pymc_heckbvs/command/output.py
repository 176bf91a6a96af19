"""A result in each of the command's formats."""

import dataclasses
import json
import math
from collections.abc import Callable

from pymc_heckbvs.result import SearchResult

_MODELS_IN_JSON = 20


def as_csv(result: SearchResult) -> str:
    table = result.inclusion.reset_index()
    # The apostrophe keeps a spreadsheet from running a name as a formula.
    table["term"] = [
        "'" * term.startswith(("=", "+", "-", "@", "\t", "\r")) + term for term in table["term"]
    ]
    return table.to_csv(index=False, lineterminator="\n").rstrip("\n")


def as_json(result: SearchResult) -> str:
    def finite(record: dict[str, object]) -> dict[str, object]:
        return {key: None if value == math.inf else value for key, value in record.items()}

    content = {
        "model": result.model.describe(),
        "marginal": result.marginal,
        "inclusion": [finite(row) for row in result.inclusion.reset_index().to_dict("records")],
        "median_model": {
            "outcome": result.median_model.outcome,
            "selection": result.median_model.selection,
        },
        "models": result.top_models(_MODELS_IN_JSON).to_dict("records"),
        "diagnostics": finite(dataclasses.asdict(result.diagnostics)),
        "warnings": result.warnings,
        "notes": result.model.notes,
    }
    return json.dumps(content, indent=2, allow_nan=False)


FORMATS: dict[str, Callable[[SearchResult], str]] = {"table": repr, "csv": as_csv, "json": as_json}
