"""Text files and spreadsheets: untyped cells under a row of names."""

import re
import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

import pandas as pd
from pandas.api import types

from pymc_heckbvs.design import limits
from pymc_heckbvs.design.table import Column
from pymc_heckbvs.design.text import as_numbers, looks_numeric
from pymc_heckbvs.errors import InputError, listed

type Source = Callable[[], Path | IO[bytes]]

# pandas also reads "None" and "null" as blank, but they are often a factor's level.
_BLANKS = [".", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL"]
_SEPARATORS = {";": "';'", "\t": "tab", "|": "'|'", ",": "','"}


def read_text(source: Source, options: Namespace, separator: str) -> pd.DataFrame:
    def read(**more: object) -> pd.DataFrame:
        return pd.read_csv(
            source(),
            sep=separator,
            encoding=options.encoding,
            skipinitialspace=True,
            skip_blank_lines=options.job != "predict",  # whose output numbers the rows
            index_col=False,
            low_memory=False,
            **more,
        )

    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        return _read_grid(read, options, separator)


def read_excel(source: Source, options: Namespace) -> pd.DataFrame:
    # The reader's warnings are about how pandas calls it, not about the file.
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(source(), "calamine") as book:
        sheets, wanted = book.sheet_names, options.sheet
        if wanted is None and len(sheets) > 1:
            filled = [
                name for name in sheets if pd.read_excel(book, name, header=None, nrows=20).size
            ]
            if len(filled) > 1:
                raise InputError(f"it has the sheets {listed(filled)}. Choose one with --sheet.")
            sheets = filled or sheets
        if wanted not in (None, *sheets):
            raise InputError(f"it has no sheet {wanted!r}, only {listed(sheets)}.")
        return _read_grid(partial(pd.read_excel, book, wanted or sheets[0]), options)


def _read_grid(
    read: Callable[..., pd.DataFrame], options: Namespace, separator: str = ""
) -> pd.DataFrame:
    read = partial(read, skiprows=options.skip_rows, keep_default_na=False)
    # The names are read alone first, because pandas renames a repeated one without a word.
    names = [name.strip() for name in read(header=None, nrows=1, dtype=str).fillna("").values.flat]
    limits.require_small_table(0, len(names))
    _require_separator(names, separator)
    _require_names(names, fewest=1 if options.job == "predict" else 2)

    blanks = ["", *options.na, *([] if options.no_default_na else _BLANKS)]
    most_rows = min(limits.MAX_ROWS, limits.MAX_CELLS // len(names))
    marks = {"decimal": options.decimal or ".", "thousands": options.thousands}
    table = read(na_values=blanks, nrows=most_rows + 1, **marks)
    if len(table) > most_rows:
        raise InputError(f"it has over {most_rows:,} rows, the limit for {len(names):,} columns.")
    # A column without a name holds row labels, as R and pandas write them, or nothing.
    named = [k for k, name in enumerate(names) if name]
    if 2 * len(named) < table.notna().any().sum():
        raise _not_names(names)
    table = table.iloc[:, named].set_axis([names[k] for k in named], axis=1)
    for name in table:
        if types.is_string_dtype(table[name].dropna()):
            text = table[name].str.strip()
            table[name] = as_numbers(_in_plain_notation(text.mask(text.isin(blanks)), **marks))
    return table


def _require_separator(names: list[str], separator: str) -> None:
    for other, spelling in _SEPARATORS.items() if separator else ():
        if other != separator and "".join(names).count(other) >= len(names):
            raise InputError(
                f"its names seem to be separated by {other!r}. Give --separator {spelling}"
                + ", with --decimal , if it has decimal commas" * (other == ";")
                + "; or --skip-rows, if that line is a title."
            )


def _require_names(names: list[str], fewest: int) -> None:
    named = pd.Series([name for name in names if name], dtype=str)
    if len(named) < fewest or (looks_numeric(named) and named.str.contains(r"^-|\.").any()):
        raise _not_names(names)
    for name in named[named.duplicated()]:
        raise InputError(f"it has two columns named {name!r}. Rename one.")


def _not_names(names: list[str]) -> InputError:
    return InputError(
        f"its first row, {' '.join(filter(None, names))[:60]!r}, does not look like the columns' "
        "names. If a title comes first, give --skip-rows; otherwise check the --separator."
    )


def _in_plain_notation(text: Column, decimal: str, thousands: str | None) -> Column:
    """One word leaves a column's numbers as text, and so deaf to --decimal and --thousands."""
    if (decimal == "." and not thousands) or not looks_numeric(text):
        return text
    grouped = rf"(?:{re.escape(thousands)}\d{{3}})*" if thousands else ""
    is_number = text.str.fullmatch(rf"[-+]?\d*{grouped}(?:{re.escape(decimal)}\d+)?", na=False)
    misread = text[~is_number & text.str.fullmatch(r"[-+]?\d*\.\d+", na=False)]
    if len(misread):
        raise InputError(
            f"the column {text.name!r} holds {misread.iloc[0]!r}, but the decimal mark is given "
            f"as {decimal!r}. Check --decimal and --thousands."
        )
    plain = text.str.replace(thousands, "") if thousands else text
    return text.mask(is_number, plain.str.replace(decimal, "."))
