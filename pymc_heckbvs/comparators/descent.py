"""Minimise (b − b̂)ᵀH(b − b̂)/2 + λ Σ wₜ‖bₜ‖ over the terms t, for a sequence of λ."""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point, kernel
from pymc_heckbvs.support.arrays import Floats, Indices

_TOLERANCE = 1e-18  # squared change in a pass, in standard errors
_MOST_PASSES = 1_000_000


class Objective(NamedTuple):
    curvature: Floats
    estimate: Floats
    spans: Indices  # the start and stop of each term
    weights: Floats
    bounds: Floats  # the largest eigenvalue of each term's block of the curvature


@kernel
def _update(objective: Objective, t: int, penalty: float, point: Floats, pull: Floats) -> float:
    """Take one term's soft-thresholded step. `pull` holds H(b̂ − b), then the step."""
    start, stop, bound = objective.spans[t, 0], objective.spans[t, 1], objective.bounds[t]
    length, change = 0.0, 0.0
    for j in range(start, stop):
        length += (point[j] + pull[0, j] / bound) ** 2
    threshold = penalty * objective.weights[t] / bound
    kept = 1.0 - threshold / math.sqrt(length) if length > threshold**2 else 0.0
    for j in range(start, stop):
        pull[1, j] = kept * (point[j] + pull[0, j] / bound) - point[j]
    for j in range(start, stop):
        if pull[1, j] != 0.0:
            step = pull[1, j]
            point[j], change = point[j] + step, change + bound * step**2
            for i in range(len(point)):
                pull[0, i] -= step * objective.curvature[j, i]
    return change


@entry_point
def descend(objective: Objective, penalties: Floats, path: Floats) -> bool:
    """Set each row of `path`, from the smallest penalty up. Return whether all converged."""
    point, pull = objective.estimate.copy(), np.zeros((2, len(objective.estimate)))
    for k in range(len(penalties) - 1, -1, -1):
        change, passes = math.inf, 0
        while change > _TOLERANCE * (1.0 + penalties[k]):
            change, passes = 0.0, passes + 1
            for t in range(len(objective.spans)):
                change += _update(objective, t, penalties[k], point, pull)
            if passes > _MOST_PASSES:
                return False
        for j in range(len(point)):
            path[k, j] = point[j]
    return True
