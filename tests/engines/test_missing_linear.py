"""Blank covariates in one linear equation."""

import itertools

import numpy as np
import pandas as pd
import pytest
from conftest import REGIONS, load, log_bayes_factor
from scipy import integrate, special, stats

import pymc_heckbvs as hb
from pymc_heckbvs.engines.blanks.linear import imputed_sums
from validation.missing_designs import comment_design, linear_design, with_blank_cells


def pips(data, formula="y ~ .", seed=0, **options):
    return hb.LinearBVS(formula, data, **options).search(random_seed=seed).inclusion["pip"]


def assert_matches(model, exact, error=0.0):
    ((pip, mcse, _),) = model.search(tolerance=0.002, random_seed=0).inclusion.to_numpy()
    assert pip == pytest.approx(exact, abs=4 * np.hypot(mcse, error))


def test_the_ozone_reference():
    data = load("ozone_incomplete.csv")
    integrated = [0.144, 0.133, 0.947, 1.000, 0.988, 0.154, 0.282]
    complete_rows = [0.147, 0.254, 0.577, 0.987, 0.183, 0.332, 0.157]
    np.testing.assert_allclose(pips(data, "Y ~ ."), integrated, atol=0.03)
    np.testing.assert_allclose(
        pips(data, "Y ~ .", missing="drop", prior="g"), complete_rows, atol=0.001
    )


@pytest.mark.parametrize(("g", "without_outcome"), [(1, 0), (5, 0), (0.3, 8)])
def test_both_estimators_against_exact_draws_of_the_covariate_model(g, without_outcome):
    """With x1 blank in some rows and x2 complete, the slides' steps 1 to 3 need no chain."""
    data, rng, count = linear_design(5, 40, 2, [0.45], 0.6, 1), np.random.default_rng(0), 200_000
    blank, seen = data.index % 3 == 0, data.index >= without_outcome
    x1, x2, y = data.to_numpy().T
    known = np.c_[np.ones(40), x2][~blank]
    fit, (squares,), *_ = np.linalg.lstsq(known, x1[~blank])
    noise = squares / rng.chisquare(len(known) - 1, count)
    line = fit + np.sqrt(noise)[:, None] * rng.multivariate_normal(
        [0, 0], np.linalg.inv(known.T @ known), count
    )
    v = noise + line[:, 1] ** 2 * 40 * x2.var() / rng.chisquare(38, count)
    drawn = line[:, :1] + line[:, 1:] * x2 + np.sqrt(noise)[:, None] * rng.normal(size=(count, 40))
    x = np.where(blank, drawn, x1)[:, seen, None]
    factors = np.exp(log_bayes_factor(x, y[seen], v[:, None, None], g))
    exact, error = (
        special.expit(np.log(factors.mean())),
        stats.sem(factors) / (1 + factors.mean()) ** 2,
    )

    table = data.assign(x1=data["x1"].mask(blank), y=data["y"].where(seen))
    model = hb.LinearBVS("y ~ .", table, auxiliary="x2", prior=hb.PopulationGPrior(g))
    assert model.terms == (("outcome", "x1"),)
    assert_matches(model, exact, error)
    average = model.search(estimator="average", imputations=20_000, random_seed=0)
    assert average.inclusion["pip"].item() == pytest.approx(
        exact, abs=4 * average.inclusion["mcse"].item() + 0.002
    )


