"""A t row's likelihood averaged over a normal, as a sum of normal rows over their precision."""

import math

from numpy.polynomial import hermite_e

from pymc_heckbvs.compiled.jit import inlined, kernel
from pymc_heckbvs.compiled.lanes import Lanes, broadcast, if_negative
from pymc_heckbvs.families.dispatch import by_family
from pymc_heckbvs.posterior.one_row import SLOPE, Other, Row, Site, derivatives_of
from pymc_heckbvs.posterior.two_by_two import Pair, Symmetric, quadratic_form

# In the variable of `_node`, ten nodes err by under 1e-6 on average for ν above 2.
_NODES, _WEIGHTS = hermite_e.hermegauss(10)
_SHRINK = 0.9

_part = by_family(lambda family: derivatives_of(family, "_part"))
_degrees = by_family(lambda family: inlined(family.shapes[0].of_exp))


@inlined
def _precision(row: Row, point: Pair, spread: Symmetric) -> tuple[Lanes, Lanes]:
    """Return the shape and the mean of a gamma density near the posterior of the precision."""
    standard_nu, z = row.others
    nu = _degrees(row.tag, math.exp(standard_nu))
    freedom, wall = nu, (broadcast(-1.0), broadcast(0.0))
    if row.is_selected:
        growth = math.exp(z)
        wall = 0.5 * (growth + 1.0 / growth), 0.5 * (growth - 1.0 / growth)
        freedom = nu + 1.0
    gap = wall[0] * point[0] + wall[1] * point[1]
    beyond = if_negative(gap, gap * gap, 0.0)
    variance = quadratic_form(spread, wall)
    mean = 1.0 + 0.0 * nu
    for _ in range(3):
        squares = point[1] * point[1] / (1.0 + mean * spread[2]) + beyond / (1.0 + mean * variance)
        mean = freedom / (nu + squares)
    return 0.5 * freedom, mean


@inlined
def _node(k: int, scale: Lanes) -> tuple[Lanes, Lanes]:
    """Return an offset in the log precision, and its weight. The long left tail is stretched."""
    half = 0.5 * scale * _NODES[k]
    root = math.sqrt(1.0 + half * half)
    left = root - half
    offset = -2.0 * math.log(left) - 0.5 * (left - 1.0) * (left - 1.0)
    return offset, _WEIGHTS[k] * scale * (1.0 + 0.5 * (left - 1.0) * left) / root


@inlined
def _pooled(mean: Site, share: Lanes, new: Site) -> Site:
    """Give `new` this share of a mixture. The slopes' spread comes off the curvatures."""
    i, r = new.gradient[0] - mean.gradient[0], new.gradient[1] - mean.gradient[1]
    u = new.others[0][SLOPE] - mean.others[0][SLOPE]
    z = new.others[1][SLOPE] - mean.others[1][SLOPE]

    def mixed(old: Lanes, own: Lanes, product: Lanes) -> Lanes:
        return old + share * (own - old - (1.0 - share) * product)

    def other(old: Other, own: Other, gap: Lanes) -> Other:
        return (
            old[SLOPE] + share * gap,
            mixed(old[1], own[1], gap * i),
            mixed(old[2], own[2], gap * r),
            mixed(old[3], own[3], gap * u),
            mixed(old[4], own[4], gap * z),
        )

    (a, b, c), (d, e, f) = mean.curvature, new.curvature
    return Site(
        mean.value,
        (mean.gradient[0] + share * i, mean.gradient[1] + share * r),
        (mixed(a, d, i * i), mixed(b, e, i * r), mixed(c, f, r * r)),
        (other(mean.others[0], new.others[0], u), other(mean.others[1], new.others[1], z)),
    )


@kernel
def mixture_site(row: Row, point: Pair, spread: Symmetric) -> Site:
    shape, mean = _precision(row, point, spread)
    centre, scale, zero = math.log(mean), _SHRINK / math.sqrt(shape), broadcast(0.0)
    nothing = zero, zero, zero, zero, zero
    site = Site(zero, (zero, zero), (zero, zero, zero), (nothing, nothing))
    total = zero
    level = zero
    for j in range(len(_NODES)):
        k = (j + len(_NODES) // 2) % len(_NODES)  # a middle node comes first, and sets the level
        offset, weight = _node(k, scale)
        part = _part(row.tag, row, point, spread, centre + offset)
        level = level if j else part.value
        weight *= math.exp(part.value - level + 0.5 * _NODES[k] ** 2)
        total += weight
        site = _pooled(site, weight / total, part)
    return Site(level + math.log(total), *site[1:])
