"""A quadratic expansion of one model's log posterior, under the normal part of its prior.

The rows' derivatives come from the family's graph; this file is the chain rule
through the design matrix.
"""

from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.derivatives import with_derivatives
from pymc_heckbvs.compiled.jit import allocating, inlined, kernel
from pymc_heckbvs.compiled.lanes import LaneArray, Lanes, as_lanes, broadcast, lane_sum, zero_lanes
from pymc_heckbvs.evidence.propagation.sites import TAYLOR, renewed_site
from pymc_heckbvs.families.dispatch import count_shapes
from pymc_heckbvs.posterior.column_prior import (
    Factor,
    list_columns,
    log_prior_constant,
    terms_with_factors,
)
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.posterior.products import (
    Span,
    add_cross_products,
    add_products,
    combine,
    row_covariances,
)
from pymc_heckbvs.posterior.rows import (
    SLOPE,
    WITH_PREDICTORS,
    WITH_SHARED,
    Row,
    place_of_shared,
    shared_at,
)
from pymc_heckbvs.posterior.two_by_two import Pair, Symmetric, shifted
from pymc_heckbvs.support.arrays import Floats, Indices, Mask

RUN = 64  # lanes in a run, whose columns then stay in the cache
# Rows of the scratch array. Equation e is at offset e, and the pair (e, f) at e + f.
# The rows from `_SHARED` on have each shared parameter's entries, one parameter after another.
_MEAN, _COVARIANCE, _GRADIENT, _CURVATURE, _SHARED = 0, 2, 5, 7, 10

jacobian = with_derivatives("pymc_heckbvs.families.normal.density.jacobian", variables=1)
nuisance_prior = with_derivatives("pymc_heckbvs.priors.densities.nuisance", variables=2)


class Quadratic(NamedTuple):
    """A gradient and a negated Hessian in the parameters of `columns`, followed by z."""

    columns: Indices
    outcome_start: int
    gradient: Floats
    curvature: Floats


class Fit(NamedTuple):
    """Working memory for one model."""

    quadratic: Quadratic
    log_constant: float
    factors: Indices  # the span of each term with a factor, in the order they are absorbed
    dispersion: Floats
    factor: Factor
    cautious: bool  # whether the sites ignore the factors of weak terms
    point: Floats
    covariance: Floats
    sites: LaneArray  # for each row: its site's gradient at zero, then its curvature
    scratch: LaneArray


@allocating
def new_quadratic(problem: Problem, columns: Indices) -> Quadratic:
    size, outcome_start = len(columns), 0
    while columns[outcome_start] != problem.outcome_start:
        outcome_start += 1
    return Quadratic(columns, outcome_start, np.zeros(size + 1), np.zeros((size + 1, size + 1)))


@allocating
def new_fit(problem: Problem, model: Mask, cautious: bool) -> Fit:
    """Start with no effects and τ = 1."""
    columns = np.empty(len(problem.columns), dtype=np.int64)
    size = list_columns(problem.prior, model, columns)
    point, covariance = np.zeros(size), np.zeros((size + 1, size + 1))
    point[-1] = 1.0
    log_constant = problem.log_constant + log_prior_constant(
        problem.prior, columns, size - 1, covariance
    )
    sites, n_shared = zero_lanes(problem.columns.shape[1], 5), 1 + count_shapes(problem.tag)
    scratch = zero_lanes(_SHARED + n_shared * (WITH_SHARED + n_shared), RUN)
    factors, dispersion = terms_with_factors(problem.prior, columns[:size]), np.empty(size)
    for i in range(size):
        dispersion[i] = problem.prior.dispersion[columns[i]]
    quadratic = new_quadratic(problem, columns[:size])
    return Fit(
        quadratic,
        log_constant,
        factors,
        dispersion,
        problem.prior.factor,
        cautious,
        point,
        covariance,
        sites,
        scratch,
    )