@pytest.mark.parametrize("levels", [2, 3])
def test_a_factor_against_summing_over_every_completion(levels):
    rng = np.random.default_rng(levels)
    known = np.repeat(np.arange(levels), [12, 7, 5][:levels])
    y = 0.8 * np.r_[known == 1, [1, 0, 0, 1, 0]] + rng.normal(size=len(known) + 5)

    def chance(yes, no):
        def density(a):
            return special.ndtr(a) ** yes * special.ndtr(-a) ** no * stats.norm.pdf(a, 0, 10**0.5)

        return integrate.quad(density, -6, 6, epsabs=0)[0]

    def weigh(filled):
        x = np.r_[known, filled][:, None] == np.arange(levels)
        counts, columns = x.sum(axis=0), x[:, 1:].astype(float)
        prior = np.prod([chance(counts[k], counts[k + 1 :].sum()) for k in range(levels - 1)])
        v = np.atleast_2d(np.cov(columns.T, ddof=0))[None]
        return prior, prior * np.exp(log_bayes_factor(columns, y, v, 1)[0])

    weights = {filled: weigh(filled) for filled in itertools.product(range(levels), repeat=5)}
    without, with_it = np.sum(list(weights.values()), axis=0)
    table = pd.DataFrame({"y": y, "x": [*np.array(list("cab"))[known], *[None] * 5]})
    assert_matches(hb.LinearBVS("y ~ x", table, prior="g"), with_it / (with_it + without))


def test_reported_errors_match_the_spread_over_seeds():
    model = hb.LinearBVS("y ~ .", comment_design(0, 0.6, n=50))
    tables = [model.search(random_seed=seed).inclusion for seed in range(40)]
    spread = np.std([table["pip"] for table in tables], axis=0, ddof=1)
    reported = np.sqrt(np.mean([table["mcse"] ** 2 for table in tables], axis=0))
    np.testing.assert_allclose((spread / reported)[spread > 0.001], 1, atol=0.4)


def test_the_seed_fixes_the_result_on_any_number_of_cores():
    model = hb.LinearBVS("y ~ .", comment_design(1))
    one, two = (model.search(random_seed=3, cores=cores) for cores in (1, 2))
    pd.testing.assert_frame_equal(one.inclusion, two.inclusion, check_exact=True)
    pd.testing.assert_frame_equal(one.coefficients(), two.coefficients(), check_exact=True)


def test_a_strong_signal_a_shifted_outcome_and_an_empty_row():
    data = with_blank_cells(linear_design(0, 1000, 4, [20, 20]), 0.1, 0, spare=[])
    data.iloc[0, :4] = np.nan
    plain = pips(data)
    np.testing.assert_allclose(plain[:2], 1)
    np.testing.assert_allclose(pips(data.assign(y=data["y"] + 1e6)), plain, atol=1e-4)


@pytest.mark.parametrize("share", [0.4, 0.6])
def test_with_hardly_a_complete_row_the_covariance_does_not_collapse(share):
    data = linear_design(0, correlation=0.5)
    model = hb.LinearBVS("y ~ .", with_blank_cells(data, share, 0))
    sums = imputed_sums(model.engine.design, 1000, np.random.default_rng(0))[:, 1, :-1, :-1] / 99
    assert np.linalg.eigvalsh(sums)[:, 0].min() > 0.005  # the population's is 0.5
    assert 0.7 < np.trace(sums.mean(axis=0)) / 10 < 1.4
    assert model.search(random_seed=0).converged


def test_estimates_recover_what_dropping_rows_gets_wrong():
    """Blanks that depend on the outcome are still missing at random."""
    data = linear_design(0, 3000, 3, [1, 1], 0.3, 1).assign(x2=lambda d: d["x2"] > 0)
    data["y"] = data["x1"] + data["x2"] + np.random.default_rng(1).normal(size=3000)
    rng = np.random.default_rng(2)
    for name in ("x1", "x2"):
        data[name] = data[name].mask(rng.random(3000) < special.expit(2 * data["y"] - 2))
    integrated, dropped = (
        hb.LinearBVS("y ~ .", data, missing=missing)
        .search(random_seed=0)
        .coefficients()
        .iloc[[1, 2, -1]]
        for missing in ("integrate", "drop")
    )
    assert ((integrated["mean"] - 1).abs() < 3 * integrated["sd"]).all()
    assert ((dropped["mean"] - 1).abs() > 3 * dropped["sd"]).all()


