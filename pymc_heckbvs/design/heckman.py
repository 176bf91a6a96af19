"""The two equations of a Heckman model, each built on its own rows."""

import dataclasses
import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from formulaic import SimpleFormula

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.design import blanks, formulas, limits, screening
from pymc_heckbvs.design.blanks import Blanks, complete_rows, find_blanks
from pymc_heckbvs.design.equation import Equation, Term, build_equation
from pymc_heckbvs.design.response import (
    Response,
    observed_outcomes,
    read_selection,
    require_both_groups,
)
from pymc_heckbvs.design.table import Data, as_table, tidied
from pymc_heckbvs.errors import InputError, require_choice


@dataclass(frozen=True)
class Design:
    """The selection terms cover all rows used; the outcome terms and `y` only the selected."""

    outcome: Equation
    selection: Equation
    selected: Mask
    y: Floats
    response: str
    source: pd.DataFrame  # the user's table, dropped rows included
    variables: tuple[str, ...]  # its columns that the formulas use
    kept: Mask  # its rows that are used
    blanks: tuple[Blanks, ...]  # why the others are not

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        return self.source if self.kept.all() else self.source[self.kept]

    @property
    def y_mean(self) -> float:
        return float(self.y.mean())

    @property
    def y_scale(self) -> float:
        return float(self.y.std(ddof=1))

    @property
    def y_by_row(self) -> Floats:
        """The outcome on all rows, NaN on the unselected."""
        y = np.full(self.n_rows, np.nan)
        y[self.selected] = self.y
        return y

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.outcome.terms + self.selection.terms

    @property
    def n_rows(self) -> int:
        return len(self.selected)

    @property
    def n_selected(self) -> int:
        return len(self.y)

    def rows_to_predict(self, new: Data | None) -> pd.DataFrame:
        return self.table if new is None else tidied(as_table(new), self.variables)

    def only(self, model: Mask) -> "Design":
        """Keep just this model's terms."""
        kept = {term.key for term, included in zip(self.terms, model, strict=True) if included}
        outcome, selection = (
            dataclasses.replace(equation, terms=tuple(t for t in equation.terms if t.key in kept))
            for equation in (self.outcome, self.selection)
        )
        return dataclasses.replace(self, outcome=outcome, selection=selection)


def build_design(
    outcome: str, selection: str, data: Data, missing: str, screen: bool = True
) -> Design:
    """Without `screen`, for a saved result, the table is taken as it is."""
    require_choice("missing", missing, blanks.CHOICES)
    table = as_table(data)
    (y_side, x_side), (s_side, w_side) = (
        formulas.split(outcome, "outcome"),
        formulas.split(selection, "selection"),
    )
    if not y_side:
        raise InputError(f"The outcome formula needs the outcome left of ~, as in 'y ~ {x_side}'.")
    if screen:
        limits.require_small_table(*table.shape)
        for side in (y_side, x_side, s_side, w_side):
            limits.require_short_expansion(side, table.shape[1])

    response = Response(y_side, table.columns)
    indicator = Response(s_side, table.columns) if s_side else None
    responses = [response, indicator] if indicator else [response]
    x = _covariates("outcome", x_side, table, responses, forbidden=[response])
    w = _covariates("selection", w_side, table, responses, forbidden=responses)
    x_columns, w_columns = (formulas.used_columns(side, table.columns) for side in (x, w))
    used = {*x_columns, *w_columns}.union(*(one.columns for one in responses))
    table = tidied(table, used) if screen else table

    selected, found = read_selection(table, indicator, response)
    found += find_blanks(table, response.columns, selected, "selected rows' outcome")
    found += find_blanks(table, x_columns, selected, "outcome covariate")
    in_selection = find_blanks(table, w_columns, np.ones_like(selected), "selection covariate")
    blanks.require_seen_when_unselected(in_selection, selected)
    found += in_selection
    if screen and indicator is None:
        screening.require_no_sentinel(table[response.columns])
    kept = complete_rows(found, len(table), missing)
    require_both_groups(table, selected, kept, indicator, response)
    selected = selected & kept
    y = observed_outcomes(table, response, selected)

    if screen:
        screening.screen_covariates(table, x_side, x, selected)
        screening.screen_covariates(table, w_side, w, kept)
        limits.require_small_design(table, [(x, selected), (w, kept)])
    equations = (
        build_equation("outcome", outcome, x, table, selected),
        build_equation("selection", selection, w, table, kept),
    )
    if screen:
        screening.require_noise(response.name, y, equations[0])
    variables = tuple(column for column in table.columns if column in used)
    return Design(
        *equations, selected[kept], y, response.name, table, variables, kept, tuple(found)
    )


def _covariates(
    equation: str,
    side: str,
    table: pd.DataFrame,
    responses: list[Response],
    forbidden: list[Response],
) -> SimpleFormula:
    reserved = {column for response in responses for column in response.columns}
    parsed = formulas.parse(side, table.columns, reserved)
    factors = {factor.expr for term in parsed for factor in term.factors}
    for name in factors.intersection(response.name for response in forbidden):
        raise InputError(
            f"{name!r} is on the left of a formula, so it cannot be a covariate of the "
            f"{equation} equation."
        )
    return parsed
