"""Evidence against each model that stays valid however often it is looked at.

With Z and ỹ the excluded covariates and the outcome, residualised on a model's k columns,

    E = |I + ZᵀZ|^(−1/2) · (1 − ỹᵀZ (ZᵀZ + I)⁻¹ Zᵀỹ / ỹᵀỹ)^(−(n − k − 1)/2).

That is a Bayes factor under the right Haar prior, and so a martingale if the model is true.
By Ville's inequality it then ever reaches 1/α with probability at most α. The columns'
coding must not change along the way, so it is that of the first look.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from pymc_heckbvs.compiled.jit import entry_point
from pymc_heckbvs.design import Design
from pymc_heckbvs.design.coding import Coding
from pymc_heckbvs.posterior.column_prior import COLLINEAR
from pymc_heckbvs.support.arrays import Floats, Indices, Mask


class EProcess(NamedTuple):
    coding: Coding
    recipe: Floats  # from the formula's own columns to the intercept and the scaled ones
    term: Indices  # of each of those; -1 for the intercept
    y_mean: float

    @classmethod
    def of(cls, first: Design) -> EProcess:
        coding, own = first.outcome.coding, np.eye(len(first.outcome.coding.names))
        # Standardising loses a column that is constant so far, but may not stay so.
        parts = [
            term.recipe
            if term.values.any(axis=1).sum() == len(own[coding.span_of(term.name)])
            else own[coding.span_of(term.name)]
            for term in first.terms
        ]
        term = np.repeat(np.arange(-1, len(parts)), [1, *map(len, parts)])
        return cls(coding, np.vstack([own[0], *parts]), term, first.y_mean)

    def rows_of(self, table: pd.DataFrame, y: Floats) -> Floats:
        """Return the scaled columns and the outcome, on the complete rows that can be coded."""
        rows = self.coding.codable(table) & ~np.isnan(y)
        columns = (
            self.coding.apply(self.coding.names, table, rows) if rows.any() else self.recipe[:0]
        )
        return np.column_stack([columns @ self.recipe.T, y[rows] - self.y_mean])

    def log_values(self, rows: Floats, models: Mask) -> Floats:
        return _log_e_values(rows.T @ rows, self.term, models)


@entry_point
def _log_e_values(gram: Floats, term: Indices, models: Mask) -> Floats:
    size, values = len(term), np.zeros(len(models))
    order, matrix = np.empty(size + 1, dtype=np.int64), np.empty_like(gram)
    for m, model in enumerate(models):
        included, last = 0, size
        for j in range(size):
            if term[j] < 0 or model[term[j]]:
                order[included], included = j, included + 1
            else:
                order[last - 1], last = j, last - 1
        order[size] = size
        for a in range(size + 1):
            for b in range(a + 1):
                matrix[a, b] = gram[order[a], order[b]] + (included <= a == b < size)
        # Eliminating the model's columns leaves ỹᵀỹ; eliminating the rest, what Z leaves of it.
        degrees, log_determinant, squares = gram[0, 0], 0.0, matrix[size, size]
        for k in range(size):
            pivot = matrix[k, k]
            if pivot > COLLINEAR * gram[order[k], order[k]]:
                for a in range(k + 1, size + 1):
                    for b in range(k + 1, a + 1):
                        matrix[a, b] -= matrix[a, k] * matrix[b, k] / pivot
                if k < included:
                    degrees, squares = degrees - 1.0, matrix[size, size]
                else:
                    log_determinant += math.log(pivot)
        if degrees > 0.0 and matrix[size, size] > COLLINEAR * gram[size, size]:
            values[m] = 0.5 * (degrees * math.log(squares / matrix[size, size]) - log_determinant)
    return values
