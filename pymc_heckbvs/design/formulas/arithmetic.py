"""Operators that mean what a statistician expects, whatever types the columns are stored in."""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.MatMult: operator.matmul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda a, b: _whole_power(a, b) if type(a) is type(b) is int else a**b,
    ast.LShift: np.left_shift,
    ast.RShift: np.right_shift,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda a, b: pd.Series(a).isin(b),
    ast.NotIn: lambda a, b: ~pd.Series(a).isin(b),
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Invert: operator.invert,
    ast.And: operator.and_,
    ast.Or: operator.or_,
    ast.Not: operator.invert,
}
_LOGICAL = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert, ast.And, ast.Or, ast.Not)


def operate(sign: ast.AST, *values: Any) -> Any:
    if isinstance(sign, _LOGICAL):
        are_bits = all(np.asarray(value).dtype.kind in "iu" for value in values)
        values = values if are_bits else tuple(map(_as_truths, values))
    elif not isinstance(sign, ast.LShift | ast.RShift):
        values = tuple(map(as_labels if isinstance(sign, ast.cmpop) else widened, values))
    return OPERATORS[type(sign)](*values)


def widened(value: Any) -> Any:
    """Otherwise True + True is True, and a product of small integers wraps around."""
    is_narrow = isinstance(value, np.ndarray | pd.Series) and value.dtype.kind in "biu"
    return value.astype(float) if is_narrow else as_labels(value)


def as_labels(value: Any) -> Any:
    """Text is stored as categories, which cannot be joined, compared or given a new label."""
    if isinstance(value, pd.Series) and value.dtype == "category" and not value.cat.ordered:
        return pd.Series(np.asarray(value), value.index, name=value.name)
    return value


def _as_truths(value: Any) -> Any:
    if np.ndim(value) == 0 or not (np.isin(value, (0, 1)) | pd.isna(value)).all():
        raise TypeError(
            "&, | and ~ take conditions, each in its own brackets, as in (a > 0) & (b > 0). "
            "For a power, write **."
        )
    return value == 1


def _whole_power(base: int, exponent: int) -> float:
    """Python's integers would spend hours on 9**9**9."""
    power: float = float(base) ** exponent
    return int(power) if power.is_integer() and abs(power) < 2**53 else power
