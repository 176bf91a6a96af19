from typing import ClassVar

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymc import testing
from scipy import integrate, special, stats

import pymc_heckbvs as hb
from pymc_heckbvs.families.distributions import HeckmanRV

CORRELATIONS = testing.Domain([-1, -0.99, -0.4, 0, 0.7, 0.999, 1])


def heckman_logp(value, mu, selection_index, sigma, rho):
    given_outcome = (selection_index + rho * (value - mu) / sigma) / np.sqrt(1 - rho**2)
    seen = stats.norm.logpdf(value, mu, sigma) + special.log_ndtr(given_outcome)
    return np.where(np.isnan(value), special.log_ndtr(-selection_index), seen)


def mom_logp(value, g):
    with np.errstate(divide="ignore"):
        return np.log(value**2 / g) + stats.norm.logpdf(value, scale=np.sqrt(g))


def mom_logcdf(value, g):
    # θ²/g is chi-squared with three degrees of freedom.
    tail = stats.chi2.logsf(value**2 / g, 3) - np.log(2)
    return tail if value < 0 else np.log1p(-np.exp(tail))


@pytest.fixture(scope="module")
def logp_and_gradient():
    value, *parameters = inputs = [pt.dvector() for _ in range(5)]
    logp = pm.logp(hb.Heckman.dist(*parameters), value)
    return pytensor.function(inputs, [logp, *pytensor.grad(logp.sum(), parameters)])


def test_heckman_passes_pymcs_check():
    domains = {"mu": testing.R, "selection_index": testing.R, "sigma": testing.Rplusbig}
    testing.check_logp(hb.Heckman, testing.R, domains | {"rho": CORRELATIONS}, heckman_logp)


def test_heckman_far_tails(logp_and_gradient):
    grid = np.meshgrid(
        [np.nan, -300.0, -9.0, 0.2, 45.0],
        [1.0],
        [-1e3, -38.0, 0.3, 9.0, 1e3],
        [0.5],
        [-0.9999, 0, 0.6],
    )
    arguments = [axis.ravel() for axis in grid]
    logp, *gradient = logp_and_gradient(*arguments)
    np.testing.assert_allclose(logp, heckman_logp(*arguments), rtol=1e-10, atol=1e-300)
    assert np.isfinite(gradient).all()


@given(st.integers(0, 10_000))
def test_heckman_gradient_matches_differences(logp_and_gradient, seed):
    rng = np.random.default_rng(seed)
    value = np.array([np.nan, *rng.normal(size=3)])
    parameters = rng.uniform([-2, -3, 0.5, -0.9], [2, 3, 2, 0.9], size=(4, 4)).T
    for slope, step in zip(
        logp_and_gradient(value, *parameters)[1:], 1e-6 * np.eye(4), strict=True
    ):
        up, down = (heckman_logp(value, *(parameters + s[:, None])) for s in (step, -step))
        np.testing.assert_allclose(slope, (up - down) / 2e-6, rtol=1e-5, atol=1e-7)


def test_an_unselected_row_ignores_its_mean(logp_and_gradient):
    logp, *gradient = logp_and_gradient([np.nan], [np.nan], [0.4], [1.0], [0.5])
    assert logp == pytest.approx(special.log_ndtr(-0.4))
    assert np.ravel(gradient) == pytest.approx([0, -stats.norm.pdf(0.4) / special.ndtr(-0.4), 0, 0])


def test_heckman_draws_follow_the_density():
    parameters = 1.0, -0.3, 2.0, 0.8
    draws = pm.draw(hb.Heckman.dist(*parameters, size=20_000), random_seed=1)
    seen = draws[~np.isnan(draws)]
    assert stats.binomtest(len(seen), len(draws), special.ndtr(-0.3)).pvalue > 0.001
    grid = np.linspace(-12, 14, 4001)
    cdf = integrate.cumulative_trapezoid(np.exp(heckman_logp(grid, *parameters)), grid, initial=0)
    assert stats.kstest(seen, lambda y: np.interp(y, grid, cdf / cdf[-1])).pvalue > 0.001


class TestHeckmanShapes(testing.BaseTestDistributionRandom):
    pymc_dist = hb.Heckman
    pymc_dist_params: ClassVar = {"mu": 1.0, "selection_index": 0.5, "sigma": 2.0, "rho": 0.3}
    expected_rv_op_params = pymc_dist_params
    checks_to_run = ("check_pymc_params_match_rv_op", "check_rv_size")


def test_parameters_broadcast_and_vary_by_row():
    with pm.Model(coords={"wave": range(4000), "row": range(2)}):
        y = hb.Heckman("y", 0, 0, sigma=[1, 10], rho=[0.9, -0.9], dims=("wave", "row"))
    assert isinstance(y.owner.op, HeckmanRV)
    means = np.nanmean(pm.draw(y, random_seed=1), axis=0)
    assert means == pytest.approx(np.array([0.9, -9]) * np.sqrt(2 / np.pi), rel=0.08)


@pytest.mark.parametrize("size", [None, (3, 2)])
def test_support_points(size):
    with pm.Model() as model:
        hb.Heckman("x", [1.0, 2.0], -0.5, 2.0, 0.6, size=size)
    mean = np.array([1, 2]) + 1.2 * stats.truncnorm.mean(0.5, np.inf)
    testing.assert_support_point_is_expected(model, np.broadcast_to(mean, size or 2))
    with pm.Model() as model:
        hb.MOM("x", [0.5, 2.0], size=size)
    testing.assert_support_point_is_expected(model, np.broadcast_to([1.0, 2.0], size or 2))


