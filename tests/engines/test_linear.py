"""One linear equation on complete data, against integrals done another way."""

import numpy as np
import pandas as pd
import pytest
from conftest import REGIONS, log_bayes_factor
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import pymc_heckbvs as hb
from validation.missing_designs import linear_design

SMALL = linear_design(0, n=15, p=3, effects=[0.6, 0.3], correlation=0.5, variance=1)
PRIORS = ["population", "mixture", "g", "mom"]


def log_marginal_by_grid(y, x, log_prior_of_theta):
    """Sum the likelihood over θ = β/σ and log σ. The flat intercept integrates in closed form."""
    y, x = y - y.mean(), x - x.mean()
    theta, log_sigma = np.linspace(-8, 8, 1601)[:, None], np.linspace(-2.5, 3, 551)
    sigma = np.exp(log_sigma)
    squares = y @ y / sigma**2 - 2 * theta * (x @ y) / sigma + theta**2 * (x @ x)
    log_density = -0.5 * squares - (len(y) - 1) * np.log(np.sqrt(2 * np.pi) * sigma)
    cell = 0.01 * 0.01 / np.sqrt(len(y))
    return special.logsumexp(log_density + log_prior_of_theta(theta)) + np.log(cell)


@pytest.mark.parametrize("g", [1, 0.2, 6])
@pytest.mark.parametrize("without_outcome", [0, 5])
def test_the_population_prior_against_direct_integration(g, without_outcome):
    data = SMALL.assign(y=SMALL["y"].mask(SMALL.index < without_outcome))
    x, seen = data["x1"].to_numpy(), data["y"].notna().to_numpy()
    variance = stats.invgamma(7, scale=x.var() * 15 / 2)  # V's posterior under Jeffreys's prior

    def log_prior(theta):
        def density(v):
            return stats.norm.pdf(theta, 0, np.sqrt(g / v)) * variance.pdf(v)

        return np.log(integrate.quad_vec(density, 0, np.inf, epsabs=1e-12)[0] + 1e-300)

    model = hb.LinearBVS("y ~ x1", data, prior=hb.PopulationGPrior(g)).full_model
    exact = log_marginal_by_grid(data["y"][seen].to_numpy(), x[seen], log_prior)
    assert model.log_marginal() == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("prior", [hb.GPrior(3), hb.MOMPrior()], ids=str)
def test_zellners_and_the_mom_prior_against_direct_integration(prior):
    x = (SMALL["x1"] / SMALL["x1"].std()).to_numpy()

    def log_prior(theta):
        if isinstance(prior, hb.GPrior):
            return stats.norm.logpdf(theta, 0, np.sqrt(3 * 15 / 14))
        g = prior.dispersion("outcome")
        return stats.norm.logpdf(theta, 0, np.sqrt(g)) + np.log(theta**2 / g + 1e-300)

    value = hb.LinearBVS("y ~ x1", SMALL, prior=prior).full_model.log_marginal()
    assert value == pytest.approx(
        log_marginal_by_grid(SMALL["y"].to_numpy(), x, log_prior), abs=1e-3
    )


@pytest.mark.parametrize("prior", [hb.PopulationGPrior(2), hb.PopulationGPrior(2, True)], ids=str)
def test_several_covariates_against_averaging_over_their_covariance(prior):
    rng, x = np.random.default_rng(0), SMALL[["x1", "x2", "x3"]].to_numpy()
    v = stats.invwishart(14, 14 * np.cov(x.T)).rvs(200_000, rng)[:, :2, :2]
    g = 2 / rng.chisquare(1, len(v)) if prior.heavy_tailed else 2
    factors = np.exp(log_bayes_factor(x[:, :2], SMALL["y"].to_numpy(), v, g))
    model = hb.LinearBVS("y ~ .", SMALL, prior=prior)
    ours = model.submodel(["x1", "x2"]).log_marginal() - model.submodel().log_marginal()
    assert np.exp(ours) == pytest.approx(factors.mean(), abs=4 * stats.sem(factors))


