"""The left sides of the two formulas: who is selected, and their outcomes."""

import numpy as np
import pandas as pd
from pandas.api import types

from pymc_heckbvs.design.blanks import Blanks, find_blanks
from pymc_heckbvs.design.formulas import Calculator, Formula, Reading, quoted
from pymc_heckbvs.design.table import (
    Column,
    describe_cells,
    describe_rows,
    level_text,
    plain_columns,
)
from pymc_heckbvs.design.text import as_numbers, looks_numeric, not_numbers
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import InputError, listed

_MEANS_YES = dict.fromkeys(["1", "1.0", "true", "t", "yes", "y"], True) | dict.fromkeys(
    ["0", "0.0", "false", "f", "no", "n"], False
)
_NARROW = ["int8", "int16", "int32", "uint8", "uint16", "uint32"]


class Response:
    """One column, or one expression of columns, on the left of a formula."""

    def __init__(self, formula: Formula, reading: Reading) -> None:
        (self.expression,), self._reading = formula.terms[0].parts, reading
        self.is_legacy = reading.is_legacy
        self.name, self.columns = self.expression.name, list(self.expression.columns)

    def evaluate(self, part: pd.DataFrame) -> Column:
        if self.expression.is_column:
            return part[self.columns[0]]
        if not self.is_legacy:
            part = part.astype(dict.fromkeys(part.select_dtypes(_NARROW), np.int64))
        values = Calculator(self._reading).by_row(self.expression, part.reset_index(drop=True))
        if np.ndim(values) != 1:
            raise InputError(f"{self.name} must give one number for each row.")
        return pd.Series(np.asarray(values), name=self.name)


def read_selection(
    table: pd.DataFrame, indicator: Response | None, outcome: Response
) -> tuple[Mask, list[Blanks]]:
    """Return the selected rows, and the blanks that leave a row's selection unknown.

    Without an indicator, a row is selected if it has an outcome.
    """
    if indicator is None:
        return table[outcome.columns].notna().all(axis=1).to_numpy(), []
    part, needed, seen = table[indicator.columns], indicator.columns, []
    if not indicator.expression.is_column:
        needed = [] if indicator.expression.reads_blanks else needed
        seen = [name for name in needed if name in outcome.columns]
        needed = [name for name in needed if name not in seen]
        if indicator.expression.is_arithmetic and not indicator.is_legacy:
            _blame_text(part.select_dtypes(exclude="category"))  # "refused" != 0 would be true
    try:
        values = indicator.evaluate(part)
    except InputError:
        _blame_text(part)
        raise
    # In I(y != 0), a blank y is an unselected row; any other blank leaves the row unknown.
    readable = part[needed + seen].notna().all(axis=1).to_numpy()
    selected = np.zeros(len(table), dtype=bool)
    selected[readable] = _decoded(values[readable])
    return selected, find_blanks(table, needed, ~readable, "selection indicator")


def _decoded(
    indicator: Column, role: str = "selection indicator", meaning: str = "selected"
) -> Mask:
    codes, levels = pd.factorize(indicator, use_na_sentinel=False)
    labels = [str(level).strip().lower() for level in levels]
    if set(labels) <= _MEANS_YES.keys():
        return np.array([_MEANS_YES[label] for label in labels], dtype=bool)[codes]
    name = quoted(str(indicator.name))
    shown = [repr(level) if isinstance(level, str) else level_text(level) for level in levels]
    ways = [f"I({name} == {level})" for level in shown[:2]]
    if len(levels) > 2 and types.is_numeric_dtype(indicator):
        ways = [f"I({name} > 0)", ways[0]]
    raise InputError(
        f"The {role} {indicator.name!r} takes the values {', '.join(shown[:4])}"
        f"{', ...' * (len(shown) > 4)}. Say which means {meaning}, as in {' or '.join(ways)}."
    )


def _blame_text(part: pd.DataFrame) -> None:
    for _, column in part.items():
        if not types.is_numeric_dtype(column) and looks_numeric(column):
            raise not_numbers(column)


def require_both_groups(
    table: pd.DataFrame, selected: Mask, kept: Mask, indicator: Response | None, outcome: Response
) -> None:
    if 0 < selected[kept].sum() < kept.sum():
        return
    source = repr(indicator.name) if indicator else f"whether {outcome.name!r} is present"
    scope = "row" if kept.all() else "complete row"
    advice = ""
    if indicator is None:
        _blame_text(table[outcome.columns])
        advice = " Put an indicator left of ~ in the selection formula."
    elif not indicator.expression.is_column and len(indicator.columns) == 1:
        values = table[indicator.columns[0]].dropna().unique().tolist()
        advice = f" {indicator.columns[0]!r} takes the values {listed(values, 4)}."
    if selected[kept].any():
        raise InputError(
            f"Every {scope} is selected, going by {source}; the model needs unselected rows "
            f"too.{advice}"
        )
    raise InputError(f"No {scope} is selected, going by {source}.{advice}")


def observed_outcomes(table: pd.DataFrame, outcome: Response, selected: Mask) -> Floats:
    """Return the outcome on the selected rows. The other rows' cells are never read."""
    # Markers such as "." on unselected rows make the whole column text.
    part = plain_columns(table, outcome.columns, selected).apply(as_numbers)
    text = [name for name in part if part[name].dtype == "category" and part[name].nunique() > 2]
    if text and outcome.expression.is_arithmetic:
        raise not_numbers(table[text[0]].where(selected))
    values = outcome.evaluate(part)
    if types.is_numeric_dtype(values) and not np.isfinite(values).all():
        faulty = ~np.isfinite(values).to_numpy()
        raise InputError(
            f"The outcome {outcome.name!r} is infinite or undefined in "
            f"{describe_rows(faulty, selected)}, where {describe_cells(part, faulty)}. Correct "
            "such rows, or make the indicator count them as unselected."
        )
    _require_variation(outcome.name, values)
    others = values[values != values.iloc[0]]
    if (others == others.iloc[0]).all():
        raise InputError(
            f"The outcome {outcome.name!r} takes only two values. That needs a probit outcome "
            "equation, as in Stata's heckprobit: give HeckmanBVS family='probit'."
        )
    return np.array(values, dtype=float)


def binary_outcomes(table: pd.DataFrame, outcome: Response, selected: Mask) -> Floats:
    """Return zeros and ones on the selected rows, from any coding that an indicator may have."""
    values = outcome.evaluate(plain_columns(table, outcome.columns, selected).apply(as_numbers))
    y = pd.Series(_decoded(values, "binary outcome", "one"), dtype=float)
    _require_variation(outcome.name, y)
    return y.to_numpy(copy=True)


def _require_variation(name: str, values: Column) -> None:
    if (values == values.iloc[0]).all():
        raise InputError(
            f"The outcome {name!r} has the same value in all {len(values):,} selected rows."
        )
