"""From the user's formulas and table to a design, with every check on the way."""

from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from pymc_heckbvs.design import blanks, limits, screening, sentinels
from pymc_heckbvs.design.blanks import Blanks, complete_rows, find_blanks
from pymc_heckbvs.design.cells import lay_out_cells, require_simple_terms
from pymc_heckbvs.design.design import Design
from pymc_heckbvs.design.equation import Covariates, build_equation
from pymc_heckbvs.design.formulas import TYPED, Reading
from pymc_heckbvs.design.formulas.beforehand import set_apart
from pymc_heckbvs.design.response import (
    Response,
    binary_outcomes,
    observed_outcomes,
    read_selection,
    require_both_groups,
)
from pymc_heckbvs.design.sides import Sides, read_sides
from pymc_heckbvs.design.sizes import require_within_limits
from pymc_heckbvs.design.table import Data, as_table, as_written, tidied
from pymc_heckbvs.design.text import as_numbers
from pymc_heckbvs.families import NORMAL, Family
from pymc_heckbvs.support.arrays import Mask
from pymc_heckbvs.support.errors import InputError, listed, require_choice

_FEWEST_OUTCOMES = 4


def build_design(
    outcome: str,
    selection: str | None,
    data: Data,
    missing: str,
    auxiliary: str | Iterable[str] = (),
    *,
    family: Family = NORMAL,
    real: float | Iterable[float] = (),
    reading: Reading = TYPED,
    screen: bool = True,
) -> Design:
    """Without `selection` the model is linear. Without `screen`, the table is taken as it is."""
    require_choice("missing", missing, blanks.CHOICES)
    table, real = as_table(data), sentinels.as_real_values(real)
    extras = (auxiliary,) if isinstance(auxiliary, str) else tuple(auxiliary)
    limits.require_small_table(*table.shape)
    sides = read_sides(outcome, selection, extras, table.columns, reading)
    variables = tuple(table.columns.intersection(sides.columns))
    is_new = screen and not reading.is_legacy
    table = as_written(table, sides.columns_in_calculations) if is_new else table
    table = tidied(table, variables) if screen else table
    indicator = None if sides.indicator is None else Response(sides.indicator, reading)
    texts = {"outcome": outcome, "selection": selection or "", "auxiliary": ""}
    table, response, covariates = _with_made_columns(table, sides, texts, indicator, reading)

    is_linear = selection is None
    if is_new and not (is_linear or indicator or family.is_binary):
        sentinels.require_no_stand_in_outcome(table[response.columns], real)
    rows = _rows_of(table, response, indicator, covariates, missing, is_linear)
    for side, own in rows.by_side if screen else ():
        screening.screen_covariates(table, side.formula, own)
    require_within_limits(table, rows.by_side)
    if is_new:
        on_rows = [(x, own) for side, own in rows.by_side for x in side.expressions]
        sentinels.require_no_codes(table, (response.expression, rows.selected), on_rows, real)
    y = (binary_outcomes if family.is_binary else observed_outcomes)(table, response, rows.selected)
    if rows.integrated and "blanks" not in family.features:
        raise InputError(
            f"family={family.name!r} cannot integrate over blank covariates, and there are some in "
            f"{listed(rows.integrated)}. missing='drop' removes their rows."
        )

    equations = {side.equation: build_equation(side, table, own) for side, own in rows.by_side}
    (x, *others), cells = equations.values(), None
    if rows.integrated:
        require_simple_terms([*others, x], rows.integrated)
        cells = lay_out_cells(table, y, rows.selected, [*others, x])
        del equations["auxiliary"]
    if screen:
        is_whole = table[x.coding.fitted.columns].notna().all(axis=1).to_numpy()
        of_x = (rows.selected & is_whole)[rows.by_side[0][1]]
        screening.require_noise(response.name, y[is_whole[rows.selected]], x, of_x)
    record = table, variables, rows.kept, rows.dropped, missing, extras, cells, family, reading
    return Design(equations, rows.selected[rows.kept], y, response.name, *record)


def _with_made_columns(
    table: pd.DataFrame,
    sides: Sides,
    texts: dict[str, str],
    indicator: Response | None,
    reading: Reading,
) -> tuple[pd.DataFrame, Response, list[Covariates]]:
    """Add the columns that are made beforehand. They never see an unselected row's outcome."""
    visible, larger = table.copy(deep=False), table.copy(deep=False)
    if indicator is not None and sides.columns_in_calculations:
        selected, _ = read_selection(table, indicator, Response(sides.response, reading))
        for name in sides.response.columns[:1]:
            visible[name] = as_numbers(table[name].where(selected))
    response, made = set_apart(sides.response, visible, reading)
    covariates = [
        Covariates(name, text, *set_apart(getattr(sides, name), visible, reading), reading)
        for name, text in texts.items()
    ]
    for own in (made, *(side.made for side in covariates)):
        for name, step in own.items():
            larger[name] = step.on(visible).array
    return larger, Response(response, reading), covariates


class _Rows(NamedTuple):
    """Masks over the whole table."""

    kept: Mask
    selected: Mask  # and kept
    by_side: list[tuple[Covariates, Mask]]  # the rows that each reads
    dropped: tuple[Blanks, ...]
    integrated: list[str]  # the columns whose blanks are


def _rows_of(
    table: pd.DataFrame,
    response: Response,
    indicator: Response | None,
    sides: list[Covariates],
    missing: str,
    is_linear: bool,
) -> _Rows:
    selected, found = read_selection(table, indicator, response)
    everyone = np.ones_like(selected)
    needs = [everyone if is_linear else selected, everyone, everyone]
    if not (is_linear and missing == "integrate"):
        role = "outcome" if is_linear else "selected rows' outcome"
        found += find_blanks(table, response.columns, needs[0], role)
    in_x, in_w, in_extras = (
        find_blanks(table, side.columns_of(table), own, f"{side.equation} covariate")
        for side, own in zip(sides, needs, strict=True)
    )
    blanks.require_seen_in_both_groups(in_w, selected)
    integrated = in_x + in_w + in_extras if missing == "integrate" and in_x + in_w else []
    found += [] if integrated else in_x + in_w
    kept = complete_rows(found, len(table), missing)
    selected = selected & kept
    if not is_linear:
        require_both_groups(table, selected, kept, indicator, response)
    elif selected.sum() < _FEWEST_OUTCOMES:
        raise InputError(f"Only {selected.sum()} rows have the outcome {response.name!r}.")
    is_used = True, not is_linear, bool(integrated)
    by_side = [
        (side, own & kept) for side, own in compress(zip(sides, needs, strict=True), is_used)
    ]
    names = list(dict.fromkeys(one.column for one in integrated))
    return _Rows(kept, selected, by_side, tuple(found), names)