@pytest.mark.parametrize("correlation", [0.3, 0.97])
def test_many_weak_mom_terms_against_sampling_from_the_prior(correlation):
    data, rng = linear_design(1, 60, 8, [0.1] * 8, correlation, 1), np.random.default_rng(0)
    table = ((data - data.mean()) / data.std()).to_numpy()
    theta = np.sqrt(hb.MOMPrior().dispersion("outcome") * rng.chisquare(3, (400_000, 8)))
    theta *= rng.choice([-1, 1], theta.shape)
    tau = np.sqrt(rng.chisquare(59, len(theta)) / 59)[:, None]  # the null model's posterior
    gram = table.T @ table
    ratios = np.exp((theta * (tau * gram[8, :8] - theta @ gram[:8, :8] / 2)).sum(axis=1))
    model = hb.LinearBVS("y ~ .", data, prior="mom")
    ours = model.full_model.log_marginal() - model.submodel().log_marginal()
    assert ours == pytest.approx(
        np.log(ratios.mean()), abs=0.05 + 3 * stats.sem(ratios) / ratios.mean()
    )


@pytest.mark.parametrize("prior", PRIORS)
def test_the_sampler_agrees_with_enumeration(prior):
    data = linear_design(2, 80, 9, [0.5, 0.3, 0.3, 0.2], 0.4, 1)
    model = hb.LinearBVS("y ~ . + x1:x2", data, prior=prior)
    exact, sampled = model.search().inclusion, model.search(method="gibbs", random_seed=0).inclusion
    assert ((sampled["pip"] - exact["pip"]).abs() <= 4 * sampled["mcse"] + 0.002).all()


@pytest.mark.parametrize("prior", PRIORS)
def test_more_terms_than_rows(prior):
    data = linear_design(3, 40, 60, [3, 3], variance=1)
    result = hb.LinearBVS("y ~ .", data, prior=prior, max_terms=10).search(random_seed=0)
    assert set(result.inclusion.loc["outcome", "pip"].nlargest(2).index) == {"x1", "x2"}


@pytest.mark.parametrize("prior", PRIORS)
@given(st.integers(0, 1000), st.floats(-8, 8), st.floats(-1000, 1000))
def test_order_units_and_labels_do_not_matter(prior, seed, log_unit, origin):
    base = REGIONS.dropna()
    changed = base.sample(frac=1, random_state=seed).replace({"north": "z"})
    changed[["y", "x2"]] = -(10**log_unit) * (changed[["y", "x2"]] + origin)
    one, other = (
        hb.LinearBVS(formula, table, prior=prior).search().inclusion["pip"]
        for formula, table in (("y ~ x1 + x2 + region", base), ("y ~ region + x2 + x1", changed))
    )
    np.testing.assert_allclose(other[one.index], one, atol=1e-6)


def test_singular_models_get_no_probability_and_a_strong_signal_does_not_overflow():
    data = linear_design(4, 5000, 3, [30, 1]).assign(copy=lambda d: d["x1"], one=1)
    for prior in PRIORS:
        result = hb.LinearBVS("y ~ .", data, prior=prior).search()
        np.testing.assert_allclose(
            result.inclusion.loc["outcome", "pip"][["x1", "copy", "one"]], [0.5, 0.5, 0], atol=1e-4
        )
        assert "'x1', 'copy' are collinear" in result.notes[1]


def test_estimates_under_the_weak_prior_are_least_squares():
    data = REGIONS.dropna()
    model = hb.LinearBVS("y ~ x4 + x5 + region", data).full_model
    x = np.c_[
        np.ones(len(data)), data[["x4", "x5"]], pd.get_dummies(data["region"]).iloc[:, 1:]
    ].astype(float)
    slopes, (squares,), *_ = np.linalg.lstsq(x, data["y"])
    errors = np.sqrt(np.diag(np.linalg.inv(x.T @ x)) * squares / (len(x) - 3))
    table = model.coefficients().loc["outcome"]
    np.testing.assert_allclose((table["mean"] - slopes) / errors, 0, atol=0.07)
    np.testing.assert_allclose(table["sd"], errors, rtol=0.05)
    np.testing.assert_allclose(model.predict()["mean"], x @ table["mean"])
    assert model.marginal_effects().loc[("x4", "slope"), "mean"] == pytest.approx(
        table.loc["x4", "mean"]
    )


