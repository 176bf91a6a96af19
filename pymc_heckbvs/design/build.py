"""From the user's formulas and table to a design, with every check on the way."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from formulaic import SimpleFormula

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.design import blanks, formulas, limits, screening
from pymc_heckbvs.design.blanks import Blanks, complete_rows, find_blanks
from pymc_heckbvs.design.cells import Cells, lay_out_cells, require_simple_terms
from pymc_heckbvs.design.design import Design
from pymc_heckbvs.design.equation import Equation, build_equation
from pymc_heckbvs.design.response import (
    Response,
    binary_outcomes,
    observed_outcomes,
    read_selection,
    require_both_groups,
)
from pymc_heckbvs.design.table import Data, as_table, tidied
from pymc_heckbvs.errors import InputError, listed, require_choice
from pymc_heckbvs.families import NORMAL, Family

_FEWEST_OUTCOMES = 4


class _Covariates(NamedTuple):
    """The right side of a formula."""

    equation: str
    text: str  # the whole formula
    side: str
    parsed: SimpleFormula
    columns: list[str]


def build_design(
    outcome: str,
    selection: str | None,
    data: Data,
    missing: str,
    auxiliary: str | Iterable[str] = (),
    screen: bool = True,
    family: Family = NORMAL,
) -> Design:
    """Without `selection` the model is linear. Without `screen`, the table is taken as it is."""
    require_choice("missing", missing, blanks.CHOICES)
    table = as_table(data)
    extras = (auxiliary,) if isinstance(auxiliary, str) else tuple(auxiliary)
    response, indicator, sides = _parse(outcome, selection, extras, table, screen)
    used = {name for part in (response, indicator, *sides) if part for name in part.columns}
    table = tidied(table, used) if screen else table

    selected, found = read_selection(table, indicator, response)
    if screen and selection is not None and indicator is None and not family.is_binary:
        screening.require_no_sentinel(table[response.columns])
    everyone = np.ones_like(selected)
    rows = [everyone if selection is None else selected, everyone, everyone]  # of each side
    if selection is not None or missing != "integrate":
        role = "outcome" if selection is None else "selected rows' outcome"
        found += find_blanks(table, response.columns, rows[0], role)
    in_x, in_w, in_extras = (
        find_blanks(table, side.columns, own, f"{side.equation} covariate")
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
    read_outcomes = binary_outcomes if family.is_binary else observed_outcomes
    y = read_outcomes(table, response, selected)
    if integrated and family != NORMAL:
        raise InputError(
            f"family={family.name!r} cannot integrate over blank covariates, and there are some in "
            f"{listed(list(dict.fromkeys(one.column for one in integrated)))}. missing='drop' "
            "removes their rows."
        )

    needed = list(zip(sides, rows, strict=True))[: 3 if integrated else 2]
    x, w, *extra = _code(table, needed, screen)
    cells = (
        _cells(table, y, selected, [w, *extra, x], integrated + in_extras) if integrated else None
    )
    if screen:
        is_whole = table[sides[0].columns].notna().all(axis=1).to_numpy()
        screening.require_noise(
            response.name, y[is_whole[selected]], x, (selected & is_whole)[rows[0]]
        )
    variables = tuple(column for column in table.columns if column in used)
    record = table, variables, kept, tuple(found), missing, extras, cells, family
    return Design(x, w, selected[kept], y, response.name, *record)


def _parse(
    outcome: str, selection: str | None, extras: tuple[str, ...], table: pd.DataFrame, screen: bool
) -> tuple[Response, Response | None, list[_Covariates]]:
    y_side, x_side = formulas.split(outcome, "outcome")
    s_side, w_side = ("", "1") if selection is None else formulas.split(selection, "selection")
    a_side = " + ".join(["1", *(formulas.quoted(x) if x in table else x for x in extras)])
    if not y_side:
        raise InputError(f"The outcome formula needs the outcome left of ~, as in 'y ~ {x_side}'.")
    if selection is not None and not selection.strip():
        raise InputError("The selection formula is empty. For an intercept alone, write '~ 1'.")
    if screen:
        limits.require_small_table(*table.shape)
        for side in (y_side, x_side, s_side, w_side, a_side):
            limits.require_short_expansion(side, table.shape[1])
    response = Response(y_side, table.columns)
    indicator = Response(s_side, table.columns) if s_side else None
    responses = [response, indicator] if indicator else [response]
    reserved = {column for one in responses for column in one.columns}

    def covariates(equation: str, text: str, side: str, barred: list[Response]) -> _Covariates:
        parsed = formulas.parse(side, table.columns, reserved)
        factors = {factor.expr for term in parsed for factor in term.factors}
        for name in factors.intersection(one.name for one in barred):
            raise InputError(
                f"{name!r} is on the left of a formula, so it cannot be among the {equation} "
                "covariates."
            )
        return _Covariates(
            equation, text, side, parsed, formulas.used_columns(parsed, table.columns)
        )

    extra = covariates("auxiliary", a_side, a_side, responses)
    reserved |= set(extra.columns)
    sides = [
        covariates("outcome", outcome, x_side, [response]),
        covariates("selection", selection or "", w_side, responses),
        extra,
    ]
    return response, indicator, sides


def _code(
    table: pd.DataFrame, sides: list[tuple[_Covariates, Mask]], screen: bool
) -> list[Equation]:
    if screen:
        for side, rows in sides:
            screening.screen_covariates(table, side.side, side.parsed, rows)
        limits.require_small_design(table, [(side.parsed, rows) for side, rows in sides])
    return [
        build_equation(side.equation, side.text, side.parsed, table, rows) for side, rows in sides
    ]


def _cells(
    table: pd.DataFrame, y: Floats, seen: Mask, equations: list[Equation], found: list[Blanks]
) -> Cells | None:
    require_simple_terms(equations, list(dict.fromkeys(blanks.column for blanks in found)))
    return lay_out_cells(table, y, seen, equations)