@pytest.mark.parametrize(
    "observed",
    [
        np.array([0.5, np.nan, 2.0]),
        [0.5, None, 2],
        pd.Series([0.5, pd.NA, 2.0], dtype="Float64"),
        pd.Series([0.5, pd.NA, 2.0], dtype=object),
        np.ma.array([0.5, 7.0, 2.0], mask=[False, True, False]),
        pytensor.shared(np.array([0.5, np.nan, 2.0])),
    ],
)
def test_blanks_are_unselected_rows_and_not_imputed(observed):
    with pm.Model() as model:
        y = hb.Heckman("y", 1.0, 0.2, 1.5, -0.4, observed=observed)
    assert (model.free_RVs, model.observed_RVs) == ([], [y])
    expected = heckman_logp(np.array([0.5, np.nan, 2.0]), 1.0, 0.2, 1.5, -0.4)
    assert model.logp(sum=False)[0].eval() == pytest.approx(expected)


def test_bad_outcomes_and_unknown_means_are_refused():
    with pm.Model(), pytest.raises(hb.InputError, match="must hold numbers"):
        hb.Heckman("y", 0, 0, 1, 0, observed=["1.5", "."])
    with pytest.raises(ValueError, match="mu is NaN"):
        pm.draw(hb.Heckman.dist([0.0, np.nan], 0, 1, 0))


@pytest.mark.parametrize("mode", ["FAST_COMPILE", "NUMBA"])
def test_other_back_ends_agree(mode):
    index = pt.dvector()
    logp = pm.logp(hb.Heckman.dist(0.0, index, 1.0, 0.5), np.array([np.nan, 1.0]))
    value, slope = pytensor.function([index], [logp, pt.grad(logp.sum(), index)], mode=mode)(
        [50.0, 0]
    )
    assert value == pytest.approx(heckman_logp(np.array([np.nan, 1]), 0, np.array([50, 0]), 1, 0.5))
    assert slope[0] == pytest.approx(-stats.truncnorm.mean(50, np.inf))


def test_mom_passes_pymcs_checks():
    testing.check_logp(hb.MOM, testing.R, {"g": testing.Rplusbig}, mom_logp)
    testing.check_logcdf(hb.MOM, testing.R, {"g": testing.Rplusbig}, mom_logcdf)


def test_mom_far_tails():
    prior = hb.MOM.dist(0.03)
    values = np.array([-6.0, -1e-100, 1e-8, 500.0])
    np.testing.assert_allclose(pm.logp(prior, values).eval(), mom_logp(values, 0.03), rtol=1e-12)
    for value in (-6.0, 3.0):
        assert pm.logcdf(prior, value).eval() == pytest.approx(mom_logcdf(value, 0.03), 1e-9, 0)


def test_mom_draws():
    draws = pm.draw(hb.MOM.dist([0.04, 9.0], size=(5000, 2)), random_seed=1) / [0.2, 3.0]
    assert stats.kstest(np.abs(draws).ravel(), stats.chi(3).cdf).pvalue > 0.001
    assert stats.binomtest(int((draws > 0).sum()), draws.size).pvalue > 0.001


def test_grouped_mom_draws_and_density():
    prior = hb.GroupedMOM.dist(0.5, ["site", "age", "site"], size=5000)
    draws = pm.draw(prior, random_seed=1)
    site = draws[:, 0] ** 2 + draws[:, 2] ** 2
    assert stats.kstest(site / 0.5, stats.chi2(4).cdf).pvalue > 0.001
    assert stats.kstest(draws[:, 1] ** 2 / 0.5, stats.chi2(3).cdf).pvalue > 0.001
    angle = np.arctan2(draws[:, 0], draws[:, 2])
    assert stats.kstest(angle, stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 0.001
    # The radius's density, spread evenly over its circle.
    radius = np.sqrt(site)
    expected = stats.chi.logpdf(radius, 4, scale=0.5**0.5) - np.log(2 * np.pi * radius)
    assert pm.logp(prior, draws).eval() == pytest.approx(expected + mom_logp(draws[:, 1], 0.5))


def test_g_prior_is_zellners():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 3)) * [1, 100, 0.01] + 5
    with pm.Model(coords={"term": list("abc")}):
        beta = hb.g_prior("beta", pd.DataFrame(x), g=2.0, dims="term")
    centred, value = x - x.mean(axis=0), np.array([0.3, -0.01, 20.0])
    expected = stats.multivariate_normal(cov=2 * 40 * np.linalg.inv(centred.T @ centred))
    assert pm.logp(beta, value).eval() == pytest.approx(expected.logpdf(value))


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        ([[1, 2], [1, 3], [1, 5]], "Column 1 of covariates is constant"),
        ([[1, 2], [2, 4], [4, 8]], "collinear"),
        ([[1, 2], [np.nan, 4], [4, 7]], "no blanks"),
    ],
)
def test_g_prior_refuses(x, cause):
    with pm.Model(), pytest.raises(hb.InputError, match=cause):
        hb.g_prior("beta", x)
