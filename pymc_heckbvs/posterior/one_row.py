"""One row's log-likelihood and its derivatives, from its family's graphs."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pymc_heckbvs.compiled.derivatives import with_derivatives
from pymc_heckbvs.compiled.jit import inlined, kernel
from pymc_heckbvs.compiled.lanes import Lanes, broadcast
from pymc_heckbvs.families import Family, Tag
from pymc_heckbvs.families.dispatch import by_family
from pymc_heckbvs.posterior.two_by_two import Pair, Symmetric

# Each variable besides the index and the residual has its slope, and then its negated second
# derivatives with those two and with each of the others.
type Other = tuple[Lanes, ...]
SLOPE, WITH_INDEX, WITH_RESIDUAL, WITH_OTHERS = range(4)


class Row(NamedTuple):
    """What a row's likelihood depends on, besides its index and residual."""

    tag: Tag
    is_selected: bool
    others: tuple[Lanes, ...]  # any further predictors, the family's shapes, and z
    y: Lanes


class Site(NamedTuple):
    """A quadratic about a point. The curvature is the negated Hessian."""

    value: Lanes
    gradient: Pair
    curvature: Symmetric
    others: tuple[Other, ...]


def argument_names(family: Family) -> tuple[str, ...]:
    """Return what the family's graphs may take."""
    shapes = (f"standard_{shape.name}" for shape in family.shapes)
    spread = "index_variance", "covariance", "residual_variance"
    return *family.predictors, *shapes, "z", "y", *spread, "log_precision"


@inlined
def arguments_of(row: Row, point: Pair, covariance: Symmetric, part: Lanes) -> tuple[Lanes, ...]:
    return (point[0], point[1], *row.others, row.y, *covariance, part)


@inlined
def _as_site(value: Lanes, rows: tuple[Other, ...]) -> Site:
    index, residual = rows[0], rows[1]
    return Site(value, (index[0], residual[0]), (index[1], index[2], residual[2]), rows[2:])


def derivatives_of(family: Family, suffix: str = "") -> Callable[..., Any]:
    """Return a compiled function of a row, a point, a covariance and a mixture's log precision."""
    names, count = argument_names(family), len(family.predictors) + len(family.shapes) + 1
    selected, unselected = (
        with_derivatives(f"{family.densities}.{name}{suffix}", count, arguments=names, as_rows=True)
        for name in ("selected", "unselected")
    )

    def site(row: Row, point: Pair, covariance: Symmetric, part: Lanes) -> Site:
        if row.is_selected:
            return _as_site(*selected(*arguments_of(row, point, covariance, part)))
        return _as_site(*unselected(*arguments_of(row, point, covariance, part)))

    # The longer graphs would take too long to compile again at each use.
    return inlined(site) if family.skews_one_way or suffix else kernel(site)


closed_form_site = by_family(derivatives_of)


@inlined
def taylor_site(row: Row, point: Pair) -> Site:
    zero = broadcast(0.0)
    site: Site = closed_form_site(row.tag, row, point, (zero, zero, zero), zero)
    return site
