"""The functions that a formula can call."""

import ast
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS

MODULES = {name: TRANSFORMS[name] for name in ("np", "contr")}
FUNCTIONS: dict[str, Any] = {
    name: function for name, function in TRANSFORMS.items() if name not in {*MODULES, "Q"}
} | {
    "exp10": lambda x: np.power(10.0, x),
    # As R and Stata spell them.
    "factor": TRANSFORMS["C"],
    "ifelse": np.where,
    "ln": np.log,
    "sqrt": np.sqrt,
}
LEGACY_FUNCTIONS = FUNCTIONS | {"exp10": lambda x: np.power(x, 10)}
OUR_SPELLING = {
    "FALSE": "False",
    "TRUE": "True",
    "c": "a list, as in [1, 2]",
    "cut": "C(np.digitize(x, [30, 50]))",
    "ns": "cr(x, df=4, constraints='center')",
    "ordered": "C(x)",
    "pmax": "np.maximum(x, 0)",
    "pmin": "np.minimum(x, 0)",
    "relevel": "C(x, Treatment('reference'))",
}

BASES = {"bs", "cc", "cr", "cs", "hashed", "poly"}  # which are told how many columns to make
DECLARE_FACTORS = {"C", "factor", "hashed"}
KEEP_SHAPE = {"I", "center", "scale", "standardize"}  # they only move the origin and the unit
FILL_BLANKS = {"bfill", "combine_first", "ffill", "fillna", "interpolate", "nan_to_num"}
FIND_BLANKS = {"isfinite", "isna", "isnan", "isnull", "notna", "notnull"}

# What needs only a row's own cells, beside NumPy's universal functions.
ROWWISE_FUNCTIONS = {"abs", "exp", "exp10", "exp2", "ifelse", "ln", "log", "log10", "log2", "sqrt"}
ROWWISE_IN_NUMPY = {"around", "clip", "digitize", "isin", "round", "where"} | {
    name for name, member in vars(np).items() if isinstance(member, np.ufunc)
}
ROWWISE_METHODS = {"abs", "astype", "between", "clip", "fillna", "isin", "isna", "notna", "round"}


def called(node: ast.AST) -> str:
    """Return the last part of what a call calls, such as "log" for np.log(x); else nothing."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return ""


def module_of(node: ast.AST) -> str:
    """Return "np" for np.log, and nothing for a method, even that of a column named np."""
    match node:
        case ast.Attribute(value=ast.Name(id=owner), attr=member) if owner in MODULES:
            return owner if hasattr(MODULES[owner], member) else ""
    return ""


def is_rowwise(node: ast.AST) -> bool:
    """Whether this last step is known to treat each row alone, with nothing learnt from others."""
    match node:
        case ast.Call(func=ast.Name(id=name)):
            return name in ROWWISE_FUNCTIONS | DECLARE_FACTORS | {"I", "Q"}
        case ast.Call(func=ast.Attribute(attr=name) as function):
            return name in (ROWWISE_IN_NUMPY if module_of(function) else ROWWISE_METHODS)
    return not isinstance(node, ast.Call | ast.Attribute | ast.Subscript)
