"""The weighted sum of the rows' log-likelihoods, and the chain rule through their columns."""

from typing import Any, NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, inlined, kernel
from pymc_heckbvs.compiled.lanes import LaneArray, Lanes, as_lanes, broadcast, lane_sum, zero_lanes
from pymc_heckbvs.families.dispatch import count_predictors, count_shapes, further_at, shapes_from
from pymc_heckbvs.posterior.one_row import SLOPE, WITH_INDEX, Row, taylor_site
from pymc_heckbvs.posterior.places import INDEX, RESIDUAL, Places, span_of
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.posterior.products import (
    Span,
    add_cross_products,
    add_products,
    combine,
    row_covariances,
)
from pymc_heckbvs.posterior.sites import TAYLOR, Sites, renew_site
from pymc_heckbvs.posterior.two_by_two import Pair, Symmetric
from pymc_heckbvs.support.arrays import Floats

RUN = 64  # lanes in a run, whose columns then stay in the cache


class Run(NamedTuple):
    """Working memory for a run of lanes. A row's variables are its predictors, the shapes and z."""

    predictors: LaneArray
    covariances: LaneArray  # of the index and the residual, by `_pair`
    scores: LaneArray  # the log-likelihood, then its slope in each variable; both weighted
    curvatures: LaneArray  # by `_pair`
    pull: Floats  # for the prior: its precision times the point
    kept: LaneArray  # receives as many of the `scores` as it has room for, for every lane


class SecondOrder(NamedTuple):
    """Asks for the curvature too. Both derivatives may be in other `places` than the point has."""

    places: Places
    curvature: Floats  # the lower triangle of the negated Hessian
    sites: Sites
    rate: float  # at which they are renewed


@allocating
def new_run(problem: Problem) -> Run:
    predictors = count_predictors(problem.tag)
    variables = predictors + count_shapes(problem.tag) + 1
    return Run(
        zero_lanes(predictors, RUN),
        zero_lanes(3, RUN),
        zero_lanes(1 + variables, RUN),
        zero_lanes(_pair(variables, 0), RUN),
        np.empty(len(problem.prior.term)),
        zero_lanes(0, 0),
    )


@inlined
def _pair(later: int, earlier: int) -> int:
    return later * (later + 1) // 2 + earlier


@inlined
def run_from(problem: Problem, start: int) -> Span:
    end = problem.selected_lanes if start < problem.selected_lanes else len(problem.y)
    return start, min(start + RUN, end)


@inlined
def _count_used(problem: Problem, lanes: Span) -> int:
    """Unselected rows have only an index."""
    return int(count_predictors(problem.tag)) if lanes[0] < problem.selected_lanes else 1


@kernel
def predict(problem: Problem, places: Places, point: Floats, lanes: Span, run: Run) -> None:
    for k in range(len(run.predictors)):
        span = span_of(places, k) if k < _count_used(problem, lanes) else (0, 0)
        combine(as_lanes(problem.columns), places.columns, span, point, lanes, run.predictors[k])


@kernel
def predict_spread(
    problem: Problem, places: Places, covariance: Floats, lanes: Span, run: Run
) -> None:
    data = as_lanes(problem.columns)
    for k in (INDEX, RESIDUAL):
        left = span_of(places, k) if k < _count_used(problem, lanes) else (0, 0)
        for j in range(k + 1):
            out = run.covariances[_pair(k, j)]
            row_covariances(data, places.columns, left, span_of(places, j), covariance, lanes, out)


@inlined
def shared_at(problem: Problem, places: Places, point: Floats) -> tuple[Lanes, ...]:
    return (*shapes_from(problem.tag, point, places.starts[-1]), broadcast(point[-1]))


@inlined
def row_at(
    problem: Problem, run: Run, shared: tuple[Lanes, ...], start: int, i: int
) -> tuple[Row, Pair, Symmetric]:
    """Return lane `i` of the run from `start`, with its index and residual and their spread."""
    others = (*further_at(problem.tag, run.predictors[RESIDUAL + 1 :], i), *shared)
    row = Row(problem.tag, start < problem.selected_lanes, others, as_lanes(problem.y)[start + i])
    spread = run.covariances[0, i], run.covariances[1, i], run.covariances[2, i]
    return row, (run.predictors[INDEX, i], run.predictors[RESIDUAL, i]), spread


