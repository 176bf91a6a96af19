"""Quadratic approximations along z = atanh ρ, from which the samplers' transport is made.

The grid always spans the whole range of ρ. It takes nothing from the search's scan for
modes, so that an audit would reveal a mode which that scan had missed.
"""

import math
from collections.abc import Collection

import numpy as np

from pymc_heckbvs.evidence.correlation.normal_slices import Care, Slice, origin
from pymc_heckbvs.evidence.propagation.nodes import Node
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.sampling.along_z import Expansions
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import ScoringError

_GRID = np.r_[0.25:3:0.25, 3:5:0.5, 5, 6, 7, 8, 10]
_RELEVANT = 10.0  # depth to which the grid is refined
_BEND = 0.03  # how far the log density may be from linear between nodes, at the top
_MAX_HALVINGS = 10


def guide(
    problem: Problem, model: Mask, expanded: Mask, exactly_at: Collection[float] = ()
) -> Expansions:
    """Expand around `model` in the columns of the terms `expanded`, which include its own.

    The nodes `exactly_at` are added, and fitted with full care however improbable they are.
    """
    columns, knots = problem.prior.columns_of(expanded), dict[float, Slice]()

    def found() -> list[Slice]:
        usable = (
            z for z, knot in knots.items() if math.isfinite(knot.node.log_density + knot.constant)
        )
        return [knots[z] for z in sorted(usable)]

    def add(z: float, with_care: bool = False) -> None:
        nodes = [knot.node for knot in found()] or [origin(problem, model)]
        nearest = min(nodes, key=lambda node: abs(node.z - z))
        best = math.nan if with_care else max(node.log_density for node in nodes)
        care = Care(tuning.EP_TOLERANCE, best=best)
        knots[z] = Slice.near(problem, model, columns, nearest, float(z), care)

    for z in [0.0, *np.c_[_GRID, -_GRID].ravel()]:
        add(z)
    if len(found()) < 3:
        raise ScoringError("The posterior could not be approximated, so it cannot be sampled.")
    for _ in range(_MAX_HALVINGS):
        coarse = set(_coarse_places([knot.node for knot in found()])) - knots.keys()
        if not coarse:
            break
        for z in sorted(coarse):
            add(z)
    for z in exactly_at:
        add(z, with_care=True)
    fields = [(knot.node.z, knot.constant, knot.linear, knot.curvature) for knot in found()]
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
