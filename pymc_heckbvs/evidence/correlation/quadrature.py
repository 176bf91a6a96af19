"""Integrate a density of z whose logarithm is known at a few nodes."""

import math

from pymc_heckbvs.compiled.jit import allocating
from pymc_heckbvs.evidence.propagation.nodes import Node
from pymc_heckbvs.support import tuning

# Gauss-Legendre on (0, 1), for the exponential of the interpolating polynomial.
_POINTS = (0.069431844202974, 0.330009478207572, 0.669990521792428, 0.930568155797026)
_WEIGHTS = (0.173927422568727, 0.326072577431273, 0.326072577431273, 0.173927422568727)


@allocating
def _interpolate(nodes: list[Node], interval: int, z: float, stencil: int) -> float:
    """Evaluate the polynomial through the log densities of the nodes around an interval."""
    first = max(0, min(interval + 1 - stencil // 2, len(nodes) - stencil))
    total = 0.0
    for i in range(first, first + stencil):
        basis = 1.0
        for j in range(first, first + stencil):
            if j != i:
                basis *= (z - nodes[j].z) / (nodes[i].z - nodes[j].z)
        total += basis * nodes[i].log_density
    return total


@allocating
def least_certain_interval(nodes: list[Node], log_scale: float) -> tuple[int, float]:
    """Return where a polynomial of lower degree changes the mass most, and by what share."""
    stencil, worst, worst_change, mass = min(tuning.STENCIL, len(nodes)), 0, 0.0, 0.0
    for i in range(len(nodes) - 1):
        width, middle = nodes[i + 1].z - nodes[i].z, 0.5 * (nodes[i].z + nodes[i + 1].z)
        fine = width * math.exp(_interpolate(nodes, i, middle, stencil) - log_scale)
        rough = width * math.exp(_interpolate(nodes, i, middle, max(stencil - 2, 1)) - log_scale)
        mass += min(fine, rough)
        if abs(fine - rough) > worst_change:
            worst, worst_change = i, abs(fine - rough)
    return worst, worst_change / max(mass, 0.01 * (nodes[-1].z - nodes[0].z))


@allocating
def add_masses(nodes: list[Node], masses: list[tuple[float, float]]) -> None:
    """Append the pairs (z, log mass) of a rule for the range of `nodes` and its two tails."""
    for i in range(len(nodes) - 1):
        width = nodes[i + 1].z - nodes[i].z
        ceiling = max(nodes[i].log_density, nodes[i + 1].log_density) + tuning.OVERSHOOT
        for k in range(len(_POINTS)):
            z = nodes[i].z + width * _POINTS[k]
            log_density = min(_interpolate(nodes, i, z, min(tuning.STENCIL, len(nodes))), ceiling)
            masses.append((z, log_density + math.log(width * _WEIGHTS[k])))
    for end, inner in ((nodes[0], nodes[1]), (nodes[-1], nodes[-2])):
        decay = (inner.log_density - end.log_density) / abs(inner.z - end.z)
        if decay > 0.0:
            masses.append((end.z, end.log_density - math.log(max(decay, tuning.LEAST_DECAY))))
