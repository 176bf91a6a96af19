"""One row's log-likelihood and its derivatives, from its family's graphs."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pymc_heckbvs.compiled.derivatives import with_derivatives
from pymc_heckbvs.compiled.jit import inlined, kernel
from pymc_heckbvs.compiled.lanes import Lanes, broadcast
from pymc_heckbvs.families import Family, Tag
from pymc_heckbvs.families.dispatch import by_family
from pymc_heckbvs.posterior.two_by_two import Pair, Symmetric

# What a family's graphs may take.
ARGUMENTS = (
    *("index", "residual", "z", "shape", "side"),
    *("index_variance", "covariance", "residual_variance", "log_precision"),
)


class Row(NamedTuple):
    """What a row's likelihood depends on, besides its index and residual."""

    tag: Tag
    is_selected: bool
    z: Lanes
    shape: Lanes
    side: Lanes


class Common(NamedTuple):
    """The derivatives in a parameter that all rows share."""

    slope: Lanes
    cross: Pair
    curvature: Lanes


class Site(NamedTuple):
    """A quadratic about a point. Curvatures and cross terms are negated second derivatives."""

    value: Lanes
    gradient: Pair
    curvature: Symmetric
    z: Common
    shape: Common
    z_shape: Lanes


@inlined
def arguments_of(row: Row, point: Pair, covariance: Symmetric, part: Lanes) -> tuple[Lanes, ...]:
    return (point[0], point[1], row.z, row.shape, row.side, *covariance, part)


@inlined
def _as_site(value: Lanes, slopes: tuple[Lanes, ...], bends: tuple[tuple[Lanes, ...], ...]) -> Site:
    """Derivatives that a family lacks arrive as plain zeros."""
    (a,), (b, c), z, shape = bends
    return Site(
        value,
        (broadcast(slopes[0]), broadcast(slopes[1])),
        (broadcast(-a), broadcast(-b), broadcast(-c)),
        Common(broadcast(slopes[2]), (broadcast(-z[0]), broadcast(-z[1])), broadcast(-z[2])),
        Common(
            broadcast(slopes[3]), (broadcast(-shape[0]), broadcast(-shape[1])), broadcast(-shape[3])
        ),
        broadcast(-shape[2]),
    )


def derivatives_of(family: Family, suffix: str = "") -> Callable[..., Any]:
    """Return a compiled function of a row, a point, a covariance and a mixture's log precision."""
    selected, unselected = (
        with_derivatives(f"{family.densities}.{name}{suffix}", 4, arguments=ARGUMENTS)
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
