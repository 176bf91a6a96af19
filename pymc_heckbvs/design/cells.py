"""The covariates as one matrix with blanks, laid out for the model that fills them in.

Its columns are the intercept, the complete covariates, the modelled ones and the outcome.
Each modelled variable is regressed on all the columns before it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pymc_heckbvs.design.equation import Equation, Term
from pymc_heckbvs.support.arrays import Floats, Indices, Mask
from pymc_heckbvs.support.errors import InputError, listed

MAX_INCOMPLETE_LEVELS = 50


class Layout(NamedTuple):
    """What compiled code needs to know about the matrix."""

    seen: Mask  # whether each row has an outcome
    rows: Indices  # those with a blank
    blank: Mask  # by those rows and the modelled variables
    spans: Indices  # each modelled variable's first column and the one after its last
    is_factor: Mask
    first_seen_only: int  # from this column on, only the rows with an outcome count
    codes: Floats  # a factor's columns at each level, the commonest level first
    barred: Mask  # by level and variable: levels that a row with an outcome cannot have
    prior_rows: float  # what the prior adds to the degrees of freedom
    ridge: float  # and to each column's sum of squares


@dataclass(frozen=True)
class Cells:
    """`values` and `levels` have stand-ins in the blanks."""

    layout: Layout
    values: Floats
    levels: Indices  # by row and modelled variable
    columns: dict[str, slice]  # of each term, by its name
    incomplete: dict[str, tuple[str, int]]  # a term with blanks: its table column and variable


class _Block(NamedTuple):
    term: Term
    values: Floats  # by row, on all rows
    blank: Mask
    levels: Indices | None
    seen_only: bool

    @property
    def rank(self) -> tuple[bool, bool, bool]:
        return self.seen_only, self.seen_only or bool(self.blank.any()), self.levels is None


def require_simple_terms(equations: Sequence[Equation], incomplete: Sequence[str]) -> None:
    """An incomplete column must have one term to itself, which is then what gets modelled."""
    for column in incomplete:
        terms = {t.name: (t, e) for e in equations for t in e.terms if column in t.variables}
        for name, (term, equation) in terms.items():
            factor, *others = equation.coding.parts_of(name)
            is_simple = not others and equation.coding.fitted_values(factor) is not None
            if len(terms) > 1 or len(term.variables) > 1 or not is_simple:
                raise InputError(
                    f"{column!r} has blanks and enters through {listed(list(terms))}. Blanks can "
                    "be integrated out only if a column has one term to itself, such as x, "
                    "np.log(x) or C(x). Simplify the formula, or pass missing='drop'."
                )


def lay_out_cells(
    table: pd.DataFrame, y: Floats, seen: Mask, equations: Sequence[Equation]
) -> Cells | None:
    """A term in two equations takes its columns from the first. None if no blank matters."""
    by_name: dict[str, _Block] = {}
    for equation in equations:
        for term in equation.terms:
            if term.name not in by_name and term.values.any():
                by_name[term.name] = _block(table, seen, equation, term)
    blocks = sorted(by_name.values(), key=lambda block: block.rank)
    if not any(block.blank.any() for block in blocks):
        return None
    stops = 1 + np.cumsum([block.values.shape[1] for block in blocks])
    columns = {
        block.term.name: slice(int(stop) - block.values.shape[1], int(stop))
        for block, stop in zip(blocks, stops, strict=True)
    }
    outcome = np.zeros(len(seen))
    outcome[seen] = (y - y.mean()) / y.std(ddof=1)
    values = np.column_stack([np.ones(len(seen)), *(block.values for block in blocks), outcome])

    modelled = [
        (block, span)
        for block in blocks
        if block.rank[1]
        for span in _spans(block, columns[block.term.name])
    ]
    levels = np.column_stack(
        [np.zeros(len(seen), int) if b.levels is None else b.levels for b, _ in modelled]
    )
    incomplete = {
        block.term.name: (block.term.variables[0], v)
        for v, (block, _) in enumerate(modelled)
        if block.blank.any()
    }
    in_outcome = {t.name for e in equations if len(e.coding.fitted) < len(seen) for t in e.terms}
    layout = _layout(values, levels, seen, modelled, in_outcome)
    return Cells(layout, np.ascontiguousarray(values), levels, columns, incomplete)


def _block(table: pd.DataFrame, seen: Mask, equation: Equation, term: Term) -> _Block:
    seen_only = term.values.shape[1] < len(seen)
    rows = seen if seen_only else np.ones_like(seen)
    values = np.zeros((len(seen), len(term.values)))
    values[rows] = term.values.T
    blank = table[list(term.variables)].isna().any(axis=1).to_numpy() & rows
    if not blank.any():
        return _Block(term, values, blank, None, seen_only)
    (factor,) = equation.coding.parts_of(term.name)
    codes, distinct = pd.factorize(equation.coding.fitted_values(factor))
    if equation.coding.levels(factor) is None and len(distinct) > 2:
        return _Block(term, values, blank, None, seen_only)
    if len(distinct) > MAX_INCOMPLETE_LEVELS or len(distinct) != len(term.values) + 1:
        raise InputError(
            f"{term.name!r} has blanks and {len(distinct):,} levels. Blanks can be integrated out "
            f"of a factor with at most {MAX_INCOMPLETE_LEVELS} and the usual contrasts. Merge "
            "some levels, or pass missing='drop'."
        )
    levels = np.zeros(len(seen), dtype=np.int64)
    levels[rows] = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]
    return _Block(term, values, blank, levels, seen_only)


def _spans(block: _Block, columns: slice) -> list[tuple[int, int]]:
    if block.levels is not None:
        return [(columns.start, columns.stop)]
    return [(j, j + 1) for j in range(columns.start, columns.stop)]


def _layout(
    values: Floats,
    levels: Indices,
    seen: Mask,
    modelled: list[tuple[_Block, tuple[int, int]]],
    coded_when_seen: set[str],
) -> Layout:
    blank = np.column_stack([block.blank for block, _ in modelled])
    codes = np.zeros((levels.max() + 1, values.shape[1]))
    barred = np.zeros((len(codes), len(modelled)), dtype=bool)
    for v, (block, (start, stop)) in enumerate(modelled):
        known = ~block.blank & (seen | (not block.seen_only))
        if block.levels is not None:
            codes[levels[known, v], start:stop] = values[known, start:stop]
            if block.term.name in coded_when_seen:
                barred[:, v] = np.bincount(levels[known & seen, v], minlength=len(codes)) == 0
    rows = np.flatnonzero(blank.any(axis=1))
    seen_only = [span[0] for block, span in modelled if block.seen_only]
    # Jeffreys's prior lets the covariance collapse unless complete rows rule that out.
    counted = seen if seen_only else np.ones_like(seen)
    prior_rows = max(values.shape[1] - (counted & ~blank.any(axis=1)).sum() / 2, 0.0)
    return Layout(
        seen=np.array(seen),
        rows=rows,
        blank=np.ascontiguousarray(blank[rows]),
        spans=np.array([span for _, span in modelled], dtype=np.int64),
        is_factor=np.array([block.levels is not None for block, _ in modelled]),
        first_seen_only=min(seen_only, default=values.shape[1] - 1),
        codes=codes,
        barred=barred,
        prior_rows=float(prior_rows),
        ridge=float(0.01 + prior_rows * min(prior_rows / counted.sum(), 1)),
    )