@allocating
def with_own_sites(fit: Fit) -> Fit:
    """Return a fit that can carry on from this one's state after this one has moved on."""
    return Fit(*fit[:-3], fit.covariance.copy(), fit.sites.copy(), fit.scratch)


@inlined
def span_of(quadratic: Quadratic, equation: int) -> Span:
    return (
        (quadratic.outcome_start, len(quadratic.columns))
        if equation
        else (0, quadratic.outcome_start)
    )


@inlined
def run_from(problem: Problem, start: int) -> tuple[int, bool]:
    """Return where the run of lanes from `start` stops, and whether its rows are selected."""
    is_selected = start < problem.selected_lanes
    end = problem.selected_lanes if is_selected else problem.columns.shape[1]
    return min(start + RUN, end), is_selected


@kernel
def predict(data: LaneArray, fit: Fit, lanes: Span, equations: int, with_covariance: bool) -> None:
    """Compute each row's index and residual and, if asked, their posterior covariance."""
    own, scratch = fit.quadratic, fit.scratch
    for e in range(2):
        span = span_of(own, e) if e < equations else (0, 0)
        combine(data, own.columns, span, fit.point, lanes, scratch[_MEAN + e])
        for f in range(e + 1):
            left = span if with_covariance else (0, 0)
            row_covariances(
                data,
                own.columns,
                left,
                span_of(own, f),
                fit.covariance,
                lanes,
                scratch[_COVARIANCE + e + f],
            )


@inlined
def row_state(
    sites: LaneArray, rows: LaneArray, i: int
) -> tuple[Pair, Symmetric, tuple[Pair, Symmetric]]:
    """Return what `predict` found for lane `i` of a run, and its site's gradient and curvature."""
    mean = rows[_MEAN, i], rows[_MEAN + 1, i]
    covariance = rows[_COVARIANCE, i], rows[_COVARIANCE + 1, i], rows[_COVARIANCE + 2, i]
    curvature = sites[i, 2], sites[i, 3], sites[i, 4]
    return mean, covariance, (shifted((sites[i, 0], sites[i, 1]), -1.0, curvature, mean), curvature)


@inlined
def row_of(problem: Problem, is_selected: bool, lane: int, shared: tuple[Lanes, ...]) -> Row:
    side = -as_lanes(problem.columns)[problem.outcome_start, lane]
    return Row(problem.tag, is_selected, shared, side)


@kernel
def _update_sites(problem: Problem, fit: Fit, lanes: Span, z: float, rate: float) -> float:
    """Renew a run of sites, and leave their derivatives in the scratch. Return their value."""
    value, start = broadcast(0.0), lanes[0]
    shared = shared_at(problem.tag, z, fit.point, len(fit.point) - 1)
    sites, rows, is_selected = fit.sites[start:], fit.scratch, start < problem.selected_lanes
    present = as_lanes(problem.columns)[0][start:]  # the intercept, which is zero in the padding
    for i in range(lanes[1] - start):
        mean, spread, old = row_state(sites, rows, i)
        row = row_of(problem, is_selected, start + i, shared)
        site = renewed_site(row, mean, spread, old, rate)
        sites[i, 0], sites[i, 1] = shifted(site.gradient, 1.0, site.curvature, mean)
        sites[i, 2], sites[i, 3], sites[i, 4] = site.curvature
        rows[_GRADIENT, i], rows[_GRADIENT + 1, i] = site.gradient
        rows[_CURVATURE, i], rows[_CURVATURE + 1, i], rows[_CURVATURE + 2, i] = site.curvature
        for k in range(len(shared)):
            own = site.shared[k]
            for j in range(len(own)):
                rows[_SHARED + k * len(own) + j, i] = own[j]
        value += present[i] * site.value
    return lane_sum(value)


@inlined
def _total(entries: LaneArray, present: LaneArray, count: int) -> float:
    total = broadcast(0.0)
    for i in range(count):
        total += present[i] * entries[i]
    return lane_sum(total)


