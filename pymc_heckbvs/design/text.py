"""Recognise columns of numbers that arrived as text, and say what kept them from being numbers."""

import re

import pandas as pd
from pandas.api import types

from pymc_heckbvs.design.table import Column, describe_rows
from pymc_heckbvs.support.errors import CellError

# Also with a currency, a decimal comma, thousands marks, a percent sign or accountants' brackets.
_SPACE = " \u00a0\u202f"
_NUMBER = rf"[{_SPACE}(+\-−$€£]*[.,]?\d[\d.,'’{_SPACE}]*(?:[eE][-+]?\d+)?[{_SPACE}%$€£)]*"


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number, in any notation."""
    return re.fullmatch(_NUMBER, cell) is not None


def looks_numeric(column: Column) -> bool:
    """Whether most cells, or most distinct values, look like numbers."""
    counts = column.value_counts()
    numbers = counts[counts.index.astype(str).str.fullmatch(_NUMBER)]
    return bool(2 * len(numbers) > len(counts) or 2 * numbers.sum() > counts.sum())


def as_numbers(column: Column) -> Column:
    """Convert a column if every cell that is not blank is a number, and otherwise leave it."""
    if types.is_numeric_dtype(column):
        return column
    numbers = pd.to_numeric(column.astype(object), errors="coerce")
    return numbers if numbers.count() == column.count() else column


def not_numbers(
    column: Column, cell: str | None = None, cause: str = "which is not a number", advice: str = ""
) -> CellError:
    """Blame `cell`; by default a word if there is one, or else an oddly written number."""
    text = column.astype(object).where(column.notna(), "0").astype(str)
    if cell is None:
        stray = text[pd.to_numeric(text, errors="coerce").isna()]
        if stray.empty:
            return CellError(f"The column {column.name!r} holds numbers stored as text.{advice}")
        cell = stray.iloc[stray.str.fullmatch(_NUMBER).to_numpy().argmin()]
    where = describe_rows((text == cell).to_numpy())
    return CellError(
        f"The column {column.name!r} holds {cell!r} in {where}, {cause}.{advice}", cell
    )
