"""The right side of one formula, as standardised columns grouped into terms."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic import SimpleFormula

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.design import formulas
from pymc_heckbvs.design.table import describe_rows, plain_columns, require_genuine_factor
from pymc_heckbvs.errors import InputError

_ROUNDING = 1e-13  # a column's spread, relative to its size, below which it is constant
_SPANNED = 1e-7  # what is left of a column of spread one, below which it adds nothing


@dataclass(frozen=True)
class Term:
    """Columns that enter or leave a model together.

    `values` has one row for each column: centred, uncorrelated and with standard
    deviation one. A term that adds nothing has a single column of zeros.
    """

    equation: str
    name: str
    margins: tuple[str, ...]
    values: Floats

    @property
    def key(self) -> tuple[str, str]:
        return self.equation, self.name


@dataclass(frozen=True)
class Equation:
    formula: str
    terms: tuple[Term, ...]


def build_terms(
    equation: str, formula: SimpleFormula, table: pd.DataFrame, rows: Mask
) -> tuple[Term, ...]:
    """Code and standardise the formula's terms on `rows` alone."""
    if not any(term.degree == 0 for term in formula):
        raise InputError(
            f"The {equation} equation always has an intercept. Remove the 0 or -1 from its formula."
        )
    names = formulas.used_columns(formula, table.columns)
    part = plain_columns(table, names, rows, f"{equation} covariate")
    for name in {factor.expr for term in formula for factor in term.factors}.intersection(names):
        if part[name].dtype == "category" and table[name].dtype != "category":
            require_genuine_factor(part[name])
    matrix = formulas.evaluate(formula, part, table.columns)
    raw, slices = np.asarray(matrix), matrix.model_spec.term_slices

    built: dict[frozenset[Any], Term] = {}
    for term in formula:  # formulaic puts margins before their interactions
        if term.degree == 0:
            continue
        name = ":".join(factor.expr for factor in term.factors)
        values = np.array(raw[:, slices[term]].T, dtype=float, order="C")
        if not np.isfinite(values).all():
            faulty = describe_rows(~np.isfinite(values).all(axis=0), rows)
            raise InputError(f"The {equation} term {name!r} is infinite or undefined in {faulty}.")
        subsets = (
            frozenset(s)
            for k in range(1, term.degree)
            for s in itertools.combinations(term.factors, k)
        )
        margins = [built[subset] for subset in subsets if subset in built]
        values = orthonormal(values, [margin.values for margin in margins])
        built[frozenset(term.factors)] = Term(
            equation, name, tuple(margin.name for margin in margins), values
        )
    return tuple(built.values())


def standardised(values: Floats) -> Floats:
    """Centre and scale each row of `values`, and drop those that are constant."""
    size = np.abs(values).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
    centred = values / size
    centred -= centred.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.einsum("ij,ij->i", centred, centred) / max(values.shape[1] - 1, 1))
    varies = spread > _ROUNDING
    return centred[varies] / spread[varies, None]


def orthonormal(values: Floats, margins: list[Floats]) -> Floats:
    """Return an orthonormal basis of what `values` add to the intercept and their margins.

    It depends neither on a factor's reference level nor on any column's units or
    origin, up to a rotation that the priors ignore.
    """
    rows = values.shape[1]
    values = standardised(values)
    if margins and len(values):
        basis = np.vstack(margins)
        values = values - np.linalg.lstsq(basis.T, values.T, rcond=_SPANNED)[0].T @ basis
    if len(values) > 1 or (margins and len(values)):
        _, lengths, directions = np.linalg.svd(values, full_matrices=False)
        values = directions[lengths > _SPANNED * np.sqrt(rows)] * np.sqrt(rows - 1)
    return values if len(values) else np.zeros((1, rows))
