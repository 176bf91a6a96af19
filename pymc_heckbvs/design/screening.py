"""Refuse data that could be fitted, but would not mean what the user thinks.

A saved result is rebuilt without these checks, so that a stricter one never locks it.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
from formulaic import SimpleFormula
from formulaic.parser.types import Factor
from pandas.api import types

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.design import formulas
from pymc_heckbvs.design.equation import Equation, columns_in, term_of_column
from pymc_heckbvs.design.table import Column, level_text
from pymc_heckbvs.design.text import looks_numeric, not_numbers
from pymc_heckbvs.errors import InputError, listed

MAX_LEVELS = 1000
_IDENTIFIER = re.compile(r"(?i:(?:^|[\W_])id$|^rownames$|^seqn$|^unnamed: \d+$)|[a-z]I[dD]$")
_SENTINEL = re.compile(r"-?9{2,}|-[1-9]")
_EXACT = 1e-6  # residual spread, relative to the outcome's; single precision rounds to about this


def screen_covariates(table: pd.DataFrame, side: str, formula: SimpleFormula, rows: Mask) -> None:
    """Check the columns of one side of a formula, of which the equation reads `rows`."""
    spelled_out = formulas.names_in(side)
    for factor in dict.fromkeys(factor for term in formula for factor in term.factors):
        if factor.eval_method is Factor.EvalMethod.LOOKUP:
            _screen_column(table[factor.expr], rows, is_named=factor.expr in spelled_out)
        elif match := re.fullmatch(r"C\((?:`(.+?)`|(\w+))(?:,.*)?\)", factor.expr):
            if (name := match[1] or match[2]) in table:
                _require_repeated_levels(table[name], is_declared=True)
        elif not re.search(r"\bC\(|['\"]", factor.expr):  # so it is meant as arithmetic
            for name in formulas.columns_named_by([factor], table.columns):
                _require_no_numbers_as_text(table[name], rows)


def _screen_column(column: Column, rows: Mask, is_named: bool) -> None:
    if types.is_numeric_dtype(column[rows].infer_objects() if column.dtype == object else column):
        if not is_named and _is_serial_number(column):
            raise InputError(
                f"The column {column.name!r} numbers the rows, so it looks like an identifier. "
                f"Leave it out with '. - {formulas.quoted(str(column.name))}', or name it in the "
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
                f"or write C({formulas.quoted(str(column.name))}) if they are different levels."
            )


def _require_no_numbers_as_text(column: Column, rows: Mask) -> None:
    if column.dtype == "category" or types.is_numeric_dtype(column):
        return
    cells = column[rows].infer_objects()
    if not types.is_numeric_dtype(cells) and looks_numeric(cells):
        name = formulas.quoted(str(column.name))
        raise not_numbers(column, advice=f" Convert it, or write C({name}) if it is a factor.")


def _require_repeated_levels(column: Column, is_declared: bool) -> None:
    """A declared factor is believed unless nearly every row has a level of its own."""
    levels, count = column.nunique(), column.count()
    if levels > (0.9 * count if is_declared else min(MAX_LEVELS, count // 2)):
        raise InputError(
            f"The column {column.name!r} has {levels:,} levels in {count:,} rows, so it looks "
            "like an identifier. Leave it out of the formula, as in "
            f"'. - {formulas.quoted(str(column.name))}'."
        )


def _is_serial_number(column: Column) -> bool:
    values = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float)
    if len(values) < 10 or (values[:100] != np.round(values[:100])).any():
        return False
    is_a_run = np.ptp(values) < 1.25 * len(values)  # some rows may have been filtered out
    return bool(is_a_run or _IDENTIFIER.search(str(column.name))) and column.is_unique


def require_no_sentinel(outcome: pd.DataFrame) -> None:
    """Without an indicator, a value that stands for "not seen" would be fitted as an outcome."""
    if outcome.shape[1] != 1 or not types.is_numeric_dtype(column := outcome.iloc[:, 0]):
        return
    if found := _sentinel(column.dropna().to_numpy(dtype=float)):
        name, code = formulas.quoted(str(column.name)), level_text(found[0])
        raise InputError(
            f"The outcome {column.name!r} is exactly {code} in {found[1]:,} of {len(column):,} "
            "rows, which looks like a code for 'not observed'. Put an indicator left of ~ in "
            f"the selection formula: a column, or I({name} != {code})."
            + f" If {code} is a real outcome, use I({name}.notna())."
            * column.hasnans
        )


def _sentinel(values: Floats) -> tuple[float, int] | None:
    """Find a spike at zero or at either end, or a code such as -999 apart from the rest."""
    distinct, counts = np.unique(values, return_counts=True)
    for k in (*np.flatnonzero(distinct == 0), 0, -1) if len(distinct) > 2 else ():
        value, others = float(distinct[k]), np.delete(distinct, k)
        is_spike = counts[k] >= max(5, 3 * np.delete(counts, k).max(), 0.01 * len(values))
        is_apart = np.abs(others - value).min() > np.ptp(others) or value < 0 < others.min()
        if is_spike or (is_apart and _SENTINEL.fullmatch(level_text(value))):
            return value, int(counts[k])
    return None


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