@kernel
def _accumulate_shared(
    problem: Problem, rows: LaneArray, lanes: Span, equations: int, into: Quadratic
) -> None:
    """Add the derivatives in z and in the shapes."""
    data, tau = as_lanes(problem.columns), len(into.columns) - 1
    count = 1 + count_shapes(problem.tag)
    present, length = data[0][lanes[0] :], lanes[1] - lanes[0]
    for k in range(count):
        own, place = rows[_SHARED + k * (WITH_SHARED + count) :], place_of_shared(k, count, tau)
        curvature = into.curvature[place]
        into.gradient[place] += _total(own[SLOPE], present, length)
        if place < tau:
            curvature[tau] = 0.0
        for e in range(equations):
            add_products(
                data, into.columns, span_of(into, e), own[WITH_PREDICTORS + e], lanes, curvature
            )
        if place < tau:  # a shape's cross term with τ has landed above the diagonal
            into.curvature[tau, place] += curvature[tau]
        for j in range(k + 1):
            other = place_of_shared(j, count, tau)
            total = _total(own[WITH_SHARED + j], present, length)
            into.curvature[max(place, other), min(place, other)] += total


@kernel
def _accumulate(
    data: LaneArray, rows: LaneArray, lanes: Span, equations: int, into: Quadratic
) -> None:
    for e in range(equations):
        span = span_of(into, e)
        add_products(data, into.columns, span, rows[_GRADIENT + e], lanes, into.gradient)
        for f in range(e + 1):
            add_cross_products(
                data,
                into.columns,
                span,
                span_of(into, f),
                rows[_CURVATURE + e + f],
                lanes,
                into.curvature,
            )


@kernel
def _start_from_prior(problem: Problem, fit: Fit, z: float, into: Quadratic) -> float:
    """Set `into` to the terms that involve no row, and return their value."""
    precision, own, size = problem.prior.precision, fit.quadratic.columns, len(into.columns)
    value = 0.0
    for i in range(size):
        row = precision[into.columns[i]]
        into.gradient[i], into.curvature[size, i] = 0.0, 0.0
        for j in range(len(own)):
            into.gradient[i] -= row[own[j]] * fit.point[j]
        for j in range(i + 1):
            into.curvature[i, j] = row[into.columns[j]]
    for i in range(len(own)):
        for j in range(len(own)):
            value -= 0.5 * fit.point[i] * precision[own[i], own[j]] * fit.point[j]

    log_jacobian, (jacobian_slope,), ((jacobian_bend,),) = jacobian(
        fit.point[-1], problem.n_densities
    )
    prior, slopes, ((tau_bend,), (_, z_bend)) = nuisance_prior(
        fit.point[-1], z, *problem.nuisance_prior
    )
    into.gradient[size - 1], into.gradient[size] = jacobian_slope + slopes[0], slopes[1]
    into.curvature[size - 1, size - 1] = -jacobian_bend - tau_bend
    into.curvature[size, size] = -z_bend
    return value + log_jacobian + prior


@kernel
def expand(problem: Problem, fit: Fit, z: float, rate: float, into: Quadratic) -> float:
    """Renew the sites at `fit.point`, sum them into a quadratic, and return its value there.

    `into` is usually the fit's own quadratic, but may have more columns.
    """
    data = as_lanes(problem.columns)
    value, start = _start_from_prior(problem, fit, z, into), 0
    while start < data.shape[1]:
        stop, is_selected = run_from(problem, start)
        equations = 2 if is_selected else 1
        predict(data, fit, (start, stop), equations, rate != TAYLOR)
        value += _update_sites(problem, fit, (start, stop), z, rate)
        _accumulate(data, fit.scratch, (start, stop), equations, into)
        _accumulate_shared(problem, fit.scratch, (start, stop), equations, into)
        start = stop
    return value
