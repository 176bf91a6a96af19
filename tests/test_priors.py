import itertools

import numpy as np
import pytest
from conftest import build, xs
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import pymc_heckbvs as hb
from pymc_heckbvs.search import prior_inclusion


def test_default_dispersions_are_the_papers():
    assert hb.MOMPrior().dispersion("outcome") == pytest.approx(0.028421, abs=1e-6)
    assert hb.MOMPrior().dispersion("selection") == pytest.approx(0.044880, abs=1e-6)


@given(st.floats(0.01, 1), st.floats(0.01, 0.4), st.floats(0.001, 0.5))
def test_an_effect_is_small_with_probability_epsilon(outcome, selection, epsilon):
    prior = hb.MOMPrior(outcome, selection, epsilon)
    for equation, small in (("outcome", outcome), ("selection", stats.norm.ppf(0.5 + selection))):
        limit = small / np.sqrt(prior.dispersion(equation))
        assert integrate.quad(lambda x: x**2 * stats.norm.pdf(x), -limit, limit)[
            0
        ] == pytest.approx(epsilon)


def test_the_reference_prior_needs_two_more_selected_rows_than_columns():
    data = hb.simulate(n=40, p=12, random_seed=0)
    data = data.drop(data.index[data["s"] == 1][13:])
    build(data, xs(*range(1, 12)), xs(1), scale_prior="reference")
    capped = build(data, xs(*range(1, 13)), xs(1), scale_prior="reference", max_terms=11)
    with pytest.raises(hb.InputError, match=r"at least 14 selected rows.*there are 13"):
        build(data, xs(*range(1, 13)), xs(1), scale_prior="reference")
    with pytest.raises(hb.InputError, match="at least 14 selected rows"):
        capped.submodel(xs(*range(1, 13)))


@pytest.mark.parametrize(
    "make",
    [
        lambda: hb.MOMPrior(epsilon=1),
        lambda: hb.MOMPrior(small_selection_effect=0.5),
        lambda: hb.GPrior(g_outcome=0),
        lambda: hb.GammaScale(rate=float("nan")),
        lambda: hb.BetaCorrelation(a=-1),
        lambda: hb.BetaBinomial(b="1"),
        lambda: hb.TermProbabilities({"x1": 1.0}),
    ],
)
def test_impossible_hyperparameters_are_refused(make):
    with pytest.raises(hb.InputError, match="must be a number"):
        make()


TERMS = [("outcome", name) for name in ("x1", "x2", "x3", "x1:x2", "x1:x3")] + [
    ("selection", "x1"),
    ("selection", "x5"),
]
CHANCES = np.array([0.2, 0.4, 0.4, 0.4, 0.4, 0.9, 0.4])
MODEL_PRIORS = [
    (
        "beta-binomial",
        lambda model, free: special.beta(model[free].sum() + 1, (~model[free]).sum() + 1),
    ),
    (
        hb.BetaBinomial(2, 5),
        lambda model, free: special.beta(model[free].sum() + 2, (~model[free]).sum() + 5),
    ),
    ("uniform", lambda model, free: 1.0),
    (
        hb.TermProbabilities({("selection", "x1"): 0.9, "x1": 0.2}, default=0.4),
        lambda model, free: np.where(model, CHANCES, 1 - CHANCES)[free].prod(),
    ),
]


@pytest.mark.parametrize(("model_prior", "weight"), MODEL_PRIORS, ids=range(4))
@pytest.mark.parametrize(("force", "max_terms"), [((), None), (["x2"], None), ((), 3), (["x5"], 2)])
def test_enumeration_applies_the_model_prior_heredity_and_the_cap(
    data, model_prior, weight, force, max_terms
):
    model = build(
        data,
        ["x1 * (x2 + x3)"],
        xs(1, 5),
        model_prior=model_prior,
        force=force,
        max_terms=max_terms,
    )
    assert list(model.terms) == TERMS
    free = np.array([name not in force for _, name in TERMS])
    masks = np.array(
        [
            m
            for m in map(np.array, itertools.product([False, True], repeat=7))
            if m[~free].all()
            and m[3] <= m[0] & m[1]
            and m[4] <= m[0] & m[2]
            and m[free].sum() <= (max_terms or 7)
        ]
    )
    prior = np.array([weight(mask, free) for mask in masks])
    names = np.array([name for _, name in TERMS])
    marginals = [
        model.submodel(names[:5][mask[:5]], names[5:][mask[5:]]).log_marginal() for mask in masks
    ]

    result = model.search()
    assert len(result.models) == len(masks)
    np.testing.assert_allclose(result.inclusion["prior"], prior @ masks / prior.sum())
    np.testing.assert_allclose(
        result.inclusion["pip"], special.softmax(np.log(prior) + marginals) @ masks, atol=1e-12
    )


def test_prior_inclusion_is_sampled_when_margins_are_too_many_to_sum_over(data, monkeypatch):
    space = build(data, ["(x1 + x2 + x3 + x4)**2"], xs(5))._space
    exact = prior_inclusion.prior_inclusion(space)
    monkeypatch.setattr(prior_inclusion, "_MOST_SETS_OF_MARGINS", 4)
    np.testing.assert_allclose(prior_inclusion.prior_inclusion(space), exact, atol=0.005)
