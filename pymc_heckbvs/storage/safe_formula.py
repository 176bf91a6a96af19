"""Allow a saved formula only arithmetic on the table's columns.

A formula is Python code, so one from a file could otherwise do anything.
"""

import ast
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from pymc_heckbvs.design import formulas
from pymc_heckbvs.errors import InputError

_FUNCTIONS = {
    *("abs", "exp", "exp10", "exp2", "log", "log10", "log2", "I", "Q"),
    *("bs", "cc", "center", "cr", "cs", "poly", "scale", "standardize"),
    *("C", "Diff", "Helmert", "Poly", "Sum", "Treatment"),
}
_STATISTICS = {"max", "mean", "median", "min", "std"}
_MEMBERS = {
    "np": {name for name, member in vars(np).items() if isinstance(member, np.ufunc)}
    | {"around", "clip", "digitize", "e", "inf", "isin", "nan", "pi", "round", "where"}
    | _STATISTICS,
    "contr": {"SAS", "custom", "diff", "helmert", "poly", "sum", "treatment"},
}
_METHODS = _STATISTICS | {
    "abs",
    "astype",
    "between",
    "clip",
    "fillna",
    "isin",
    "isna",
    "notna",
    "round",
}
_TYPES = {"bool", "float", "int", "str"}
_STRUCTURE = (
    ast.BinOp,
    ast.BoolOp,
    ast.Compare,
    ast.Dict,
    ast.Expression,
    ast.List,
    ast.Tuple,
    ast.UnaryOp,
    ast.keyword,
)
_LEAVES = (ast.Constant, ast.boolop, ast.cmpop, ast.expr_context, ast.operator, ast.unaryop)


def require_safe_formulas(about: Mapping[str, Any], columns: Collection[str]) -> None:
    """Check a description's outcome and selection formulas, and its auxiliary terms."""
    texts = [
        about["outcome"],
        about["selection"],
        *(x for x in about["auxiliary"] if x not in columns),
    ]
    for text in filter(None, texts):
        require_safe(text, "saved", columns)


def require_safe(formula: str, equation: str, columns: Collection[str]) -> None:
    """Parse the formula, which runs none of it, and check each piece of code."""
    for side in filter(None, formulas.split(formula, equation)):
        for factor in {factor for term in formulas.parse(side, columns) for factor in term.factors}:
            if factor.eval_method.value != "python":
                continue
            tree, quoted = formulas.python_tree(factor.expr)
            values = {*columns, *_TYPES} | {alias for alias in quoted if quoted[alias] in columns}
            if not _is_safe(tree, values):
                raise InputError(
                    f"{factor.expr} is more than arithmetic on columns, so it is not allowed in "
                    "a saved result. Compute it as a column of the table instead."
                )


def _is_safe(node: ast.AST, values: set[str]) -> bool:
    match node:
        case ast.Name(id=name):
            return name in values
        case ast.Attribute(value=ast.Name(id=module), attr=member):
            return member in _MEMBERS.get(module, ())
        case ast.Call(func=function, args=arguments, keywords=keywords):
            return _is_safe_to_call(function, values) and all(
                _is_safe(part, values) for part in (*arguments, *keywords)
            )
        case ast.keyword(arg=name) if name is None or name.startswith("_"):
            return False  # formulaic's transforms take their context that way
    if isinstance(node, _STRUCTURE):
        return all(_is_safe(child, values) for child in ast.iter_child_nodes(node))
    return isinstance(node, _LEAVES)


def _is_safe_to_call(function: ast.AST, values: set[str]) -> bool:
    match function:
        case ast.Name(id=name):
            return name in _FUNCTIONS
        case ast.Attribute(value=owner, attr=method):
            return _is_safe(function, values) or (method in _METHODS and _is_safe(owner, values))
    return False
