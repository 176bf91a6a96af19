"""The user's table, reduced to plain floats and categories on the rows that matter."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd
from pandas.api import types

from pymc_heckbvs.support.arrays import Mask
from pymc_heckbvs.support.errors import InputError, nearest


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


type Column = pd.Series[Any]
type Data = pd.DataFrame | ArrowStream | Mapping[str, Any]

_NUMBERS = {"decimal", "floating", "integer", "mixed-integer-float"}
_TIMES = {"date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64"}


def as_table(data: Data) -> pd.DataFrame:
    """Accept a pandas frame, a mapping of columns, or anything with Arrow's interface."""
    table = data if isinstance(data, pd.DataFrame) else _converted(data)
    if len(table) == 0:
        raise InputError("The data have no rows.")
    if isinstance(table.columns, pd.MultiIndex):
        raise InputError("The data have several rows of column names. Give each column one name.")
    table = table.rename(columns=str)
    if table.columns.has_duplicates:
        raise InputError(
            f"The data have two columns named {table.columns[table.columns.duplicated()][0]!r}."
        )
    return table


def _converted(data: Data) -> pd.DataFrame:
    import pyarrow as pa

    try:
        if isinstance(data, Mapping):
            return pd.DataFrame(data)
        if hasattr(data, "__arrow_c_stream__"):
            return _from_arrow(data)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(f"Cannot make a table of this {type(data).__name__}: {error}") from None
    raise InputError(
        f"data must be a pandas or Polars DataFrame or an Arrow table, not {type(data).__name__}."
        + " Call its collect() first." * hasattr(data, "collect")
    )


def _from_arrow(data: Any) -> pd.DataFrame:
    import pyarrow as pa

    def converted(column: Any) -> Column:
        try:
            return pa.chunked_array(column).to_pandas()
        except pa.ArrowException:  # a type that Arrow lacks, such as Int128
            return pd.Series(column.to_list(), dtype=object)

    if hasattr(data, "get_columns"):  # as a Polars frame has
        return pd.DataFrame({column.name: converted(column) for column in data.get_columns()})
    return pa.table(data).to_pandas()


def as_written(table: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """Widen single precision by way of its decimals, so that a stored 25.3 still equals 25.3."""
    table = table.copy(deep=False)
    for name in table.columns.intersection(list(names)):
        if str(table[name].dtype).lower().startswith(("float32", "float[")):
            single = table[name].to_numpy(np.float32, na_value=np.nan)
            codes, distinct = pd.factorize(single, use_na_sentinel=False)
            table[name] = distinct.astype(str).astype(float)[codes]
    return table


def tidied(table: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """Give these columns ordinary types, in which `isna` finds every kind of blank."""
    table = table.copy(deep=False)
    for name in table.columns.intersection(list(names)):
        if not (isinstance(table[name].dtype, np.dtype) and table[name].dtype.kind in "biuf"):
            table[name] = _tidy(table[name].reset_index(drop=True)).set_axis(table.index)
    return table


def _tidy(column: Column) -> Column:
    if isinstance(column.dtype, pd.ArrowDtype):
        import pyarrow as pa

        column = pa.array(column).to_pandas().rename(column.name)
    kind = types.infer_dtype(column)
    if kind in _NUMBERS:
        return pd.Series(column.to_numpy(float, na_value=np.nan))
    if kind == "boolean":
        return column.astype(object).where(column.notna(), None).infer_objects()
    try:
        cells = column.dropna().unique()
    except TypeError:
        cells = None
    if cells is None or kind == "complex":
        raise InputError(f"The column {column.name!r} holds neither real numbers nor labels.")
    empty = [cell for cell in cells if isinstance(cell, str) and not cell.strip()]
    return column.mask(column.isin(empty)) if empty else column


def stacked(earlier: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Add rows under a table, keeping its columns and its factors."""
    for name in earlier.columns.difference(rows.columns):
        raise InputError(f"The new rows have no column {name!r}.{nearest(name, rows.columns)}")
    factors = earlier.select_dtypes("category").columns
    parts = [
        part[earlier.columns].astype(dict.fromkeys(factors, object)) for part in (earlier, rows)
    ]
    table = pd.concat(parts, ignore_index=True)
    for name in factors:
        levels = earlier[name].cat.categories.union(table[name].dropna().unique(), sort=False)
        table[name] = pd.Categorical(table[name], levels)
    return table


def describe_rows(faulty: Mask, rows: Mask | None = None) -> str:
    """Count the `faulty`, which cover `rows`, and give the first one's position in the table."""
    count, first = int(faulty.sum()), int(faulty.argmax())
    position = 1 + (first if rows is None else np.flatnonzero(rows)[first])
    return f"row {position}" if count == 1 else f"{count:,} rows (the first is row {position})"


def describe_cells(part: pd.DataFrame, faulty: Mask) -> str:
    """Quote the first faulty row."""
    return " and ".join(
        f"{name} = {level_text(x.iloc[faulty.argmax()])}" for name, x in part.items()
    )


def require_complete(column: Column, rows: Mask, role: str) -> None:
    blank = column.isna().to_numpy()
    if blank.any():
        raise InputError(
            f"The {role} {column.name!r} is blank in {describe_rows(blank, rows)}. "
            "Fill in the blanks or remove those rows."
        )


def plain_columns(table: pd.DataFrame, names: Collection[str], rows: Mask) -> pd.DataFrame:
    """Return the named columns on `rows`, as floats, booleans and categories."""
    part = table[list(names)] if rows.all() else table.loc[rows, list(names)]
    columns = {name: _plain(column) for name, column in part.items()}
    return pd.DataFrame(columns, index=pd.RangeIndex(int(rows.sum())), copy=False)


def whole_columns(table: pd.DataFrame, names: Collection[str], as_numbers: bool) -> pd.DataFrame:
    """Return plain columns on all rows. Rows that no equation reads may hold text among numbers."""
    part = table[list(names)]
    for name in names if as_numbers else ():
        if part[name].dtype == object and types.infer_dtype(part[name]).startswith("mixed"):
            part[name] = pd.to_numeric(part[name], errors="coerce")
    return plain_columns(part, names, np.ones(len(table), dtype=bool))


def complete_columns(table: pd.DataFrame, names: Collection[str], as_numbers: bool) -> pd.DataFrame:
    """Likewise, on the rows where none of them is blank."""
    return whole_columns(table, names, as_numbers).dropna(ignore_index=True)


def _plain(column: Column) -> Any:
    column = column.infer_objects()
    if types.is_numeric_dtype(column):
        return column.to_numpy(dtype=bool if types.is_bool_dtype(column) else float)
    if (kind := types.infer_dtype(column)) in {"boolean", *_NUMBERS}:  # with blanks
        return column.to_numpy(dtype=float, na_value=np.nan)
    if kind in _TIMES:
        raise InputError(
            f"The column {column.name!r} holds dates or times. Turn it into a number, such "
            "as years, or leave it out."
        )
    return pd.Categorical(column).remove_unused_categories()


def level_text(level: object) -> str:
    return f"{level:.12g}" if isinstance(level, float) else str(level)
