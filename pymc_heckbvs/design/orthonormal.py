"""Standardise columns, keeping track of how each is made from the user's own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.arrays import Floats

_ROUNDING = 1e-13  # a column's spread, relative to its size, below which it is constant
_SPANNED = 1e-7  # what is left of a column of spread one, below which it adds nothing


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
    values, recipe = _standardised(columns)
    rows = values.shape[1]
    if margins and len(values):
        basis = Columns(*map(np.vstack, zip(*margins, strict=True)))
        slopes = np.linalg.lstsq(basis.values.T, values.T, rcond=_SPANNED)[0].T
        values, recipe = values - slopes @ basis.values, recipe - slopes @ basis.recipe
        adds_something = values.std(axis=1) > _SPANNED
        values, recipe = values[adds_something], recipe[adds_something]
    if len(values) > 1 or (margins and len(values)):
        mixtures, lengths, directions = np.linalg.svd(values, full_matrices=False)
        kept = lengths > _SPANNED * np.sqrt(rows)
        values = directions[kept] * np.sqrt(rows - 1)
        recipe = (mixtures[:, kept] / lengths[kept]).T @ recipe * np.sqrt(rows - 1)
    if len(values) == 0:
        return Columns(np.zeros((1, rows)), np.zeros((1, recipe.shape[1])))
    return Columns(values, recipe)


def _standardised(columns: Columns) -> Columns:
    """Centre and scale each column, and drop those that are constant."""
    size = np.abs(columns.values).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
    centred, recipe = columns.values / size, columns.recipe / size
    centre = centred.mean(axis=1)
    centred -= centre[:, None]
    recipe[:, 0] -= centre
    spread = np.sqrt(np.einsum("ij,ij->i", centred, centred) / max(centred.shape[1] - 1, 1))
    varies = spread > _ROUNDING
    return Columns(centred[varies] / spread[varies, None], recipe[varies] / spread[varies, None])
