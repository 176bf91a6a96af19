"""The right side of one formula, as standardised columns grouped into terms."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import SimpleFormula

from pymc_heckbvs.design.blanks import with_stand_ins
from pymc_heckbvs.design.coding import Coding, model_matrix
from pymc_heckbvs.design.formulas import Calculator, Expression, Formula, Reading
from pymc_heckbvs.design.formulas.beforehand import Made
from pymc_heckbvs.design.formulas.margins import margins_of
from pymc_heckbvs.design.orthonormal import Columns, orthonormal, relations
from pymc_heckbvs.design.table import describe_cells, describe_rows, level_text, plain_columns
from pymc_heckbvs.support.arrays import Floats, Indices, Mask
from pymc_heckbvs.support.errors import InputError


@dataclass(frozen=True)
class Term:
    """Columns that enter or leave a model together.

    `values` has one row for each column: centred, uncorrelated and with standard
    deviation one. A term that adds nothing has a single column of zeros. `recipe` makes
    the values from the formula's own columns.

    A term may have fewer columns than the formula gives it, as when a cell is empty. Each of
    its `relations` is then a recipe that gives zero on every fitted row.
    """

    equation: str
    name: str
    margins: tuple[str, ...]
    variables: tuple[str, ...]  # the table's columns that it uses
    values: Floats
    recipe: Floats
    relations: Floats

    @property
    def key(self) -> tuple[str, str]:
        return self.equation, self.name


@dataclass(frozen=True)
class Equation:
    formula: str
    terms: tuple[Term, ...]
    coding: Coding

    def with_intercept(self) -> Floats:
        """Return a row of ones over the standardised columns, one in each row."""
        return np.array([np.ones(len(self.coding.fitted)), *columns_in(self.terms)])


class Covariates(NamedTuple):
    """The right side of a formula, as it was read."""

    equation: str
    text: str  # the whole formula
    formula: Formula
    made: Mapping[str, Made]
    reading: Reading

    @property
    def expressions(self) -> list[Expression]:
        return [*self.formula.expressions.values(), *(x.expression for x in self.made.values())]

    def columns_of(self, table: pd.DataFrame) -> pd.Index:
        """Return the columns that it uses, in the table's order."""
        return table.columns.intersection(self.formula.columns)


def columns_in(terms: Sequence[Term]) -> list[Floats]:
    return [column for term in terms for column in term.values]


def term_of_column(terms: Sequence[Term]) -> Indices:
    return np.array([j for j, term in enumerate(terms) for _ in term.values], dtype=np.int64)


def build_equation(side: Covariates, table: pd.DataFrame, rows: Mask) -> Equation:
    """Compute the terms as on the whole table, then code and standardise them on `rows`."""
    if not side.formula.has_intercept:
        raise InputError(
            f"The {side.equation} equation always has an intercept. Remove the 0 or -1 from its "
            "formula."
        )
    given = plain_columns(table, side.columns_of(table), rows)
    coding, raw, margins = _coded(side, with_stand_ins(given), table, rows)
    terms: dict[str, Term] = {}
    for name, needed in margins.items():
        span, used = coding.span_of(name), {c for x in coding.parts_of(name) for c in x.columns}
        variables = tuple(sorted(used, key=given.columns.get_loc))
        own = np.array(raw[:, span].T, dtype=float, order="C")
        if not np.isfinite(own).all():
            raise _undefined(f"{side.equation} term {name!r}", own, given[list(variables)], rows)
        columns = Columns(own, np.eye(len(own), raw.shape[1], span.start))
        lower = [Columns(terms[margin].values, terms[margin].recipe) for margin in needed]
        basis = orthonormal(columns, lower)
        is_short = len(basis.values) < len(own) and basis.values.any()
        has_relations = is_short and not side.reading.is_legacy
        zeros = relations(columns, [*lower, basis], raw) if has_relations else basis.recipe[:0]
        terms[name] = Term(side.equation, name, tuple(needed), variables, *basis, zeros)
    return Equation(side.text.strip(), tuple(terms.values()), coding)


def _coded(
    side: Covariates, fitted: pd.DataFrame, table: pd.DataFrame, rows: Mask
) -> tuple[Coding, np.ndarray, dict[str, list[str]]]:
    """Return the coding, the formula's own columns, and each term's margins."""
    formula, is_legacy = side.formula, side.reading.is_legacy
    calculator, values = Calculator(side.reading), {}
    for symbol, expression in formula.expressions.items():
        calculator.learn(expression, fitted if is_legacy else table)
        values[symbol] = calculator.by_row(expression, fitted)
        if not (is_legacy or expression.is_column):
            _require_levels(expression, values[symbol], calculator, fitted, rows)
    margins = margins_of(formula.terms, calculator, fitted)
    symbolic = {term.name: term.symbolic for term in formula.terms}
    intercept = next(term for term in formula.symbolic if term.degree == 0)
    in_order = SimpleFormula([intercept, *map(symbolic.get, margins)], _ordering="none")
    matrix = model_matrix(in_order, values, len(fitted))
    coding = Coding(side.equation, formula, calculator, side.made, matrix.model_spec, fitted)
    return coding, np.asarray(matrix), margins


def _undefined(term: str, values: Floats, given: pd.DataFrame, rows: Mask) -> InputError:
    faulty = ~np.isfinite(values).all(axis=0) & given.notna().all(axis=1).to_numpy()
    return InputError(
        f"The {term} is infinite or undefined in {describe_rows(faulty, rows)}, where "
        f"{describe_cells(given, faulty)}."
    )


def _require_levels(
    expression: Expression, values: Any, calculator: Calculator, fitted: pd.DataFrame, rows: Mask
) -> None:
    """formulaic would give the reference level to a row that has none, or one not listed."""
    if not is_factor(values):
        return
    cells = pd.Series(np.asarray(values))
    faulty, cause = cells.isna().to_numpy(), "gives no level"
    for keyword in expression.tree.keywords if isinstance(expression.tree, ast.Call) else ():
        if keyword.arg == "levels" and expression.calls(["C", "factor"]) and not faulty.any():
            listed = calculator.value(expression.part(keyword.value), fitted)
            faulty = ~cells.isin(np.ravel(np.array(listed, dtype=object))).to_numpy()
            cause = f"does not list the level {level_text(cells[faulty.argmax()])!r}, which is"
    if faulty.any():
        raise InputError(f"{expression.name} {cause} in {describe_rows(faulty, rows)}.")


def is_factor(values: Any) -> bool:
    about = getattr(values, "__formulaic_metadata__", None)
    if about is not None:
        return bool(about.kind.value == "categorical")
    return isinstance(getattr(values, "dtype", None), pd.CategoricalDtype)
