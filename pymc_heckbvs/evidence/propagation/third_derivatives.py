"""A row's third derivatives, as a sum of cubes along a few directions."""

import math
from collections.abc import Callable

from pymc_heckbvs.compiled.derivatives import with_derivatives
from pymc_heckbvs.compiled.jit import inlined
from pymc_heckbvs.compiled.lanes import Lanes, broadcast, if_negative
from pymc_heckbvs.families import Family
from pymc_heckbvs.families.dispatch import by_family, trait
from pymc_heckbvs.posterior.one_row import Row, argument_names, arguments_of
from pymc_heckbvs.posterior.sites import Old, averaged_site, cavity
from pymc_heckbvs.posterior.two_by_two import (
    Pair,
    Symmetric,
    carried,
    determinant_of,
    quadratic_form,
    updated,
)

type Cubic = tuple[Lanes, Pair]  # a skewness and its direction


def _derivatives_in_index(family: Family) -> Callable[..., tuple[Lanes, Lanes, Lanes]]:
    names = argument_names(family)
    selected, unselected = (
        with_derivatives(f"{family.densities}.{name}", 2, of_slope=True, arguments=names)
        for name in ("selected", "unselected")
    )

    def derivatives(row: Row, centre: Pair, spread: Symmetric) -> tuple[Lanes, Lanes, Lanes]:
        if row.is_selected:
            _, (bend, cross), ((third,), _) = selected(*arguments_of(row, centre, spread, 0.0))
        else:
            _, (bend, cross), ((third,), _) = unselected(*arguments_of(row, centre, spread, 0.0))
        return bend, cross, third

    return inlined(derivatives)


_in_index = by_family(_derivatives_in_index)


@inlined
def _cubic(third: Lanes, direction: Pair, covariance: Symmetric) -> Cubic:
    variance = abs(quadratic_form(covariance, direction))
    return third * variance * math.sqrt(variance), direction


@inlined
def _along_selection(row: Row, mean: Pair, covariance: Symmetric, site: Old) -> tuple[Cubic]:
    """Such a row departs from a quadratic only where its chance of selection changes."""
    centre, spread = cavity(mean, covariance, site)
    bend, cross, third = _in_index(row.tag, row, centre, spread)
    at_cavity = broadcast(1.0), if_negative(bend, cross / bend, 0.0)
    matched, _ = updated(averaged_site(row, centre, spread).curvature, -1.0, spread)
    return (_cubic(third, carried(at_cavity, matched, spread), updated(spread, 1.0, matched)[0]),)


@inlined
def _change(row: Row, centre: Pair, spread: Symmetric, step: Pair) -> Symmetric:
    """Return the derivative of the Hessian along an axis, by a central difference."""
    low = averaged_site(row, (centre[0] - step[0], centre[1] - step[1]), spread).curvature
    high = averaged_site(row, (centre[0] + step[0], centre[1] + step[1]), spread).curvature
    scale = 0.5 / (step[0] + step[1])
    return scale * (low[0] - high[0]), scale * (low[1] - high[1]), scale * (low[2] - high[2])


@inlined
def _along_four(row: Row, mean: Pair, covariance: Symmetric, site: Old) -> tuple[Cubic, ...]:
    """The cubes of the two axes and the two diagonals span all third derivatives."""
    zero, (centre, spread) = broadcast(0.0), cavity(mean, covariance, site)
    # Each step is a conditional standard deviation, which stays on one side of a wall.
    padded = covariance[0] + 1e-12, covariance[1], covariance[2] + 1e-12
    area = abs(determinant_of(padded))
    a, b, _ = _change(row, centre, spread, (math.sqrt(area / padded[2]), zero))
    c = d = zero
    if row.is_selected:
        _, c, d = _change(row, centre, spread, (zero, math.sqrt(area / padded[0])))
    return (
        _cubic(a - c, carried((1.0, 0.0), site[1], spread), covariance),
        _cubic(d - b, carried((0.0, 1.0), site[1], spread), covariance),
        _cubic(0.5 * (c + b), carried((1.0, 1.0), site[1], spread), covariance),
        _cubic(0.5 * (c - b), carried((1.0, -1.0), site[1], spread), covariance),
    )


directions = trait(lambda family: 1 if family.skews_one_way else 4)
cubics_of = by_family(lambda family: _along_selection if family.skews_one_way else _along_four)
