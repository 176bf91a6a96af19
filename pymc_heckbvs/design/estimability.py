"""What a term with too few distinct columns cannot tell, as an interaction with an empty cell.

Its coefficients can move along each of its relations with no change to the fit. So the data
estimate a prediction only for a row on which those relations hold too.
"""

import itertools
from collections.abc import Iterable

import numpy as np
import pandas as pd

from pymc_heckbvs.design.coding import Coding
from pymc_heckbvs.design.equation import Equation, Term
from pymc_heckbvs.design.table import describe_cells, describe_rows, level_text
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import InputError, listed

_BROKEN = 1e-6  # a relation's sum, beside the sizes of its summands
_MOST_NAMED = 4


def estimable_columns(
    equation: Equation, names: list[str], table: pd.DataFrame, rows: Mask
) -> Floats:
    """Return these of the formula's columns on `rows`, which must all be estimable."""
    plain = equation.coding.conform(names, table, rows)
    require_estimable(equation, plain, rows)
    return equation.coding.evaluate(names, plain, rows)


def require_estimable(equation: Equation, plain: pd.DataFrame, rows: Mask) -> None:
    if gap := describe_gap(equation, plain, rows):
        raise InputError(gap)


def describe_gap(equation: Equation, plain: pd.DataFrame, rows: Mask) -> str:
    """Say why some of these conformed rows cannot be predicted, if so."""
    coding = equation.coding
    for term in equation.terms:
        if not (len(term.relations) and set(term.variables) <= set(plain)):
            continue
        used = term.relations.any(axis=0)
        columns = coding.evaluate(list(itertools.compress(coding.names, used)), plain, rows)
        weights = term.relations[:, used].T
        faulty = (np.abs(columns @ weights) > _BROKEN * (np.abs(columns) @ np.abs(weights))).any(1)
        if faulty.any():
            cells = describe_cells(plain[list(term.variables)], faulty)
            return (
                f"The {term.equation} term {term.name!r} cannot be estimated for "
                f"{describe_rows(faulty, rows)}, where {cells}, as no fitted row is like that. "
                "Merge some levels, or use a model without the term."
            )
    return ""


def inestimable_coefficients(equation: Equation) -> set[str]:
    return {name for term in equation.terms for name in _confounded(equation.coding, term)}


def _confounded(coding: Coding, term: Term) -> list[str]:
    """A spline's own coefficients are left alone: they mean nothing singly in any case."""
    if not (len(term.relations) and any(map(coding.levels, coding.parts_of(term.name)))):
        return []
    return list(itertools.compress(coding.names, term.relations.any(axis=0)))


def describe_gaps(equations: Iterable[Equation]) -> list[str]:
    """Return a note for each term with coefficients that cannot be estimated."""
    return [
        f"In the {term.equation} term {term.name!r}, {_cause(equation.coding, term)}. So the data "
        f"cannot estimate {listed(names, _MOST_NAMED)}, or effects and predictions that need that."
        for equation in equations
        for term in equation.terms
        if (names := _confounded(equation.coding, term))
    ]


def _cause(coding: Coding, term: Term) -> str:
    factors = {part: found for part in coding.parts_of(term.name) if (found := coding.levels(part))}
    seen = set(zip(*(coding.fitted_values(part) for part in factors), strict=True))
    empty = (cell for cell in itertools.product(*factors.values()) if cell not in seen)
    cells = [
        " with ".join(f"{p.name} = {level_text(x)}" for p, x in zip(factors, cell, strict=True))
        for cell in itertools.islice(empty, _MOST_NAMED)
    ]
    return f"no fitted row has {', or '.join(cells)}" if cells else "a level has too few values"
