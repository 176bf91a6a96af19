"""Searches, estimates, reports and files under the t and probit families."""

import json
import math

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from conftest import build, xs
from scipy import special

import pymc_heckbvs as hb
from pymc_heckbvs.command.main import main

FAMILIES = ["t", "probit"]


def simulated(family, **options):
    return hb.simulate(**{"n": 400, "p": 6, "family": family, "random_seed": 3} | options)


@pytest.fixture(scope="module", params=FAMILIES)
def result(request):
    model = hb.HeckmanBVS(
        "y ~ x1 + x2 + x4 + x5 + x6",
        "s ~ .",
        simulated(request.param),
        family=request.param,
        prior="g",
    )
    return model.search(random_seed=1)


def test_the_search_agrees_with_enumeration_and_bridge_sampling(result):
    strong = {"outcome": xs(4, 5), "selection": xs(3, 4, 5)}
    data, family = simulated(result.model.family), result.model.family
    small = hb.HeckmanBVS("y ~ . - x3", "s ~ .", data, family=family, force=strong)
    exact, sampled = (
        small.search(method=m, random_seed=1).inclusion for m in ("enumerate", "gibbs")
    )
    assert (sampled["pip"] - exact["pip"]).abs().max() < 0.03
    audit = result.audit(2)
    assert audit.status == "confirmed"
    assert audit.table["laplace"].notna().all()


@pytest.mark.filterwarnings("ignore:LOO is unreliable for 1 ")  # one surprising row
def test_the_pymc_model_has_the_samplers_posterior(result):
    best = result.best_model
    fit, model = best.sample(500, prior="search", random_seed=1), best.to_pymc("search")
    estimate = hb.bridge_sample(model, fit, random_seed=1)
    assert estimate.log_marginal == pytest.approx(best.log_marginal(), abs=0.15)
    few = fit.isel(draw=slice(5)).copy()
    theirs = pm.compute_log_likelihood(
        few, model=model, extend_inferencedata=False, progressbar=False
    )
    np.testing.assert_allclose(few["log_likelihood"]["y"], theirs["y"], atol=1e-8)
    ranked = hb.compare(
        {"best": fit, "less": result.model.submodel(xs(4), xs(4, 5))}, random_seed=1
    )
    assert ranked.index[0] == "best"


def test_predictions_are_means_of_simulated_outcomes(result):
    best, new = result.median_model, pd.DataFrame({f"x{j}": [-0.3] for j in range(1, 7)})
    posterior = best.draws(draws=400)["posterior"].to_dataset().stack(s=("chain", "draw"))
    mu, index = (
        (np.r_[1, [-0.3] * (len(posterior[name]) - 1)] @ posterior[name].to_numpy())
        for name in ("beta", "alpha")
    )
    errors = [posterior[name].to_numpy() for name in ("sigma", "rho", "nu") if name in posterior]
    family = hb.HeckmanT if result.model.family == "t" else hb.HeckmanProbit
    y = pm.draw(family.dist(mu, index, *errors, size=(2000, 400)), random_seed=1)
    errors[-2 if len(errors) > 1 else 0] *= -1
    unseen = pm.draw(family.dist(mu, -index, *errors, size=(2000, 400)), random_seed=1)
    expected = {
        "selected": np.nanmean(y, axis=0).mean(),
        "unselected": np.nanmean(unseen, axis=0).mean(),
        "observed": np.nan_to_num(y).mean(),
        "unconditional": np.nan_to_num(y).mean() + np.nan_to_num(unseen).mean(),
        "probability": np.isfinite(y).mean(),
    }
    found = {kind: best.predict(new, kind, draws=400)["mean"].item() for kind in expected}
    assert found == pytest.approx(expected, abs=0.012)


def test_imputations_have_the_unselected_rows_means(result):
    unselected = ~result.model.engine.design.selected
    drawn = result.impute(1000)[unselected]
    assert drawn.to_numpy().mean() == pytest.approx(
        result.predict(kind="unselected")["mean"][unselected].mean(), abs=0.04
    )


def test_reports_and_files(result, tmp_path):
    result.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "cannot be" not in page
    assert "left out." not in page
    assert {"t": "t rather than normal", "probit": "prevalence"}[result.model.family] in page
    result.save(tmp_path / "saved.nc")
    loaded = hb.load(tmp_path / "saved.nc")
    assert repr(loaded) == repr(result)
    pd.testing.assert_frame_equal(loaded.coefficients(), result.coefficients())


