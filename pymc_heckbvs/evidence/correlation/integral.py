"""The default marginal likelihood: p(data, z) integrated over every mode of z = atanh ρ."""

import math

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, entry_point, kernel, pasted
from pymc_heckbvs.evidence.correlation.normal_slices import PosteriorOfZ
from pymc_heckbvs.evidence.correlation.quadrature import add_masses, least_certain_interval
from pymc_heckbvs.evidence.correlation.scan import laplace_node_near, scan
from pymc_heckbvs.evidence.propagation.nodes import Node, matched_node, start_near
from pymc_heckbvs.evidence.propagation.skewness import skewness_correction
from pymc_heckbvs.posterior.newton import Fit, new_fit
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.posterior.sites import Sites
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Mask


@kernel
def _step_length(z: float, curvature: float) -> float:
    longest = 0.35 + 0.12 * abs(z)
    return tuning.Z_STEP / math.sqrt(max(curvature, (tuning.Z_STEP / longest) ** 2))


@allocating
def _node_near(problem: Problem, fit: Fit, start: Node, z: float, best: float) -> Node:
    """Continue from a neighbouring node, with less care the less mass there is."""
    depth = best - start.log_density  # NaN after a failed start, which must not loosen anything
    slack = math.exp(min(0.5 * depth, 3.0)) if depth > 0.0 else 1.0
    start_near(fit, start, z)
    # Where the rows are nearly quadratic, one pass from nearby already gives the mass.
    skewness, size = start.skewness, abs(start.skewness)
    ease = min(0.03 / size, 20.0) if size < 0.03 else 1.0
    node = matched_node(problem, fit, tuning.EP_TOLERANCE * min(slack * ease, 40.0))
    if not node.is_matched:
        return node
    if math.isnan(size) or (size >= 0.005 * slack and len(node.mean) <= tuning.WIDE):
        skewness = skewness_correction(problem, fit)
    return Node(z, node.log_density + skewness, *node[2:-1], skewness)


@pasted
def _fresh_node(problem: Problem, fit: Fit, start: Node, z: float) -> Node:
    """Start from Laplace's sites, when those in `fit` belong to a distant node."""
    laplace = laplace_node_near(problem, fit, start, z, start.log_density)
    return _node_near(problem, fit, laplace, z, -math.inf)


@pasted
def _refine(problem: Problem, fit: Fit, nodes: list[Node], best: float) -> None:
    """Add nodes until interpolating between them is safe."""
    for _ in range(tuning.MOST_REFINEMENTS):
        i, error = least_certain_interval(nodes, best)
        if not error > tuning.INTERPOLATION_ERROR:
            break
        middle = 0.5 * (nodes[i].z + nodes[i + 1].z)
        higher = nodes[i] if nodes[i].log_density > nodes[i + 1].log_density else nodes[i + 1]
        nodes.insert(i + 1, _fresh_node(problem, fit, higher, middle))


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
        if not node.log_density > min(best - tuning.Z_TAIL, last.log_density):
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
) -> list[Node]:
    """Walk down both sides of each peak. Return the nodes."""
    covered, every, peaks, best = [(0.0, 0.0)][:0], coarse[:0], _peaks(coarse), -math.inf
    for peak in peaks:
        low, high = -tuning.MAX_Z, tuning.MAX_Z
        for start, stop in covered:
            low = max(low, stop) if start <= peak.z else low
            high = min(high, start) if stop >= peak.z else high
        # Laplace's method can overrate a peak at ρ = ±1, so it alone rules out no other.
        if low >= high or peak.log_density < min(peaks[0].log_density, best) - tuning.NEGLIGIBLE:
            continue
        nodes = [_fresh_node(problem, fit, peak, peak.z)]
        best = max(best, nodes[0].log_density)
        gradients, curvatures, covariance = fit.sites
        twin = Fit(*fit[:-1], Sites(gradients.copy(), curvatures.copy(), covariance.copy()))
        # Uphill first, so that changing the outcome's sign mirrors every step.
        first, second = (high, low) if peak.slope > 0.0 else (low, high)
        best = _walk(problem, fit, nodes, first, best)
        nodes.reverse()
        best = _walk(problem, twin, nodes, second, best)
        if peak.slope > 0.0:
            nodes.reverse()
        if math.isnan(nodes[0].log_density + nodes[-1].log_density):
            masses.append((peak.z, math.nan))
            break
        _refine(problem, fit, nodes, best)
        covered.append((nodes[0].z, nodes[-1].z))
        add_masses(nodes, masses)
        every.extend(nodes)
    return every


@entry_point
def integrate(problem: Problem, model: Mask) -> PosteriorOfZ:
    fit, masses = new_fit(problem, model), [(0.0, 0.0)][:0]  # empty, but of a type that Numba sees
    if fit.density.log_constant == -math.inf:
        return PosteriorOfZ(np.empty(0), np.empty(0), np.empty((0, 3)))
    nodes = _add_all_masses(problem, fit, scan(problem, fit), masses)
    z, log_mass, table = np.empty(len(masses)), np.empty(len(masses)), np.empty((len(nodes), 3))
    for i in range(len(masses)):
        z[i], log_mass[i] = masses[i]
    for i, node in enumerate(nodes):
        table[i, 0], table[i, 1], table[i, 2] = node.z, node.log_density, node.skewness
    return PosteriorOfZ(z, log_mass, table)
