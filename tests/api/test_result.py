import pickle

import arviz as az
import numpy as np
import pytest
from conftest import build, xs
from scipy import signal

import pymc_heckbvs as hb
from pymc_heckbvs.search.convergence import batch_means, split_rhat, variance_of_mean

SIX = xs(1, 2, 3, 4, 5, 6)


@pytest.fixture(params=["gibbs", "enumerate"])
def result(request, data):
    return build(data, xs(1, 2, 5, 6), SIX).search(method=request.param, random_seed=0)


def test_tables(result):
    inclusion, models = result.inclusion, result.models
    assert (inclusion.index.names, list(inclusion.columns)) == (
        ["equation", "term"],
        ["pip", "mcse", "prior"],
    )
    assert models["probability"].is_monotonic_decreasing
    assert 0.9 < models["probability"].sum() < 1 + 1e-9
    assert (result.best_model.outcome, result.best_model.selection) == tuple(
        models.loc[0, ["outcome", "selection"]]
    )
    assert result.median_model.selection == tuple(
        inclusion.loc["selection"].query("pip > 0.5").index
    )


def test_changing_a_table_does_not_change_the_result(result):
    table = result.inclusion
    table.iloc[:, :] = -1.0
    assert (result.inclusion >= 0).all(axis=None)


def test_arviz_reads_the_chains(result):
    tree = result.to_datatree()
    means = tree["posterior"]["selection"].mean(["chain", "draw"]).to_series()
    np.testing.assert_allclose(
        means, result.inclusion.loc["selection", "pip"][means.index], atol=0.06
    )
    assert az.summary(tree, var_names=["model_size"])["r_hat"].astype(float).max() < 1.05


def test_a_result_can_be_sent_to_another_process(result):
    result.best_model.log_marginal("laplace")
    copy = pickle.loads(pickle.dumps(result))
    assert copy.inclusion.equals(result.inclusion)
    assert copy.best_model.log_marginal() == result.best_model.log_marginal()


def test_printing_a_model_shows_its_formulas_rows_and_priors(data):
    assert "paired equations" in repr(hb.HeckmanBVS("y ~ x1 + x2", "s ~ x3", data))
    text = repr(hb.HeckmanBVS("y ~ x1 + x2", "s ~ x3", data, force="x1", max_terms=1, **hb.PAPER))
    for part in (
        "y ~ x1 + x2",
        "s ~ x3",
        f"300, of which {data['s'].sum()}",
        "0.02842",
        "Beta-Binomial(1, 1)",
    ):
        assert part in text
    assert "x1 (outcome)" in text
    assert "at most 1" in text


def test_names_stay_text_in_a_notebook(data):
    result = build(data.rename(columns={"x5": "<b>bold"}), ["`<b>bold`"], xs(4)).search()
    assert "&lt;b&gt;bold" in result._repr_html_()
    assert "<b>" not in result._repr_html_()
    assert f"{result.inclusion['pip'].iloc[0]:.3f} *" in str(result)


def test_errors_and_rhat_against_closed_forms_and_arviz():
    draws = signal.lfilter(
        [1], [1, -0.8], np.random.default_rng(0).normal(size=(4, 4000, 200)), axis=1
    )
    assert variance_of_mean(batch_means(draws)).mean() == pytest.approx(
        1 / 0.2**2 / 16_000, rel=0.1
    )
    draws[0] += 2
    assert np.sqrt(variance_of_mean(batch_means(draws))).min() > 0.2
    assert split_rhat(draws)[0] == pytest.approx(az.rhat(draws[..., 0], method="split"), abs=1e-4)
