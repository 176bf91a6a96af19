"""Find the rows that lack a cell which the model needs, and refuse, drop or fill them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from pymc_heckbvs.design.table import describe_rows
from pymc_heckbvs.support.arrays import Mask
from pymc_heckbvs.support.errors import InputError, listed

CHOICES = ("integrate", "drop", "raise")


class Blanks(NamedTuple):
    """The rows in which a column is needed but blank."""

    role: str
    column: str
    rows: Mask


def find_blanks(table: pd.DataFrame, names: Iterable[str], rows: Mask, role: str) -> list[Blanks]:
    # Column by column, since the table may yet prove too large to copy.
    found = (Blanks(role, name, table[name].isna().to_numpy() & rows) for name in names)
    return [blanks for blanks in found if blanks.rows.any()]


def require_seen_in_both_groups(found: list[Blanks], selected: Mask) -> None:
    """Neither filling in nor dropping helps if a selection covariate's blanks are the selection."""
    for group, rows in (("unselected", ~selected), ("selected", selected)):
        if names := [blanks.column for blanks in found if rows.any() and blanks.rows[rows].all()]:
            raise InputError(
                f"Every {group} row is blank in {listed(names)}, which therefore cannot explain "
                "selection. Leave that out of the selection formula."
            )


def complete_rows(found: list[Blanks], n_rows: int, missing: str) -> Mask:
    kept = np.ones(n_rows, dtype=bool)
    for blanks in found:
        kept &= ~blanks.rows
    if found and missing != "drop":
        role, column, rows = found[0]
        others = list(dict.fromkeys(other.column for other in found if other.column != column))
        raise InputError(
            f"The {role} {column!r} is blank in {describe_rows(rows)}."
            + f" There are blanks in {listed(others)} too." * bool(others)
            + f" Fill them in, or pass missing='drop' to use the {kept.sum():,} complete rows "
            f"of {n_rows:,}."
        )
    if not kept.any():
        worst = max(found, key=lambda blanks: blanks.rows.sum())
        raise InputError(
            f"No row is complete: the {worst.role} {worst.column!r} alone is blank in "
            f"{describe_rows(worst.rows)}."
        )
    return kept


def with_stand_ins(part: pd.DataFrame) -> pd.DataFrame:
    """Fill blanks with evenly spread quantiles, which keeps each column's levels and scale."""
    part = part.copy(deep=False)
    for name in part.columns[part.isna().any()]:
        blank, known = part[name].isna().to_numpy(), part[name].dropna().sort_values().array
        if len(known) == 0:
            raise InputError(f"The column {name!r} is blank in every row that needs it.")
        ranks = (np.random.default_rng(0).permutation(blank.sum()) + 0.5) / blank.sum()
        filled = part[name].array.copy()
        filled[blank] = known[(ranks * len(known)).astype(int)]
        part[name] = filled
    return part
