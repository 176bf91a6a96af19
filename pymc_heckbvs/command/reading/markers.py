"""What marks a blank."""

import string
from argparse import Namespace
from collections.abc import Iterable, Sequence

import pandas as pd

from pymc_heckbvs.design.table import Column

# Not "None" or "null", which are often a factor's level.
DEFAULTS = frozenset(
    {"", ".", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL"}
    | {f".{letter}" for letter in string.ascii_lowercase}  # Stata's
)


def blanks(options: Namespace) -> set[str]:
    """The markers among numbers, where the usual ones can mean nothing else."""
    return {*DEFAULTS, *options.na}


def blanks_among_labels(options: Namespace, levels: Iterable[str]) -> set[str]:
    usual = set() if options.no_default_na else DEFAULTS.difference(levels)
    return {"", *usual, *options.na}


def without_codes(column: Column, markers: Sequence[str]) -> Column:
    """Blank the markers, as text and as numbers in the column's own precision."""
    if not markers:
        return column
    codes = pd.to_numeric(pd.Series(markers), errors="coerce").dropna()
    if pd.api.types.is_float_dtype(column):
        return column.mask(column.isin(codes.astype(column.dtype)))
    return column.mask(column.isin([*markers, *codes]))