def test_the_command(result, tmp_path, capsys):
    family = result.model.family
    simulated(family).to_csv(tmp_path / "data.csv", index=False)
    words = ["--outcome", "y ~ x1 + x2 + x4 + x5 + x6", "--selection", "s ~ .", "--prior", "g"]
    assert (
        main(
            [
                "select",
                str(tmp_path / "data.csv"),
                *words,
                "--family",
                family,
                "--seed",
                "1",
                "--format",
                "json",
            ]
        )
        == 0
    )
    printed = json.loads(capsys.readouterr().out)
    assert [row["pip"] for row in printed["inclusion"]] == pytest.approx(
        result.inclusion["pip"].tolist(), abs=0.03
    )
    assert ("probability_of_t" in printed) == (family == "t")


def test_what_a_family_lacks_is_refused_by_name(result):
    model = result.model
    blanks = simulated(model.family).assign(x1=lambda d: d["x1"].mask(d.index < 9))
    for refused, cause in [
        (model.full_model.two_step, r"two_step\(\) needs family='normal'"),
        (model.spike_and_slab, r"spike_and_slab\(\) needs family='normal'"),
        (model.adaptive_lasso, r"adaptive_lasso\(\) needs family='normal'"),
        (lambda: result.predict(natural_scale=True), "natural_scale needs family='normal'"),
        (lambda: build(blanks, xs(1), xs(1), family=model.family), "cannot integrate .* 'x1'"),
    ]:
        with pytest.raises(hb.InputError, match=cause):
            refused()


def test_the_prevalence_is_corrected():
    data = hb.simulate(
        n=6000, p=2, rho=0.8, beta=[0.5], alpha=[0, 2], family="probit", random_seed=1
    )
    table = build(data, xs(1), xs(2), family="probit").full_model.population_mean()
    truth = special.ndtr(0.5 / math.sqrt(1.25))
    assert (
        table.loc["corrected", "lower"]
        < truth
        < table.loc["corrected", "upper"]
        < table.loc["naive", "lower"]
    )


def test_a_binary_outcome_may_be_coded_as_an_indicator_is():
    data = simulated("probit")

    def score(y, selection="s ~ x4 + x5"):
        return hb.HeckmanBVS(
            "y ~ x4 + x5", selection, data.assign(y=y), family="probit"
        ).full_model.log_marginal()

    expected = score(data["y"])
    assert score(data["y"].map({1: "Yes", 0: "no"})) == expected
    assert score(data["y"].astype("boolean"), "~ x4 + x5") == expected
    assert score(1 - data["y"]) == pytest.approx(expected, abs=1e-3)
    with pytest.raises(hb.InputError, match=r"binary outcome 'y' takes the values .* I\(y == "):
        score(data["y"] + 1)
    with pytest.raises(hb.InputError, match="scale_prior does not apply"):
        build(data, xs(1), xs(1), family="probit", scale_prior="reference")


def test_a_term_that_separates_a_binary_outcome_is_named():
    data = simulated("probit").assign(sure=lambda d: (d["y"] == 1) & (d["x1"] > 1))
    model = build(data, ["sure", "x4"], xs(4, 5), family="probit")
    assert "The outcome term 'sure' separates" in repr(model)
    with pytest.raises(hb.InputError, match=r"The outcome is perfectly predicted .* 'sure'"):
        model.full_model.mle()


@pytest.mark.parametrize("truth", ["normal", "t"])
def test_the_probability_of_t_errors_sums_over_models(truth):
    data = hb.simulate(n=500, p=3, beta=[1, 0.1], alpha=[0.2, 0, 1], family=truth, random_seed=1)
    totals = []
    for family in ("t", "normal"):
        model = hb.HeckmanBVS("y ~ .", "s ~ .", data, family=family, model_prior="uniform")
        totals.append(special.logsumexp(model.search().models["log_marginal"]))
    tails = model.search(method="gibbs", random_seed=1).heavy_tails()
    assert tails.log_bayes_factor == pytest.approx(totals[0] - totals[1], abs=0.03)
    assert (tails.probability > 0.5) == (truth == "t")
