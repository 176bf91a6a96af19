"""The right side of one formula, as standardised columns grouped into terms."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic import SimpleFormula

from pymc_heckbvs.arrays import Floats, Indices, Mask
from pymc_heckbvs.design import formulas
from pymc_heckbvs.design.blanks import with_stand_ins
from pymc_heckbvs.design.coding import Coding
from pymc_heckbvs.design.orthonormal import Columns, orthonormal
from pymc_heckbvs.design.table import describe_cells, describe_rows, plain_columns
from pymc_heckbvs.errors import InputError


@dataclass(frozen=True)
class Term:
    """Columns that enter or leave a model together.

    `values` has one row for each column: centred, uncorrelated and with standard
    deviation one. A term that adds nothing has a single column of zeros. `recipe` makes
    the values from the formula's own columns.
    """

    equation: str
    name: str
    margins: tuple[str, ...]
    variables: tuple[str, ...]  # the table's columns that it uses
    values: Floats
    recipe: Floats

    @property
    def key(self) -> tuple[str, str]:
        return self.equation, self.name


@dataclass(frozen=True)
class Equation:
    formula: str
    terms: tuple[Term, ...]
    coding: Coding

    def with_intercept(self) -> Floats:
        """Return a row of ones over the standardised columns, one in each row."""
        return np.array([np.ones(len(self.coding.fitted)), *columns_in(self.terms)])


def columns_in(terms: Sequence[Term]) -> list[Floats]:
    return [column for term in terms for column in term.values]


def term_of_column(terms: Sequence[Term]) -> Indices:
    return np.array([j for j, term in enumerate(terms) for _ in term.values], dtype=np.int64)


def build_equation(
    equation: str, text: str, formula: SimpleFormula, table: pd.DataFrame, rows: Mask
) -> Equation:
    """Code and standardise the formula's terms on `rows` alone."""
    if not any(term.degree == 0 for term in formula):
        raise InputError(
            f"The {equation} equation always has an intercept. Remove the 0 or -1 from its formula."
        )
    names = formulas.used_columns(formula, table.columns)
    given = plain_columns(table, names, rows)
    part = with_stand_ins(given)
    matrix = formulas.evaluate(formula, part, table.columns)
    raw, slices = np.asarray(matrix), matrix.model_spec.term_slices

    built: dict[frozenset[Any], Term] = {}
    for term in formula:  # formulaic puts margins before their interactions
        if term.degree == 0:
            continue
        name, variables = formulas.name_of(term), tuple(formulas.used_columns([term], names))
        values = np.array(raw[:, slices[term]].T, dtype=float, order="C")
        if not np.isfinite(values).all():
            faulty = ~np.isfinite(values).all(axis=0)
            faulty &= given[list(variables)].notna().all(axis=1).to_numpy()
            cells = describe_cells(part[list(variables)], faulty)
            raise InputError(
                f"The {equation} term {name!r} is infinite or undefined in "
                f"{describe_rows(faulty, rows)}, where {cells}."
            )
        subsets = (
            frozenset(s)
            for k in range(1, term.degree)
            for s in itertools.combinations(term.factors, k)
        )
        margins = [built[subset] for subset in subsets if subset in built]
        own = np.eye(len(values), raw.shape[1], slices[term].start)
        columns = orthonormal(
            Columns(values, own), [Columns(margin.values, margin.recipe) for margin in margins]
        )
        built[frozenset(term.factors)] = Term(
            equation, name, tuple(margin.name for margin in margins), variables, *columns
        )
    return Equation(text.strip(), tuple(built.values()), Coding(equation, matrix.model_spec, part))
