"""Normal approximations along z = atanh ρ, from which the sampler's transport is made.

The grid always spans the whole range of ρ. It takes nothing from the search's scan for
modes, so that an audit would reveal a mode which that scan had missed.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.compiled.jit import entry_point
from pymc_heckbvs.errors import ScoringError
from pymc_heckbvs.evidence.conditional import Node, matched_node, normal_part
from pymc_heckbvs.evidence.expansion import new_fit
from pymc_heckbvs.evidence.gaussian import symmetric
from pymc_heckbvs.evidence.moments import absorb_factors
from pymc_heckbvs.evidence.problem import Problem
from pymc_heckbvs.evidence.scan import laplace_node_near
from pymc_heckbvs.evidence.skewness import Skewness
from pymc_heckbvs.sampling.transport import Transport

_GRID = np.r_[0.25:3:0.25, 3:5:0.5, 5, 6, 7, 8, 10]
_WORTH_MATCHING = 25.0  # depth to which Laplace's method is refined; near ρ = ±1 it errs low
_RELEVANT = 10.0  # depth to which the grid is refined
_BEND = 0.03  # how far the log density may be from linear between nodes, at the top
_MAX_HALVINGS = 10


class _Knot(NamedTuple):
    node: Node
    mean: Floats
    root: Floats


def guide(problem: Problem) -> Transport:
    size = len(problem.columns)
    origin = Node(0.0, 0.0, 0.0, 0.0, np.eye(size)[-1].copy(), np.zeros(size), Skewness(0.0, 0.0))
    knots: dict[float, _Knot | None] = {}

    def found() -> list[_Knot]:
        return [knot for z in sorted(knots) if (knot := knots[z])]

    for z in [0.0, *np.c_[_GRID, -_GRID].ravel()]:
        knots[z] = _knot_at(problem, z, [knot.node for knot in found()] or [origin])
    if len(found()) < 3:
        raise ScoringError("The posterior could not be approximated, so it cannot be sampled.")
    for _ in range(_MAX_HALVINGS):
        nodes = [knot.node for knot in found()]
        for z in _coarse_places(nodes):
            if z not in knots:
                knots[z] = _knot_at(problem, z, nodes)
    columns = [(node.z, node.log_density, mean, root) for node, mean, root in found()]
    return Transport.through(*map(np.array, zip(*columns, strict=True)))


def _coarse_places(nodes: list[Node]) -> Floats:
    """Return the middles of the intervals that matter and are far from linear."""
    z, height, own = np.array([(node.z, node.log_density, node.curvature) for node in nodes]).T
    width = np.diff(z)
    # The lesser of two curvatures, so that neither one's noise can ask for ever more nodes.
    observed = np.pad(np.diff(np.diff(height) / width) / (z[2:] - z[:-2]) * 2, 1)
    curvature = np.minimum(np.abs(observed), np.abs(own))
    bend = np.maximum(curvature[:-1], curvature[1:]) * width**2 / 8
    depth = np.maximum(height.max() - np.maximum(height[:-1], height[1:]) - bend, 0)
    coarse = (depth < _RELEVANT) & (np.log(bend / _BEND + 1e-300) > depth / 3)
    return (z[:-1] + width / 2)[coarse]


def _knot_at(problem: Problem, z: float, others: list[Node]) -> _Knot | None:
    nearest = min(others, key=lambda node: abs(node.z - z))
    best = max(node.log_density for node in others)
    model = np.ones(problem.prior.term.max() + 1, dtype=bool)
    for cautious in (False, True):
        node, mean, covariance = _approximate(problem, model, cautious, nearest, z, best)
        covariance = symmetric(covariance[:-1, :-1])
        if math.isfinite(node.log_density) and np.linalg.eigvalsh(covariance)[0] > 0:
            return _Knot(node, mean, np.linalg.cholesky(covariance))
    return None


@entry_point
def _approximate(
    problem: Problem, model: Mask, cautious: bool, start: Node, z: float, best: float
) -> tuple[Node, Floats, Floats]:
    fit = new_fit(problem, model, cautious)
    factors = fit.factors.copy()
    node = laplace_node_near(problem, fit, start, z, best)
    if max(node.log_density, start.log_density) > best - _WORTH_MATCHING:
        node = matched_node(problem, fit, z, 0.01)
    # Matching reorders the MOM factors at each z, and that would leave jumps between nodes.
    mean = normal_part(fit)
    absorb_factors(fit, factors, mean, False)
    return node, mean, fit.covariance
