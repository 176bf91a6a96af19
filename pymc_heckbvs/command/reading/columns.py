"""Decide whether each column of a grid that the formulas use is numbers or labels."""

from argparse import Namespace

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from pymc_heckbvs.command.reading import markers, notation
from pymc_heckbvs.command.reading.grids import HEAD, Grid
from pymc_heckbvs.command.reading.labels import LabelReader, are_truth_values
from pymc_heckbvs.command.reading.needs import Needs
from pymc_heckbvs.command.reading.numbers import LONGEST_CODE, NumberReader
from pymc_heckbvs.design.table import Column
from pymc_heckbvs.design.text import looks_numeric
from pymc_heckbvs.support.errors import InputError


class Columns:
    def __init__(self, grid: Grid, options: Namespace, needs: Needs) -> None:
        self._grid, self._needs, self._blanks = grid, needs, markers.blanks(options)
        self._numbers, self._labels = NumberReader(grid, options), LabelReader(grid, options, needs)

    def table(self) -> pd.DataFrame:
        """An unused column is left blank. Its name stays, to be suggested for a mistyped one."""
        grid = self._grid
        table = dict.fromkeys(filter(None, grid.names), np.broadcast_to(np.nan, len(grid.rows)))
        for j in grid.named:
            if self._needs.uses(grid.names[j]):
                table[grid.names[j]] = self._column(j)
            grid.columns[j] = grid.columns[j][HEAD]  # frees the rest of the text
        return pd.DataFrame(table, grid.rows, copy=False)

    def _column(self, j: int) -> Column:
        name, needs = self._grid.names[j], self._needs
        if needs.had_labels(name):
            return self._labels.read(j, self._grid.text(j))
        if name not in needs.factors and (bare := self._numbers.read_if_bare(j)) is not None:
            return bare
        text = self._grid.text(j)
        filled = text.mask(text.isin(self._blanks))
        if needs.had_numbers(name) and not are_truth_values(filled.dropna().unique()):
            return self._as_saved(j, filled)
        if not _is_numeric(filled):
            return self._labels.read(j, text)
        return self._codes(j, filled) if name in needs.factors else self._with_words(j, filled)

    def _with_words(self, j: int, text: Column) -> Column:
        """Words stay among the numbers, since only the model knows whether it reads their rows."""
        numbers, words = self._numbers.read(j, text)
        if words.empty:
            return numbers
        if text[numbers.notna()].isin(self._needs.texts).any():
            return self._labels.read(j, text)
        if text.name not in self._needs.outcomes:
            self._grid.require_no_error_cells(j, words)
        return numbers.astype(object).fillna(words.astype(object))

    def _codes(self, j: int, text: Column) -> Column:
        """Codes under C() are numbers, unless that would merge some, such as 1.1 and 1.10."""
        try:
            codes = self._with_words(j, text)
        except InputError:  # they need not be well-formed numbers
            return self._labels.read(j, text)
        are_short = is_numeric_dtype(codes) and not (codes.abs() >= LONGEST_CODE).any()
        if are_short and not _merged(text, codes):
            return codes
        return self._labels.read(j, text.where(codes.notna()))

    def _as_saved(self, j: int, text: Column) -> Column:
        numbers = self._with_words(j, text)
        if text.name in self._needs.factors and (merged := _merged(text, numbers)):
            cause = "which is spelled in two ways, and the saved codes are numbers. Use one."
            raise self._grid.fault(j, text, merged, cause)
        return numbers


def _is_numeric(text: Column) -> bool:
    sample = notation.sample_of(text.dropna())
    return sample.empty or looks_numeric(sample)


def _merged(text: Column, numbers: Column) -> str:
    """Return a code that is the same number as another, if there is one."""
    distinct = text[numbers.notna()].drop_duplicates()
    return next(iter(distinct[numbers[distinct.index].duplicated()]), "")
