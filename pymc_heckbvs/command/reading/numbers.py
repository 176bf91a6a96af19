"""Read a grid's columns of numbers, each in the notation that it or its file shows."""

import functools
from argparse import Namespace

import numpy as np
import pandas as pd

from pymc_heckbvs.command.reading import markers, notation
from pymc_heckbvs.command.reading.grids import HEAD, Grid
from pymc_heckbvs.design.table import Column
from pymc_heckbvs.design.text import is_number

LONGEST_CODE = 1e12  # a level's name shows twelve digits


class NumberReader:
    def __init__(self, grid: Grid, options: Namespace) -> None:
        self._grid, self._options = grid, options
        self._given_mark: str = options.decimal or notation.OTHER_MARK.get(options.thousands, "")

    def read(self, j: int, text: Column) -> tuple[Column, Column]:
        """Return the numbers, and the words that stand where some of them are blank."""
        written = notation.without_symbols(self._written(j, text))
        decimal = self._given_mark or self._decimal_mark(j, written)
        numbers = notation.parse(written, decimal, self._options.thousands or "")
        if j in self._grid.stored:
            numbers = numbers.fillna(pd.Series(self._grid.stored[j])).where(text.notna())
        words = text[numbers.isna() & text.notna()]
        for word in filter(is_number, words.unique()):
            cause = (
                f"which is no number if the decimal mark is {decimal!r}: thousands come in threes, "
                "and a column has one unit. Check --decimal and --thousands, or write C() around "
                "a factor."
            )
            raise self._grid.fault(j, text, word, cause)
        return self._finished(numbers), words

    def read_if_bare(self, j: int) -> Column | None:
        """A short cut for the usual column, which has no words, symbols or thousands marks."""
        cells, mark, doubtful = self._grid.columns[j], self._given_mark, ""
        if not mark:
            mark, doubtful = notation.evidence(cells[HEAD])
        if doubtful or mark == self._grid.separator or self._grid.stored:
            return None
        numbers = notation.parse_bare(cells, mark, markers.blanks(self._options))
        if numbers is None:
            return None
        return self._finished(pd.Series(numbers, self._grid.rows, copy=False))

    def _finished(self, numbers: Column) -> Column:
        numbers = markers.without_codes(numbers, self._options.na)
        parts = numbers.to_numpy()[HEAD], numbers.to_numpy()  # the first usually decides
        are_whole = all(((x == np.rint(x)) & (np.abs(x) < LONGEST_CODE)).all() for x in parts)
        return numbers.astype(np.int64) if are_whole else numbers

    def _written(self, j: int, text: Column) -> Column:
        """Blank the numbers that a sheet stores as such, which have no notation."""
        stored = self._grid.stored.get(j)
        return text if stored is None else text.where(np.isnan(stored[text.index]))

    def _decimal_mark(self, j: int, text: Column) -> str:
        mark, doubtful = notation.evidence(text)
        if mark == self._grid.separator == "," and "." in self._proved_marks:
            return "."  # so 1,2 is a list of answers, and no number
        if not doubtful:
            return mark or "."
        if mark := notation.settled_by_file(doubtful, self._proved_marks, self._grid.separator):
            return mark
        mark = "," if "," in doubtful else "."
        cause = f"which has two readings. Give --decimal '{mark}' or --thousands '{mark}'."
        raise self._grid.fault(j, text, doubtful, cause)

    @functools.cached_property
    def _proved_marks(self) -> set[str]:
        heads = (self._written(j, self._grid.text(j, HEAD)) for j in self._grid.named)
        return {notation.evidence(notation.without_symbols(text))[0] for text in heads} - {""}
