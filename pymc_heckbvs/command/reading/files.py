"""Open the file that the command is given, hand it to its reader, and explain any failure."""

import io
import re
import sys
import zipfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from compression import bz2, gzip, lzma, zstd
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd

from pymc_heckbvs.command.reading import markers
from pymc_heckbvs.command.reading.columns import Columns
from pymc_heckbvs.command.reading.delimited import read_text
from pymc_heckbvs.command.reading.needs import Needs
from pymc_heckbvs.command.reading.typed import read_parquet, read_stata
from pymc_heckbvs.command.reading.workbooks import read_sheet
from pymc_heckbvs.support.errors import InputError, listed

_TYPES = {
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    ".dta": "stata",
}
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


def read_table(options: Namespace, needs: Needs) -> pd.DataFrame:
    """Rows with nothing in them are left out, but the index still counts them."""
    name = "standard input" if options.file == "-" else options.file
    kind = options.type or _type_of(Path(options.file))
    for option, kinds in _APPLIES_TO.items():
        if getattr(options, option) and kind not in kinds:
            flag = f"--{option.replace('_', '-')}"
            raise InputError(f"{flag} does not apply to {name}, which is read as --type {kind}.")
    if options.decimal and options.decimal == options.thousands:
        raise InputError("--decimal and --thousands must differ.")
    try:
        with _opened(options.file) as file:
            return _read(file, kind, options, needs)
    except MemoryError:
        raise
    except Exception as error:  # each parser and decompressor has errors of its own
        raise InputError(f"Cannot read {name}: {_cause(error, kind, options)}") from None


def _type_of(path: Path) -> str:
    suffixes = [suffix for suffix in map(str.lower, path.suffixes) if suffix not in _UNPACKERS]
    if suffixes and suffixes[-1] in _FOREIGN:
        raise InputError(f"Cannot read {path}. Export it as CSV, Stata, Excel or Parquet.")
    return _TYPES.get(suffixes[-1], "csv") if suffixes else "csv"


@contextmanager
def _only_member(file: IO[bytes]) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(file) as archive:
        # macOS adds hidden files of its own.
        names = [name for name in archive.namelist() if not re.search(r"(^|/)\.|/$", name)]
        if len(names) != 1:
            raise InputError(f"it holds {listed(names) or 'nothing'}, not one file. Unpack it.")
        with archive.open(names[0]) as member:
            yield member


_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
    ".zip": _only_member,
}


@contextmanager
def _opened(name: str) -> Iterator[IO[bytes]]:
    path = Path(name).expanduser()
    with ExitStack() as stack:
        file: IO[bytes]
        if name != "-" and path.is_file():
            file = stack.enter_context(path.open("rb"))
        else:  # most readers cannot work on a pipe
            file = io.BytesIO(sys.stdin.buffer.read() if name == "-" else path.read_bytes())
        unpack = _UNPACKERS.get(path.suffix.lower())
        yield stack.enter_context(unpack(file)) if unpack else file


def _read(file: IO[bytes], kind: str, options: Namespace, needs: Needs) -> pd.DataFrame:
    if kind in ("stata", "parquet"):
        return (read_stata if kind == "stata" else read_parquet)(file, options, needs)
    blanks = markers.blanks_among_labels(options, needs.saved_levels)
    grid = (read_sheet if kind == "excel" else read_text)(file, options, needs, blanks)
    return Columns(grid, options, needs).table()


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
    return f"it is damaged, or not of --type {kind}. ({text[:200]})"


def option_for(cell: str, file: str) -> str:
    """Suggest how to read a file in which this cell kept a column from being numbers."""
    is_stata = ".dta" in file.lower()
    if not cell or (re.search(r"\d", cell) and cell[0] != "#" and not is_stata):
        return ""
    advice = f" If it marks a blank, give --na {cell!r}"
    return advice + "; if it labels a real value, --no-value-labels" * is_stata + "."
