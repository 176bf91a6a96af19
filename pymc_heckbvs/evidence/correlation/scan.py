"""Find every mode of z = atanh ρ, by quick Laplace approximations along a coarse grid."""

import math

from pymc_heckbvs.compiled.jit import kernel, pasted
from pymc_heckbvs.evidence.propagation.nodes import Node, laplace_node, start_near
from pymc_heckbvs.posterior.newton import Fit
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.support import tuning


@pasted
def laplace_node_near(problem: Problem, fit: Fit, start: Node, z: float, best: float) -> Node:
    """Continue from a neighbouring node, with less care the further it is below `best`."""
    start_near(fit, start, z)
    return laplace_node(problem, fit, tuning.SCAN_TOLERANCE + 0.1 * (best - start.log_density))


@pasted
def scan(problem: Problem, fit: Fit) -> list[Node]:
    """Return nodes in order of z. Each mode that matters is near a locally highest one."""
    nodes = [laplace_node(problem, fit, tuning.SCAN_TOLERANCE)]
    best, uphill = nodes[0].log_density, math.copysign(1.0, nodes[0].slope)
    for direction in (uphill, -uphill):
        last = nodes[0] if direction < 0 else nodes[-1]
        while abs(last.z) < tuning.MAX_Z:
            z = direction * min(abs(last.z) + max(0.5, 0.4 * abs(last.z)), tuning.MAX_Z)
            node = laplace_node_near(problem, fit, last, z, best)
            if math.isnan(node.log_density):
                break  # Newton's method can stall near ρ = ±1; the fine walk goes on
            nodes.insert(0 if direction < 0 else len(nodes), node)
            best = max(best, node.log_density)
            depth = tuning.NEGLIGIBLE + (
                tuning.VALLEY_PER_ROW * problem.n_selected if abs(z) < 2.5 else 0.0
            )
            if abs(z) > 1.2 and node.slope * direction < 0 and node.log_density < best - depth:
                break
            last = node
    _find_narrow_peaks(problem, fit, nodes, best)
    return nodes


@pasted
def _find_narrow_peaks(problem: Problem, fit: Fit, nodes: list[Node], best: float) -> None:
    """Add a node wherever the slopes show that the density rises well above two neighbours."""
    i = 0
    while i + 1 < len(nodes) < tuning.MOST_SCANNED:
        left, right = nodes[i], nodes[i + 1]
        z, height = _cubic_peak(left, right)
        higher_end = max(left.log_density, right.log_density)
        excess = height - higher_end
        if excess > 1.0 and height + excess > best - tuning.NEGLIGIBLE:
            nearer = left if z - left.z < right.z - z else right
            node = laplace_node_near(problem, fit, nearer, z, higher_end)
            if not math.isnan(node.log_density):
                nodes.insert(i + 1, node)
                best = max(best, node.log_density)
                continue
        i += 1


@kernel
def _cubic_peak(left: Node, right: Node) -> tuple[float, float]:
    """Return the position and height of the maximum between two nodes of their Hermite cubic."""
    width, rise = right.z - left.z, right.log_density - left.log_density
    linear = left.slope * width
    square = 3.0 * rise - (2.0 * left.slope + right.slope) * width
    cube = rise - linear - square
    share = linear / (math.sqrt(max(square**2 - 3.0 * cube * linear, 0.0)) - square)
    if not 0.0 < share < 1.0:
        return left.z, left.log_density
    return left.z + share * width, left.log_density + share * (
        linear + share * (square + share * cube)
    )
