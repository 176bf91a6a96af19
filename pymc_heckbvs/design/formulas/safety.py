"""Allow a saved formula only arithmetic on the table's columns.

A formula is Python code, so one from a file could otherwise do anything. Nothing on this list
opens, imports or calls what it is given, and the calculator needs no `eval` for any of it.
"""

import ast

from pymc_heckbvs.design.formulas import vocabulary
from pymc_heckbvs.design.formulas.expression import Expression, name_at, operands, steps
from pymc_heckbvs.design.formulas.vocabulary import module_of
from pymc_heckbvs.support.errors import InputError, shortened

_FUNCTIONS = {*vocabulary.FUNCTIONS, "abs"} - {"hashed"}
_STATISTICS = {"max", "mean", "median", "min", "std"}
_METHODS = vocabulary.ROWWISE_METHODS | _STATISTICS
_MEMBERS = {
    "np": vocabulary.ROWWISE_IN_NUMPY | _STATISTICS | {"e", "inf", "nan", "pi"},
    "contr": {"SAS", "custom", "diff", "helmert", "poly", "sum", "treatment"},
}
_NAMES = {"bool", "float", "int", "str", "Diff", "Helmert", "Poly", "Sum", "Treatment"}
_SYNTAX = (ast.BinOp, ast.BoolOp, ast.Compare, ast.Constant, ast.List, ast.Tuple, ast.UnaryOp)


def require_safe(expression: Expression) -> None:
    if not all(_is_safe(step, expression) for step in steps(expression.tree)):
        raise InputError(
            f"{shortened(expression.name)} is more than arithmetic on columns, so it is not "
            "allowed in a saved result. Compute it as a column of the table instead."
        )


def _is_safe(step: ast.expr, expression: Expression) -> bool:
    if name_at(step) in expression.columns:
        return True
    match step:
        case ast.Name(id=name):
            return name in _NAMES
        case ast.Attribute(attr=member):
            return member in _MEMBERS.get(module_of(step), ())
        case ast.Call(func=function, keywords=keywords):
            # Transforms take their state through keywords that begin with an underscore.
            is_plain = all(k.arg and not k.arg.startswith("_") for k in keywords)
            return is_plain and _is_safe_to_call(function, expression)
        case ast.Dict(keys=keys):
            return None not in keys
    return isinstance(step, _SYNTAX)


def _is_safe_to_call(function: ast.expr, expression: Expression) -> bool:
    match function:
        case ast.Name(id=name):
            return name in _FUNCTIONS
        case ast.Attribute(attr=method):
            return method in _METHODS if operands(function) else _is_safe(function, expression)
    return False
