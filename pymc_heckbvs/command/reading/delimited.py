"""Text files. Arrow splits them into cells, at the separator that `csv` sees in the header."""

import csv
import io
import itertools
import re
from argparse import Namespace
from collections.abc import Buffer, Collection, Iterable, Iterator
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pymc_heckbvs.command.reading import grids
from pymc_heckbvs.command.reading.grids import Grid
from pymc_heckbvs.command.reading.needs import Needs
from pymc_heckbvs.support.errors import InputError

_SEPARATORS = "\t;,|"  # a name is likelier to hold a comma than a tab or a semicolon
_BLOCK = 1 << 19  # characters
_RECORD = re.compile(r'(?:(?<![^\s;,|"])"[^"]*"|[^\n])*+\n')  # a quoted name may span lines


def read_text(file: IO[bytes], options: Namespace, needs: Needs, blanks: Collection[str]) -> Grid:
    with io.TextIOWrapper(file, options.encoding or "utf-8") as text:
        top, header_line = _from_header(text, options, needs)
        separator = options.separator or _separator_of(top[0])
        most = _unpadded(top[0], separator).count(separator) + 1  # some may be in quotes
        grids.require_small_file(0, most)
        stream = io.BufferedReader(_Stream(_blocks("".join(top), text, separator, most)))
        columns = _split(stream, separator, most, header_line)
    header = [cell for column in columns if (cell := column[0].as_py()) is not None]
    names = grids.names_in(header, needs, "Check --separator, --encoding and --skip-rows.")
    names += [""] * (len(columns) - len(header))
    columns = [column[1:] for column in columns]
    grid = Grid(names, columns, pd.RangeIndex(len(columns[0])), header_line + 1, separator)
    _require_closed_quotes(grid, len(header))
    grids.keep_data_rows(grid, blanks)
    _align(grid, len(header))
    return grid


def _from_header(text: IO[str], options: Namespace, needs: Needs) -> tuple[list[str], int]:
    """Read the first lines. Return the header with those below it, and its line number."""
    top = "".join(itertools.islice(text, options.skip_rows, options.skip_rows + grids.TOP))
    records = _RECORD.findall(top.removeprefix("\ufeff").removesuffix("\n") + "\n")
    marks = re.compile(f'["\t{re.escape(options.separator or _SEPARATORS)}]')
    at = grids.header_among([marks.split(record) for record in records], needs)
    return records[at:], options.skip_rows + at + 1


def _separator_of(header: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(header, _SEPARATORS).delimiter
    except csv.Error:  # there is one name alone
        return "\t"


def _unpadded(lines: str, separator: str) -> str:
    """Drop the spaces that Arrow would take for empty cells, or that hide an opening quote."""
    if separator == " ":
        cells = re.compile(r'"[^"]*"(?:"[^"]*")*|[^ \t]+').findall
        return "\n".join(" ".join(cells(line)) or line for line in lines.split("\n"))
    if '"' in lines and ' "' in lines:
        return re.sub(f'({re.escape(separator)}) +"', r'\1"', lines)
    return lines


def _blocks(top: str, rest: IO[str], separator: str, width: int) -> Iterator[bytes]:
    lines, n_lines = top, 0
    while lines:
        n_lines += lines.count("\n")
        grids.require_small_file(n_lines - 1, width)  # a small file can unpack to any size
        yield _unpadded(lines, separator).encode()
        lines = rest.read(_BLOCK) + rest.readline()
    yield b"\n\n"  # an empty last row, unless a quotation mark swallows it


class _Stream(io.RawIOBase):
    """Blocks as a file, so that the whole text is never in memory."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._block = blocks, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        if size := self._block.readinto(buffer):
            return size
        self._block = io.BytesIO(next(self._blocks, b""))
        return self._block.readinto(buffer)


def _split(file: IO[bytes], separator: str, width: int, header_line: int) -> list[pa.ChunkedArray]:
    """Return the columns and a spare one, with null wherever a line has ended."""
    too_long = []

    def stop(row: pa.csv.InvalidRow) -> str:
        too_long.append(row)
        return "error"

    names = list(map(str, range(width + 1)))
    block_size = int(np.clip(2000 * width, _BLOCK, 16 * _BLOCK))  # some hundreds of rows at least
    try:
        table = pa.csv.read_csv(
            file,
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=block_size),
            pa.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                pad_short_rows=True,
                invalid_row_handler=stop,
            ),
            pa.csv.ConvertOptions(default_column_type=pa.string(), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        for row in too_long:
            raise _uneven(f"line {header_line + row.number - 1}", "more") from None
        if "straddl" in str(error):  # a cell of megabytes
            raise InputError("a quotation mark is never closed.") from None
        raise
    return list(table.columns)


def _require_closed_quotes(grid: Grid, width: int) -> None:
    """A stray quotation mark puts whole lines into one cell, up to the next one or the end."""
    for column in grid.columns:
        for row, cell in _with_line_breaks(column):
            n_lines = len(re.findall(r"\n+", cell))
            if row == grid.rows[-1] or 0 < cell.count(grid.separator) == n_lines * (width - 1):
                raise InputError(f"a quotation mark is never closed in {grid.place(row)}.")


def _with_line_breaks(column: pa.ChunkedArray) -> Iterable[tuple[int, str]]:
    if not any(b"\n" in bytes(chunk.buffers()[-1] or b"") for chunk in column.chunks):
        return ()  # found ten times as fast as cell by cell
    found = pc.match_substring(column, "\n")
    return zip(pc.indices_nonzero(found).to_pylist(), column.filter(found).to_pylist(), strict=True)


def _align(grid: Grid, width: int) -> None:
    """Require that all lines have equally many cells, and a name for each that is filled."""
    named = grid.named[-1] + 1
    counts = np.full(len(grid.rows), named - 1)
    for column in grid.columns[named - 1 :]:
        counts += np.asarray(column.is_valid())
    usual = max(np.bincount(counts, minlength=1).argmax(), named)
    is_spilled = np.zeros(len(counts), dtype=bool)
    for j in range(width, counts.max(initial=0)):
        is_spilled |= grid.text(j).str.len().gt(0).to_numpy()
    if usual == width + 1 and is_spilled.all() and grid.separator != "," and grid.text(0).is_unique:
        grid.names = ["", *grid.names[:-1]]  # R's write.table has no cell above its row labels
    elif is_spilled.any():
        raise _uneven(grid.place(grid.rows[is_spilled.argmax()]), "more")
    for k in np.flatnonzero(counts != usual)[:1]:
        raise _uneven(grid.place(grid.rows[k]), "more" if counts[k] > usual else "fewer")


def _uneven(line: str, kind: str) -> InputError:
    advice = {
        "more": "Check the --separator, and that cells which contain it are quoted.",
        "fewer": "If the file was cut off, save it again; otherwise complete or delete the line.",
    }
    return InputError(f"{line} has {kind} cells than the table has columns. {advice[kind]}")
