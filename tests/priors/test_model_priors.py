import itertools

import numpy as np
import pytest
from conftest import build, xs
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

import pymc_heckbvs as hb
from pymc_heckbvs.design import Term
from pymc_heckbvs.search import prior_inclusion
from pymc_heckbvs.search.space import ModelSpace, log_prior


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


def paired_integral(neither, outcome, selection, both, out, alone, b=1):
    """Return the log weight and κ's mean. Expanding by the tied pairs gives Beta functions."""
    share, one = hb.PairedModels().instruments, outcome + selection

    def log_moments(tied_in_both, tied_in_one, log_shares):
        i, j, k = np.ogrid[: tied_in_both + 1, : neither + 1, : tied_in_one + 1]
        ways = sum(np.log(special.comb(*x)) for x in ((both, i), (neither, j), (tied_in_one, k)))
        ways = ways + i * np.log1p(-share) + k * log_shares + np.log(b / 2)
        ways += special.betaln(2 * both - i + one + alone + 1, 2 * neither - j + one - k + out + b)
        apart = both - i + neither - j + one - k + 1
        return [special.logsumexp(ways + special.betaln(i + j + k + m, apart)) for m in (1, 2)]

    together, exclusive = (
        log_moments(both, selection, np.log(share)),
        log_moments(0, one, np.log(0.5)),
    )
    total = np.logaddexp(together[0], exclusive[0])
    return total, np.exp(together[1] - total) - np.exp(exclusive[1] - total)


def paired_weight(model, free):
    """Only x1 is in both equations."""
    state, single = model[[0, 5]] @ [1, 2], model[free & ~np.isin(np.arange(7), [0, 5])]
    counts = *map(int, state == np.arange(4)), (~single).sum(), single.sum()
    return np.exp(paired_integral(*counts)[0])


MODEL_PRIORS = [
    (
        "beta-binomial",
        lambda model, free: special.beta(model[free].sum() + 1, (~model[free]).sum() + 1),
    ),
    (
        hb.BetaBinomial(2, 5),
        lambda model, free: special.beta(model[free].sum() + 2, (~model[free]).sum() + 5),
    ),
    ("paired", paired_weight),
    ("uniform", lambda model, free: 1.0),
    (
        hb.TermProbabilities({("selection", "x1"): 0.9, "x1": 0.2}, default=0.4),
        lambda model, free: np.where(model, CHANCES, 1 - CHANCES)[free].prod(),
    ),
]


@pytest.mark.parametrize(("model_prior", "weight"), MODEL_PRIORS, ids=range(5))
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


@given(st.integers(0, 10_000), st.sampled_from([1, 3, 12, 60, 400]), st.sampled_from([0, 2, 300]))
def test_the_paired_prior_against_its_closed_form(seed, n_pairs, n_single):
    rng = np.random.default_rng(seed)
    keys = [("outcome", f"x{j}") for j in range(n_pairs + n_single)]
    keys += [("selection", f"x{j}") for j in range(n_pairs)]
    terms = [Term(*key, (), (), *[np.zeros((1, 2000))] * 3) for key in keys]
    space = ModelSpace.of(terms, np.zeros(len(keys), bool), hb.PairedModels(), None)
    model = rng.random(len(keys)) < rng.beta(0.4, 0.4)
    is_tied = rng.random(n_pairs) < rng.beta(0.4, 0.4)
    model[-n_pairs:] = np.where(is_tied, model[:n_pairs], model[-n_pairs:])
    copies, alone = model[:n_pairs] + 2 * model[-n_pairs:], model[n_pairs:-n_pairs].sum()
    counts = *np.bincount(copies, minlength=4), n_single - alone, alone
    found = log_prior(space, model), space.pairing.mean_tied(model[None], np.ones(1))
    assert found == pytest.approx(paired_integral(*counts), abs=1e-6)


