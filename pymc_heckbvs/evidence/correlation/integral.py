"""The default marginal likelihood: p(data, z) integrated over every mode of z = atanh ρ."""

import math

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, entry_point, kernel, pasted
from pymc_heckbvs.compiled.lanes import zero_lanes
from pymc_heckbvs.evidence.correlation.quadrature import add_masses, least_certain_interval
from pymc_heckbvs.evidence.correlation.scan import MAX_Z, NEGLIGIBLE, laplace_node_near, scan
from pymc_heckbvs.evidence.non_local.factor_means import DOUBTFUL_ENTANGLEMENT
from pymc_heckbvs.evidence.propagation.nodes import Node, matched_node, move
from pymc_heckbvs.evidence.propagation.quadratic import Fit, new_fit, with_own_sites
from pymc_heckbvs.evidence.propagation.skewness import skewness_correction
from pymc_heckbvs.evidence.propagation.third_derivatives import directions
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.support.arrays import Floats, Mask

_TOLERANCE = 0.01
_TAIL = 6.0  # fall in log density at which a walk ends
_STEP = 1.5  # in standard deviations of z
_INTERPOLATION_ERROR = 0.005
_MAX_REFINEMENTS = 20
# The skewness correction from which what it leaves out can reach 0.05. That is sooner with
# non-local factors, whose own skewness combines with the rows'.
_DOUBTFUL, _DOUBTFUL_WITH_FACTORS = 0.3, 0.05
# The correction costs the cube of the columns, so a wide model's is found once for each mode.
# It is then a sum of many small parts, and can be trusted much further.
WIDE, _DOUBTFUL_IF_WIDE = 120, 3.0
_DOUBTFUL_INTERPLAY = 0.15  # likewise, for the pairs of a row and a factor


@kernel
def _step_length(z: float, curvature: float) -> float:
    longest = 0.35 + 0.12 * abs(z)
    return _STEP / math.sqrt(max(curvature, (_STEP / longest) ** 2))


@allocating
def _node_near(problem: Problem, fit: Fit, start: Node, z: float, best: float) -> Node:
    """Continue from a neighbouring node, with less care the less mass there is."""
    depth = best - start.log_density  # NaN after a failed start, which must not loosen anything
    slack = math.exp(min(0.5 * depth, 3.0)) if depth > 0.0 else 1.0
    move(fit.point, start.mean, z - start.z, start.drift)
    # Where the rows are nearly quadratic, one pass from nearby already gives the mass.
    skewness = start.skewness
    size = abs(skewness.among_rows) + abs(skewness.with_factors)
    ease = min(0.03 / size, 20.0) if size < 0.03 else 1.0
    node = matched_node(problem, fit, z, _TOLERANCE * min(slack * ease, 40.0))
    if not node.is_matched:
        return node
    if math.isnan(size) or (size >= 0.005 * slack and len(fit.point) <= WIDE):
        cubics = zero_lanes(3, directions(problem.tag) * problem.columns.shape[1])
        skewness = skewness_correction(problem, fit, z, cubics)
    log_density = node.log_density + skewness.among_rows + skewness.with_factors
    return Node(
        z,
        log_density,
        node.slope,
        node.curvature,
        node.mean,
        node.drift,
        node.is_matched,
        node.entanglement,
        skewness,
    )


@pasted
def _fresh_node(problem: Problem, fit: Fit, start: Node, z: float) -> Node:
    """Start from Laplace's sites, when those in `fit` belong to a distant node."""
    laplace = laplace_node_near(problem, fit, start, z, start.log_density)
    return _node_near(problem, fit, laplace, z, -math.inf)


@pasted
def _refine(problem: Problem, fit: Fit, nodes: list[Node], best: float) -> bool:
    """Add nodes until interpolating between them is safe. Return whether it is."""
    error = 0.0
    for _ in range(_MAX_REFINEMENTS):
        i, error = least_certain_interval(nodes, best)
        if not error > _INTERPOLATION_ERROR:
            break
        middle = 0.5 * (nodes[i].z + nodes[i + 1].z)
        higher = nodes[i] if nodes[i].log_density > nodes[i + 1].log_density else nodes[i + 1]
        nodes.insert(i + 1, _fresh_node(problem, fit, higher, middle))
    return error < 10 * _INTERPOLATION_ERROR


