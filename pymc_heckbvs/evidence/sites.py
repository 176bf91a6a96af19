"""One row's log-likelihood, approximated by a quadratic in its index and residual.

Laplace's method takes the Taylor expansion at a point. Expectation propagation
(Minka 2001) takes the quadratic that gives the posterior the same mass, mean and
covariance as the row itself would. It stays accurate where the row is far from
quadratic: in small samples, near separation and near ρ = ±1.
"""

import math
from typing import NamedTuple

from pymc_heckbvs.compiled.derivatives import with_derivatives
from pymc_heckbvs.compiled.jit import inlined
from pymc_heckbvs.compiled.lanes import Lanes, broadcast, if_negative

type Pair = tuple[Lanes, Lanes]
type Symmetric = tuple[Lanes, Lanes, Lanes]  # the lower triangle of a 2 by 2 matrix

_selected = with_derivatives("families.normal.selected", variables=3)
_unselected = with_derivatives("families.normal.unselected", variables=1)
_selected_slope = with_derivatives("families.normal.selected", variables=2, of_slope=True)
_unselected_slope = with_derivatives("families.normal.unselected", variables=2, of_slope=True)


class Site(NamedTuple):
    """A quadratic about a point. Curvatures are negated second derivatives."""

    value: Lanes
    gradient: Pair
    curvature: Symmetric
    z_slope: Lanes
    z_cross: Pair
    z_curvature: Lanes


@inlined
def shifted(point: Pair, sign: float, matrix: Symmetric, vector: Pair) -> Pair:
    """Return point + sign · matrix · vector."""
    return (
        point[0] + sign * (matrix[0] * vector[0] + matrix[1] * vector[1]),
        point[1] + sign * (matrix[1] * vector[0] + matrix[2] * vector[1]),
    )


@inlined
def quadratic_form(matrix: Symmetric, x: Pair) -> Lanes:
    return x[0] * (matrix[0] * x[0] + 2.0 * matrix[1] * x[1]) + matrix[2] * x[1] * x[1]


@inlined
def _determinant(a: Symmetric) -> Lanes:
    return a[0] * a[2] - a[1] * a[1]


@inlined
def _trace_of_product(a: Symmetric, b: Symmetric) -> Lanes:
    return a[0] * b[0] + 2.0 * a[1] * b[1] + a[2] * b[2]


@inlined
def _update(a: Symmetric, sign: float, b: Symmetric) -> tuple[Symmetric, Lanes]:
    """Return (A⁻¹ + sign · B)⁻¹ and |I + sign · AB|. A may be singular."""
    det_a, det_b = _determinant(a), _determinant(b)
    determinant = 1.0 + sign * _trace_of_product(a, b) + det_a * det_b
    scale, signed = 1.0 / determinant, sign * det_a
    matrix = (
        scale * (a[0] + signed * b[2]),
        scale * (a[1] - signed * b[1]),
        scale * (a[2] + signed * b[0]),
    )
    return matrix, determinant


@inlined
def _blend(old: Lanes, new: Lanes, rate: float) -> Lanes:
    return old + rate * (new - old)


@inlined
def taylor_site(is_selected: bool, point: Pair, z: float, covariance: Symmetric) -> Site:
    """Expand the log of the row's likelihood, averaged over N(point, covariance)."""
    arguments = point[0], point[1], broadcast(z), covariance[0], covariance[1], covariance[2]
    if is_selected:
        value, (index, residual, z_slope), (first, second, third) = _selected(*arguments)
        curvature = -first[0], -second[0], -second[1]
        return Site(value, (index, residual), curvature, z_slope, (-third[0], -third[1]), -third[2])
    value, (index,), ((bend,),) = _unselected(*arguments)
    zero = broadcast(0.0)
    return Site(value, (index, zero), (-bend, zero, zero), zero, (zero, zero), zero)


@inlined
def cavity(
    mean: Pair, covariance: Symmetric, site: tuple[Pair, Symmetric]
) -> tuple[Pair, Symmetric]:
    """Return the posterior of the row's index and residual with the row's site taken out.

    It is NaN if the site supplies more than all of the posterior's precision.
    """
    without_row, determinant = _update(covariance, -1.0, site[1])
    centre = shifted(mean, -1.0, without_row, site[0])
    valid = if_negative(2.0 - _trace_of_product(covariance, site[1]), -1.0, determinant)
    return (if_negative(valid, math.nan, centre[0]), centre[1]), without_row


@inlined
def matched_site(
    averaged: Site, offset: Pair, spread: Symmetric, old: tuple[Pair, Symmetric], rate: float
) -> Site:
    """Move the `old` gradient and curvature a share `rate` of the way to matching moments.

    The cavity lies at `offset` from the point of expansion and has covariance
    `spread`; `averaged` is its `taylor_site`. The mass is always matched in full.
    """
    matched, _ = _update(averaged.curvature, -1.0, spread)
    slope = shifted(
        averaged.gradient, 1.0, matched, shifted(offset, 1.0, spread, averaged.gradient)
    )
    gradient = _blend(old[0][0], slope[0], rate), _blend(old[0][1], slope[1], rate)
    curvature = (
        _blend(old[1][0], matched[0], rate),
        _blend(old[1][1], matched[1], rate),
        _blend(old[1][2], matched[2], rate),
    )
    with_row, determinant = _update(spread, 1.0, curvature)
    at_cavity = (
        gradient[0] * offset[0] + gradient[1] * offset[1] - 0.5 * quadratic_form(curvature, offset)
    )
    gain = quadratic_form(with_row, shifted(gradient, -1.0, curvature, offset)) - math.log(
        determinant
    )
    zero = broadcast(0.0)
    z_cross = shifted(
        averaged.z_cross, 1.0, matched, shifted((zero, zero), 1.0, spread, averaged.z_cross)
    )
    value = averaged.value - at_cavity - 0.5 * gain
    return Site(value, gradient, curvature, averaged.z_slope, z_cross, averaged.z_curvature)


@inlined
def skewness(is_selected: bool, centre: Pair, z: float, spread: Symmetric) -> tuple[Lanes, Pair]:
    """Return the skewness of the cavity times the row's likelihood, and its direction.

    A row departs from a quadratic only in the direction that changes its chance of selection.
    """
    arguments = centre[0], centre[1], broadcast(z), spread[0], spread[1], spread[2]
    if is_selected:
        _, (bend, cross), ((third,), _) = _selected_slope(*arguments)
    else:
        _, (bend, cross), ((third,), _) = _unselected_slope(*arguments)
    zero = broadcast(0.0)
    at_cavity = broadcast(1.0), if_negative(bend, cross / bend, 0.0)
    matched, _ = _update(taylor_site(is_selected, centre, z, spread).curvature, -1.0, spread)
    direction = shifted(at_cavity, 1.0, matched, shifted((zero, zero), 1.0, spread, at_cavity))
    variance = abs(quadratic_form(_update(spread, 1.0, matched)[0], direction))
    return third * variance * math.sqrt(variance), direction
