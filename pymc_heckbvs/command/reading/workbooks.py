"""Spreadsheets. Calamine reads them; the formulas' names tell which sheet is meant."""

import contextlib
import datetime
from argparse import Namespace
from collections.abc import Collection
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
)

from pymc_heckbvs.command.reading import grids
from pymc_heckbvs.command.reading.grids import Grid
from pymc_heckbvs.command.reading.needs import Needs
from pymc_heckbvs.support.errors import InputError, listed

_TIMES = (datetime.date, datetime.time, datetime.timedelta)


def read_sheet(file: IO[bytes], options: Namespace, needs: Needs, blanks: Collection[str]) -> Grid:
    with CalamineWorkbook.from_filelike(file) as book:
        rows = _rows(_sheet(book, _chosen(book, options, needs)))[options.skip_rows :]
    at = grids.header_among([list(map(_text, row)) for row in rows[: grids.TOP]], needs)
    names = grids.names_in(list(map(_text, rows[at])), needs, "Check --sheet and --skip-rows.")
    cells = np.array(rows[at + 1 :], dtype=object).reshape(-1, len(names)).T
    columns = [pa.chunked_array([list(map(_text, column))], pa.string()) for column in cells]
    stored = {
        j: np.array([cell if type(cell) in (int, float) else np.nan for cell in column], float)
        for j, column in enumerate(cells)
    }
    first_line = options.skip_rows + at + 2
    grid = Grid(names, columns, pd.RangeIndex(cells.shape[1]), first_line, stored=stored)
    grids.keep_data_rows(grid, blanks)
    for j in grid.named:
        if needs.uses(names[j]) and names[j] not in needs.factors:
            _require_no_dates(grid, j, cells[j])
    return grid


def _chosen(book: CalamineWorkbook, options: Namespace, needs: Needs) -> str:
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if options.sheet not in (None, *names):
        raise InputError(f"it has no sheet {options.sheet!r}, only {listed(names)}.")
    if options.sheet or len(names) == 1:
        return options.sheet or names[0]

    def merit(name: str) -> int:
        top = _rows(_sheet(book, name), options.skip_rows + grids.TOP)
        return max((needs.count_in(map(_text, row)) for row in top), default=-1)

    merits = {name: merit(name) for name in names}
    best = [name for name in names if merits[name] == max(merits.values())]
    if len(best) > 1:
        raise InputError(f"it has the sheets {listed(best)}. Choose one with --sheet.")
    return best[0]


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # in .ods
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _rows(sheet: CalamineSheet, most: int | None = None) -> list[list[Any]]:
    """Return the cells from A1 on. A cell that is merged down several rows is in each of them."""
    grids.require_small_file(most or sheet.total_height, sheet.total_width + 1)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True)
    with contextlib.suppress(MergedCellsNotSupported):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _require_no_dates(grid: Grid, j: int, cells: Any) -> None:
    for row in grid.rows:
        if isinstance(cells[row], _TIMES):
            raise InputError(
                f"the column {grid.names[j]!r} holds a date or time in {grid.place(row, j)}. Turn "
                "it into a number, such as years, or leave the column out."
            )
