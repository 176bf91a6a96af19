"""The covariates' own distribution, as a chain of regressions, and draws of its parameters.

A number is normal given the columns before it. With numbers alone, that is the joint normal
model under Jeffreys's prior. A factor is a run of probits: is it the commonest level; if
not, is it the next; and so on.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, kernel
from pymc_heckbvs.compiled.variates import draw_normal, draw_step, positive_normal, solve_root
from pymc_heckbvs.design.cells import Cells, Layout
from pymc_heckbvs.posterior.linear_algebra import cholesky
from pymc_heckbvs.support.arrays import Floats, Indices

_PROBIT_PRECISION, _PROBIT_INTERCEPT_PRECISION = 1.0, 0.1


class Completion(NamedTuple):
    """The matrix with its blanks filled in, and the parameters that filled them.

    Pairs are for the rows without an outcome, then for those with one.
    """

    values: Floats
    levels: Indices
    grams: Floats  # a pair of sums of products
    precisions: Floats  # a pair of matrices P: a row's normal parts add up to -½ rowᵀ P row
    probits: Floats  # the coefficients of a factor's k-th probit, in the row of its k-th column

    @classmethod
    def of(cls, cells: Cells) -> Completion:
        values, seen = cells.values, cells.layout.seen
        grams = np.array([part.T @ part for part in (values[~seen], values[seen])])
        blank = np.zeros_like(grams), np.zeros_like(grams[0])
        return cls(values.copy(), cells.levels.copy(), grams, *blank)


@kernel
def dot(one: Floats, other: Floats, size: int) -> float:
    total = 0.0
    for j in range(size):
        total += one[j] * other[j]
    return total


@kernel
def add_square(matrix: Floats, vector: Floats, size: int, weight: float) -> None:
    for i in range(size):
        scaled = weight * vector[i]
        for j in range(size):
            matrix[i, j] += scaled * vector[j]


@kernel
def _gram(layout: Layout, state: Completion, column: int, size: int, out: Floats) -> None:
    """Set `out` to the leading sums of products over the rows that count for this column."""
    unseen = 1.0 if column < layout.first_seen_only else 0.0
    for i in range(size):
        for j in range(i + 1):
            out[i, j] = state.grams[1, i, j] + unseen * state.grams[0, i, j]


@allocating
def draw_parameters(layout: Layout, state: Completion, rng: np.random.Generator) -> None:
    width = state.values.shape[1]
    root, row, rooted = np.empty((width, width)), np.empty(width), 0
    state.precisions.fill(0.0)
    share = max(1000 / len(state.values), 0.5)  # many rows make probits slow, and pin them down
    for v in range(len(layout.spans)):
        column = layout.spans[v, 0]
        if layout.is_factor[v]:
            if state.probits[column, 0] == 0.0 or rng.random() < share:
                _draw_probits(layout, state, v, rng)
            continue
        for_all = column < layout.first_seen_only
        if column >= rooted:  # one root holds the regressions of all columns on the same rows
            rooted = layout.first_seen_only if for_all else width - 1
            _gram(layout, state, column, rooted, root)
            for j in range(1, rooted):
                root[j, j] += layout.ridge
            cholesky(root, rooted)
        degrees = root[0, 0] ** 2 - (rooted - column) + layout.prior_rows
        sd = root[column, column] / math.sqrt(rng.chisquare(max(degrees, 2.0)))
        for j in range(column):
            row[j] = root[column, j]
        draw_normal(root, column, row, sd, rng)
        row[column] = -1.0
        for seen in range(0 if for_all else 1, 2):
            add_square(state.precisions[seen], row, column + 1, sd**-2)


@kernel
def _add_latents(
    layout: Layout, state: Completion, v: int, into: tuple[Floats, Floats], rng: np.random.Generator
) -> None:
    """Add each row to the sums of products of its last probit, and its latents to Xᵀz."""
    grams, sums = into
    count, size = sums.shape
    for i in range(len(state.values)):
        if layout.seen[i] or size < layout.first_seen_only:
            row, level = state.values[i], state.levels[i, v]
            for k in range(min(level + 1, count)):
                side = 1.0 if k == level else -1.0
                latent = side * positive_normal(side * dot(state.probits[size + k], row, size), rng)
                for j in range(size):
                    sums[k, j] += latent * row[j]
            if level > 0 and count > 1:
                add_square(grams[min(level, count - 1)], row, size, 1.0)


@allocating
def _draw_probits(layout: Layout, state: Completion, v: int, rng: np.random.Generator) -> None:
    """Albert and Chib's (1993) step for each probit, on the rows that get as far as it."""
    size, count = layout.spans[v, 0], layout.spans[v, 1] - layout.spans[v, 0]
    grams, sums = np.zeros((count, size, size)), np.zeros((count, size))
    _add_latents(layout, state, v, (grams, sums), rng)
    for k in range(count - 2, 0, -1):
        for i in range(size):
            for j in range(i + 1):
                grams[k, i, j] += grams[k + 1, i, j]
    _gram(layout, state, size, size, grams[0])
    for k in range(count):
        for j in range(size):
            grams[k, j, j] += _PROBIT_PRECISION if j else _PROBIT_INTERCEPT_PRECISION
        cholesky(grams[k], size)
        solve_root(grams[k], size, sums[k])
        for i in range(size):  # as a step from the present coefficients
            for j in range(i + 1):
                sums[k, j] -= grams[k, i, j] * state.probits[size + k, i]
        draw_step(grams[k], size, sums[k], rng)
        for j in range(size):
            state.probits[size + k, j] += sums[k, j]
