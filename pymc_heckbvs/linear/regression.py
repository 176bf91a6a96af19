"""A linear model's Bayes factors against the model with an intercept alone.

Each prior is normal given a number G, β ~ N(0, G σ² S⁻¹), with a flat intercept and 1/σ:

- Zellner's has the covariates' centred sums of products as S, and G = g · rows.
- The population g-prior has the same S, and G = g χ². That is exact: given S, the inverse
  of V is Wishart, and a normal with a Wishart covariance is a χ² scale mixture.
- The weak prior, and the normal part of the MOM prior, have S = I.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.arrays import Floats, Indices, Mask
from pymc_heckbvs.compiled.jit import allocating, entry_point, inlined, kernel
from pymc_heckbvs.evidence.coefficient_prior import COLLINEAR, ColumnPrior, list_columns
from pymc_heckbvs.linear.trapezoid import trapezoid_rule

FIXED, CHI_SQUARED, HEAVY_TAILED = range(3)  # the prior of G / g


class Regression(NamedTuple):
    """The candidate columns, then the outcome, as centred sums of products."""

    prior: ColumnPrior
    sums: Floats  # over the rows with an outcome, then S
    n: float
    shares_sums: bool  # whether S is the first of those
    mixing: int
    g: float
    degrees: float  # of the χ², less the model's columns


class Work(NamedTuple):
    columns: Indices
    root: Floats


@allocating
def new_work(regression: Regression) -> Work:
    size = regression.sums.shape[1]
    return Work(np.empty(size, dtype=np.int64), np.empty((size, size)))


@kernel
def centre(grams: Floats, picked: Indices, with_unseen: bool, out: Floats) -> None:
    """Set `out` to the centred sums of the `picked` columns, from a `Completion`'s grams."""
    count = grams[1, 0, 0] + with_unseen * grams[0, 0, 0]
    for a, i in enumerate(picked):
        mean = (grams[1, i, 0] + with_unseen * grams[0, i, 0]) / count
        for b, j in enumerate(picked):
            total = grams[1, j, 0] + with_unseen * grams[0, j, 0]
            is_blank = i < 0 or j < 0  # a term that adds nothing
            out[a, b] = (
                0.0 if is_blank else grams[1, i, j] + with_unseen * grams[0, i, j] - mean * total
            )


@kernel
def factorise(
    regression: Regression, work: Work, size: int, of_data: float, of_prior: float
) -> tuple[float, float]:
    """Take the root of a mixture of the two sums, for the first `size` of `work.columns`.

    Its next row gets L⁻¹Xᵀy. Return the log determinant, minus infinity if it is singular,
    and the residual sum of squares.
    """
    sums, root, last = regression.sums, work.root, regression.sums.shape[1] - 1
    determinant, log_determinant, rest = 1.0, 0.0, 0.0
    for a in range(size + 1):
        i, weight = (work.columns[a], of_prior) if a < size else (last, 0.0)
        for b in range(a + 1):
            j = work.columns[b] if b < size else last
            whole = rest = of_data * sums[0, i, j] + weight * sums[1, i, j]
            for k in range(b):
                rest -= root[a, k] * root[b, k]
            if b < a:
                root[a, b] = rest / root[b, b]
            elif a < size:
                if not rest > COLLINEAR * max(whole, of_data):
                    return -math.inf, math.nan
                root[a, a], determinant = math.sqrt(rest), determinant * rest
        if not 1e-200 < determinant < 1e200:
            log_determinant, determinant = log_determinant + math.log(determinant), 1.0
    return log_determinant + math.log(determinant), max(rest, 1e-14 * sums[0, last, last])


@kernel
def _from_fit(regression: Regression, size: int, unexplained: float, spread: float) -> float:
    """The Bayes factor when S is XᵀX, given 1 − R²."""
    half = 0.5 * (regression.n - 1.0)
    return (half - 0.5 * size) * math.log1p(spread) - half * math.log1p(spread * unexplained)


@kernel
def log_bayes_factor_at(regression: Regression, work: Work, size: int, spread: float) -> float:
    total = regression.sums[0, -1, -1]
    if regression.shares_sums:
        log_determinant, squares = factorise(regression, work, size, 1.0, 0.0)
        if log_determinant == -math.inf:
            return -math.inf
        return _from_fit(regression, size, squares / total, spread)
    of_prior = factorise(regression, work, size, 0.0, 1.0 / spread)[0]
    if of_prior == -math.inf:
        return -math.inf
    of_posterior, squares = factorise(regression, work, size, 1.0, 1.0 / spread)
    return 0.5 * (of_prior - of_posterior - (regression.n - 1.0) * math.log(squares / total))


@kernel
def log_mixing_constant(regression: Regression, size: int) -> float:
    half = 0.5 * (regression.degrees + size)
    if regression.mixing == HEAVY_TAILED:
        return math.lgamma(half + 0.5) - math.lgamma(half) - math.lgamma(0.5)
    return -math.lgamma(half) - half * math.log(2.0) if regression.mixing else 0.0


@kernel
def log_mixing_kernel(regression: Regression, size: int, u: float) -> float:
    """The log density of u = log(G / g), less its constant: for a χ², or one over a χ²₁."""
    half = 0.5 * (regression.degrees + size)
    if regression.mixing == HEAVY_TAILED:
        return -half * math.log1p(math.exp(-u)) - 0.5 * math.log1p(math.exp(u))
    return half * u - 0.5 * math.exp(u) if regression.mixing else 0.0


@kernel
def mixing_scale(regression: Regression, size: int) -> tuple[float, float]:
    """Return a usual value of u, and roughly its posterior standard deviation."""
    if regression.mixing == FIXED:
        return 0.0, 0.0
    degrees = regression.degrees + size
    heavy = regression.mixing == HEAVY_TAILED
    return math.log(degrees), min(math.sqrt(2.0 / (size + 1 if heavy else degrees)), 0.6)


@trapezoid_rule
@inlined
def _over_u(u: float, regression: Regression, work: Work, size: int, unexplained: float) -> float:
    spread = regression.g * math.exp(u)
    return log_mixing_kernel(regression, size, u) + (
        _from_fit(regression, size, unexplained, spread)
        if regression.shares_sums
        else log_bayes_factor_at(regression, work, size, spread)
    )


@kernel
def log_bayes_factor(regression: Regression, work: Work, model: Mask) -> float:
    """Integrate over G."""
    size = list_columns(regression.prior, model, work.columns)
    middle, step = mixing_scale(regression, size)
    if size == 0:
        return 0.0
    if regression.mixing == FIXED:
        return log_bayes_factor_at(regression, work, size, regression.g)
    unexplained = math.nan
    if regression.shares_sums:
        unexplained = factorise(regression, work, size, 1.0, 0.0)[1] / regression.sums[0, -1, -1]
        if math.isnan(unexplained):
            return -math.inf
    log_integral, _ = _over_u(middle, step, regression, work, size, unexplained)
    return log_integral + log_mixing_constant(regression, size)


@entry_point
def log_bayes_factors(regression: Regression, sums: Floats, models: Mask) -> Floats:
    """Return a table by completed data set, each given as its `sums`, and by model."""
    prior, _, n, shares_sums, mixing, g, degrees = regression
    work, table = new_work(regression), np.empty((len(sums), len(models)))
    for m in range(len(sums)):
        own = Regression(prior, sums[m], n, shares_sums, mixing, g, degrees)
        for k in range(len(models)):
            table[m, k] = log_bayes_factor(own, work, models[k])
    return table
