"""Each row's share of the log-likelihood and of its gradient, in the order of the table."""

import math

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point
from pymc_heckbvs.compiled.lanes import WIDTH, as_lanes
from pymc_heckbvs.design import Design
from pymc_heckbvs.posterior.places import NO_SCALE
from pymc_heckbvs.posterior.problem import Problem, padded_positions
from pymc_heckbvs.posterior.row_sum import Run, new_run, sum_rows
from pymc_heckbvs.support.arrays import Floats, Indices


@entry_point
def _fill(problem: Problem, positions: Indices, points: Floats, out: Floats) -> None:
    """Set `out[point, k, row]` to the k-th of the row's `Run.scores`."""
    kept = np.empty((out.shape[1], len(problem.y), WIDTH))
    run, flat = Run(*new_run(problem)[:-1], as_lanes(kept)), kept.reshape(len(kept), -1)
    for j, point in enumerate(points):
        sum_rows(problem, problem.places, point, run, np.zeros(len(point)), None)
        for k in range(len(kept)):
            for row, position in enumerate(positions):
                out[j, k, row] = flat[k, position]


def _densities(design: Design, problem: Problem) -> Floats:
    """Return the weights of the rows that gain log τ, as densities of y and not of the residual."""
    return problem.weights.flat[padded_positions(design.selected)] * design.selected


def fill_log_likelihoods(design: Design, problem: Problem, points: Floats, out: Floats) -> None:
    """Set `out[point, row]` for the full model, in the outcome's units."""
    _fill(problem, padded_positions(design.selected), points, out.reshape(len(out), 1, -1))
    if problem.places.tau != NO_SCALE:
        densities = _densities(design, problem)
        for values, tau in zip(out, points[:, problem.places.tau], strict=True):
            values += math.log(tau / design.y_scale) * densities


def row_scores(design: Design, problem: Problem, point: Floats) -> Floats:
    """Return the full model's scores, by parameter and row."""
    places = problem.places
    widths = [*np.diff(places.starts), *[1] * (len(places.shapes) + 1)]
    out = np.empty((1, 1 + len(widths), design.n_rows))
    positions = padded_positions(design.selected)
    _fill(problem, positions, point[None], out)
    scores = np.repeat(out[0, 1:], widths, axis=0)
    scores[: len(problem.columns)] *= problem.flat[:, positions]
    if places.tau != NO_SCALE:
        scores[places.tau] += _densities(design, problem) / point[places.tau]
    return scores
