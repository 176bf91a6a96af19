"""One row's log-likelihood, approximated by a quadratic in its index and residual.

Laplace's method takes the Taylor expansion at a point. Expectation propagation
(Minka 2001) takes the quadratic that gives the posterior the same mass, mean and
covariance as the row itself would. It stays accurate where the row is far from
quadratic: in small samples, near separation and near ρ = ±1. Where its averages have no
closed form, the quadratic is the one with the row's own mean under the posterior.
"""

import math

from pymc_heckbvs.compiled.jit import inlined
from pymc_heckbvs.compiled.lanes import broadcast, if_negative
from pymc_heckbvs.evidence.pairs import (
    Pair,
    Symmetric,
    carried,
    quadratic_form,
    shifted,
    trace_of_product,
    updated,
)
from pymc_heckbvs.evidence.rows import Common, Row, Site, averaged_site, taylor_site
from pymc_heckbvs.families import by_family

TAYLOR = 0.0  # the `rate` that asks for Taylor expansions instead of matched moments
_CORNERS = ((1.0, 1.0), (-1.0, -1.0), (1.0, -1.0), (-1.0, 1.0))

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
    z = Common(averaged.z.slope, carried(averaged.z.cross, matched, spread), averaged.z.curvature)
    return Site(value, gradient, curvature, z, averaged.shape, averaged.z_shape)


@inlined
def _propagated_site(row: Row, mean: Pair, spread: Symmetric, old: Old, rate: float) -> Site:
    centre = mean
    if rate != TAYLOR:
        centre, spread = cavity(mean, spread, old)
    site = averaged_site(row, centre, spread)
    if rate != TAYLOR:
        site = _matched(site, (centre[0] - mean[0], centre[1] - mean[1]), spread, old, rate)
    return site


@inlined
def _towards(mean: Common, weight: float, new: Common) -> Common:
    (a, b), (c, d) = mean.cross, new.cross
    return Common(
        mean.slope + weight * (new.slope - mean.slope),
        (a + weight * (c - a), b + weight * (d - b)),
        mean.curvature + weight * (new.curvature - mean.curvature),
    )


@inlined
def _expected_site(row: Row, mean: Pair, spread: Symmetric, old: Old, rate: float) -> Site:
    """Average over four corners, or two for a row without a residual.

    With the corners' derivatives, the mean log-likelihood is exact to the fifth degree.
    """
    if rate == TAYLOR:
        return taylor_site(row, mean)
    first = math.sqrt(spread[0]) + 1e-150  # the padding has no spread
    along = spread[1] / first
    second, zero = math.sqrt(abs(spread[2] - along * along)), broadcast(0.0)
    value, z_shape, total = zero, zero, old
    z = shape = Common(zero, (zero, zero), zero)
    for k in range(4 if row.is_selected else 2):
        (a, b), weight = _CORNERS[k], 1.0 / (k + 1)
        step = a * first, a * along + b * second
        site = taylor_site(row, (mean[0] + step[0], mean[1] + step[1]))
        pull = step[0] * site.gradient[0] + step[1] * site.gradient[1]
        own = site.value - 0.25 * (trace_of_product(spread, site.curvature) + pull)
        value, z_shape = value + weight * (own - value), z_shape + weight * (site.z_shape - z_shape)
        total = _blend(total, site.gradient, site.curvature, weight)
        z, shape = _towards(z, weight, site.z), _towards(shape, weight, site.shape)
    gradient, curvature = _blend(old, total[0], total[1], rate)
    value += 0.5 * trace_of_product(spread, curvature)
    return Site(value, gradient, curvature, z, shape, z_shape)


# Move the old gradient and curvature a share `rate` of the way. The mass is matched in full.
renewed_site = by_family(lambda family: _expected_site if family.is_mixture else _propagated_site)