def test_the_average_reports_its_effective_size_and_takes_imputations_from_elsewhere():
    full = comment_design(0, 0)
    holed = with_blank_cells(full, 0.05, 0)
    model = hb.LinearBVS("y ~ .", holed)
    with pytest.warns(hb.SearchWarning, match="rests on an effective"):
        drawn = model.search(estimator="average", random_seed=0)
    assert drawn.diagnostics.effective_imputations < 20
    with pytest.warns(hb.SearchWarning, match="effective 2.0 imputations"):
        given = model.search(estimator="average", imputations=[full, full])
    np.testing.assert_allclose(given.inclusion["pip"], pips(full), atol=1e-8)
    for tables, message in (
        ([full, full[::-1]], "imputation 2. It differs"),
        ([full, holed], "is blank"),
        (full, "whole number"),
    ):
        with pytest.raises(hb.InputError, match=message):
            model.search(estimator="average", imputations=tables)


@pytest.mark.filterwarnings("ignore::pymc_heckbvs.SearchWarning")
def test_the_average_searches_a_space_too_large_to_enumerate():
    data = with_blank_cells(linear_design(0, 120, 13, [0.4, 0.3, 0.3], variance=1), 0.01, 0)
    model = hb.LinearBVS("y ~ .", data)
    sampled, exact = (
        model.search(estimator="average", imputations=30, method=method, random_seed=0)
        for method in ("auto", "enumerate")
    )
    assert sampled.diagnostics.method == "gibbs"
    np.testing.assert_allclose(sampled.inclusion["pip"], exact.inclusion["pip"], atol=0.03)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x1 * x2", {}, "'x1' has blanks and enters through 'x1', 'x1:x2'"),
        ("y ~ x1 + I(x1**2)", {}, r"enters through 'x1', 'I\(x1 \*\* 2\)'"),
        ("y ~ bs(x1, df=4)", {}, "enters through 'bs"),
        ("y ~ I(x1 - x2)", {}, "enters through"),
        ("y ~ x1", {"prior": "mom"}, "MOM prior needs complete covariates"),
        ("y ~ x1", {"auxiliary": "x22"}, "Did you mean 'x2'"),
        ("y ~ x1", {"missing": "raise"}, "is blank in"),
        ("y ~ nothing", {}, "'nothing' is blank in every row"),
        ("y ~ C(many)", {}, "60 levels"),
    ],
)
def test_what_cannot_be_integrated_is_refused_by_name(formula, options, message):
    data = REGIONS.assign(
        x1=REGIONS["x1"].shift(5),
        nothing=np.nan,
        many=(REGIONS.index % 60).where(REGIONS.index > 3),
    )
    with pytest.raises(hb.InputError, match=message):
        hb.LinearBVS(formula, data, **options)


def test_a_transformed_column_is_modelled_on_the_terms_scale():
    data = with_blank_cells(linear_design(0, 80, 3, [0.4]), 0.2, 0)
    logged = pips(data.assign(x1=np.exp(data["x1"])), "y ~ np.log(x1) + x2 + x3")
    np.testing.assert_allclose(logged, pips(data), atol=1e-6)


def test_nhanes_from_the_search_to_the_report(tmp_path):
    data = load("nhanes.csv")[:2500]
    model = hb.LinearBVS(
        "sbp ~ age + gender + C(educ) + C(income) + bmi", data, auxiliary=["C(race)"]
    )
    result = model.search(random_seed=0)
    assert result.preparation.integrated == data[["educ", "income", "bmi"]].isna().sum().to_dict()
    result.save(tmp_path / "result.nc")
    loaded = hb.load(tmp_path / "result.nc")
    pd.testing.assert_frame_equal(loaded.coefficients(draws=400), result.coefficients(draws=400))
    assert str(loaded) == str(result)
    loaded.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Blank cells are integrated out" in page
    assert "Selection bias" not in page
