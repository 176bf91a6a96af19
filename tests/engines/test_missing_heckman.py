"""An outcome missing not at random, with covariates missing at random."""

import itertools

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from conftest import REGIONS, build, load, xs
from scipy import special

import pymc_heckbvs as hb
from validation.missing_designs import with_blank_cells


def standardised(x, rows):
    return (x - np.nanmean(rows)) / np.nanstd(rows, ddof=1)


def with_blanks_as_parameters(data, in_outcome, in_selection):
    """x2 is normal given x1, with its blanks as parameters. The MOM's factors are left out."""
    y, s, x1, x2 = (data[name].to_numpy(float) for name in ("y", "s", "x1", "x2"))
    blank, seen, g = np.isnan(x2), s == 1, hb.MOMPrior().dispersion
    with pm.Model() as model:
        line, log_sd = pm.Flat("line", shape=2), pm.Flat("log_sd")
        filled = pt.as_tensor(np.nan_to_num(x2))[blank].set(
            pm.Flat("blanks", shape=int(blank.sum()))
        )
        covariate = pm.Normal.dist(line[0] + line[1] * x1, pt.exp(log_sd))
        pm.Potential("covariates", pm.logp(covariate, filled).sum() - log_sd)  # Jeffreys's prior
        intercepts, tau = pm.Normal("intercepts", 0, 10, shape=2), pm.Gamma("tau", 1, 1)
        theta = pm.Normal("theta", 0, g("outcome") ** 0.5)
        alpha = pm.Normal("alpha", 0, g("selection") ** 0.5, shape=2)
        mu = intercepts[0] + pm.Data("in_outcome", float(in_outcome)) * theta * standardised(
            filled, x2[seen]
        )
        index = intercepts[1] + alpha[0] * standardised(x1, x1)
        index += pm.Data("in_selection", float(in_selection)) * alpha[1] * standardised(filled, x2)
        rho = 2 * pm.Beta("half_rho", 0.5, 0.5) - 1
        hb.Heckman("y", mu / tau, index, 1 / tau, rho, observed=standardised(y, y))
    return model


def test_against_bridge_sampling_with_the_blanks_as_parameters():
    data = hb.simulate(n=250, p=2, beta=[0, 0.2], alpha=[1.2, 0.2], rho=0.3, random_seed=1)
    data["x2"] = (data["x2"] + 0.5 * data["x1"]).mask(data.index % 4 == 0)
    models, log_marginals, g = (
        np.array(list(itertools.product([0, 1], [0, 1]))),
        [],
        hb.MOMPrior().dispersion,
    )
    for in_outcome, in_selection in models:
        model = with_blanks_as_parameters(data, in_outcome, in_selection)
        idata = pm.sample(
            4000,
            model=model,
            chains=4,
            target_accept=0.9,
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
        )
        draws = idata["posterior"]
        factors = draws["alpha"][..., 0] ** 2 * (draws["theta"] ** 2 / g("outcome")) ** in_outcome
        factors *= (draws["alpha"][..., 1] ** 2 / g("selection")) ** in_selection
        log_marginals.append(
            hb.bridge_sample(model, idata, random_seed=0).log_marginal
            + np.log(float(factors.mean()))
        )
    exact = special.softmax(log_marginals) @ models
    priors = {"prior": "mom", "model_prior": "uniform"}
    ours = build(data, ["x2"], xs(1, 2), force={"selection": "x1"}, **priors)
    found = ours.search(tolerance=0.005, random_seed=0).inclusion["pip"].xs("x2", level="term")
    assert (exact * (1 - exact) > 0.05).all()  # or agreement would show little
    np.testing.assert_allclose(found, exact, atol=0.025)


@pytest.mark.parametrize("prior", ["mom", "g"])
def test_a_blank_that_is_all_but_known_gives_the_complete_answer(prior):
    """An auxiliary near-copy of each column pins its blanks, in numbers and in factors."""
    full = REGIONS.assign(old=REGIONS["x3"] > 0.3)
    near = full[["x1", "x3", "x6"]].add_suffix("_again") + np.random.default_rng(0).normal(
        0, 0.01, (300, 3)
    )
    holed = with_blank_cells(full, 0.02, 0, spare=["y", "s", "x2", "x4", "x5"]).join(near)
    terms = ["x1", "old", "region", "x4", "x5"], ["x1", "x2", "old", "x5"]
    exact = build(full, *terms, prior=prior).search()
    result = build(holed, *terms, prior=prior, auxiliary=near.columns).search(random_seed=0)
    assert list(result.preparation.integrated) == ["old", "x1", "region"]
    np.testing.assert_allclose(result.inclusion["pip"], exact.inclusion["pip"], atol=0.05)
    ours, theirs = result.coefficients(), exact.coefficients()
    assert ((ours["mean"] - theirs["mean"]).abs() <= 0.3 * theirs["sd"] + 0.01).all()
    assert result.selection_bias().log_bayes_factor == pytest.approx(
        exact.selection_bias().log_bayes_factor, abs=0.3
    )


