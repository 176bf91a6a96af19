"""Multiply a normal distribution by exp(−t‖θ‖²/2) for one term's θ, on floats or lanes.

Once the term's covariance is tridiagonal, the mass at any t takes one step for each column.
"""

import math
from typing import Any

from pymc_heckbvs.compiled.jit import inlined, kernel
from pymc_heckbvs.compiled.lanes import if_negative
from pymc_heckbvs.posterior.linear_algebra import add_outer, entry, multiply
from pymc_heckbvs.posterior.products import Span


@kernel
def _reflect(matrix: Any, size: int, vector: Any, spare: Any) -> Any:
    """Turn the axes so that `vector` lies along the last (Householder). Return its square."""
    square = 0.0
    for i in range(size):
        square += vector[i] * vector[i]
    last, length = vector[size - 1], math.sqrt(square)
    vector[size - 1] = last + if_negative(last, -length, length)
    scale = 1.0 / (square + abs(last) * length + 1e-300)
    along = 0.5 * scale * multiply(matrix, size, vector, spare)
    for i in range(size):
        spare[i] = scale * (spare[i] - along * vector[i])
    for i in range(size):
        row, one, other = matrix[i], vector[i], spare[i]
        for j in range(i + 1):
            row[j] -= one * spare[j] + other * vector[j]
    return square


@kernel
def tridiagonalise(mean: Any, covariance: Any, term: Span, work: Any) -> tuple[Any, Any]:
    """Leave the diagonal in `work`, with the squares of its neighbours beside it.

    The mean then lies along the last axis. Return its square, and the covariance's trace.
    `work` needs a row for each of the term's columns, and two more.
    """
    first, width, trace = term[0], term[1] - term[0], 0.0
    for i in range(width):
        work[width, i], trace = mean[first + i], trace + covariance[first + i, first + i]
        for j in range(i + 1):
            work[i, j] = covariance[first + i, first + j]
    square = _reflect(work, width, work[width], work[width + 1])
    for i in range(width - 1, 0, -1):
        work[i, i - 1] = _reflect(work, i, work[i], work[width + 1])
    return square, trace


@inlined
def ridge_costs(tridiagonal: Any, width: int, square: Any, t: Any) -> tuple[Any, Any]:
    """Return log |I + tΣ| and t mᵀ(I + tΣ)⁻¹m, whose sum is −2 log mass. NaN if it diverges."""
    pivot = 1.0 + t * tridiagonal[0, 0]
    log_determinant = math.log(pivot)
    for i in range(1, width):
        pivot = 1.0 + t * (tridiagonal[i, i] - t * tridiagonal[i, i - 1] / pivot)
        log_determinant += math.log(pivot)
    return log_determinant, t * square / pivot


@kernel
def add_ridge(mean: Any, covariance: Any, size: int, term: Span, t: Any, column: Any) -> None:
    for k in range(term[0], term[1]):
        gain = t / (1.0 + t * covariance[k, k])
        shift = gain * mean[k]
        for i in range(size):
            column[i] = entry(covariance, k, i)
            mean[i] -= shift * column[i]
        add_outer(covariance, size, -gain, column)