@pytest.mark.parametrize("prior", PRIORS)
def test_estimates_under_the_searchs_prior_against_a_grid(prior):
    x, y = ((SMALL[name] - SMALL[name].mean()).to_numpy() for name in ("x1", "y"))
    x, g = x / x.std(ddof=1), hb.MOMPrior().dispersion("outcome")
    spread = np.random.default_rng(0).chisquare([14, 1], (3000, 2)) / [14, 1]
    scales = {
        "g": np.array([15 / 14]),
        "population": spread[:, 0],
        "mixture": spread[:, 0] / spread[:, 1],
    }

    def log_prior(theta):
        if prior == "mom":
            return stats.norm.logpdf(theta, 0, np.sqrt(g)) + np.log(theta**2 + 1e-300)
        return np.log(stats.norm.pdf(theta, 0, np.sqrt(scales[prior])).mean(axis=1, keepdims=True))

    shifted = log_marginal_by_grid(y, x, lambda theta: log_prior(theta) + np.log(theta + 9))
    mean = np.exp(shifted - log_marginal_by_grid(y, x, log_prior)) - 9
    draws = hb.LinearBVS("y ~ x1", SMALL, prior=prior).full_model.draws(prior="search")["posterior"]
    theta = draws["beta"][..., 1] / draws["sigma"] * SMALL["x1"].std()
    assert float(theta.mean()) == pytest.approx(mean, abs=0.08 * float(theta.std()))


def test_what_needs_a_selection_equation_is_refused_by_name():
    result = hb.LinearBVS("y ~ .", SMALL).search()
    for owner, names in (
        (result, "audit selection_bias exclusion_restrictions population_mean impute rho_curve"),
        (result.best_model, "mle two_step sample to_pymc"),
    ):
        for name in names.split():
            with pytest.raises(hb.InputError, match=rf"{name}\(\) is for Heckman models"):
                getattr(owner, name)()
    with pytest.raises(hb.InputError, match="for linear models"):
        hb.HeckmanBVS("y ~ x1", "s ~ x2", REGIONS, prior="population")
    assert list(result.sensitivity([0.05], ["mixture"]).inclusion) == [
        "total-effect",
        "mom, epsilon=0.05",
        "mixture",
    ]


@pytest.mark.parametrize("levels", [3, 16, 40])
def test_a_factor_alone_under_the_mom_prior(levels):
    """The factor ‖θ‖²/(kg) has a mean in closed form, given τ."""
    rng = np.random.default_rng(levels)
    level = np.arange(400) % levels
    y = rng.standard_normal(levels)[level] / 4 + rng.standard_normal(400)
    table = pd.DataFrame({"y": y, "x": rng.standard_normal(400), "g": level.astype(str)})
    model = hb.LinearBVS("y ~ x + C(g)", table, prior="mom")
    assert model.search().converged

    k, g, centred = levels - 1, model.priors.coefficients.dispersion("outcome"), y - y.mean()
    explained = (pd.Series(centred).groupby(level).transform("mean") ** 2).sum()
    precision, total = 399 + 1 / g, centred @ centred
    left = total - explained * 399 / precision
    mean_square = (k / precision + 399 * explained / precision**2 * 399 / left) / k
    exact = (
        -k / 2 * np.log(g * precision) - 399 / 2 * np.log(left / total) + np.log(mean_square / g)
    )
    gain = model.submodel(["C(g)"]).log_marginal() - model.submodel([]).log_marginal()
    assert gain == pytest.approx(exact, abs=1e-4)  # the rule over τ cuts its tails off