@pytest.mark.parametrize("max_terms", [None, 0, 4])
def test_paired_prior_inclusion_is_the_sum_over_all_models(data, max_terms):
    sides = ["x1 * x2 + I(x1**2) + x3 + x4 + x6"], ["x2 * x1 + x3 + x4 + x5 + x6"]
    force = {"outcome": "x6"}
    space = build(data, *sides, model_prior="paired", max_terms=max_terms, force=force).engine.space
    models = np.array(list(space.models()))
    weights = special.softmax([log_prior(space, model) for model in models])
    assert len(space.pairing.pairs) == 5
    np.testing.assert_allclose(prior_inclusion.prior_inclusion(space), weights @ models, atol=1e-12)


def test_paired_chains_agree_with_enumeration(data):
    model = build(data, xs(2, 3, 4, 5, 6), xs(2, 3, 4, 5, 6), model_prior="paired")
    exact, sampled = (model.search(method=m, random_seed=1) for m in ("enumerate", "gibbs"))
    gap = (sampled.inclusion["pip"] - exact.inclusion["pip"]).abs()
    assert (gap <= 4 * sampled.inclusion["mcse"] + 1e-4).all()


@pytest.mark.parametrize(
    ("alpha", "words"),
    [((1, 1, 1, 1, 1), "both equations or in neither"), ((0,) * 5 + (1,) * 5, "one equation only")],
)
def test_the_summary_says_whether_the_equations_share_their_terms(alpha, words, tmp_path):
    data = hb.simulate(n=1000, beta=(0.5,) * 5, alpha=np.divide(alpha, 3), random_seed=1)
    result = hb.HeckmanBVS("y ~ .", "s ~ .", data, model_prior="paired").search(random_seed=1)
    result.save(tmp_path / "result.nc")
    assert words in " ".join(str(hb.load(tmp_path / "result.nc")).split())


@pytest.mark.parametrize(
    "options", [{"family": "t"}, {"family": "probit"}, {"blanks": True}], ids=str
)
def test_pairing_reweights_the_same_marginals_in_every_family(options):
    family = options.get("family", "normal")
    data = hb.simulate(n=300, p=6, family=family, random_seed=1)
    data["x5"] = data["x5"].mask((data.index % 20 == 0) & ("blanks" in options))
    plain, paired = (
        build(data, xs(1, 5, 6), xs(1, 5, 6), family=family, model_prior=name, force="x5")
        for name in ("uniform", "paired")
    )
    models, weights = plain.search(random_seed=1).record.weighted
    weights = weights * np.exp([log_prior(paired.engine.space, model.copy()) for model in models])
    np.testing.assert_allclose(
        paired.search(random_seed=1).inclusion["pip"], weights @ models / weights.sum(), atol=0.04
    )


def test_without_pairs_the_paired_prior_is_the_beta_binomial(data):
    paired, plain = (
        build(data, ["x1 * x2"], xs(5, 6), model_prior=name).search().inclusion
        for name in ("paired", "beta-binomial")
    )
    np.testing.assert_allclose(paired, plain, atol=1e-10)


def test_prior_inclusion_is_sampled_when_margins_are_too_many_to_sum_over(data, monkeypatch):
    space = build(data, ["(x1 + x2 + x3 + x4)**2"], xs(5)).engine.space
    exact = prior_inclusion.prior_inclusion(space)
    monkeypatch.setattr(prior_inclusion, "_MOST_SETS_OF_MARGINS", 4)
    np.testing.assert_allclose(prior_inclusion.prior_inclusion(space), exact, atol=0.005)


@pytest.mark.parametrize("p", [30, 150])
def test_with_more_terms_than_half_the_rows_so_large_a_model_is_improbable(p):
    data = hb.simulate(n=40, p=p, random_seed=1)
    space = hb.HeckmanBVS("y ~ .", "s ~ .", data).engine.space
    b = optimize.brentq(lambda b: stats.beta.sf(data["s"].sum() / (2 * p), 1, b) - 0.01, 1, 999)
    for both, outcome in [(0, 0), (3, 2), (10, 15)]:
        model = np.r_[np.arange(p) < both + outcome, np.arange(p) < both]
        expected = paired_integral(p - both - outcome, outcome, 0, both, 0, 0, b=b)[0]
        assert log_prior(space, model) == pytest.approx(expected, abs=1e-6)
