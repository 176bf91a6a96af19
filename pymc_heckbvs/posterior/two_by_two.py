"""Algebra in a row's two coordinates, its index and its residual."""

from pymc_heckbvs.compiled.jit import inlined
from pymc_heckbvs.compiled.lanes import Lanes

type Pair = tuple[Lanes, Lanes]
type Symmetric = tuple[Lanes, Lanes, Lanes]  # the lower triangle of a 2 by 2 matrix


@inlined
def shifted(point: Pair, sign: Lanes, matrix: Symmetric, vector: Pair) -> Pair:
    """Return point + sign · matrix · vector."""
    return (
        point[0] + sign * (matrix[0] * vector[0] + matrix[1] * vector[1]),
        point[1] + sign * (matrix[1] * vector[0] + matrix[2] * vector[1]),
    )


@inlined
def quadratic_form(matrix: Symmetric, x: Pair) -> Lanes:
    return x[0] * (matrix[0] * x[0] + 2.0 * matrix[1] * x[1]) + matrix[2] * x[1] * x[1]


@inlined
def determinant_of(a: Symmetric) -> Lanes:
    return a[0] * a[2] - a[1] * a[1]


@inlined
def trace_of_product(a: Symmetric, b: Symmetric) -> Lanes:
    return a[0] * b[0] + 2.0 * a[1] * b[1] + a[2] * b[2]


@inlined
def updated(a: Symmetric, sign: Lanes, b: Symmetric) -> tuple[Symmetric, Lanes]:
    """Return (A⁻¹ + sign · B)⁻¹ and |I + sign · AB|. A may be singular."""
    det_a, det_b = determinant_of(a), determinant_of(b)
    determinant = 1.0 + sign * trace_of_product(a, b) + det_a * det_b
    scale, signed = 1.0 / determinant, sign * det_a
    matrix = (
        scale * (a[0] + signed * b[2]),
        scale * (a[1] - signed * b[1]),
        scale * (a[2] + signed * b[0]),
    )
    return matrix, determinant


@inlined
def bilinear_form(matrix: Symmetric, x: Pair, y: Pair) -> Lanes:
    return x[0] * (matrix[0] * y[0] + matrix[1] * y[1]) + x[1] * (
        matrix[1] * y[0] + matrix[2] * y[1]
    )


@inlined
def carried(vector: Pair, curvature: Symmetric, spread: Symmetric) -> Pair:
    """Return (I + curvature · spread) vector: a slope at the cavity, as one at the posterior."""
    return shifted(vector, 1.0, curvature, shifted((0.0, 0.0), 1.0, spread, vector))
