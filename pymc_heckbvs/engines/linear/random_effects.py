"""A linear model's terms that have the scaled prior: θ ~ N(0, I/λ), with a Gamma λ for each.

Given every λ the prior is normal, so only those few numbers have to be integrated or drawn.
"""

import math

import numpy as np

from pymc_heckbvs.compiled.jit import inlined, kernel
from pymc_heckbvs.engines.linear.sums import Regression, Work, is_random, mixed_sum
from pymc_heckbvs.engines.linear.trapezoid import trapezoid_rule
from pymc_heckbvs.evidence.non_local.ridges import add_ridge, ridge_costs, tridiagonalise
from pymc_heckbvs.posterior.column_prior import ColumnPrior, term_start
from pymc_heckbvs.posterior.linear_algebra import invert, multiply
from pymc_heckbvs.posterior.products import Span
from pymc_heckbvs.priors.tmom import DEGREES
from pymc_heckbvs.support.arrays import Floats

_PASSES = 2

# A term's tridiagonal covariance, its width, its slopes' square over the residuals', and n − 1.
type Reduced = tuple[Floats, int, float, float]


@inlined
def _log_prior(u: float, g: float) -> float:
    """Of u = log λ."""
    shape, rate = 0.5 * DEGREES, 0.5 * DEGREES * g
    return shape * (u + math.log(rate)) - rate * math.exp(u) - math.lgamma(shape)


@inlined
def _change(term: Reduced, now: float, precision: float) -> tuple[float, float]:
    """Return the log Bayes factor of `precision` against `now`, and the squares' relative rise."""
    tridiagonal, width, square, degrees = term
    log_determinant, rise = ridge_costs(tridiagonal, width, square, precision - now)
    log_ratio = width * math.log(precision / now) - log_determinant - degrees * math.log1p(rise)
    return 0.5 * log_ratio, rise


@trapezoid_rule
@inlined
def _over_log_precision(u: float, g: float, term: Reduced, now: float) -> float:
    return _log_prior(u, g) + _change(term, now, math.exp(u))[0]


@kernel
def _settle(
    regression: Regression, work: Work, size: int, term: Span, squares: float
) -> tuple[float, float]:
    """Move one term's λ to its mode. Return what its integral adds there, and the new squares."""
    column, width, degrees = work.columns[term[0]], term[1] - term[0], regression.n - 1.0
    g, now, slopes = regression.prior.dispersion[column], work.precision[column], work.spare[-1]
    square, trace = tridiagonalise(slopes, work.root, term, work.spare)
    middle = math.log((DEGREES + width) / (DEGREES * g + square * degrees / squares + trace))
    step = math.sqrt(2.0 / (DEGREES + width))
    reduced = (work.spare, width, square / squares, degrees)
    log_integral, mode = _over_log_precision(middle, step, g, reduced, now)
    at_mode, rise = _change(reduced, now, math.exp(mode))
    add_ridge(slopes, work.root, size, term, math.exp(mode) - now, work.spare[0])
    work.precision[column : column + width].fill(math.exp(mode))
    return log_integral - at_mode, squares * (1.0 + rise)


@kernel
def integrate_precisions(regression: Regression, work: Work, size: int, spread: float) -> float:
    """Set each λ to its mode, and return what integrating adds to the log Bayes factor there.

    Each is integrated with the others at their modes, which is exact for one such term.
    """
    prior, columns, pull, count = regression.prior, work.columns, work.spare[0], 0
    for a in range(size):
        work.precision[columns[a]] = prior.precision[columns[a], columns[a]]
        count += is_random(prior, columns[a]) and term_start(prior, columns, a) == a
        for b in range(a + 1):
            work.root[a, b] = mixed_sum(regression, work, columns[a], columns[b], 1.0, 1.0 / spread)
    invert(work.root, size, pull)
    for a in range(size):
        pull[a] = regression.sums[0, -1, columns[a]]
    total = regression.sums[0, -1, -1]
    squares = max(total - multiply(work.root, size, pull, work.spare[-1]), 1e-14 * total)
    for _ in range(min(count, _PASSES)):
        gain, stop = 0.0, size
        while stop > 0:
            start = term_start(prior, columns, stop - 1)
            if is_random(prior, columns[start]):
                own, squares = _settle(regression, work, size, (start, stop), squares)
                gain += own
            stop = start
    return gain


@kernel
def draw_precisions(
    prior: ColumnPrior, precision: Floats, slopes: Floats, of_absent: bool, rng: np.random.Generator
) -> None:
    """Draw λ given θ for the terms in the model, or else from its prior for the absent ones."""
    start = 0
    while start < len(precision):
        stop, square = start, 0.0
        while stop < len(precision) and prior.term[stop] == prior.term[start]:
            stop, square = stop + 1, square + slopes[stop] ** 2
        if is_random(prior, start) and (square == 0.0) == of_absent:
            degrees = DEGREES + (0 if of_absent else stop - start)
            drawn = rng.chisquare(degrees) / (DEGREES * prior.dispersion[start] + square)
            precision[start:stop].fill(drawn)
        start = stop
