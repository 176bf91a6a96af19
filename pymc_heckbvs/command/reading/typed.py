"""Stata and Parquet files, whose columns have types of their own."""

import re
from argparse import Namespace
from collections.abc import Mapping
from typing import IO

import numpy as np
import pandas as pd
from pandas.api import types
from pyarrow.parquet import read_metadata

from pymc_heckbvs.command.reading.markers import without_codes
from pymc_heckbvs.command.reading.needs import Needs
from pymc_heckbvs.command.reading.numbers import LONGEST_CODE
from pymc_heckbvs.design import limits
from pymc_heckbvs.design.table import Column
from pymc_heckbvs.design.text import looks_numeric
from pymc_heckbvs.support.errors import InputError

type ValueLabels = Mapping[int, str]

_NO_ANSWER = re.compile(
    r"refus|missing|\b(in|un)?(known?|applicable|answer(ed)?|asked|sure|dk|n/?a|niu)\b",
    re.IGNORECASE,
)


def read_stata(file: IO[bytes], options: Namespace, needs: Needs) -> pd.DataFrame:
    # Years and dates stay the numbers that Stata's own regressions use.
    with pd.read_stata(
        file, iterator=True, convert_dates=False, convert_categoricals=False
    ) as reader:
        table, sets = reader.read(), {} if options.no_value_labels else reader.value_labels()
        labels = [sets.get(name, {}) for name in reader._lbllist]  # pandas has no public map
    return _prepared(table, labels, options, needs)


def read_parquet(file: IO[bytes], options: Namespace, needs: Needs) -> pd.DataFrame:
    about = read_metadata(file)  # a small file can unpack to any size
    limits.require_small_table(about.num_rows, about.num_columns)
    cells = about.num_rows * about.num_columns
    limits.require_at_most(limits.MAX_CELLS, cells, "it has", "cells", "Keep what you need.")
    table = pd.read_parquet(file)
    table = table.reset_index(drop=not any(table.index.names))
    return _prepared(table, [{}] * table.shape[1], options, needs)


def _prepared(
    table: pd.DataFrame, labels: list[ValueLabels], options: Namespace, needs: Needs
) -> pd.DataFrame:
    table = table.set_axis(needs.spelled(list(map(str, table.columns))), axis=1)
    for name, own in zip(table.columns, labels, strict=True):
        if needs.uses(name):
            named = [str(code) for code, label in own.items() if label in options.na]
            column = without_codes(table[name], [*options.na, *named])
            table[name] = _labelled(column, own, needs) if own else _as_codes(column, needs)
    return table.dropna(how="all")


def _as_codes(column: Column, needs: Needs) -> Column:
    """Make text of numbers that were labels before, or are too long to be told apart under C()."""
    name = str(column.name)
    if not (types.is_float_dtype(column) or types.is_integer_dtype(column)):
        return column
    is_long = name in needs.factors and (column.abs() >= LONGEST_CODE).any()
    if needs.had_labels(name) or (is_long and not needs.had_numbers(name)):
        return column.astype("str").str.removesuffix(".0")
    return column


def _labelled(column: Column, labels: ValueLabels, needs: Needs) -> Column:
    """Value labels make a factor, unless they only annotate some of a column's numbers."""
    name, values = str(column.name), np.unique(column.dropna())
    plain = [value for value in values if value not in labels]
    if needs.had_numbers(name):
        plain += list(pd.to_numeric(needs.earlier(name), errors="coerce").dropna().unique())
    elif not plain or name in needs.factors or needs.had_labels(name):
        return _factor(column, labels, needs)
    apart = {
        code: label
        for code, label in labels.items()
        if code in values and not _is_on_scale(code, labels, np.unique(plain))
    }
    if not apart:
        return column
    # The model refuses these labels among numbers, unless it never reads their rows.
    mixed = column.astype(object).replace(apart)
    is_numeric = needs.had_numbers(name) or looks_numeric(mixed)
    return mixed if is_numeric else _factor(column, labels, needs)


def _is_on_scale(code: int, labels: ValueLabels, plain: Column) -> bool:
    """Whether a labelled value is one more of the `plain` ones, as 5 "excellent" is after 4."""
    low, high, step = float(plain[0]), float(plain[-1]), np.diff(plain.astype(float)).max(initial=1)
    if _NO_ANSWER.search(labels[code]):
        return False
    is_near = low - step <= code <= high + step and not code < 0 <= low
    is_usual = low <= code <= high or code == 0 or (code, high) == (1, 0)
    has_both_ends = any(low - step <= other <= low for other in labels) and max(labels) >= high
    return bool(is_near and (is_usual or has_both_ends or str(code) in labels[code]))


def _factor(column: Column, labels: ValueLabels, needs: Needs) -> Column:
    codes, values = pd.factorize(column, sort=True)
    if not any(value in labels for value in values) and not needs.had_labels(str(column.name)):
        return _as_codes(column, needs)
    levels = pd.Index([labels.get(value, str(value).removesuffix(".0")) for value in values])
    for level in levels[levels.duplicated()]:
        raise InputError(
            f"two values of {column.name!r} share the label {level!r}. Give --no-value-labels."
        )
    return pd.Series(pd.Categorical.from_codes(codes, levels, ordered=True), column.index)
