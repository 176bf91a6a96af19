"""The Heckman model with bivariate normal errors.

A row is selected when `index + selection error > 0`, and `residual` is then its
outcome error. With index = α₀ + wᵀα and residual = τy − θ₀ − xᵀθ, both errors have
variance one and correlation ρ = tanh z.

Normal uncertainty about the index and the residual just adds to the errors'
covariance. The last three arguments are that uncertainty; at zero these are the
terms of the log-likelihood in section 2 of Iqbal, Ogundimu and Rubio (2025),
without log τ.
"""

import math

import pytensor.tensor as pt

from pymc_heckbvs.families.normal.cdf import normal_log_cdf
from pymc_heckbvs.support.arrays import Graph


def correlation(z: Graph) -> Graph:
    return 1 - 2 * pt.reciprocal(pt.exp(2 * z) + 1)


def selected(
    index: Graph,
    residual: Graph,
    z: Graph,
    index_variance: Graph,
    covariance: Graph,
    residual_variance: Graph,
) -> Graph:
    """Log density of the outcome, plus the log probability of selection given it."""
    outcome_precision = pt.reciprocal(1 + residual_variance)
    error_covariance = correlation(z) - covariance
    slope = error_covariance * outcome_precision
    remaining_variance = 1 + index_variance - slope * error_covariance
    outcome = 0.5 * (
        pt.log(outcome_precision) - math.log(2 * math.pi) - outcome_precision * residual * residual
    )
    return outcome + normal_log_cdf(
        (index + slope * residual) * pt.reciprocal(pt.sqrt(remaining_variance))
    )


def unselected(index: Graph, index_variance: Graph) -> Graph:
    """Log probability of not being selected."""
    return normal_log_cdf(-index * pt.reciprocal(pt.sqrt(1 + index_variance)))
