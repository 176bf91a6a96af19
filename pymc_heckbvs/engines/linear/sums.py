"""A linear model's data and prior as sums of products, and the root of their mixture."""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import inlined, kernel
from pymc_heckbvs.posterior.column_prior import COLLINEAR, SCALED, ColumnPrior
from pymc_heckbvs.support.arrays import Floats, Indices


class Regression(NamedTuple):
    """The candidate columns, then the outcome, as centred sums of products."""

    prior: ColumnPrior
    sums: Floats  # over the rows with an outcome, then S
    n: float
    is_g_prior: bool  # whether S is made from the covariates
    shares_sums: bool  # whether S is the first of those
    mixing: int
    g: float
    degrees: float  # of the χ², less the model's columns

    @property
    def has_moment_factors(self) -> bool:
        return bool(self.prior.dispersion.any()) and self.prior.factor.kind != SCALED


class Work(NamedTuple):
    columns: Indices
    root: Floats
    precision: Floats  # for each candidate column that is a random effect, its term's λ
    spare: Floats

    @classmethod
    def of(cls, regression: Regression) -> Work:
        size, g = regression.sums.shape[1], regression.prior.dispersion
        columns, usual = np.empty(size, dtype=np.int64), 1 / np.where(g > 0, g, 1.0)
        return cls(columns, np.empty((size, size)), usual, np.empty((size + 2, size)))


@inlined
def is_random(prior: ColumnPrior, column: int) -> bool:
    """Whether the column's term has the scaled prior, in place of the one that the others share."""
    return bool(prior.factor.kind == SCALED and prior.dispersion[column] > 0.0)


@inlined
def count_shared(prior: ColumnPrior, work: Work, size: int) -> int:
    count = size
    for a in range(size * (prior.factor.kind == SCALED)):
        count -= is_random(prior, work.columns[a])
    return count


@inlined
def mixed_sum(
    regression: Regression, work: Work, i: int, j: int, of_data: float, of_prior: float
) -> float:
    """Return an entry of the precision. With any prior at all, a random effect has its own."""
    total = of_data * regression.sums[0, i, j]
    if of_prior == 0.0:
        return float(total)
    if is_random(regression.prior, i) or is_random(regression.prior, j):
        return float(total + work.precision[i] * (i == j))
    return float(total + of_prior * regression.sums[1, i, j])


@kernel
def centre(grams: Floats, picked: Indices, with_unseen: bool, out: Floats) -> None:
    """Set `out` to the centred sums of the `picked` columns, from a `Completion`'s grams."""
    count = grams[1, 0, 0] + with_unseen * grams[0, 0, 0]
    for a, i in enumerate(picked):
        mean = (grams[1, i, 0] + with_unseen * grams[0, i, 0]) / count
        for b, j in enumerate(picked):
            total = grams[1, j, 0] + with_unseen * grams[0, j, 0]
            is_blank = i < 0 or j < 0  # a term that adds nothing
            out[a, b] = (
                0.0 if is_blank else grams[1, i, j] + with_unseen * grams[0, i, j] - mean * total
            )


@kernel
def factorise(
    regression: Regression, work: Work, size: int, of_data: float, of_prior: float
) -> tuple[float, float]:
    """Take the root of a mixture of the two sums, for the first `size` of `work.columns`.

    Its next row gets L⁻¹Xᵀy. Return the log determinant, minus infinity if it is singular,
    and the residual sum of squares.
    """
    sums, root, last = regression.sums, work.root, regression.sums.shape[1] - 1
    determinant, log_determinant, rest = 1.0, 0.0, 0.0
    for a in range(size + 1):
        i, weight = (work.columns[a], of_prior) if a < size else (last, 0.0)
        for b in range(a + 1):
            j = work.columns[b] if b < size else last
            whole = rest = mixed_sum(regression, work, i, j, of_data, weight)
            for k in range(b):
                rest -= root[a, k] * root[b, k]
            if b < a:
                root[a, b] = rest / root[b, b]
            elif a < size:
                if not rest > COLLINEAR * max(whole, of_data):
                    return -math.inf, math.nan
                root[a, a], determinant = math.sqrt(rest), determinant * rest
        if not 1e-200 < determinant < 1e200:
            log_determinant, determinant = log_determinant + math.log(determinant), 1.0
    return log_determinant + math.log(determinant), max(rest, 1e-14 * sums[0, last, last])
