"""The left sides of the two formulas: who is selected, and their outcomes."""

from typing import Any

import numpy as np
import pandas as pd
from formulaic import SimpleFormula

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.design import formulas
from pymc_heckbvs.design.table import (
    describe_rows,
    plain_columns,
    require_complete,
    require_numbers,
)
from pymc_heckbvs.errors import InputError

_MEANS_SELECTED = {"1": True, "1.0": True, "true": True, "yes": True} | dict.fromkeys(
    ["0", "0.0", "false", "no"], False
)


class Response:
    """One column, or one expression of columns, on the left of a formula."""

    def __init__(self, side: str, table: pd.DataFrame) -> None:
        terms = [term for term in formulas.parse(side, table.columns) if term.degree]
        if len(terms) != 1 or terms[0].degree != 1:
            raise InputError(
                f"The left of a formula must be one column or expression, not {side!r}."
            )
        self.table, self.formula = table, SimpleFormula(terms)
        self.name = terms[0].factors[0].expr
        self.columns = formulas.used_columns(self.formula, table.columns)

    def evaluate(self, part: pd.DataFrame) -> "pd.Series[Any]":
        if self.name in part.columns:
            return part[self.name]
        values = np.asarray(formulas.evaluate(self.formula, part, self.table.columns))
        if values.shape[1] != 1:
            raise InputError(f"{self.name} must give one number for each row.")
        return pd.Series(values[:, 0], name=self.name)


def selected_rows(indicator: Response | None, outcome: Response) -> Mask:
    """Read the indicator. Without one, a row is selected if it has an outcome."""
    if indicator is None:
        selected = outcome.table[outcome.columns].notna().all(axis=1).to_numpy()
        source = f"whether {outcome.name!r} is present"
        advice = (
            " If a value such as 0 marks the others, put an indicator left of ~ in the "
            "selection formula."
        )
    else:
        selected, source, advice = _read_indicator(indicator, outcome), repr(indicator.name), ""
    if selected.all():
        raise InputError(
            f"Every row is selected, going by {source}; the model needs unselected rows "
            f"too.{advice}"
        )
    if not selected.any():
        raise InputError(f"No row is selected, going by {source}.")
    return selected


def _read_indicator(indicator: Response, outcome: Response) -> Mask:
    table, everywhere = indicator.table, np.ones(len(indicator.table), dtype=bool)
    for name in indicator.columns:
        if name not in outcome.columns:  # in I(y > 0), a blank y is an unselected row
            require_complete(table[name], everywhere, "selection indicator")
    values = indicator.evaluate(table[indicator.columns])
    require_complete(values, everywhere, "selection indicator")
    codes, levels = pd.factorize(values)
    labels = [str(level).strip().lower() for level in levels]
    if not set(labels) <= _MEANS_SELECTED.keys():
        shown = levels.tolist()
        raise InputError(
            f"The selection indicator {indicator.name!r} takes the values "
            f"{', '.join(map(repr, shown[:4]))}"
            f"{', ...' * (len(shown) > 4)}. Say which means selected, as in "
            f"I({indicator.name} == {shown[0]!r})."
        )
    return np.array([_MEANS_SELECTED[label] for label in labels])[codes]


def observed_outcomes(outcome: Response, selected: Mask) -> Floats:
    """Return the outcome on the selected rows. The other rows' cells are never read."""
    part = plain_columns(outcome.table, outcome.columns, selected, "selected rows' outcome")
    for name in outcome.columns:
        part[name] = _numbers_if_possible(part[name])
    values = outcome.evaluate(part)
    require_numbers(values)
    y = values.to_numpy(dtype=float)
    if not np.isfinite(y).all():
        rows = describe_rows(~np.isfinite(y), selected)
        raise InputError(
            f"The outcome {outcome.name!r} is infinite or undefined in selected {rows}."
        )
    others = y[y != y[0]]
    if len(others) == 0:
        raise InputError(
            f"The outcome {outcome.name!r} has the same value in all {len(y):,} selected rows."
        )
    if (others == others[0]).all():
        raise InputError(
            f"The outcome {outcome.name!r} takes only two values; the normal Heckman model "
            "needs a continuous one."
        )
    return y


def _numbers_if_possible(column: "pd.Series[Any]") -> "pd.Series[Any]":
    # Markers such as "." on unselected rows make the whole column text.
    numbers = pd.to_numeric(
        column.astype(object) if column.dtype == "category" else column, errors="coerce"
    )
    return numbers if numbers.notna().all() else column