def test_integrating_is_closer_to_the_complete_answer_than_dropping_rows():
    gaps = np.zeros(2)
    for seed in range(4):
        full = hb.simulate(n=300, p=6, random_seed=seed)
        answers = [
            hb.HeckmanBVS("y ~ .", "s ~ .", data, missing=missing)
            .search(tolerance=0.03, random_seed=0)
            .inclusion["pip"]
            for data, missing in (
                (full, "raise"),
                *((with_blank_cells(full, 0.1, seed), m) for m in ("integrate", "drop")),
            )
        ]
        gaps += [((answer - answers[0]) ** 2).sum() for answer in answers[1:]]
    assert gaps[0] < gaps[1]


def test_outcome_covariates_of_unselected_rows_are_still_never_read():
    holed = REGIONS.assign(x5=REGIONS["x5"].mask(REGIONS.index % 9 == 0))
    junk = holed.assign(x4=holed["x4"].where(holed["s"] == 1, -999))
    one, other = (
        build(d, xs(1, 4, 5), xs(3, 5)).search(tolerance=0.05, random_seed=0, cores=c)
        for d, c in ((holed, 1), (junk, 2))
    )
    pd.testing.assert_frame_equal(one.inclusion, other.inclusion, check_exact=True)


def test_forty_per_cent_of_cells_blank():
    data = with_blank_cells(hb.simulate(n=300, p=6, random_seed=0), 0.4, 0)
    result = hb.HeckmanBVS("y ~ .", "s ~ .", data).search(tolerance=0.03, random_seed=0)
    assert result.converged
    assert result.inclusion.loc["outcome", "pip"][["x4", "x5"]].min() > 0.9


def test_nhanes_from_the_search_to_the_report(tmp_path):
    data = load("nhanes.csv")[:1500].replace({"income": {77: np.nan, 99: np.nan}})
    terms = "age + gender + C(educ) + bmi"
    result = hb.HeckmanBVS(f"sbp ~ {terms}", f"~ {terms} + C(race) + income", data).search(
        tolerance=0.03, random_seed=0
    )
    assert "integrated out" in result.model.describe()["Blanks"]
    assert result.models["log_marginal"].isna().all()
    result.save(tmp_path / "result.nc")
    loaded = hb.load(tmp_path / "result.nc")
    pd.testing.assert_frame_equal(loaded.coefficients(draws=200), result.coefficients(draws=200))
    loaded.report(tmp_path / "report.html")
    assert "population&#x27;s mean is" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert np.isfinite(loaded.predict(data.dropna()[:3])).all(axis=None)


def test_what_needs_complete_terms_is_refused_by_name():
    model = build(REGIONS.assign(x5=REGIONS["x5"].shift(3)), xs(4, 5), xs(3))
    result = model.search(tolerance=0.1, random_seed=0)
    for call in (
        result.audit,
        *(getattr(model.full_model, n) for n in ("mle", "two_step", "sample", "log_marginal")),
    ):
        with pytest.raises(
            hb.InputError, match="needs complete terms, and there are blanks in 'x5'"
        ):
            call()
    for options in ({"marginal": "laplace"}, {"method": "enumerate"}, {"sweeps": 100}):
        with pytest.raises(hb.InputError, match=r"[Bb]lanks"):
            model.search(**options)
    with pytest.raises(hb.InputError, match="'x5' is blank in 3 rows"):
        result.predict()
    assert (
        model.submodel(xs(4), xs(3)).log_marginal()
        == build(REGIONS, xs(4), xs(3)).full_model.log_marginal()
    )


def test_every_term_forced():
    model = build(with_blank_cells(REGIONS, 0.1, 0), xs(4), xs(5), force=xs(4, 5))
    assert model.search(random_seed=0).inclusion["pip"].tolist() == [1, 1]
