"""Awkward data end with an answer that bridge sampling confirms, or with a clear error."""

import numpy as np
import pytest
from conftest import build, xs

import pymc_heckbvs as hb
from pymc_heckbvs.evidence import IntegratedEvidence
from pymc_heckbvs.evidence.importance.correction import Correction
from pymc_heckbvs.support import tuning
from validation.hard_cases import DESIGNS
from validation.hard_data import CASES

SPECIAL = {"no noise", "200 levels", "30 rows, 80 terms"}


@pytest.mark.parametrize("case", [case for case in CASES if case not in SPECIAL])
def test_the_answer_is_finite_converged_and_confirmed(case):
    result = hb.HeckmanBVS("y ~ .", "s ~ .", CASES[case](0)).search(random_seed=0)
    assert result.converged
    assert np.isfinite(result.inclusion).all(axis=None)
    assert np.isfinite(result.best_model.coefficients(draws=500)).all(axis=None)
    assert result.audit(1).status == "confirmed"
    assert "nan" not in str(result)
    for word, phrase in {
        "outlier": "One outcome",
        "separation": "'x10' separates",
        "0.999": "piles up",
    }.items():
        assert word not in case or phrase in " ".join(result.notes)


def test_an_outcome_without_noise_is_refused():
    with pytest.raises(hb.InputError, match="exact linear function of 'x1', 'x2'"):
        hb.HeckmanBVS("y ~ .", "s ~ .", CASES["no noise"](0))


@pytest.mark.parametrize("effect", [0, 2])
def test_a_factor_with_200_levels(effect):
    data = hb.simulate(n=3000, p=5, random_seed=0).assign(group=np.arange(3000) % 200)
    data["y"] += np.random.default_rng(0).normal(0, effect, 200)[data["group"]]
    result = build(data, ["x4", "C(group)"], ["x5", "C(group)"], force=xs(4, 5)).search()
    assert result.preparation.coding.loc[("outcome", "C(group)"), "columns"] == 199
    pips = result.inclusion["pip"].xs("C(group)", level="term")
    np.testing.assert_allclose(pips, [effect > 0, 0], atol=0.01)


@pytest.mark.parametrize("priors", [{}, hb.PAPER], ids=["default", "paper"])
def test_more_terms_than_rows(priors):
    model = hb.HeckmanBVS("y ~ .", "s ~ x4 + x5", hb.simulate(n=30, p=32, random_seed=0), **priors)
    result = model.search(tolerance=0.02, random_seed=0)
    assert result.converged
    assert result.inclusion.loc["outcome", "pip"].idxmax() in xs(1, 2, 3, 4, 5)


def test_estimates_from_saturated_models_are_refused_and_the_report_goes_on(tmp_path):
    model = hb.HeckmanBVS("y ~ .", "s ~ .", CASES["30 rows, 80 terms"](0), **hb.PAPER)
    result = model.search(tolerance=0.05, random_seed=0)
    assert 0 < result.top_models(1)["probability"].item() < 0.01
    with pytest.raises(hb.InputError, match="as many coefficients as the 30 rows"):
        result.coefficients()
    result.report(tmp_path / "report.html")
    assert "This is left out" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_false_peak_at_rho_one_cannot_inflate_a_score():
    model = hb.HeckmanBVS("y ~ .", "s ~ .", hb.simulate(n=60, p=40, random_seed=1), prior="g")
    submodel = model.submodel(xs(2, 4, 5, 9, 28, 33, 36), xs(2, 5, 11, 16, 20, 29, 31, 37))
    bridge = hb.bridge_sample(
        submodel.to_pymc("search"), submodel.sample(prior="search", random_seed=0)
    )
    assert submodel.log_marginal() == pytest.approx(bridge.log_marginal, abs=0.1 + 3 * bridge.se)


@pytest.fixture
def all_corrected(monkeypatch):
    """A small space in which importance sampling corrects every score, however slightly."""
    monkeypatch.setattr(tuning, "NOTICEABLE", 0.0)
    model = build(DESIGNS["rare dummy"](1), xs(1, 2, 5, 6), xs(1, 5, 6), **hb.PAPER)
    result = model.search(method="enumerate", tolerance=1e-9)
    assert len(result.models) == 128
    return model, result


def test_enumeration_lists_the_corrected_scores(all_corrected):
    model, result = all_corrected
    table = result.models
    for row in table.iloc[[0, 20, 100]].itertuples():
        assert row.log_marginal == model.submodel(row.outcome, row.selection).log_marginal()
    quick = model.engine.evidence().quick_log_marginal(result.best_model.record.mask)
    assert abs(table["log_marginal"][0] - quick) > 0.01


@pytest.mark.parametrize("options", [{}, {"method": "gibbs"}, {"sweeps": 1500}], ids=str)
def test_correcting_only_some_scores_stays_within_the_reported_error(all_corrected, options):
    model, exact = all_corrected
    result = model.search(random_seed=0, **options)
    allowed = np.maximum(3.5 * result.inclusion["mcse"], 0.0025)
    assert ((result.inclusion["pip"] - exact.inclusion["pip"]).abs() <= allowed).all()
    top, true = (own.top_models(5) for own in (result, exact))
    np.testing.assert_array_equal(top["log_marginal"], true["log_marginal"])


def test_a_sample_of_large_uneven_corrections_gives_honest_errors(data, monkeypatch):
    slopes = np.random.default_rng(0).normal(0, 0.25, 10)

    class Distorted(IntegratedEvidence):
        def quick_log_marginal(self, model):
            return self.posterior_of_z(model).log_marginal - self.correction(model).value

        def correction(self, model):
            return Correction(float(slopes @ model))

    model = build(data[:60], xs(1, 2, 3, 4, 6), xs(1, 2, 3, 4, 6), prior="g")
    truth = model.search(method="enumerate", tolerance=1e-9).inclusion["pip"]
    monkeypatch.setattr(model.engine, "evidence", lambda marginal: Distorted(model.engine.problem))
    runs = [model.search(method="gibbs", random_seed=seed).inclusion for seed in range(10)]
    errors = np.array([(run["pip"] - truth) / run["mcse"].clip(lower=1e-3) for run in runs])
    assert np.sqrt((errors**2).mean()) < 1.4
    assert (model.search(method="enumerate").inclusion["pip"] - truth).abs().max() < 0.005
