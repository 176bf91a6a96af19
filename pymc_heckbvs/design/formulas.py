"""Parse and evaluate formulas, with errors that name the cause."""

import ast
import itertools
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula, ModelMatrix, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import Factor, Term, Token
from formulaic.utils.code import sanitize_variable_names

from pymc_heckbvs.errors import InputError, nearest


class Sides(NamedTuple):
    """A formula's text on each side of its tilde. The left may be empty."""

    left: str
    right: str


def split(formula: str, equation: str) -> Sides:
    if not isinstance(formula, str):
        raise InputError(
            f"The {equation} formula must be text such as 'y ~ a + b', not {formula!r}."
        )
    try:
        tokens = list(tokenize(formula))
    except FormulaicError as error:
        raise _unreadable(formula, error) from None
    _refuse_powers(tokens)
    tildes = [
        t.source_start for t in tokens if t.kind is Token.Kind.OPERATOR and t.token.startswith("~")
    ]
    if not tildes:
        return Sides("", formula.strip())
    return Sides(formula[: tildes[0]].strip(), formula[formula.index("~", tildes[0]) + 1 :].strip())


def _refuse_powers(tokens: list[Token]) -> None:
    for base, operator in itertools.pairwise(tokens):
        if operator.token in ("**", "^") and base.kind in (Token.Kind.NAME, Token.Kind.PYTHON):
            raise InputError(
                f"In a formula, {base.token}{operator.token}2 means {base.token} itself. "
                f"For a power write I({base.token}**2)."
            )


def parse(side: str, columns: Collection[str], reserved: Collection[str] = ()) -> SimpleFormula:
    """Parse one side of a formula. A dot stands for the columns that are not reserved."""
    available = [column for column in columns if column not in reserved]
    try:
        parsed = Formula(side, _context={"__formulaic_variables_available__": available})
    except (FormulaicError, SyntaxError) as error:
        raise _unreadable(side, error) from None
    if not isinstance(parsed, SimpleFormula):
        raise InputError(f"Cannot read the formula {side!r}: it has more than one part.")
    for term in parsed:
        for factor in term.factors:
            if factor.eval_method.value == "lookup" and factor.expr not in columns:
                raise no_such_column(factor.expr, columns)
    return parsed


def name_of(term: Term) -> str:
    return ":".join(factor.expr for factor in term.factors)


def used_columns(terms: Iterable[Term], columns: Collection[str]) -> list[str]:
    return columns_in({factor for term in terms for factor in term.factors}, columns)


def columns_in(factors: Iterable[Factor], columns: Collection[str]) -> list[str]:
    names: set[str] = set()
    for factor in factors:
        if factor.eval_method.value == "lookup":
            names.add(factor.expr)
        elif factor.eval_method.value == "python":
            names |= _names_in_code(factor.expr)
    return [column for column in columns if column in names]


def _names_in_code(code: str) -> set[str]:
    quoted: dict[str, str] = {}
    tree = ast.parse(sanitize_variable_names(code, {}, quoted).strip(), mode="eval")
    names = {quoted.get(node.id, node.id) for node in ast.walk(tree) if isinstance(node, ast.Name)}
    calls = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "Q"
    ]
    return names | {
        str(node.value) for call in calls for node in call.args if isinstance(node, ast.Constant)
    }


def evaluate(
    formula: SimpleFormula, table: pd.DataFrame, columns: Collection[str]
) -> ModelMatrix[Any]:
    """Return the formula's columns on every row of `table`. `columns` are for suggestions."""
    try:
        with np.errstate(all="ignore"):  # the caller names what is not finite
            return formula.get_model_matrix(table, context={}, output="numpy", na_action="ignore")
    except (FormulaicError, TypeError, ValueError) as error:
        if isinstance(error.__cause__, NameError):
            raise no_such_column(str(error.__cause__.name), columns) from None
        raise InputError(f"Cannot evaluate the formula: {first_line(error)}") from error


def no_such_column(name: str, columns: Iterable[str]) -> InputError:
    return InputError(f"The data have no column {name!r}.{nearest(name, columns)}")


def _unreadable(formula: str, error: Exception) -> InputError:
    return InputError(f"Cannot read the formula {formula!r}: {first_line(error)}")


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
