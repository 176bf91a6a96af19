"""Refuse data that could be fitted, but would not mean what the user thinks.

A saved result is rebuilt without these checks, so that a stricter one never locks it.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
from pandas.api import types

from pymc_heckbvs.design.equation import Equation, columns_in, term_of_column
from pymc_heckbvs.design.formulas import Formula, quoted, vocabulary
from pymc_heckbvs.design.formulas.expression import name_at, operands
from pymc_heckbvs.design.table import Column
from pymc_heckbvs.design.text import looks_numeric, not_numbers
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import InputError, listed

MAX_LEVELS = 1000
_IDENTIFIER = re.compile(r"(?i:(?:^|[\W_])id$|^rownames$|^seqn$|^unnamed: \d+$)|[a-z]I[dD]$")
_EXACT = 1e-6  # residual spread, relative to the outcome's; single precision rounds to about this


def screen_covariates(table: pd.DataFrame, formula: Formula, rows: Mask) -> None:
    """Check the columns of one side of a formula, of which the equation reads `rows`."""
    for expression in formula.expressions.values():
        columns = [table[name] for name in expression.columns]
        if expression.is_column:
            _screen_column(columns[0], rows, is_named=expression.name in formula.spelled_out)
        elif expression.is_arithmetic:
            for column in columns:
                _require_no_numbers_as_text(column, rows)
        else:
            for column in columns:
                _require_short_codes(column)
        if vocabulary.called(expression.tree) in ("C", "factor"):
            for name in {*map(name_at, operands(expression.tree)[:1])} & {*expression.columns}:
                _require_repeated_levels(table[name], is_declared=True)


def _require_short_codes(column: Column) -> None:
    if types.is_integer_dtype(column) and column.astype(float).nunique() < column.nunique():
        raise InputError(
            f"The codes in {column.name!r} have too many digits to be told apart as numbers. "
            "Store them as text."
        )


def _screen_column(column: Column, rows: Mask, is_named: bool) -> None:
    if types.is_numeric_dtype(column[rows].infer_objects() if column.dtype == object else column):
        if not is_named and _is_serial_number(column):
            raise InputError(
                f"The column {column.name!r} numbers the rows, so it looks like an identifier. "
                f"Leave it out with '. - {quoted(str(column.name))}', or name it in the "
                "formula if it is a covariate."
            )
        return
    _require_no_numbers_as_text(column, rows)
    _require_repeated_levels(column, is_declared=column.dtype == "category")
    if column.dtype != "category":
        _require_distinct_labels(column, column[rows].dropna().unique())


def _require_distinct_labels(column: Column, labels: Iterable[object]) -> None:
    spellings: dict[str, object] = {}
    for label in labels:
        if label == ".":
            raise not_numbers(column, ".", "which usually marks a blank", " Make it one.")
        plain = " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split()).rstrip(".")
        if (other := spellings.setdefault(plain, label)) != label:
            raise InputError(
                f"The column {column.name!r} has both {other!a} and {label!a}. Spell them alike, "
                f"or write C({quoted(str(column.name))}) if they are different levels."
            )


def _require_no_numbers_as_text(column: Column, rows: Mask) -> None:
    if column.dtype == "category" or types.is_numeric_dtype(column):
        return
    cells = column[rows].infer_objects()
    if not types.is_numeric_dtype(cells) and looks_numeric(cells):
        name = quoted(str(column.name))
        raise not_numbers(column, advice=f" Convert it, or write C({name}) if it is a factor.")


def _require_repeated_levels(column: Column, is_declared: bool) -> None:
    """A declared factor is believed unless nearly every row has a level of its own."""
    levels, count = column.nunique(), column.count()
    if levels > (0.9 * count if is_declared else min(MAX_LEVELS, count // 2)):
        raise InputError(
            f"The column {column.name!r} has {levels:,} levels in {count:,} rows, so it looks "
            "like an identifier. Leave it out of the formula, as in "
            f"'. - {quoted(str(column.name))}'."
        )


def _is_serial_number(column: Column) -> bool:
    values = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float)
    if len(values) < 10 or (values[:100] != np.round(values[:100])).any():
        return False
    is_a_run = np.ptp(values) < 1.25 * len(values)  # some rows may have been filtered out
    return bool(is_a_run or _IDENTIFIER.search(str(column.name))) and column.is_unique


def require_noise(name: str, y: Floats, equation: Equation, rows: Mask) -> None:
    """Refuse an outcome that its terms reproduce, as when it is among them under another name.

    `y` is the outcome on `rows`.
    """
    if len(y) < 7 or y.std() == 0:
        return
    columns = columns_in(equation.terms)
    if not rows.all():
        columns = [column[rows] - column[rows].mean() for column in columns]
    standard = (y - y.mean()) / y.std(ddof=1)
    alone = [
        j
        for j, column in enumerate(columns)
        if (column @ standard) ** 2 > 0.99 * (len(y) - 1) * (column @ column)
    ]
    for chosen in (alone, range(len(columns))):
        # With hardly more rows than columns, any outcome fits.
        if 0 < len(chosen) < len(y) - 5 and (used := _exact_fit(standard, columns, chosen)):
            names = [
                equation.terms[j].name for j in np.unique(term_of_column(equation.terms)[used])
            ]
            raise InputError(
                f"The outcome {name!r} is an exact linear function of "
                f"{listed(names)}, so it has no "
                "error to model. Leave out whatever repeats the outcome or is computed from it."
            )


def _exact_fit(y: Floats, columns: list[Floats], chosen: Collection[int]) -> list[int]:
    for step in (max(len(y) // (2 * len(chosen) + 200), 1), 1):  # a few rows usually disprove it
        x = np.array([columns[j][::step] for j in chosen])
        slopes = np.linalg.solve(x @ x.T + 1e-10 * x.shape[1] * np.eye(len(x)), x @ y[::step])
        if (y[::step] - slopes @ x).std() > _EXACT:
            return []
    return [j for j, slope in zip(chosen, slopes, strict=True) if abs(slope) > 100 * _EXACT]
