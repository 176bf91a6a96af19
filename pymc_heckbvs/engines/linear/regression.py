"""A linear model's Bayes factors against the model with an intercept alone.

Each prior is normal given a number G, β ~ N(0, G σ² S⁻¹), with a flat intercept and 1/σ:

- Zellner's has the covariates' centred sums of products as S, and G = g · rows.
- The population g-prior has the same S, and G = g χ². That is exact: given S, the inverse
  of V is Wishart, and a normal with a Wishart covariance is a χ² scale mixture.
- The weak prior, and the normal part of the MOM prior, have S = I.

Random effects stand outside this, and are independent of the other coefficients.
"""

import math

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point, inlined, kernel
from pymc_heckbvs.engines.linear.random_effects import integrate_precisions
from pymc_heckbvs.engines.linear.sums import Regression, Work, count_shared, factorise
from pymc_heckbvs.engines.linear.trapezoid import trapezoid_rule
from pymc_heckbvs.posterior.column_prior import is_singular, list_columns
from pymc_heckbvs.support.arrays import Floats, Mask

FIXED, CHI_SQUARED, HEAVY_TAILED = range(3)  # the prior of G / g


@kernel
def _from_fit(regression: Regression, size: int, unexplained: float, spread: float) -> float:
    """The Bayes factor when S is XᵀX, given 1 − R²."""
    half = 0.5 * (regression.n - 1.0)
    return (half - 0.5 * size) * math.log1p(spread) - half * math.log1p(spread * unexplained)


@kernel
def log_bayes_factor_at(regression: Regression, work: Work, size: int, spread: float) -> float:
    total = regression.sums[0, -1, -1]
    is_shared = count_shared(regression.prior, work, size) == size
    if not is_shared and is_singular(regression.prior, work.columns, size, work.root):
        return -math.inf  # which a random effect's own precision would hide
    if regression.shares_sums and is_shared:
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
    spread, shared = regression.g * math.exp(u), count_shared(regression.prior, work, size)
    return log_mixing_kernel(regression, shared, u) + (
        log_bayes_factor_at(regression, work, size, spread)
        if math.isnan(unexplained)
        else _from_fit(regression, size, unexplained, spread)
    )


@kernel
def log_bayes_factor(regression: Regression, work: Work, model: Mask) -> float:
    """Integrate over G, and over the precisions of any random effects."""
    size = list_columns(regression.prior, model, work.columns)
    if size == 0:
        return 0.0
    shared, gain, unexplained = count_shared(regression.prior, work, size), 0.0, math.nan
    middle, step = mixing_scale(regression, shared)
    if shared < size:
        if is_singular(regression.prior, work.columns, size, work.root):
            return -math.inf
        gain = integrate_precisions(regression, work, size, regression.g * math.exp(middle))
    if regression.mixing == FIXED or shared == 0:
        return gain + log_bayes_factor_at(regression, work, size, regression.g)
    if regression.shares_sums and shared == size:
        unexplained = factorise(regression, work, size, 1.0, 0.0)[1] / regression.sums[0, -1, -1]
        if math.isnan(unexplained):
            return -math.inf
    log_integral, _ = _over_u(middle, step, regression, work, size, unexplained)
    return gain + log_integral + log_mixing_constant(regression, shared)


def log_bayes_factors(regression: Regression, sums: Floats, models: Mask) -> Floats:
    """Return a table by completed data set, each given as its `sums`, and by model."""
    return _tabulate(regression, Work.of(regression), sums, models)


@entry_point
def _tabulate(regression: Regression, work: Work, sums: Floats, models: Mask) -> Floats:
    prior, _, n, is_g_prior, shares_sums, mixing, g, degrees = regression
    table = np.empty((len(sums), len(models)))
    for m in range(len(sums)):
        own = Regression(prior, sums[m], n, is_g_prior, shares_sums, mixing, g, degrees)
        for k in range(len(models)):
            table[m, k] = log_bayes_factor(own, work, models[k])
    return table
