import numpy as np
import pytest
from conftest import build, dataset_model, load, xs
from scipy import special, stats

import pymc_heckbvs as hb
from validation.hard_cases import DESIGNS


def rounded(fit):
    return round(fit.log_likelihood, 3), round(fit.rho, 4), round(fit.sigma, 4)


def test_rand_matches_stata():
    submodel = dataset_model("rand.csv").full_model
    fit, two_step = submodel.mle(), submodel.two_step()
    assert rounded(fit) == (-10170.110, 0.7356, 1.5701)
    assert round(fit.table.loc[("errors", "rho"), "se"], 4) == 0.0338
    assert (round(two_step.rho, 4), round(two_step.sigma, 4)) == (0.1683, 1.4008)
    assert two_step.table.loc["errors", "lambda"][:2].round(4).tolist() == [0.2358, 0.5018]


def test_ambulatory_matches_ssmodels():
    terms = ["age", "female", "educ", "blhisp", "totchr", "ins"]
    fit = build(
        load("ambulatory.csv"), terms, [*terms, "income"], "lambexp", "dambexp"
    ).full_model.mle()
    assert rounded(fit) == (-5836.219, -0.1306, 1.2710)
    assert round(fit.table.loc[("errors", "rho"), "se"], 4) == 0.1471


def test_mroz_has_a_higher_maximum_than_the_textbooks():
    submodel = dataset_model("mroz.csv").full_model
    fit, two_step = submodel.mle(), submodel.two_step()
    assert rounded(fit) == (-1479.654, 0.9931, 4.2133)
    assert rounded(submodel.mle(maximum=fit.maxima.index[-1])) == (-1581.258, -0.1320, 3.1084)
    assert "-1581.258" in repr(fit)
    assert (round(two_step.rho, 4), round(two_step.sigma, 4)) == (-0.3430, 3.2001)
    assert two_step.table.loc["errors", "lambda"][:2].round(4).tolist() == [-1.0976, 1.2660]


@pytest.fixture(scope="module")
def frame():
    data = hb.simulate(2, n=600, p=5, random_seed=1)
    return data.assign(x4=3 * data["x4"] + 2, family=np.arange(600) // 4)


def row_log_likelihoods(frame, parameters):
    x, w = (np.c_[np.ones(len(frame)), frame[terms]] for terms in (xs(4, 5), xs(3, 4, 5)))
    mu, index, (sigma, rho) = x @ parameters[:3], w @ parameters[3:7], parameters[7:]
    error = (frame["y"].to_numpy() - mu) / sigma
    seen = (
        stats.norm.logpdf(error)
        - np.log(sigma)
        + special.log_ndtr((index + rho * error) / np.sqrt(1 - rho**2))
    )
    return np.where(frame["s"], seen, special.log_ndtr(-index))


def derivative(function, point):
    return (
        np.array([function(point + h) - function(point - h) for h in 1e-4 * np.eye(len(point))])
        / 2e-4
    )


@pytest.mark.parametrize("options", [{}, {"robust": True}, {"cluster": "family"}], ids=str)
def test_standard_errors_against_direct_derivatives(frame, options):
    fit = build(frame, xs(4, 5), xs(3, 4, 5)).full_model.mle(**options)
    estimate = fit.table["estimate"].to_numpy()[:-1]

    def scores(point):
        return derivative(lambda p: row_log_likelihoods(frame, p), point)

    assert fit.log_likelihood == pytest.approx(row_log_likelihoods(frame, estimate).sum())
    assert np.abs(scores(estimate).sum(axis=1)).max() < 1e-3
    expected = np.linalg.inv(-derivative(lambda p: scores(p).sum(axis=1), estimate))
    if options:
        sums = scores(estimate).reshape(9, -1, 4 if "cluster" in options else 1).sum(axis=2)
        expected = expected @ sums @ sums.T @ expected * sums.shape[1] / (sums.shape[1] - 1)
    np.testing.assert_allclose(fit.covariance.iloc[:-1, :-1], expected, rtol=1e-3, atol=1e-7)


def test_least_squares_and_the_likelihood_ratio(frame):
    submodel, seen = build(frame, xs(4), []).full_model, frame.dropna()
    fit, line = submodel.mle(), stats.linregress(seen["x4"], seen["y"])
    expected = [[line.intercept, line.intercept_stderr], [line.slope, line.stderr]]
    np.testing.assert_allclose(fit.table.loc["outcome", ["ols", "ols_se"]], expected)
    residuals = seen["y"] - line.intercept - line.slope * seen["x4"]
    independent = stats.norm.logpdf(residuals, scale=residuals.std(ddof=0)).sum()
    independent += stats.bernoulli.logpmf(frame["s"], frame["s"].mean()).sum()
    assert fit.tests[0].statistic == pytest.approx(2 * (fit.log_likelihood - independent))
    centred = seen["x4"] - seen["x4"].mean()
    hc1 = np.sqrt((centred**2 @ residuals**2) * len(seen) / (len(seen) - 2)) / (centred @ centred)
    assert submodel.mle(robust=True).table.loc[("outcome", "x4"), "ols_se"] == pytest.approx(hc1)


def test_the_two_step_covariance_matches_the_spread_over_samples():
    rng, estimates, covariances = np.random.default_rng(0), [], []
    for _ in range(300):
        data = hb.simulate(n=800, p=2, rho=0.8, beta=[1], alpha=[1, 2], random_seed=rng)
        fit = build(data, xs(1), xs(1, 2)).full_model.two_step()
        kept = fit.table["se"].notna()
        estimates.append(fit.table["estimate"][kept])
        covariances.append(fit.covariance.loc[kept, kept])
    expected, spread = np.mean(covariances, axis=0), np.cov(np.array(estimates).T)
    scale = np.sqrt(np.outer(np.diag(spread), np.diag(spread)))
    np.testing.assert_allclose(expected / scale, spread / scale, atol=0.2)


def test_a_maximum_at_the_bound_has_no_standard_errors():
    submodel = build(DESIGNS["extreme skew"](0), xs(4, 5), xs(4, 5)).full_model
    with pytest.warns(hb.SearchWarning, match=r"rho = \+1"):
        fit = submodel.mle()
    assert fit.table["se"].isna().all()
    assert repr(fit).startswith("WARNING")


def test_fits_that_do_not_exist_are_refused(frame):
    separated = build(DESIGNS["separation"](0), xs(4), xs(4, 5)).full_model
    submodel = build(frame, xs(4), []).full_model
    exact = frame.assign(y=frame["x4"], s=frame.index < 6)  # too few rows to be refused at once
    for call, cause in [
        (separated.mle, "perfectly predicted in some rows by 'x5'"),
        (separated.two_step, "perfectly predicted"),
        (submodel.two_step, "Mills ratio is collinear"),
        (build(exact, xs(4), xs(5)).full_model.mle, "fit it exactly"),
        (lambda: submodel.mle(maximum=9), "counts from 0"),
        (lambda: submodel.mle(cluster="familly"), "Did you mean 'family'"),
        (lambda: submodel.mle(cluster=[1, 2]), "600 labels"),
        (lambda: submodel.mle(cluster=frame["y"]), "'y' is blank"),
        (lambda: submodel.mle(cluster=frame["family"][::-1]), "another index"),
        (lambda: submodel.mle(cluster=np.zeros(600)), "at least two clusters"),
    ]:
        with pytest.raises(hb.InputError, match=cause):
            call()
