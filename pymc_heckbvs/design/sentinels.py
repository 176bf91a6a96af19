"""Recognise numbers that stand for "not known", such as -999, before they are fitted."""

import re
from collections.abc import Collection, Iterable
from numbers import Real

import numpy as np
import pandas as pd
from pandas.api import types

from pymc_heckbvs.design.formulas import Expression, quoted, vocabulary
from pymc_heckbvs.design.table import describe_rows
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import InputError

# As surveys write them: -1 to -9, 99, 998, 99.9, 777, -88, -9999 and the like.
_CODE = re.compile(r"-[1-9]|-?(9+[6-9]|77+|88+)|-?9+\.9+")
_LEAST_GAP = 7  # small whole numbers, such as a contrast's -3, 0 and 1, have gaps of their own
_PILES_UP = -77  # from here down, a code needs no gap; a price may well pile up at 99


def as_real_values(real: float | Iterable[float]) -> tuple[float, ...]:
    values = tuple(real) if isinstance(real, Iterable) else (real,)
    if not all(isinstance(value, Real) for value in values):
        raise InputError(f"real must be a number or a list of numbers, not {real!r}.")
    return tuple(map(float, values))


def require_no_codes(
    table: pd.DataFrame,
    response: tuple[Expression, Mask],
    covariates: Iterable[tuple[Expression, Mask]],
    real: Collection[float],
) -> None:
    """Check each expression's columns on its rows, or on all if a centre or a knot needs them."""
    outcome, selected = response
    _require_none_in(table, outcome, outcome.columns, selected, real)
    for expression, rows in covariates:
        names = [name for name in expression.columns if name not in outcome.columns]
        _require_none_in(table, expression, names, rows | expression.reads_all_rows, real)


def _require_none_in(
    table: pd.DataFrame,
    expression: Expression,
    names: Iterable[str],
    rows: Mask,
    real: Collection[float],
) -> None:
    """A code is harmless as a factor's level, or in an expression that names it."""
    if expression.calls(vocabulary.DECLARE_FACTORS):
        return
    named = () if expression.is_column else re.findall(r"\b\d+(?:\.\d+)?", expression.name)
    excused = {*map(_text, real), *(sign + number for number in named for sign in ("", "-"))}
    for name in names:
        column = table[name][rows].infer_objects()
        if not types.is_numeric_dtype(column) or types.is_bool_dtype(column):
            continue
        values = column.to_numpy(dtype=float)
        for code in _codes_among(values):
            if (text := _text(code)) not in excused:
                raise InputError(
                    f"The column {name!r} holds {text} in {describe_rows(values == code, rows)}, "
                    f"which looks like a code for a blank. Replace {text} by a blank, or pass "
                    f"real=[{text}] if it is a real value."
                )


def _codes_among(values: Floats) -> list[float]:
    """Return the codes that a gap parts from all other values, or that pile up among them."""
    values = values[np.isfinite(values)]
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    if not (_is_code(low) or _is_code(high) or low <= _PILES_UP):  # which spares most a sort
        return []
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 3:
        return []
    commonest = int(counts.argmax())
    value = distinct[commonest]
    piles_up = value <= _PILES_UP and _is_code(value) and _is_spike(counts, commonest)
    return [*_apart(distinct), *_apart(distinct[::-1]), *([value] if piles_up else [])]


def _codes_at_start(ordered: Floats) -> int:
    return next((k for k, value in enumerate(ordered) if not _is_code(value)), len(ordered))


def _apart(ordered: Floats) -> list[float]:
    """The first few values may be codes. They are if a gap parts them from the rest.

    It must be wider than the rest span, unless it parts negative codes from counts or amounts.
    """
    stop = len(ordered) - _codes_at_start(ordered[::-1])  # the other end may have codes too
    for k in range(min(_codes_at_start(ordered), len(ordered) - 2), 0, -1):
        code, rest = ordered[k - 1], ordered[k : max(stop, k + 2)]
        gap, is_only_negative = abs(rest[0] - code), code <= -_LEAST_GAP and rest[0] >= 0
        if is_only_negative or gap > max(abs(rest[-1] - rest[0]), _LEAST_GAP):
            return list(ordered[:k])
    return []


def _is_spike(counts: np.ndarray, k: int) -> bool:
    return bool(counts[k] >= max(5, 3 * np.delete(counts, k).max()))


def _is_code(value: float) -> bool:
    text = _text(value)
    return bool(_CODE.fullmatch(text)) and np.float32(text) == np.float32(value)


def _text(value: float) -> str:
    """Single precision stores 99.9 as 99.90000153."""
    return f"{value:.0f}" if float(value).is_integer() else f"{value:.7g}"


def require_no_stand_in_outcome(outcome: pd.DataFrame, real: Collection[float]) -> None:
    """Without an indicator, a value that stands for "not seen" would be fitted as an outcome."""
    if outcome.shape[1] != 1 or not types.is_numeric_dtype(column := outcome.iloc[:, 0]):
        return
    values, name = column.dropna().to_numpy(dtype=float), quoted(str(column.name))
    for value in _codes_among(values) + _spikes_at_zero_or_an_end(values):
        if (code := _text(value)) not in map(_text, real):
            or_real = f" If {code} is a real outcome, pass real=[{code}]." * column.hasnans
            raise InputError(
                f"The outcome {column.name!r} is exactly {code} in {(values == value).sum():,} of "
                f"{len(column):,} rows, which looks like a code for 'not observed'. Put an "
                f"indicator left of ~ in the selection formula: a column, or I({name} != {code})."
                + or_real
            )


def _spikes_at_zero_or_an_end(values: Floats) -> list[float]:
    distinct, counts = np.unique(values, return_counts=True)
    places = (*np.flatnonzero(distinct == 0), 0, -1) if len(distinct) > 2 else ()
    return [distinct[k] for k in places if _is_spike(counts, k) and counts[k] >= 0.01 * len(values)]
