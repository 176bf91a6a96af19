"""From the user's formulas and table to a design, with every check on the way."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.design import blanks, formulas, limits, screening, sentinels
from pymc_heckbvs.design.blanks import Blanks, complete_rows, find_blanks
from pymc_heckbvs.design.cells import Cells, lay_out_cells, require_simple_terms
from pymc_heckbvs.design.design import Design
from pymc_heckbvs.design.equation import Covariates, Equation, build_equation
from pymc_heckbvs.design.formulas import TYPED, Formula, Reading
from pymc_heckbvs.design.formulas.beforehand import set_apart
from pymc_heckbvs.design.response import (
    Response,
    binary_outcomes,
    observed_outcomes,
    read_selection,
    require_both_groups,
)
from pymc_heckbvs.design.sizes import require_within_limits
from pymc_heckbvs.design.table import Data, as_table, as_written, tidied
from pymc_heckbvs.errors import InputError, listed, require_choice
from pymc_heckbvs.families import NORMAL, Family

_FEWEST_OUTCOMES = 4


class Parsed(NamedTuple):
    """Both sides of each formula. None of their code has been run."""

    response: Formula
    indicator: Formula | None
    outcome: Formula
    selection: Formula
    auxiliary: Formula

    @property
    def expressions(self) -> list[formulas.Expression]:
        return [x for side in self if side is not None for x in side.expressions.values()]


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
    parsed = parse(outcome, selection, extras, table.columns, reading)
    variables = tuple(
        table.columns.intersection([c for x in parsed.expressions for c in x.columns])
    )
    if screen and not reading.is_legacy:
        table = as_written(
            table, [c for x in parsed.expressions if not x.is_column for c in x.columns]
        )
    table = tidied(table, variables) if screen else table
    table, response, sides = _with_made_columns(table, parsed, outcome, selection, reading)
    indicator = None if parsed.indicator is None else Response(parsed.indicator, reading)

    selected, found = read_selection(table, indicator, response)
    if screen and selection is not None and indicator is None and not family.is_binary:
        sentinels.require_no_stand_in_outcome(table[response.columns], real)
    everyone = np.ones_like(selected)
    rows = [everyone if selection is None else selected, everyone, everyone]  # of each side
    if selection is not None or missing != "integrate":
        role = "outcome" if selection is None else "selected rows' outcome"
        found += find_blanks(table, response.columns, rows[0], role)
    in_x, in_w, in_extras = (
        find_blanks(table, _columns_of(side, table), own, f"{side.equation} covariate")
        for side, own in zip(sides, rows, strict=True)
    )
    blanks.require_seen_in_both_groups(in_w, selected)
    integrated = in_x + in_w if missing == "integrate" else []
    found += [] if integrated else in_x + in_w
    kept = complete_rows(found, len(table), missing)
    selected, rows = selected & kept, [own & kept for own in rows]
    if selection is not None:
        require_both_groups(table, selected, kept, indicator, response)
    elif selected.sum() < _FEWEST_OUTCOMES:
        raise InputError(f"Only {selected.sum()} rows have the outcome {response.name!r}.")
    needed = list(zip(sides, rows, strict=True))[: 3 if integrated else 2]
    if screen:
        for side, own in needed:
            screening.screen_covariates(table, side.formula, own)
    require_within_limits(table, needed)
    if screen and not reading.is_legacy:
        sentinels.require_no_codes(table, [response.expression], selected, real)
        for side, own in needed:
            sentinels.require_no_codes(table, side.formula.expressions.values(), own, real)
    read_outcomes = binary_outcomes if family.is_binary else observed_outcomes
    y = read_outcomes(table, response, selected)
    if integrated and family != NORMAL:
        raise InputError(
            f"family={family.name!r} cannot integrate over blank covariates, and there are some in "
            f"{listed(list(dict.fromkeys(one.column for one in integrated)))}. missing='drop' "
            "removes their rows."
        )

    x, w, *extra = (build_equation(side, table, own) for side, own in needed)
    cells = (
        _cells(table, y, selected, [w, *extra, x], integrated + in_extras) if integrated else None
    )
    if screen:
        is_whole = table[sides[0].formula.columns].notna().all(axis=1).to_numpy()
        screening.require_noise(
            response.name, y[is_whole[selected]], x, (selected & is_whole)[rows[0]]
        )
    record = table, variables, kept, tuple(found), missing, extras, cells, family, reading
    return Design(x, w, selected[kept], y, response.name, *record)


def parse(
    outcome: str,
    selection: str | None,
    auxiliary: Iterable[str],
    columns: Collection[str],
    reading: Reading,
) -> Parsed:
    y_side, x_side = formulas.split(outcome, "outcome")
    s_side, w_side = ("", "1") if selection is None else formulas.split(selection, "selection")
    if not y_side:
        raise InputError(f"The outcome formula needs the outcome left of ~, as in 'y ~ {x_side}'.")
    if selection is not None and not selection.strip():
        raise InputError("The selection formula is empty. For an intercept alone, write '~ 1'.")
    response, indicator = (_left(side, columns, reading) for side in (y_side, s_side))
    assert response is not None
    left = [response] if indicator is None else [response, indicator]
    extra = formulas.parse_list(auxiliary, columns, reading)
    reserved = {column for side in (*left, extra) for column in side.columns}
    x, w = (formulas.parse(side, columns, reading, reserved) for side in (x_side, w_side))
    for equation, side, barred in (
        ("auxiliary", extra, left),
        ("outcome", x, [response]),
        ("selection", w, left),
    ):
        names = {expression.name for expression in side.expressions.values()}
        for name in names.intersection(one.terms[0].name for one in barred):
            raise InputError(
                f"{name!r} is on the left of a formula, so it cannot be among the {equation} "
                "covariates."
            )
    return Parsed(response, indicator, x, w, extra)


def _left(side: str, columns: Collection[str], reading: Reading) -> Formula | None:
    if not side:
        return None
    formula = formulas.parse(side, columns, reading)
    if len(formula.terms) != 1 or len(formula.terms[0].symbolic.factors) != 1:
        raise InputError(
            f"The left of a formula must be one column or expression, not {side!r}. Put a "
            "calculation inside I(), and a name that has spaces or is a number inside backticks."
        )
    return formula


def _with_made_columns(
    table: pd.DataFrame, parsed: Parsed, outcome: str, selection: str | None, reading: Reading
) -> tuple[pd.DataFrame, Response, list[Covariates]]:
    """The indicator needs none, since it is computed on all rows and may be so on blanks."""
    response, made = set_apart(parsed.response, table, reading)
    sides = [
        Covariates(equation, text, *set_apart(getattr(parsed, equation), table, reading), reading)
        for equation, text in (
            ("outcome", outcome),
            ("selection", selection or ""),
            ("auxiliary", ""),
        )
    ]
    larger = table.copy(deep=False)
    for own in (made, *(side.made for side in sides)):
        for name, step in own.items():
            larger[name] = step.on(table).array
    return larger, Response(response, reading), sides


def _columns_of(side: Covariates, table: pd.DataFrame) -> pd.Index:
    return table.columns.intersection(side.formula.columns)


def _cells(
    table: pd.DataFrame, y: Floats, seen: Mask, equations: list[Equation], found: list[Blanks]
) -> Cells | None:
    require_simple_terms(equations, list(dict.fromkeys(blanks.column for blanks in found)))
    return lay_out_cells(table, y, seen, equations)
