"""One row's log-likelihood, approximated by a quadratic in its index and residual.

Laplace's method takes the Taylor expansion at a point. Expectation propagation
(Minka 2001) takes the quadratic that gives the posterior the same mass, mean and
covariance as the row itself would. It stays accurate where the row is far from
quadratic: in small samples, near separation and near ρ = ±1.
"""

import math
from typing import NamedTuple

from pymc_heckbvs.compiled.jit import inlined
from pymc_heckbvs.compiled.lanes import LaneArray, broadcast, if_negative, is_negative_anywhere
from pymc_heckbvs.families.dispatch import by_family
from pymc_heckbvs.posterior.one_row import (
    SLOPE,
    WITH_INDEX,
    WITH_OTHERS,
    WITH_RESIDUAL,
    Row,
    Site,
    closed_form_site,
    taylor_site,
)
from pymc_heckbvs.posterior.scale_mixture import mixture_site
from pymc_heckbvs.posterior.two_by_two import (
    Pair,
    Symmetric,
    carried,
    determinant_of,
    quadratic_form,
    shifted,
    trace_of_product,
    updated,
)
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats

TAYLOR = 0.0  # the `rate` that asks for Taylor expansions instead of matched moments

type Old = tuple[Pair, Symmetric]  # a site's gradient at the posterior mean, and its curvature


class Sites(NamedTuple):
    """The rows' quadratics by lane, and the parameters' covariance to which they are matched."""

    gradients: LaneArray  # at zero
    curvatures: LaneArray
    covariance: Floats


@inlined
def site_at(sites: Sites, lane: int, mean: Pair) -> Old:
    gradient, own = sites.gradients[lane], sites.curvatures[lane]
    curvature = own[0], own[1], own[2]
    return shifted((gradient[0], gradient[1]), -1.0, curvature, mean), curvature


@inlined
def cavity(mean: Pair, covariance: Symmetric, site: Old) -> tuple[Pair, Symmetric]:
    """Return the posterior of the row's index and residual with the row's site taken out.

    A weak term's factor widens the posterior, and a row of high leverage may then seem to supply
    more than all of its precision. Only what the posterior can spare is taken out.
    """
    half, share = 0.5 * trace_of_product(covariance, site[1]), broadcast(-1.0)
    gap = half * half - determinant_of(covariance) * determinant_of(site[1])
    room = tuning.MOST_REMOVED - half
    if is_negative_anywhere(room * abs(room) - gap):
        leverage = half + math.sqrt(abs(gap))
        share = if_negative(tuning.MOST_REMOVED - leverage, -tuning.MOST_REMOVED / leverage, share)
    without_row, _ = updated(covariance, share, site[1])
    return shifted(mean, share, without_row, site[0]), without_row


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
    z = averaged.others[-1]
    with_z = carried((z[WITH_INDEX], z[WITH_RESIDUAL]), matched, spread)
    others = (*averaged.others[:-1], (z[SLOPE], *with_z, *z[WITH_OTHERS:]))
    return Site(value, gradient, curvature, others)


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
def renew_site(
    sites: Sites, lane: int, row: Row, posterior: tuple[Pair, Symmetric], rate: float
) -> Site:
    """Move a site a share `rate` of the way to matching moments, and its mass in full."""
    mean, covariance = posterior
    if rate == TAYLOR:
        site = taylor_site(row, mean)
    else:
        old = site_at(sites, lane, mean)
        centre, spread = cavity(mean, covariance, old)
        offset = centre[0] - mean[0], centre[1] - mean[1]
        site = _matched(averaged_site(row, centre, spread), offset, spread, old, rate)
    gradient, curvature = sites.gradients[lane], sites.curvatures[lane]
    gradient[0], gradient[1] = shifted(site.gradient, 1.0, site.curvature, mean)
    curvature[0], curvature[1], curvature[2] = site.curvature
    return site