@pasted
def _walk(problem: Problem, fit: Fit, nodes: list[Node], limit: float, best: float) -> float:
    """Extend `nodes` towards `limit` until the density is spent. Return the highest so far."""
    curvature = nodes[-1].curvature
    while nodes[-1].z != limit and not math.isnan(nodes[-1].log_density):
        last = nodes[-1]
        length, left = _step_length(last.z, curvature), limit - last.z
        z = limit if abs(left) < 1.3 * length else last.z + math.copysign(length, left)
        node = _node_near(problem, fit, last, z, best)
        nodes.append(node)
        best = max(best, node.log_density)
        if not node.log_density > min(best - _TAIL, last.log_density):
            break
        if len(nodes) > 2:
            # Noise in the densities would otherwise shorten the steps without end.
            curvature = min(_curvature(nodes[-3], last, node), 100.0 * (1.0 + abs(node.curvature)))
    return best


@kernel
def _curvature(a: Node, b: Node, c: Node) -> float:
    first = (b.log_density - a.log_density) / (b.z - a.z)
    second = (c.log_density - b.log_density) / (c.z - b.z)
    return abs(2.0 * (second - first) / (c.z - a.z))


@allocating
def _peaks(nodes: list[Node]) -> list[Node]:
    """Return the locally highest nodes, highest first."""
    peaks = nodes[:0]
    for i, node in enumerate(nodes):
        before, after = nodes[max(i - 1, 0)], nodes[min(i + 1, len(nodes) - 1)]
        if not node.log_density < max(before.log_density, after.log_density):
            rank = 0
            while rank < len(peaks) and peaks[rank].log_density > node.log_density:
                rank += 1
            peaks.insert(rank, node)
    return peaks


@pasted
def _add_all_masses(
    problem: Problem, fit: Fit, coarse: list[Node], masses: list[tuple[float, float]]
) -> float:
    """Walk down both sides of each peak. Return roughly what share of the mass is in doubt."""
    covered, total, doubtful = [(0.0, 0.0)][:0], 0.0, 0.0
    peaks, best = _peaks(coarse), -math.inf
    limit = _DOUBTFUL_WITH_FACTORS if len(fit.factors) else _DOUBTFUL
    limit = _DOUBTFUL_IF_WIDE if len(fit.point) > WIDE else limit
    for peak in peaks:
        low, high = -MAX_Z, MAX_Z
        for start, stop in covered:
            low = max(low, stop) if start <= peak.z else low
            high = min(high, start) if stop >= peak.z else high
        # Laplace's method can overrate a peak at ρ = ±1, so it alone rules out no other.
        if low >= high or peak.log_density < min(peaks[0].log_density, best) - NEGLIGIBLE:
            continue
        nodes = [_fresh_node(problem, fit, peak, peak.z)]
        best = max(best, nodes[0].log_density)
        twin = with_own_sites(fit)
        # Uphill first, so that changing the outcome's sign mirrors every step.
        first, second = (high, low) if peak.slope > 0.0 else (low, high)
        best = _walk(problem, fit, nodes, first, best)
        nodes.reverse()
        best = _walk(problem, twin, nodes, second, best)
        if peak.slope > 0.0:
            nodes.reverse()
        failed = math.isnan(nodes[0].log_density + nodes[-1].log_density)
        if failed or not _refine(problem, fit, nodes, best):
            masses.append((peak.z, math.nan))
            return 1.0
        covered.append((nodes[0].z, nodes[-1].z))
        add_masses(nodes, masses)
        for node in nodes:
            density = math.exp(node.log_density - peaks[0].log_density)
            among_rows, with_factors = node.skewness
            is_large = among_rows > limit or abs(with_factors) > _DOUBTFUL_INTERPLAY
            is_large |= node.entanglement > DOUBTFUL_ENTANGLEMENT
            total, doubtful = total + density, doubtful + density * is_large
    return doubtful / total


@entry_point
def integrate(problem: Problem, model: Mask, cautious: bool) -> tuple[Floats, Floats, float]:
    """Return values of z, their log masses, and the share of the mass that is in doubt.

    A singular model has no masses, and one is NaN if an iteration failed.
    """
    fit, in_doubt = new_fit(problem, model, cautious), 0.0
    masses = [(0.0, 0.0)][:0]  # empty, but of a type that Numba can see
    if fit.log_constant > -math.inf:
        in_doubt = _add_all_masses(problem, fit, scan(problem, fit), masses)
    z, log_mass = np.empty(len(masses)), np.empty(len(masses))
    for i in range(len(masses)):
        z[i], log_mass[i] = masses[i]
    return z, log_mass, in_doubt
