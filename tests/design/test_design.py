import numpy as np
import pytest
from conftest import REGIONS as BASE
from conftest import build, xs

import pymc_heckbvs as hb


def test_factors_splines_and_interactions_are_whole_terms():
    model = hb.HeckmanBVS("y ~ region * x1 + bs(x2, df=4)", "s ~ C(region) + I(x1**2)", BASE)
    assert [name for _, name in model.terms] == [
        "region",
        "x1",
        "bs(x2, df=4)",
        "region:x1",
        "C(region)",
        "I(x1 ** 2)",
    ]
    assert model.submodel(["x1:region", "x1", "region"], ["I(x1**2)"]).outcome == (
        "region",
        "x1",
        "region:x1",
    )
    with pytest.raises(hb.InputError, match="'region:x1' needs its margin 'x1'"):
        model.submodel(["region", "region:x1"])


def test_forcing_an_interaction_forces_its_margins_in_that_equation_only():
    inclusion = build(BASE, ["x2 * x6"], xs(5, 6), force={"outcome": "x2:x6"}).search().inclusion
    assert (inclusion.loc["outcome", ["pip", "prior"]] == 1).all(axis=None)
    assert inclusion.loc[("selection", "x6"), "prior"] == pytest.approx(0.5)


def test_a_dot_leaves_out_the_outcome_and_the_indicator(data):
    model = hb.HeckmanBVS("np.exp(y) ~ . - x1", "I(s > 0) ~ .", data)
    assert [name for _, name in model.terms] == xs(2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6)


def test_constant_and_collinear_terms_are_named_and_never_drawn_together(data):
    model = build(
        data.assign(one=1, copy=3 * data["x5"]), ["x4", "x5", "copy", "one"], xs(4, 5), **hb.PAPER
    )
    assert "'one' adds nothing" in model.notes[0]
    assert "'x5', 'copy' are collinear" in model.notes[1]
    for method in ("enumerate", "gibbs"):
        pip = model.search(method=method, random_seed=0).inclusion.loc["outcome", "pip"]
        assert pip["one"] == 0
        np.testing.assert_allclose(pip[["x5", "copy"]], 0.5, atol=0.04)
    with pytest.raises(hb.InputError, match="forced terms are constant or collinear"):
        build(data.assign(one=1), ["one"], xs(4), force="one").search()


@pytest.mark.parametrize("terms", [[], ["x5"]])
@pytest.mark.parametrize("method", ["auto", "gibbs"])
def test_one_term_or_none(data, terms, method):
    result = build(data, terms, []).search(method=method, random_seed=0)
    assert result.median_model.outcome == tuple(terms)
    assert "Most probable models" in str(result)


def test_forced_terms_do_not_count_in_the_model_prior():
    models = build(BASE, xs(4, 5, 6), xs(1), force=["x4", "x5"]).search().models
    prior = models["probability"] / np.exp(models["log_marginal"] - models["log_marginal"].max())
    by_free_terms = (prior / prior.sum()).groupby(models["n_terms"] - 2).sum()
    np.testing.assert_allclose(by_free_terms, [1 / 3] * 3)
