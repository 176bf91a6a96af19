"""Read the table that the command is given. pandas parses it; this explains any failure."""

import io
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from pymc_heckbvs.command.grids import Source, read_excel, read_text
from pymc_heckbvs.design import limits
from pymc_heckbvs.errors import InputError

_TYPES = {
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    ".dta": "stata",
}
_COMPRESSED = {".gz", ".bz2", ".xz", ".zip", ".zst"}
_FOREIGN = {".sav", ".sas7bdat", ".xpt", ".rds", ".rda", ".rdata", ".json", ".feather", ".pkl"}
_APPLIES_TO = {
    "separator": ("csv", "tsv"),
    "encoding": ("csv", "tsv"),
    "decimal": ("csv", "tsv", "excel"),
    "thousands": ("csv", "tsv", "excel"),
    "skip_rows": ("csv", "tsv", "excel"),
    "sheet": ("excel",),
    "no_value_labels": ("stata",),
}


def read_table(options: Namespace) -> pd.DataFrame:
    """Rows with nothing in them are left out, but the index still counts them."""
    name = "standard input" if options.file == "-" else options.file
    kind = options.type or _type_of(Path(options.file))
    for option, kinds in _APPLIES_TO.items():
        if getattr(options, option) and kind not in kinds:
            flag = f"--{option.replace('_', '-')}"
            raise InputError(f"{flag} does not apply to {name}, which is read as --type {kind}.")
    readers: dict[str, Callable[[Source, Namespace], pd.DataFrame]] = {
        "csv": partial(read_text, separator=options.separator or ","),
        "tsv": partial(read_text, separator=options.separator or "\t"),
        "excel": read_excel,
        "stata": _read_stata,
        "parquet": _read_parquet,
    }
    try:
        table = readers[kind](_source(options.file), options)
    except MemoryError:
        raise
    except Exception as error:  # each parser and decompressor has errors of its own
        raise InputError(f"Cannot read {name}: {_cause(error, kind, options)}") from None
    return table.dropna(how="all")


def _type_of(path: Path) -> str:
    suffixes = [suffix for suffix in map(str.lower, path.suffixes) if suffix not in _COMPRESSED]
    if suffixes and suffixes[-1] in _FOREIGN:
        raise InputError(f"Cannot read {path}. Export it as CSV, Stata, Excel or Parquet.")
    return _TYPES.get(suffixes[-1], "csv") if suffixes else "csv"


def _source(file: str) -> Source:
    path = Path(file).expanduser()
    if file != "-" and path.is_file():
        return lambda: path
    # A pipe can be read only once.
    return partial(io.BytesIO, sys.stdin.buffer.read() if file == "-" else path.read_bytes())


def _read_stata(source: Source, options: Namespace) -> pd.DataFrame:
    table = pd.read_stata(source(), convert_categoricals=not options.no_value_labels)
    for name in table.select_dtypes("category"):
        # With labels for only some values, such as -9 "refused", it may well be a number.
        if not all(isinstance(level, str) for level in table[name].cat.categories):
            table[name] = table[name].astype(object)
    return _without_markers(table, options.na)


def _read_parquet(source: Source, options: Namespace) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    about = read_metadata(source())  # a small file can unpack to any size
    limits.require_small_table(about.num_rows, about.num_columns)
    cells = about.num_rows * about.num_columns
    limits.require_at_most(limits.MAX_CELLS, cells, "it has", "cells", "Keep what you need.")
    table = pd.read_parquet(source())
    return _without_markers(table.reset_index(drop=not any(table.index.names)), options.na)


def _without_markers(table: pd.DataFrame, markers: list[str]) -> pd.DataFrame:
    codes = pd.to_numeric(pd.Series(markers), errors="coerce").dropna().tolist()
    return table.mask(table.isin([*markers, *codes])) if markers else table


def _cause(error: Exception, kind: str, options: Namespace) -> str:
    text = " ".join(str(error).split())
    match error:
        case InputError():
            return text
        case OSError(strerror=str(reason)):
            return f"{reason}."
        case UnicodeError() if kind in ("csv", "tsv"):
            return (
                f"it is not {options.encoding or 'UTF-8'} text. Give its --encoding, such as "
                "cp1252 or utf-16, or its --type if it is not text."
            )
        case pd.errors.EmptyDataError():
            return f"it is empty{' after --skip-rows' * bool(options.skip_rows)}."
        case pd.errors.ParserError() if "EOF inside string" in text:
            return "a quotation mark is never closed."
        case pd.errors.ParserError() | pd.errors.ParserWarning():
            line = re.search(r"in (line \d+)", text)
            return (
                f"{line[1] if line else 'a line'} has more cells than the first row has names. "
                "If a title comes first, give --skip-rows. Otherwise check the --separator, and "
                "that cells which contain it are quoted."
            )
        case ValueError() if repeated := re.search(r"for column (\S+) are not unique", text):
            return f"two values of {repeated[1]!r} share a label. Give --no-value-labels."
    return f"it is damaged, or not of --type {kind}. ({text[:200]})"


def option_for(cell: str) -> str:
    """Suggest how to read a file in which this cell kept a column from being numbers."""
    if re.fullmatch(r"-?[1-9]\d{0,2}([,.' ])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", cell):
        return " Check --decimal and --thousands."
    if re.fullmatch(r"-?\d*,\d+([eE][-+]?\d+)?", cell):
        return " For decimal commas, give --decimal ,"
    return (
        "" if not cell or re.search(r"\d", cell) else f" If it marks a blank, give --na '{cell}'."
    )
