"""Linear algebra on the leading block of a symmetric matrix, of floats or of lanes.

Only the lower triangle is read or written.
"""

import math
from typing import Any

import numpy as np

from pymc_heckbvs.compiled.jit import inlined, kernel
from pymc_heckbvs.support.arrays import Floats, Indices


def symmetric(lower: Floats) -> Floats:
    order = np.arange(len(lower))
    return np.where(order[:, None] >= order, lower, lower.T)


@inlined
def entry(matrix: Any, i: int, j: int) -> Any:
    return matrix[max(i, j), min(i, j)]


@inlined
def add_outer(matrix: Any, size: int, weight: Any, vector: Any) -> None:
    """Rows go in pairs, which halves the number of short loops."""
    if size % 2:
        matrix[0, 0] += weight * vector[0] * vector[0]
    for i in range(size % 2, size, 2):
        upper = matrix[i]
        lower = matrix[i + 1]
        one = weight * vector[i]
        other = weight * vector[i + 1]
        for j in range(i + 1):
            x = vector[j]
            upper[j] += one * x
            lower[j] += other * x
        lower[i + 1] += other * vector[i + 1]


@inlined
def copy_block(source: Any, size: int, target: Any) -> None:
    for i in range(size):
        for j in range(i + 1):
            target[i, j] = source[i, j]


@inlined
def take_block(source: Any, positions: Indices, size: int, target: Any) -> None:
    """Copy the rows and columns at `positions`, which must be increasing."""
    for i in range(size):
        row = source[positions[i]]
        for j in range(i + 1):
            target[i, j] = row[positions[j]]


@kernel
def invert(matrix: Any, size: int, column: Any) -> Any:
    """Invert in place by sweeping. Return the log determinant: NaN unless positive definite."""
    log_determinant = 0.0
    for k in range(size):
        pivot = matrix[k, k]
        log_determinant += math.log(pivot)
        for i in range(k):
            column[i] = matrix[k, i]
        for i in range(k, size):
            column[i] = matrix[i, k]
        inverse = 1.0 / pivot
        add_outer(matrix, size, -inverse, column)
        for i in range(k):
            matrix[k, i] = column[i] * inverse
        for i in range(k, size):
            matrix[i, k] = column[i] * inverse
        matrix[k, k] = -inverse
    for i in range(size):
        for j in range(i + 1):
            matrix[i, j] = -matrix[i, j]
    return log_determinant


@kernel
def multiply(matrix: Any, size: int, vector: Any, product: Any) -> Any:
    """Set `product` to matrix · vector, and return vectorᵀ · matrix · vector."""
    form = 0.0
    for i in range(size):
        below = 0.0
        for j in range(i):
            below += matrix[i, j] * vector[j]
            product[j] += matrix[i, j] * vector[i]
        product[i] = below + matrix[i, i] * vector[i]
        form += (below + product[i]) * vector[i]
    return form


@kernel
def cholesky(matrix: Floats, size: int) -> bool:
    """Replace the matrix by its lower triangular root. Return whether it has one."""
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = math.sqrt(rest) if i == j else rest / matrix[j, j]
        if not matrix[i, i] > 0.0:
            return False
    return True


@kernel
def log_determinant(matrix: Floats, size: int, smallest_pivot: float) -> float:
    """Eliminate in place. Return minus infinity if a pivot is `smallest_pivot` or less.

    The matrix was the sum, over the rows r then left in the triangle, of r rᵀ / pivot.
    """
    total = 0.0
    for k in range(size - 1, -1, -1):
        pivot = matrix[k, k]
        if not pivot > smallest_pivot:
            return -math.inf
        total += math.log(pivot)
        for i in range(k):
            if matrix[k, i] != 0.0:  # priors are diagonal or block diagonal
                ratio = matrix[k, i] / pivot
                for j in range(i + 1):
                    matrix[i, j] -= ratio * matrix[k, j]
    return total
