"""The two equations of a Heckman model, each built on its own rows."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.design import formulas
from pymc_heckbvs.design.equation import Equation, Term, build_equation
from pymc_heckbvs.design.response import Response, observed_outcomes, selected_rows
from pymc_heckbvs.design.table import as_table
from pymc_heckbvs.errors import InputError


@dataclass(frozen=True)
class Design:
    """The selection terms cover all rows; the outcome terms and `y` only the selected."""

    outcome: Equation
    selection: Equation
    selected: Mask
    y: Floats
    response: str
    table: pd.DataFrame
    variables: tuple[str, ...]  # the table's columns that the formulas use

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

    def only(self, model: Mask) -> "Design":
        """Keep just this model's terms."""
        kept = {term.key for term, included in zip(self.terms, model, strict=True) if included}
        outcome, selection = (
            dataclasses.replace(equation, terms=tuple(t for t in equation.terms if t.key in kept))
            for equation in (self.outcome, self.selection)
        )
        return dataclasses.replace(self, outcome=outcome, selection=selection)


def build_design(outcome: str, selection: str, data: Any) -> Design:
    table = as_table(data)
    outcome_sides = formulas.split(outcome, "outcome")
    selection_sides = formulas.split(selection, "selection")
    if not outcome_sides.left:
        raise InputError(
            f"The outcome formula needs the outcome left of ~, as in 'y ~ {outcome_sides.right}'."
        )
    response = Response(outcome_sides.left, table)
    indicator = Response(selection_sides.left, table) if selection_sides.left else None
    reserved = set(response.columns + (indicator.columns if indicator else []))
    selected = selected_rows(indicator, response)
    y = observed_outcomes(response, selected)

    def equation(name: str, text: str, right: str, rows: Mask, forbidden: set[str]) -> Equation:
        parsed = formulas.parse(right, table.columns, reserved)
        for column in forbidden & {factor.expr for term in parsed for factor in term.factors}:
            raise InputError(
                f"{column!r} is on the left of a formula, so it cannot be a {name} covariate."
            )
        return build_equation(name, text, parsed, table, rows)

    responses = {response.name, indicator.name if indicator else response.name}
    equations = (
        equation("outcome", outcome, outcome_sides.right, selected, {response.name}),
        equation("selection", selection, selection_sides.right, np.ones_like(selected), responses),
    )
    used = reserved.union(*(one.coding.fitted.columns for one in equations))
    variables = tuple(column for column in table.columns if column in used)
    return Design(*equations, selected, y.copy(), response.name, table, variables)