@kernel
def _differentiate(
    problem: Problem, shared: Any, lanes: Span, run: Run, gradient: Any, second: Any
) -> None:
    weights, scores, curvatures = as_lanes(problem.weights)[lanes[0] :], run.scores, run.curvatures
    for i in range(lanes[1] - lanes[0]):
        row, mean, spread = row_at(problem, run, shared, lanes[0], i)
        if second is None:
            site = taylor_site(row, mean)
        else:
            site = renew_site(second.sites, lanes[0] + i, row, (mean, spread), second.rate)
        weight = weights[i]
        scores[0, i] = weight * site.value
        if gradient is not None:
            scores[1, i], scores[2, i] = weight * site.gradient[0], weight * site.gradient[1]
            for k in range(len(site.others)):
                scores[3 + k, i] = weight * site.others[k][SLOPE]
        if second is not None:
            for k in range(len(site.curvature)):
                curvatures[k, i] = weight * site.curvature[k]
            for k in range(len(site.others)):
                for j in range(3 + k):
                    curvatures[_pair(2 + k, j), i] = weight * site.others[k][WITH_INDEX + j]


@inlined
def _total(entries: LaneArray, lanes: Span) -> float:
    total = broadcast(0.0)
    for i in range(lanes[1] - lanes[0]):
        total += entries[i]
    return lane_sum(total)


@kernel
def _add_chained(
    problem: Problem, places: Places, lanes: Span, slopes: LaneArray, into: Floats
) -> None:
    """Turn slopes in the leading variables into slopes in their parameters."""
    data, predictors = as_lanes(problem.columns), count_predictors(problem.tag)
    for k in range(_count_used(problem, lanes)):
        add_products(data, places.columns, span_of(places, k), slopes[k], lanes, into)
    for k in range(predictors, len(slopes)):
        into[places.starts[-1] + k - predictors] += _total(slopes[k], lanes)


@kernel
def _add_curvature(problem: Problem, places: Places, lanes: Span, run: Run, into: Floats) -> None:
    data, predictors = as_lanes(problem.columns), count_predictors(problem.tag)
    for k in range(_count_used(problem, lanes)):
        for j in range(k + 1):
            left, right, own = span_of(places, k), span_of(places, j), run.curvatures[_pair(k, j)]
            add_cross_products(data, places.columns, left, right, own, lanes, into)
    for k in range(predictors, len(run.scores) - 1):
        slopes = run.curvatures[_pair(k, 0) : _pair(k + 1, 0)]
        _add_chained(problem, places, lanes, slopes, into[places.starts[-1] + k - predictors])


@kernel
def sum_rows(
    problem: Problem, places: Places, point: Floats, run: Run, gradient: Any, second: Any
) -> float:
    """Return the sum, without τ's Jacobian. Add to a `gradient` and a `SecondOrder`, if given."""
    total, lanes, shared = 0.0, run_from(problem, 0), shared_at(problem, places, point)
    while lanes[0] < lanes[1]:
        predict(problem, places, point, lanes, run)
        if second is not None and second.rate != TAYLOR:
            predict_spread(problem, places, second.sites.covariance, lanes, run)
        _differentiate(problem, shared, lanes, run, gradient, second)
        total += _total(run.scores[0], lanes)
        if gradient is not None:
            wanted = places if second is None else second.places
            _add_chained(problem, wanted, lanes, run.scores[1:], gradient)
        if second is not None:
            _add_curvature(problem, second.places, lanes, run, second.curvature)
        for k in range(len(run.kept)):
            for lane in range(lanes[0], lanes[1]):
                run.kept[k, lane] = run.scores[k, lane - lanes[0]]
        lanes = run_from(problem, lanes[1])
    return total
