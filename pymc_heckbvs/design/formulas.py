"""Parse and evaluate formulas, with errors that name the cause."""

import ast
import itertools
import keyword
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula, ModelMatrix, ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import ASTNode, Factor, Term, Token
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.stateful_transforms import stateful_eval

from pymc_heckbvs.errors import InputError, listed, nearest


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


def syntax_tree(side: str) -> ASTNode | Token:
    """Return the operators and their operands, with nothing multiplied out."""
    try:
        return DefaultFormulaParser().get_ast(side)
    except (FormulaicError, SyntaxError) as error:
        raise _unreadable(side, error) from None


def names_in(side: str) -> set[str]:
    return {token.token for token in tokenize(side)}


def quoted(name: str) -> str:
    """Write a column's name as a formula needs it."""
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"


def name_of(term: Term) -> str:
    return ":".join(factor.expr for factor in term.factors)


def used_columns(terms: Iterable[Term], columns: Collection[str]) -> list[str]:
    return columns_named_by({factor for term in terms for factor in term.factors}, columns)


def columns_named_by(factors: Iterable[Factor], columns: Collection[str]) -> list[str]:
    names: set[str] = set()
    for factor in factors:
        if factor.eval_method.value == "lookup":
            names.add(factor.expr)
        elif factor.eval_method.value == "python":
            names |= _names_in_code(factor.expr)
    return [column for column in columns if column in names]


def python_tree(code: str) -> tuple[ast.Expression, dict[str, str]]:
    """Parse a factor's code. Return also the name behind each stand-in for one in backticks."""
    aliases: dict[str, str] = {}
    return ast.parse(sanitize_variable_names(code, {}, aliases).strip(), mode="eval"), aliases


def _names_in_code(code: str) -> set[str]:
    tree, aliases = python_tree(code)
    names = {aliases.get(node.id, node.id) for node in ast.walk(tree) if isinstance(node, ast.Name)}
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


def values_of(factor: Factor, table: pd.DataFrame, spec: ModelSpec | None = None) -> Any:
    """Evaluate a factor's code, before any dummy coding, with the state that `spec` has learnt."""
    scope = LayeredMapping(LayeredMapping(dict(table.items()), name="data"), TRANSFORMS)
    with np.errstate(all="ignore"):
        return stateful_eval(factor.expr, scope, {}, spec.transform_state if spec else {}, spec)


def count_levels(factor: Factor, table: pd.DataFrame) -> int:
    """Return 0 for numbers, and for code that fails, which `evaluate` will explain."""
    try:
        values = table[factor.expr] if factor.expr in table else values_of(factor, table)
    except Exception:
        return 0
    is_declared = getattr(values, "__formulaic_metadata__", None) is not None
    cells = np.asarray(values) if np.ndim(values) == 1 else np.zeros(0)
    is_factor = (
        is_declared or cells.dtype.kind in "OSU" or getattr(values, "dtype", 0) == "category"
    )
    return len(pd.unique(cells)) if is_factor else 0


def no_such_column(name: str, columns: Iterable[str]) -> InputError:
    columns = list(columns)
    advice = nearest(name, columns) or f" They have {listed(columns, 8)}."
    return InputError(f"The data have no column {name!r}.{advice}")


def _unreadable(formula: str, error: Exception) -> InputError:
    cause = first_line(error)
    if "Missing operator" in cause:
        cause += " Put + between terms, and a name with spaces inside backticks."
    elif "Unknown operator" in cause:
        cause += " Put a calculation inside I(), and a name with symbols inside backticks."
    return InputError(f"Cannot read the formula {formula!r}: {cause}")


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
