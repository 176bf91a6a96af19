"""How a column writes its numbers: the decimal mark, the thousands, a currency or a percent."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pymc_heckbvs.design.table import Column
from pymc_heckbvs.support.arrays import Floats

OTHER_MARK = {".": ",", ",": "."}
_SPACES = " \u00a0\u2009\u202f"
_SAMPLE = 200


def sample_of(text: Column) -> Column:
    return text.iloc[:: len(text) // _SAMPLE + 1]


def _pattern(decimal: str, thousands: str = "") -> str:
    point, marks = re.escape(decimal), re.escape(_group_marks(decimal, thousands))
    whole = rf"[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+|[0-9]+"
    return rf"[-+]?(?:(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"


def _group_marks(decimal: str, thousands: str) -> str:
    return (thousands or OTHER_MARK.get(decimal, "") + "'’") + _SPACES


_FITS = {mark: re.compile(_pattern(mark)).fullmatch for mark in OTHER_MARK}


def _marked(cells: Column | pa.ChunkedArray) -> list[str]:
    """Return some of the cells that have a point or a comma, however rare they are."""
    cells = pa.chunked_array(cells)
    marked = cells.filter(pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ",")))
    some = marked.take(np.arange(0, len(marked), len(marked) // _SAMPLE + 1))
    return [cell.strip() for cell in some.to_pylist()]


def evidence(cells: Column | pa.ChunkedArray) -> tuple[str, str]:
    """Return the decimal mark that the cells prove, or else a cell such as 1.234 that fits both."""
    proofs: Counter[str] = Counter()
    doubtful = []
    for cell in _marked(cells):
        marks = [mark for mark, fits in _FITS.items() if fits(cell)]
        proofs.update(marks if len(marks) == 1 else ())
        doubtful += [cell] * (len(marks) == 2)
    for mark, count in proofs.most_common(1):
        # One mistyped 2,5 must not turn a column of 1.234 into thousands.
        if count > sum(mark not in cell for cell in doubtful):
            return mark, ""
    return "", next(iter(doubtful), "")


def settled_by_file(doubtful: str, proved: Collection[str], separator: str) -> str:
    """Return the decimal mark for a cell such as 1.234, from those that other columns prove."""
    if separator == ",":  # where decimal commas are rare
        return "." if "." in proved or ("." in doubtful and not proved) else ""
    if not proved:  # spreadsheets write semicolons where the comma is the decimal mark
        return "." if "." in doubtful and separator not in (";", "") else ""
    return next(iter(proved)) if len(proved) == 1 else ""


def without_symbols(text: Column) -> Column:
    """Drop a column's one currency, and write its minus signs and percentages plainly."""
    seen = "".join(sample_of(text).dropna())
    if "−" in seen:
        text = text.str.replace("−", "-")
    if currency := re.search("[$€£¥₹]", seen):
        symbol = rf"[{_SPACES}]*[{currency[0]}][{_SPACES}]*"
        amounts = text.str.replace(symbol, "", regex=True).str.replace(
            r"^\((.*)\)$", r"-\1", regex=True
        )
        text = text.mask(text.str.contains(r"\d"), amounts)
    elif "%" in seen and (text.str.endswith("%") == text.str.contains(r"\d")).all():
        text = text.str.replace(rf"[{_SPACES}]*%$", "e-2", regex=True)
    return text


def parse(text: Column, decimal: str, thousands: str = "") -> Column:
    """Return floats, with NaN for each cell that is not a number in this notation."""
    plain = text.where(text.str.fullmatch(_pattern(decimal, thousands)))
    plain = plain.str.replace(f"[{re.escape(_group_marks(decimal, thousands))}]", "", regex=True)
    numbers = pa.array(plain.str.replace(decimal, ".")).cast(pa.float64())
    return pd.Series(np.asarray(numbers), text.index, name=text.name)


def parse_bare(cells: pa.ChunkedArray, decimal: str, blanks: Collection[str]) -> Floats | None:
    """Read a column of bare numbers and blanks in small pieces; give None for any other column.

    Without a `decimal` mark the numbers must be whole.
    """
    markers, kind = pa.array(list(blanks)), pa.float64() if decimal else pa.int64()

    def tidied(chunk: pa.Array) -> pa.Array:
        chunk = pc.ascii_trim_whitespace(chunk)
        return pc.if_else(pc.is_in(chunk, markers), None, chunk)

    numbers, start = np.empty(len(cells)), 0
    is_tidy = not any("," in marker for marker in blanks)  # 99,9 is matched only as text
    for chunk in cells.chunks:
        piece = _cast(chunk, decimal, kind) if is_tidy else None
        is_tidy = piece is not None
        if not is_tidy and (piece := _cast(tidied(chunk), decimal, kind)) is None:
            return None
        numbers[start : start + len(chunk)] = np.asarray(piece)
        start += len(chunk)
    return numbers


def _cast(cells: pa.Array, decimal: str, kind: pa.DataType) -> pa.Array | None:
    try:
        return _with_points(cells, decimal).cast(kind)
    except pa.ArrowInvalid:
        return None


def _with_points(cells: pa.Array, decimal: str) -> pa.Array:
    """Swap the marks in the column's bytes, which is five times as fast as cell by cell."""
    if decimal in ("", "."):
        return cells
    swap = bytes.maketrans(f".{decimal}".encode(), f"{decimal}.".encode())
    *layout, characters = cells.buffers()
    buffers = [*layout, pa.py_buffer(bytes(characters or b"").translate(swap))]
    return pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)
