"""The one sum over rows: weights, each row's scores, and a third predictor."""

import dataclasses

import numpy as np
import pytensor.tensor as pt
import pytest
from conftest import build, xs
from hypothesis import given
from hypothesis import strategies as st
from scipy import differentiate, special, stats

import pymc_heckbvs as hb
from pymc_heckbvs.evidence import IntegratedEvidence
from pymc_heckbvs.families import FAMILIES
from pymc_heckbvs.families.normal import Normal
from pymc_heckbvs.families.normal import density as normal
from pymc_heckbvs.posterior.by_row import fill_log_likelihoods, row_scores
from pymc_heckbvs.posterior.linear_algebra import symmetric
from pymc_heckbvs.posterior.newton import expansion_at
from pymc_heckbvs.posterior.problem import lay_out, only_rows, padded_positions

DATA = hb.simulate(n=150, p=5, random_seed=3)
EVERY_TERM = np.ones(4, dtype=bool)


def engine_of(family):
    data = DATA.assign(y=(DATA["y"] > 1).where(DATA["s"] == 1)) if family == "probit" else DATA
    return build(data, xs(1, 5), xs(2, 5), family=family).engine


@given(st.integers(0, 1000))
def test_a_weight_is_as_many_copies_of_its_row(seed):
    engine = engine_of("normal")
    counts = np.random.default_rng(seed).integers(0, 4, len(DATA))
    positions, weights = padded_positions(engine.design.selected), engine.problem.weights.copy()
    weights.flat[positions] = counts
    problem = engine.problem._replace(n_selected=float(counts @ engine.design.selected))
    weighted, copied = (
        IntegratedEvidence(each).quick_log_marginal(EVERY_TERM)
        for each in (
            problem._replace(weights=weights),
            only_rows(problem, positions.repeat(counts)),
        )
    )
    assert weighted == pytest.approx(copied, abs=1e-8)


@pytest.mark.parametrize("family", ["normal", "t", "probit"])
def test_scores_are_the_slopes_of_the_rows_log_likelihoods(family):
    engine = engine_of(family)
    point = np.random.default_rng(0).uniform(0.2, 0.9, engine.problem.places.z + 1)
    steps, values = 1e-5 * np.eye(len(point)), np.empty((2 * len(point), len(DATA)))
    fill_log_likelihoods(engine.design, engine.problem, point + np.vstack([steps, -steps]), values)
    above, below = np.split(values, 2)
    scores = row_scores(engine.design, engine.problem, point)
    np.testing.assert_allclose(scores, (above - below) / 2e-5, atol=1e-5)


def selected(index, residual, log_spread, z, index_variance, covariance, residual_variance):
    shrink = pt.exp(-log_spread)
    spread = index_variance, shrink * covariance, shrink * shrink * residual_variance
    return normal.selected(index, shrink * residual, z, *spread) - log_spread


unselected = normal.unselected


class Uneven(Normal):
    name, densities = "uneven", __name__
    predictors = Normal.predictors | {"log_spread": "spread"}


UNEVEN = FAMILIES.pop(Uneven.name)


def test_a_third_predictor_gets_the_derivatives_that_scipy_finds():
    engine = build(DATA, xs(1, 5), xs(2, 5), prior="g").engine
    outcome, selection = engine.design.equations.values()
    terms = tuple(dataclasses.replace(term, equation="spread") for term in outcome.terms)
    equations = engine.design.equations | {"spread": dataclasses.replace(outcome, terms=terms)}
    design = dataclasses.replace(engine.design, equations=equations, family=UNEVEN)
    problem, seen = lay_out(design, engine.priors), design.selected
    w, x, y = selection.with_intercept(), outcome.with_intercept(), stats.zscore(design.y, ddof=1)

    def log_posterior(point):
        alpha, theta, (tau,), gamma, (z,) = np.split(point, [3, 6, 7, 9])
        index, sd = alpha @ w, np.exp(gamma @ x[1:])
        error = (tau * y - theta @ x) / sd
        rows = stats.norm.logpdf(error) + np.log(tau / sd)
        rows += special.log_ndtr(np.cosh(z) * index[seen] + np.sinh(z) * error)
        of_coefficients = -0.5 * point[:-1] @ problem.prior.precision @ point[:-1]
        others = special.log_ndtr(-index[~seen]).sum() - tau - np.log(np.cosh(z))
        return rows.sum() + of_coefficients + others

    def at_each(points):
        return np.apply_along_axis(log_posterior, 0, points)

    point = np.random.default_rng(1).uniform(0.2, 0.6, 10)
    _, (_, gradient, curvature) = expansion_at(problem, np.ones(6, dtype=bool), point)
    options = {"initial_step": 0.02, "order": 4, "maxiter": 1}
    np.testing.assert_allclose(gradient, differentiate.jacobian(at_each, point, **options).df, 1e-5)
    hessian = differentiate.hessian(at_each, point, **options).ddf
    np.testing.assert_allclose(symmetric(curvature), -hessian, rtol=1e-4, atol=1e-4)
