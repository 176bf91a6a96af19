"""Read a grid's columns of labels, among which NA may be a blank or a level."""

import functools
import re
import unicodedata
from argparse import Namespace
from collections.abc import Collection

from pymc_heckbvs.command.reading import markers
from pymc_heckbvs.command.reading.grids import HEAD, Grid
from pymc_heckbvs.command.reading.needs import Needs
from pymc_heckbvs.design.table import Column
from pymc_heckbvs.design.text import looks_numeric

_CODE = re.compile(r"(?!YES$|NO$)[A-Z]{2,5}")


class LabelReader:
    def __init__(self, grid: Grid, options: Namespace, needs: Needs) -> None:
        self._grid, self._options, self._needs = grid, options, needs

    def read(self, j: int, text: Column) -> Column:
        name, cells = self._grid.names[j], set(text.unique().dropna())
        blanks = markers.blanks_among_labels(self._options, self._needs.earlier(name).unique())
        if "NA" in cells & blanks and self._na_is_a_level(j, text, cells - blanks):
            blanks.remove("NA")
        text = text.mask(text.isin(blanks))
        self._grid.require_no_error_cells(j, text)
        labels = {cell: unicodedata.normalize("NFC", cell) for cell in cells - blanks}
        if are_truth_values(labels) and not self._needs.had_labels(name):
            return text.map({cell: cell.lower() == "true" for cell in labels})
        return text if all(cell == labels[cell] for cell in labels) else text.map(labels)

    def _na_is_a_level(self, j: int, text: Column, labels: Collection[str]) -> bool:
        """Among codes, NA may be North America or Namibia. Among other labels it is R's blank."""
        name, saved = self._grid.names[j], self._needs.saved
        if "NA" in self._options.na or (name in saved and saved[name].hasnans):
            return False
        labels = {*labels, *map(str, self._needs.earlier(name).unique())}
        codes = list(filter(_CODE.fullmatch, labels))
        are_codes = 2 * len(codes) > len(labels)
        if not (are_codes or (codes and self._has_other_blanks)):
            return False
        if are_codes and max(map(len, codes)) == 2 and self._has_other_blanks:
            return True
        cause = "among other codes. Give --no-default-na if it is a level, or --na NA if a blank."
        raise self._grid.fault(j, text, "NA", cause)

    @functools.cached_property
    def _has_other_blanks(self) -> bool:
        """Whether the file has blank numbers, and writes none of them as NA."""
        spellings: set[str] = set()
        for j in self._grid.named:
            text = self._grid.text(j, HEAD)
            is_blank = text.isin(markers.DEFAULTS)
            if is_blank.any() and looks_numeric(text[~is_blank]):
                spellings.update(text[is_blank])
        return bool(spellings) and "NA" not in spellings


def are_truth_values(labels: Collection[str]) -> bool:
    return len(labels) > 0 and all(label.lower() in ("true", "false") for label in labels)
