"""Standardise columns, keeping track of how each is made from the user's own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.support.arrays import Floats

_ROUNDING = 1e-13  # a column's spread, relative to its size, below which it is constant
_SPANNED = 1e-7  # a direction's length beside the longest, below which it adds nothing


class Columns(NamedTuple):
    """One row for each column. `values` is `recipe` times the formula's own columns.

    The first of those is the intercept.
    """

    values: Floats
    recipe: Floats


def orthonormal(columns: Columns, margins: Sequence[Columns]) -> Columns:
    """Return an orthonormal basis of what `columns` add to the intercept and their margins.

    It depends neither on a factor's reference level nor on any column's units or
    origin, up to a rotation that the priors ignore.
    """
    (values, recipe), noise = _standardised(columns)
    rows = values.shape[1]
    if margins and len(values):
        values, recipe = _residuals(Columns(values, recipe), margins)
        # The fourth power of a year adds a hundred-millionth of itself, and that is not rounding.
        adds_something = values.std(axis=1) > noise
        values, recipe = values[adds_something], recipe[adds_something]
    if len(values) > 1 or (margins and len(values)):
        mixtures, lengths, directions = np.linalg.svd(values, full_matrices=False)
        kept = lengths > max(_SPANNED * lengths[0], noise.min() * np.sqrt(rows))
        values = directions[kept] * np.sqrt(rows - 1)
        recipe = (mixtures[:, kept] / lengths[kept]).T @ recipe * np.sqrt(rows - 1)
    if len(values) == 0:
        return Columns(np.zeros((1, rows)), np.zeros((1, recipe.shape[1])))
    return Columns(values, recipe)


def relations(columns: Columns, bases: Sequence[Columns], raw: Floats) -> Floats:
    """Return the recipes that give zero on every row of `raw`, the formula's own columns.

    `bases` span `columns`, so each column less its fit on them is one, unless it cancels wholly.
    """
    recipes = _residuals(_centred(columns), bases).recipe
    size = np.abs(raw).max(axis=0).astype(float)
    recipes[np.abs(recipes) * np.where(size > 0, size, 1.0) < _SPANNED] = 0.0
    return recipes[recipes.any(axis=1)]


def _centred(columns: Columns) -> Columns:
    """Divide each column by its largest value, and take its mean away."""
    size = np.abs(columns.values).max(axis=1, keepdims=True, initial=0.0)
    size[size == 0] = 1.0
    values, recipe = columns.values / size, columns.recipe / size
    centre = values.mean(axis=1)
    values -= centre[:, None]
    recipe[:, 0] -= centre
    return Columns(values, recipe)


def _residuals(columns: Columns, others: Sequence[Columns]) -> Columns:
    basis = Columns(*map(np.vstack, zip(*others, strict=True)))
    slopes = np.linalg.lstsq(basis.values.T, columns.values.T, rcond=_SPANNED)[0].T
    return Columns(columns.values - slopes @ basis.values, columns.recipe - slopes @ basis.recipe)


def _standardised(columns: Columns) -> tuple[Columns, Floats]:
    """Return the columns that vary with a spread of one, and how much of that may be rounding."""
    values, recipe = _centred(columns)
    spread = np.sqrt(np.einsum("ij,ij->i", values, values) / max(values.shape[1] - 1, 1))
    varies = spread > _ROUNDING
    scaled = Columns(values[varies] / spread[varies, None], recipe[varies] / spread[varies, None])
    return scaled, _ROUNDING / spread[varies]
