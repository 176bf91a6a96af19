"""The user's table, reduced to plain floats and categories on the rows that matter."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from pymc_heckbvs.arrays import Mask
from pymc_heckbvs.errors import InputError

MAX_LEVELS = 1000


def as_table(data: Any) -> pd.DataFrame:
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"data must be a pandas DataFrame, not {type(data).__name__}.")
    if len(data) == 0:
        raise InputError("The data have no rows.")
    table = data.rename(columns=str)
    if table.columns.has_duplicates:
        raise InputError(
            f"The data have two columns named {table.columns[table.columns.duplicated()][0]!r}."
        )
    return table


def describe_rows(faulty: Mask, rows: Mask) -> str:
    """Count the `faulty` among `rows`, and give the first one's position in the table."""
    count, first = int(faulty.sum()), np.flatnonzero(rows)[faulty.argmax()] + 1
    return f"row {first}" if count == 1 else f"{count:,} rows (the first is row {first})"


def require_complete(column: "pd.Series[Any]", rows: Mask, role: str) -> None:
    blank = column.isna().to_numpy()
    if blank.any():
        raise InputError(
            f"The {role} {column.name!r} is blank in {describe_rows(blank, rows)}. "
            "Fill in the blanks or remove those rows."
        )


def plain_columns(
    table: pd.DataFrame, names: Collection[str], rows: Mask, role: str
) -> pd.DataFrame:
    """Return the named columns on `rows`. They must be complete there."""
    part = table[list(names)] if rows.all() else table.loc[rows, list(names)]
    columns = {}
    for name, column in part.items():
        require_complete(column, rows, role)
        columns[name] = _plain(column)
    return pd.DataFrame(columns, index=pd.RangeIndex(int(rows.sum())), copy=False)


def _plain(column: "pd.Series[Any]") -> Any:
    column = column.infer_objects()
    if types.is_numeric_dtype(column):
        return column.to_numpy(dtype=bool if types.is_bool_dtype(column) else float)
    if types.is_datetime64_any_dtype(column) or types.is_timedelta64_dtype(column):
        raise InputError(
            f"The column {column.name!r} holds dates or times. Turn it into a number, such "
            "as years."
        )
    return pd.Categorical(column).remove_unused_categories()


def require_numbers(column: "pd.Series[Any]", advice: str = "") -> None:
    """Refuse a column of text, quoting a cell that is not a number."""
    if types.is_numeric_dtype(column):
        return
    text = column.astype(str)
    stray = text[pd.to_numeric(text, errors="coerce").isna()]
    cause = (
        f"holds {stray.iloc[0]!r}, which is not a number"
        if len(stray)
        else "holds numbers stored as text"
    )
    raise InputError(f"The column {column.name!r} {cause}.{advice}")


def require_genuine_factor(column: "pd.Series[Any]") -> None:
    """Refuse text that is really a column of numbers, or a label for each row."""
    text = column.astype(str)
    if text.str.fullmatch(r"\s*[-+$€£]?\d[\d.,' ]*(?:[eE][-+]?\d+)?%?\s*").mean() > 0.5:
        require_numbers(text, f" Convert it, or write C({column.name}) if it is a factor.")
    levels = text.nunique()
    if levels > min(MAX_LEVELS, len(text) // 2):
        raise InputError(
            f"The column {column.name!r} has {levels:,} levels in {len(text):,} rows, so it looks "
            "like an identifier. Leave it out of the formula."
        )
