"""One row's log-likelihood, approximated by a quadratic in its index and residual.

Laplace's method takes the Taylor expansion at a point. Expectation propagation
(Minka 2001) takes the quadratic that gives the posterior the same mass, mean and
covariance as the row itself would. It stays accurate where the row is far from
quadratic: in small samples, near separation and near ρ = ±1.
"""

import math

from pymc_heckbvs.compiled.jit import inlined
from pymc_heckbvs.compiled.lanes import broadcast, if_negative
from pymc_heckbvs.evidence.propagation.scale_mixture import mixture_site
from pymc_heckbvs.families.dispatch import by_family
from pymc_heckbvs.posterior.rows import (
    SLOPE,
    WITH_PREDICTORS,
    WITH_SHARED,
    Row,
    Site,
    closed_form_site,
    taylor_site,
)
from pymc_heckbvs.posterior.two_by_two import (
    Pair,
    Symmetric,
    carried,
    quadratic_form,
    shifted,
    trace_of_product,
    updated,
)

TAYLOR = 0.0  # the `rate` that asks for Taylor expansions instead of matched moments

type Old = tuple[Pair, Symmetric]  # a site's gradient at the posterior mean, and its curvature


@inlined
def cavity(mean: Pair, covariance: Symmetric, site: Old) -> tuple[Pair, Symmetric]:
    """Return the posterior of the row's index and residual with the row's site taken out.

    It is NaN if the site supplies more than all of the posterior's precision.
    """
    without_row, determinant = updated(covariance, -1.0, site[1])
    centre = shifted(mean, -1.0, without_row, site[0])
    valid = if_negative(2.0 - trace_of_product(covariance, site[1]), -1.0, determinant)
    return (if_negative(valid, math.nan, centre[0]), centre[1]), without_row


@inlined
def _blend(old: Old, gradient: Pair, curvature: Symmetric, rate: float) -> Old:
    (a, b), (c, d, e) = old
    return (a + rate * (gradient[0] - a), b + rate * (gradient[1] - b)), (
        c + rate * (curvature[0] - c),
        d + rate * (curvature[1] - d),
        e + rate * (curvature[2] - e),
    )


@inlined
def _matched(averaged: Site, offset: Pair, spread: Symmetric, old: Old, rate: float) -> Site:
    """The cavity lies at `offset` from the point of expansion and has covariance `spread`."""
    matched, _ = updated(averaged.curvature, -1.0, spread)
    slope = shifted(
        averaged.gradient, 1.0, matched, shifted(offset, 1.0, spread, averaged.gradient)
    )
    gradient, curvature = _blend(old, slope, matched, rate)
    with_row, determinant = updated(spread, 1.0, curvature)
    at_cavity = (
        gradient[0] * offset[0] + gradient[1] * offset[1] - 0.5 * quadratic_form(curvature, offset)
    )
    gain = quadratic_form(with_row, shifted(gradient, -1.0, curvature, offset))
    value = averaged.value - at_cavity - 0.5 * (gain - math.log(determinant))
    z = averaged.shared[0]
    with_z = carried((z[WITH_PREDICTORS], z[WITH_PREDICTORS + 1]), matched, spread)
    return Site(
        value, gradient, curvature, ((z[SLOPE], *with_z, *z[WITH_SHARED:]), *averaged.shared[1:])
    )


@inlined
def _in_closed_form(row: Row, point: Pair, spread: Symmetric) -> Site:
    site: Site = closed_form_site(row.tag, row, point, spread, broadcast(0.0))
    return site


_averaged = by_family(lambda family: mixture_site if family.is_scale_mixture else _in_closed_form)


@inlined
def averaged_site(row: Row, point: Pair, spread: Symmetric) -> Site:
    """Expand the log of the row's likelihood, averaged over N(point, spread)."""
    site: Site = _averaged(row.tag, row, point, spread)
    return site


@inlined
def renewed_site(row: Row, mean: Pair, spread: Symmetric, old: Old, rate: float) -> Site:
    """Move the `old` site a share `rate` of the way to matching moments, and its mass in full."""
    if rate == TAYLOR:
        return taylor_site(row, mean)
    centre, spread = cavity(mean, spread, old)
    offset = centre[0] - mean[0], centre[1] - mean[1]
    return _matched(averaged_site(row, centre, spread), offset, spread, old, rate)
