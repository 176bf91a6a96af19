"""A binary outcome under selection (Van de Ven and Van Praag 1981): y = 1 if θ₀ + xᵀθ + ε₁ > 0.

The residual is −θ₀ − xᵀθ, which ε₁ exceeds for a one. The rest is as in the normal family.
"""

import pytensor.tensor as pt

from pymc_heckbvs.families.normal.density import correlation, unselected
from pymc_heckbvs.families.probit.cdf import bivariate_log_cdf
from pymc_heckbvs.support.arrays import Graph

__all__ = ["selected", "unselected"]


def selected(
    index: Graph,
    residual: Graph,
    z: Graph,
    y: Graph,
    index_variance: Graph,
    covariance: Graph,
    residual_variance: Graph,
) -> Graph:
    """Log probability of being selected and having this outcome."""
    one, other = (pt.reciprocal(pt.sqrt(1 + v)) for v in (index_variance, residual_variance))
    side = 2 * y - 1
    rho = side * (correlation(z) - covariance) * one * other
    return bivariate_log_cdf(index * one, -side * residual * other, rho)
