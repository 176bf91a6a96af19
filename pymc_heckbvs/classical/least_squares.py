"""Least squares on the selected rows: naive, and with Heckman's (1979) correction."""

import math

import numpy as np
from scipy import linalg

from pymc_heckbvs.classical.fit import ClassicalFit, RhoTest
from pymc_heckbvs.classical.likelihood import Likelihood
from pymc_heckbvs.compiled.special import mills_ratio
from pymc_heckbvs.design import Design, Equation
from pymc_heckbvs.posterior.column_prior import COLLINEAR
from pymc_heckbvs.posterior.places import RESIDUAL
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.posterior.two_step import second_step
from pymc_heckbvs.sampling.units import Basis
from pymc_heckbvs.support.arrays import Floats, Indices
from pymc_heckbvs.support.errors import InputError


def naive_least_squares(design: Design, robust: bool, groups: Indices | None) -> Floats:
    """Return the outcome's coefficients when selection is ignored, over their standard errors."""
    x, units = _columns(design.outcome)
    inverse = np.linalg.inv(x.T @ x)
    estimates = inverse @ (x.T @ design.y)
    residuals, freedom = design.y - x @ estimates, len(x) - x.shape[1]
    covariance = inverse * (residuals @ residuals) / freedom
    if robust or groups is not None:
        own = None if groups is None else np.unique(groups[design.selected], return_inverse=True)[1]
        middle = summed_products(x.T * residuals, own) * (len(x) - 1) / freedom
        covariance = inverse @ middle @ inverse
    return np.array([estimates @ units, np.sqrt(np.diag(units.T @ covariance @ units))])


def summed_products(scores: Floats, groups: Indices | None) -> Floats:
    """The middle of a sandwich, from each row's scores in a column, with the factor G/(G - 1)."""
    if groups is not None:
        scores = np.array([np.bincount(groups, one) for one in scores])
    return scores @ scores.T * scores.shape[1] / (scores.shape[1] - 1)


def two_step(design: Design, problem: Problem, level: float) -> ClassicalFit:
    """The covariance allows for the first step and for heteroscedasticity (Greene 1981)."""
    probit, size = Likelihood(design, problem).independent, problem.places.starts[RESIDUAL]
    alpha, alpha_covariance = probit.point[:size], np.linalg.inv(probit.curvature[:size, :size])
    w, w_units = _columns(design.selection)
    x, x_units = _columns(design.outcome)
    w = w[design.selected]
    index = w @ alpha
    mills = mills_ratio(index)
    shrinkage, x = mills * (mills + index), np.column_stack([x, mills])
    if np.linalg.svd(x / np.linalg.norm(x, axis=0), compute_uv=False)[-1] ** 2 < COLLINEAR:
        raise InputError(
            "The inverse Mills ratio is collinear with the outcome's columns, so there is no "
            "two-step estimate. The selection equation needs another term."
        )
    inverse = np.linalg.inv(x.T @ x)
    beta, sigma = second_step(problem, problem.places, alpha)
    beta, sigma = design.y_scale * beta, design.y_scale * sigma
    beta[0] += design.y_mean
    slope, rho, doubts = beta[-1], beta[-1] / sigma, []
    if abs(rho) > 1:
        doubts.append(
            f"The estimate of rho, {rho:.3f}, has been cut to ±1 and sigma set to |lambda|."
        )
        rho, sigma = math.copysign(1, rho), abs(slope)

    pull = slope * inverse @ (x.T * shrinkage) @ w  # of the first step's error on the second
    own = sigma**2 * inverse @ (x.T * (1 - rho**2 * shrinkage)) @ x @ inverse
    cross = pull @ alpha_covariance
    joint = np.block([[own + cross @ pull.T, cross], [cross.T, alpha_covariance]])
    # From (β, λ, α) to the user's (β, α, σ, ρ, λ). σ and ρ have no standard errors.
    blocks = linalg.block_diag(x_units, np.zeros((1, 0)), w_units)
    units = np.column_stack(
        [blocks, np.zeros((len(blocks), 2)), np.eye(len(blocks))[len(beta) - 1]]
    )
    estimates, covariance = np.append(beta, alpha) @ units, units.T @ joint @ units
    estimates[-3:-1], covariance[-3:-1], covariance[:, -3:-1] = (sigma, rho), np.nan, np.nan
    return ClassicalFit(
        method="two-step",
        _design=design,
        _estimates=estimates,
        _covariance=covariance,
        _naive=naive_least_squares(design, False, None),
        level=level,
        standard_errors="corrected for the first step",
        tests=(RhoTest.of("Wald", slope**2 / covariance[-1, -1]),),
        warnings=tuple(doubts),
    )


def _columns(equation: Equation) -> tuple[Floats, Floats]:
    """Return the intercept and standardised columns, and their coefficients' map to user units."""
    basis = Basis.of(equation)
    return equation.with_intercept().T, np.vstack([np.eye(1, len(basis.names)), basis.recipe])
