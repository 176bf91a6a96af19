"""The factors by which a non-local prior multiplies its normal part, one for each term."""

import math
from typing import Any, NamedTuple

import numpy as np

from pymc_heckbvs.compiled.derivatives import one_of, with_derivatives
from pymc_heckbvs.compiled.jit import allocating, inlined, kernel
from pymc_heckbvs.posterior.column_prior import ColumnPrior, Factor, term_start
from pymc_heckbvs.priors import NON_LOCAL
from pymc_heckbvs.support.arrays import Floats, Indices

_graphs = [
    with_derivatives(f"pymc_heckbvs.priors.{kind.__name__}.log_factor", 1) for kind in NON_LOCAL
]
moment_factor, _any_factor = _graphs[0], one_of(*_graphs)


class Factors(NamedTuple):
    """Those of one model."""

    factor: Factor
    spans: Indices  # where each term starts and stops among the model's columns
    dispersion: Floats  # by column
    floors: Floats  # none, or rows (log κ, d): each factor gains κ exp(−d · mean square)


@allocating
def factors_of(prior: ColumnPrior, columns: Indices) -> Factors:
    spans, count, stop = np.empty((len(columns), 2), dtype=np.int64), 0, len(columns)
    dispersion = np.empty(len(columns))
    for i, column in enumerate(columns):
        dispersion[i] = prior.dispersion[column]
    while stop > 0:
        start = term_start(prior, columns, stop - 1)
        if dispersion[start] > 0.0:
            spans[count, 0], spans[count, 1], count = start, stop, count + 1
        stop = start
    return Factors(prior.factor, spans[:count], dispersion, np.empty((0, 2)))


@inlined
def log_factor(factor: Factor, mean_square: Any, g: float, width: int) -> tuple[Any, Any, Any]:
    """Return the log factor and two derivatives in the mean square, a float or lanes."""
    value, (slope,), ((bend,),) = _any_factor(factor.kind, (mean_square, g, float(width)))
    unborrowed = 0.5 * (1.0 - factor.loan) * width * width
    return value - unborrowed * mean_square, slope - unborrowed, bend


@kernel
def add_factors(factors: Factors, point: Floats, gradient: Any, second: Any) -> float:
    """Return the sum of their logs, and add to the derivatives that are given."""
    total = 0.0
    for k in range(len(factors.spans)):
        start, stop, square = factors.spans[k, 0], factors.spans[k, 1], 0.0
        for i in range(start, stop):
            square += point[i] * point[i] / (stop - start)
        value, slope, bend = log_factor(
            factors.factor, square, factors.dispersion[start], stop - start
        )
        if len(factors.floors):
            log_floor, decay = factors.floors[k]
            softened = np.logaddexp(value, log_floor - decay * square)
            share, gap = math.exp(value - softened), slope + decay
            value, slope = softened, share * gap - decay
            bend = share * (bend + (1.0 - share) * gap * gap)
        total, scale = total + value, 2.0 / (stop - start)
        for i in range(start, stop):
            if gradient is not None:
                gradient[i] += slope * scale * point[i]
            if second is not None:
                second.curvature[i, i] -= slope * scale
                for j in range(start, i + 1):
                    second.curvature[i, j] -= bend * scale**2 * point[i] * point[j]
    return total
