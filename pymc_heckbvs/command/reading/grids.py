"""The cells of a text file or a sheet, and which of their rows are names, data or remarks."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pymc_heckbvs.command.reading.markers import DEFAULTS
from pymc_heckbvs.command.reading.needs import Needs
from pymc_heckbvs.design import limits
from pymc_heckbvs.design.table import Column
from pymc_heckbvs.design.text import is_number, looks_numeric
from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.errors import InputError, nearest

TOP = 100  # rows among which the names are sought
HEAD = slice(5000)  # the rows that show a file's habits
PADDING = " \t\n\r\0\x1a\u00a0\u200b\u202f\u3000\ufeff"
_ERROR_CELL = re.compile(r"#\S+[!?]|#{3,}|Err:\d+")  # #DIV/0!, in any language
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)


@dataclass
class Grid:
    """It is changed in place, a column at a time, since a copy would double the memory."""

    names: list[str]  # a column without one holds row labels, as R and pandas write them
    columns: list[pa.ChunkedArray]  # of text
    rows: pd.Index  # counted from 0 under the names
    first_line: int  # the file's number for row 0
    separator: str = ""  # a sheet has none
    stored: dict[int, Floats] = field(default_factory=dict)  # by row, a sheet's true numbers

    @property
    def named(self) -> list[int]:
        return [j for j, name in enumerate(self.names) if name]

    def text(self, j: int, part: slice = slice(None)) -> Column:
        cells = pc.utf8_trim(self.columns[j][part], PADDING)
        return pd.Series(pd.array(cells, "str"), self.rows[part], name=self.names[j], copy=False)

    def cells(self, position: int) -> list[str]:
        return [(self.columns[j][position].as_py() or "").strip(PADDING) for j in self.named]

    def place(self, row: int, j: int | None = None) -> str:
        line = self.first_line + row
        if self.separator:
            return f"line {line}"
        return f"row {line}" if j is None else f"cell {_letters(j)}{line}"

    def fault(self, j: int, text: Column, cell: str, cause: str) -> InputError:
        where = self.place((text == cell).idxmax(), j)
        return InputError(f"the column {self.names[j]!r} holds {cell!r} in {where}, {cause}")

    def require_no_error_cells(self, j: int, text: Column) -> None:
        for cell in filter(_ERROR_CELL.fullmatch, text.unique().dropna()):
            cause = f"a spreadsheet's error. Correct it, or give --na '{cell}' if it marks a blank."
            raise self.fault(j, text, cell, cause)

    def drop(self, positions: Sequence[int]) -> None:
        is_kept = np.ones(len(self.rows), dtype=bool)
        is_kept[list(positions)] = False
        n_kept = int(is_kept.sum())
        has_gaps = not is_kept[:n_kept].all()
        for j, column in enumerate(self.columns):
            self.columns[j] = column.filter(is_kept) if has_gaps else column[:n_kept]
        self.rows = self.rows[is_kept] if has_gaps else self.rows[:n_kept]


def _letters(j: int) -> str:
    return (_letters(j // 26 - 1) if j >= 26 else "") + chr(ord("A") + j % 26)


def header_among(rows: Sequence[Sequence[str]], needs: Needs) -> int:
    """Find the row with most of the formulas' names; failing that, the first that is not empty."""

    def merit(k: int) -> tuple[int, ...]:
        cells = {cell.strip(PADDING) for cell in rows[k]} - {""}
        if not (found := needs.count_in(cells)):
            return 0, bool(cells)
        # A title may have a name or two in it, and so may a row of data.
        return found, len(cells & needs.names), len(cells) - 2 * sum(map(is_number, cells))

    best = max(range(len(rows)), key=merit, default=None)
    if best is None or not any(merit(best)):
        raise InputError("it is empty, or --skip-rows leaves nothing.")
    return best


def names_in(header: Sequence[str], needs: Needs, advice: str) -> list[str]:
    names = [cell.strip(PADDING) for cell in header]
    if needs.names and not needs.count_in(names):
        name, shown = min(needs.names), " ".join(filter(None, names))[:60]
        raise InputError(
            f"none of its first rows has a name that the formulas use, such as {name!r}."
            f"{nearest(name, names)} It begins with {shown!r}. {advice}"
        )
    return needs.spelled(names)


def require_small_file(n_rows: int, n_columns: int) -> None:
    limits.require_small_table(0, n_columns)
    most = min(limits.MAX_ROWS, limits.MAX_CELLS // max(n_columns, 1))
    if n_rows > most:
        raise InputError(f"it has over {most:,} rows, the limit for {n_columns:,} columns.")


def keep_data_rows(grid: Grid, blanks: Collection[str]) -> None:
    """Drop empty rows, units under the names, and notes under the data."""
    grid.drop(_empty(grid, blanks))
    while len(grid.rows) > 1 and _is_units(grid, blanks):
        grid.drop([0])
    grid.drop(_notes(grid))
    _require_no_total(grid)


def _empty(grid: Grid, blanks: Collection[str]) -> list[int]:
    is_empty, markers = np.ones(len(grid.rows), bool), pa.array([None, *blanks], pa.string())
    for j in grid.named:
        cells = grid.columns[j] if is_empty.all() else grid.columns[j].filter(is_empty)
        is_empty[is_empty] = np.asarray(pc.is_in(pc.utf8_trim(cells, PADDING), markers))
        if not is_empty.any():
            break
    return list(np.flatnonzero(is_empty))


def _is_units(grid: Grid, blanks: Collection[str]) -> bool:
    """Whether the first row has no number, and words above numbers that never come again."""
    cells = grid.cells(0)
    if any(is_number(cell.lstrip("<>≤≥=~")) or _ERROR_CELL.fullmatch(cell) for cell in cells):
        return False
    above_numbers = []
    for j, cell in zip(grid.named, cells, strict=True):
        below = grid.text(j, HEAD).iloc[1:]
        if cell and (below == cell).any():
            return False
        if cell not in {*blanks, *DEFAULTS} and looks_numeric(below[~below.isin(DEFAULTS)]):
            above_numbers.append(cell)
    return len(above_numbers) >= min(2, sum(map(bool, cells)))


def _notes(grid: Grid) -> range:
    """Find last rows that hold one remark each, after a gap or where a number would belong."""
    end = start = len(grid.rows)
    has_prose = False
    for position in range(end - 1, max(end - TOP, 0), -1):
        first, *others = grid.cells(position)
        if not others or any(others) or is_number(first):
            break
        has_prose |= " " in first
        follows_gap = has_prose and grid.rows[position] > grid.rows[position - 1] + 1
        if follows_gap or looks_numeric(grid.text(grid.named[0], HEAD).iloc[:position]):
            start = position
    return range(start, end)


def _require_no_total(grid: Grid) -> None:
    last = grid.cells(len(grid.rows) - 1) if len(grid.rows) > 1 else []
    for j, cell in zip(grid.named, last, strict=False):
        if _TOTAL.fullmatch(cell) and (grid.text(j) == cell).sum() == 1:
            raise InputError(
                f"{grid.place(grid.rows[-1])} says {cell!r}, so it seems to sum up the others. "
                "Delete it, or move it up if it is data."
            )
