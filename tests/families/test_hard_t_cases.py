"""Data on which a t likelihood is far from concave."""

import numpy as np
import pytest
from conftest import xs

import pymc_heckbvs as hb
from pymc_heckbvs.checks.audit import bridge_one
from pymc_heckbvs.search.targets import Approximation, approximate_scores


def test_outliers_do_not_make_the_surrogate_favour_huge_models():
    data = hb.simulate(2, n=200, p=50, random_seed=1)
    model = hb.HeckmanBVS("y ~ .", "s ~ .", data, family="t", prior="tmom")
    anchor = model.submodel(xs(2, 3, 4, 5), xs(2, 3, 4, 5)).record.mask
    surrogate = model.engine.evidence().surrogate_around(anchor)
    huge = anchor | (np.random.default_rng(0).random((200, 100)) < 0.5)
    scores = approximate_scores(
        Approximation.of(model.engine.space, surrogate), np.vstack([anchor, huge])
    )
    assert np.isfinite(scores).all()
    assert scores.argmax() == 0


def with_outliers(seed):
    data = hb.simulate(2, p=50, random_seed=seed)
    return hb.HeckmanBVS("y ~ .", "s ~ .", data, family="t", prior="tmom")


def test_a_flat_direction_near_rho_one_does_not_lead_the_chains_astray():
    result = with_outliers(6678335510669877).search(tolerance=0.02, random_seed=0)
    assert result.converged
    assert result.inclusion["pip"].sum() < 15  # ten terms are active


@pytest.mark.parametrize(
    ("outcome", "selection"),
    [((35, 43), (40,)), ((35,), (25, 38, 44)), ((), (6, 41))],
    ids=["a failure at the end", "a failure at a minor peak", "a false peak"],
)
def test_trouble_far_out_in_rho_does_not_spoil_a_score(outcome, selection):
    active = 1, 2, 3, 4, 5
    model = with_outliers(4487057335208930).submodel(xs(*active, *outcome), xs(*active, *selection))
    truth = bridge_one(model.record, 0.025, None, np.random.default_rng(0))
    assert model.log_marginal() == pytest.approx(truth.log_marginal, abs=0.15)


@pytest.mark.parametrize("prior", ["imom", "tmom"])
def test_every_t_model_of_a_small_sample_has_a_score(prior):
    data = hb.simulate(n=100, p=6, random_seed=84)
    evidence = hb.HeckmanBVS("y ~ .", "s ~ .", data, family="t", prior=prior).engine.evidence()
    models = np.random.default_rng(0).random((30, 12)) < 0.7
    assert np.isfinite([evidence.quick_log_marginal(model) for model in models]).all()
