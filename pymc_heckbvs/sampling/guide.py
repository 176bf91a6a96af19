"""Quadratic approximations along z = atanh ρ, from which the samplers' transport is made.

The grid always spans the whole range of ρ. It takes nothing from the search's scan for
modes, so that an audit would reveal a mode which that scan had missed.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point
from pymc_heckbvs.evidence.correlation.scan import laplace_node_near
from pymc_heckbvs.evidence.propagation.nodes import Node, matched_node, rate_after
from pymc_heckbvs.evidence.propagation.quadratic import Quadratic, expand, new_fit, new_quadratic
from pymc_heckbvs.evidence.propagation.skewness import Skewness
from pymc_heckbvs.posterior.linear_algebra import symmetric
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.sampling.along_z import Expansions
from pymc_heckbvs.support.arrays import Floats, Indices, Mask
from pymc_heckbvs.support.errors import ScoringError

_GRID = np.r_[0.25:3:0.25, 3:5:0.5, 5, 6, 7, 8, 10]
_WORTH_MATCHING = 25.0  # depth to which Laplace's method is refined; near ρ = ±1 it errs low
_RELEVANT = 10.0  # depth to which the grid is refined
_BEND = 0.03  # how far the log density may be from linear between nodes, at the top
_MAX_HALVINGS = 10


class _Knot(NamedTuple):
    node: Node
    constant: float
    linear: Floats
    curvature: Floats


def guide(
    problem: Problem, model: Mask, expanded: Mask, exactly_at: Collection[float] = ()
) -> Expansions:
    """Expand around `model` in the columns of the terms `expanded`, which include its own.

    The nodes `exactly_at` are added, and fitted with full care however improbable they are.
    """
    own, columns = problem.prior.columns_of(model), problem.prior.columns_of(expanded)
    no_effects = np.eye(len(own))[-1].copy()
    origin = Node(
        0.0, 0.0, 0.0, 0.0, no_effects, np.zeros(len(own)), False, 0.0, Skewness(0.0, 0.0)
    )
    knots: dict[float, _Knot | None] = {}

    def found() -> list[_Knot]:
        return [knot for z in sorted(knots) if (knot := knots[z])]

    def add(z: float, with_care: bool = False) -> None:
        nodes = [knot.node for knot in found()] or [origin]
        nearest = min(nodes, key=lambda node: abs(node.z - z))
        best = nearest.log_density if with_care else max(node.log_density for node in nodes)
        knots[z] = _knot_at(problem, model, columns, nearest, float(z), best)

    for z in [0.0, *np.c_[_GRID, -_GRID].ravel()]:
        add(z)
    if len(found()) < 3:
        raise ScoringError("The posterior could not be approximated, so it cannot be sampled.")
    for _ in range(_MAX_HALVINGS):
        for z in sorted(set(_coarse_places([knot.node for knot in found()])) - knots.keys()):
            add(z)
    for z in exactly_at:
        add(z, with_care=True)
    fields = [(knot.node.z, *knot[1:]) for knot in found()]
    return Expansions(columns, *map(np.array, zip(*fields, strict=True)))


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


def _knot_at(
    problem: Problem, model: Mask, columns: Indices, start: Node, z: float, best: float
) -> _Knot | None:
    for cautious in (False, True):
        node, centre, value, quadratic = _approximate(
            problem, model, columns, cautious, start, z, best
        )
        if math.isfinite(node.log_density + value):
            point = np.zeros(len(columns))
            point[np.searchsorted(columns, problem.prior.columns_of(model))] = centre
            gradient, curvature = quadratic.gradient[:-1], symmetric(quadratic.curvature[:-1, :-1])
            pull = np.einsum("ij,j->i", curvature, point)
            return _Knot(node, value - (gradient + pull / 2) @ point, gradient + pull, curvature)
    return None


@entry_point
def _approximate(
    problem: Problem,
    model: Mask,
    columns: Indices,
    cautious: bool,
    start: Node,
    z: float,
    best: float,
) -> tuple[Node, Floats, float, Quadratic]:
    """Return the node, and a point near it with the log posterior's value and expansion there."""
    fit = new_fit(problem, model, cautious)
    quadratic = new_quadratic(problem, columns)
    node = laplace_node_near(problem, fit, start, z, best)
    if max(node.log_density, start.log_density) > best - _WORTH_MATCHING:
        node = matched_node(problem, fit, z, 0.01)
    # Not at the node's mean: near ρ = ±1 that one more step can land beyond a wall.
    return node, fit.point, expand(problem, fit, z, rate_after(node), quadratic), quadratic
