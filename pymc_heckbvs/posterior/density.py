"""One model's log posterior, log p(data, point), with every constant."""

import math
from typing import Any, NamedTuple

import numpy as np

from pymc_heckbvs.compiled.derivatives import with_derivatives
from pymc_heckbvs.compiled.jit import entry_point, kernel
from pymc_heckbvs.posterior.column_prior import list_columns, log_prior_constant
from pymc_heckbvs.posterior.factors import Factors, add_factors, factors_of
from pymc_heckbvs.posterior.linear_algebra import multiply, take_block
from pymc_heckbvs.posterior.places import NO_SCALE, Places, places_among
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.posterior.row_sum import Run, SecondOrder, new_run, sum_rows
from pymc_heckbvs.support.arrays import Floats, Mask

_scale = with_derivatives("pymc_heckbvs.priors.densities.scale", variables=1)
_correlation = with_derivatives("pymc_heckbvs.priors.densities.correlation", variables=1)


class Density(NamedTuple):
    """One model's share of a `Problem`."""

    places: Places
    precision: Floats  # of the prior's normal part
    log_constant: float  # minus infinity if the model is singular
    factors: Factors


@entry_point
def density_of(problem: Problem, model: Mask) -> Density:
    columns = np.empty(len(problem.prior.term), dtype=np.int64)
    size = list_columns(problem.prior, model, columns)
    columns, precision = columns[:size], np.zeros((size, size))
    log_constant = log_prior_constant(problem.prior, columns, size, precision)
    log_constant += problem.log_constant - 0.5 * size * math.log(2 * math.pi)
    take_block(problem.prior.precision, columns, size, precision)
    places, factors = places_among(problem.places, columns), factors_of(problem.prior, columns)
    return Density(places, precision, log_constant, factors)


@kernel
def _start_in(
    second: SecondOrder, precision: Floats, own: Places, point: Floats, gradient: Floats
) -> None:
    """Set the normal prior's derivatives in the places that `second` asks for."""
    columns = second.places.columns
    for i in range(len(columns)):
        row, gradient[i] = precision[columns[i]], 0.0
        for j in range(len(own.columns)):
            gradient[i] -= row[own.columns[j]] * point[j]
    take_block(precision, columns, len(columns), second.curvature)
    second.curvature[-1].fill(0.0)


@kernel
def log_normal_part(
    problem: Problem, density: Density, point: Floats, run: Run, gradient: Any, second: Any
) -> float:
    """As `log_posterior`, without the prior's factors."""
    own, size = density.places, len(density.precision)
    total = density.log_constant - 0.5 * multiply(density.precision, size, point, run.pull)
    value, (slope,), ((bend,),) = _correlation(point[size], *problem.correlation_prior)
    if second is not None:
        _start_in(second, problem.prior.precision, own, point, gradient)
        gradient[-1], second.curvature[-1, -1] = slope, -bend
    elif gradient is not None:
        for i in range(size):
            gradient[i] = -run.pull[i]
        gradient[-1] = slope
    total += value
    if own.tau != NO_SCALE:
        value, (slope,), ((bend,),) = _scale(
            point[own.tau], problem.n_selected, *problem.scale_prior
        )
        total, tau = total + value, own.tau if second is None else second.places.tau
        if gradient is not None:
            gradient[tau] += slope
        if second is not None:
            second.curvature[tau, tau] -= bend
    return total + sum_rows(problem, own, point, run, gradient, second)


@kernel
def log_posterior(
    problem: Problem, density: Density, point: Floats, run: Run, gradient: Any
) -> float:
    """Set the `gradient` too, unless it is None. NaN if τ ≤ 0."""
    total = log_normal_part(problem, density, point, run, gradient, None)
    return total + add_factors(density.factors, point, gradient, None)


@entry_point
def log_posteriors(problem: Problem, density: Density, points: Floats) -> Floats:
    values, run = np.empty(len(points)), new_run(problem)
    for k in range(len(points)):
        values[k] = log_posterior(problem, density, points[k], run, None)
    return values
