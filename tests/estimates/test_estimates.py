import arviz as az
import numpy as np
import pandas as pd
import pytest
from conftest import build, dataset_model, load, xs
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import pymc_heckbvs as hb
from pymc_heckbvs.sampling import mixture
from validation import importance_sampling
from validation.hard_cases import DESIGNS, posterior_of

ACTIVE = xs(1, 2, 3, 4, 5)


def flat(tree):
    posterior = tree["posterior"].to_dataset().stack(sample=("chain", "draw"))
    return np.vstack(
        [posterior[name].transpose(..., "sample") for name in ("beta", "alpha", "sigma", "rho")]
    )


def assert_same_distribution(ours, theirs):
    """Compare each parameter's distribution function with that of 8,000 draws by NUTS."""
    distances = [
        stats.ks_2samp(one, other).statistic for one, other in zip(ours, theirs, strict=True)
    ]
    assert max(distances) < 0.055


SINGLE_MODELS = {
    "scenario 1": lambda: build(load("simulated_a.csv"), ACTIVE, ACTIVE).full_model,
    "two modes of rho": lambda: build(load("simulated_b.csv"), [], []).full_model,
    "Mroz": lambda: dataset_model("mroz.csv").full_model,
    "rho = 0.99": lambda: build(DESIGNS["rho = 0.99"](0), ACTIVE, ACTIVE).full_model,
    "separation": lambda: build(DESIGNS["separation"](0), ACTIVE, ACTIVE).full_model,
    "n = 30": lambda: build(DESIGNS["n = 30"](0), xs(4, 5), xs(4, 5)).full_model,
}


@pytest.mark.parametrize("name", SINGLE_MODELS)
def test_draws_agree_with_nuts(name):
    submodel = SINGLE_MODELS[name]()
    assert_same_distribution(flat(submodel.draws()), flat(submodel.sample(2000, random_seed=1)))


def test_draws_agree_with_nuts_under_the_mom_prior():
    submodel = build(load("simulated_a.csv"), [*ACTIVE, "x8"], [*ACTIVE, "x10"]).full_model
    nuts = submodel.sample(2000, prior="search", random_seed=1)
    assert_same_distribution(flat(submodel.draws(prior="search")), flat(nuts))


def test_poor_weights_fall_back_on_nuts(monkeypatch):
    expected = flat(SINGLE_MODELS["scenario 1"]().draws())
    monkeypatch.setattr(mixture, "_resample", lambda *arguments: None)
    draws = flat(SINGLE_MODELS["scenario 1"]().draws())
    assert not np.array_equal(draws, expected)
    assert_same_distribution(draws, expected)


@pytest.mark.parametrize("method", ["enumerate", "gibbs"])
def test_averages_are_those_of_the_single_models(method):
    model = build(
        hb.simulate(n=200, random_seed=8), xs(1, 4, 5, 7), xs(1, 4, 5), force=["x4", "x5"]
    )
    models = model.search(method="enumerate").models
    result = model.search(method=method, random_seed=1)
    averaged, conditional = result.coefficients(), result.coefficients(conditional=True)
    singles = [
        model.submodel(row.outcome, row.selection).coefficients().reindex(averaged.index)
        for row in models.itertuples()
    ]
    mean, sd = (np.array([table[column] for table in singles]).T for column in ("mean", "sd"))
    weights = models["probability"].to_numpy()
    pip = ~np.isnan(mean) @ weights
    first, second = np.nan_to_num(mean) @ weights, np.nan_to_num(mean**2 + sd**2) @ weights
    assert pip.min() < 0.9
    np.testing.assert_allclose(averaged["pip"], pip, atol=0.03)
    for table, share in ((averaged, 1), (conditional, pip)):
        spread = np.sqrt(second / share - (first / share) ** 2)
        assert (abs(table["mean"] - first / share) < 0.15 * spread).all()
        np.testing.assert_allclose(table["sd"], spread, rtol=0.12)


def test_a_term_that_is_never_drawn_has_a_conditional_estimate():
    data = hb.simulate(n=3000, random_seed=2)
    model = build(data, [*ACTIVE, "x9"], ACTIVE, model_prior={"x9": 1e-6})
    result = model.search(method="gibbs", random_seed=1)
    assert result.coefficients().loc[("outcome", "x9"), "sd"] == 0
    ours, alone = (
        x.coefficients(conditional=True).loc["outcome", "x9"] for x in (result, model.full_model)
    )
    assert ours["mean"] == pytest.approx(alone["mean"], abs=0.2 * alone["sd"])
    assert ours["sd"] == pytest.approx(alone["sd"], rel=0.15)


@settings(max_examples=5)
@given(st.floats(-6, 6), st.floats(-6, 6), st.floats(-1000, 1000))
def test_coefficients_follow_the_units(log_x_unit, log_y_unit, origin):
    data, x_unit, y_unit = hb.simulate(n=300, random_seed=1), 10**log_x_unit, 10**log_y_unit
    moved = data.assign(x4=x_unit * (data["x4"] + origin), y=y_unit * data["y"])
    one, other = (
        build(d, xs(4, 5), xs(4)).full_model.coefficients()["mean"] for d in (data, moved)
    )
    assert other["outcome", "x4"] == pytest.approx(one["outcome", "x4"] * y_unit / x_unit, rel=1e-4)
    assert other["selection", "x4"] == pytest.approx(one["selection", "x4"] / x_unit, rel=1e-4)
    assert other["errors", "lambda"] == pytest.approx(one["errors", "lambda"] * y_unit, rel=1e-4)


def test_the_table_summarises_the_draws_and_repeats(data):
    one, two = (build(data, xs(1, 5, 6), xs(5, 6)).search(cores=c, random_seed=3) for c in (1, 2))
    table, draws = one.coefficients(level=0.8), flat(one.draws())
    assert table.equals(two.coefficients(level=0.8))
    assert not table.equals(two.coefficients(level=0.8, random_seed=4))
    expected = [
        draws.mean(axis=1),
        draws.std(axis=1, ddof=1),
        *np.quantile(draws, [0.1, 0.9], axis=1),
    ]
    np.testing.assert_allclose(table.iloc[:-1, :4].T, expected)
    assert az.summary(one.draws(), var_names="rho", round_to="none")["r_hat"].item() < 1.01


def test_the_bayes_factor_is_a_ratio_of_marginal_likelihoods():
    data = load("simulated_a.csv")
    truth = posterior_of(data, ACTIVE, ACTIVE, "g")
    free = importance_sampling.log_marginal(truth).log_marginal
    # The marginal likelihood at rho = 0, by importance sampling from a t fitted there.
    mean, covariance = importance_sampling._normal_fit_at_zero(truth)
    proposal = stats.multivariate_t(mean, covariance, df=10, seed=0)
    points = proposal.rvs(50_000)
    joint = special.logsumexp(truth.log_density(points, 0.0) - proposal.logpdf(points)) - np.log(
        50_000
    )
    prior_of_z = np.log(stats.beta.pdf(0.5, 0.5, 0.5) / 2)
    bias = build(data, ACTIVE, ACTIVE, prior="g").full_model.selection_bias(prior="search")
    assert bias.log_bayes_factor == pytest.approx(free - (joint - prior_of_z), abs=0.1)


@pytest.mark.parametrize(
    ("rho", "words"), [(0.0, "evidence against"), (0.7, "very strong evidence for")]
)
def test_selection_bias_in_words(rho, words):
    data = hb.simulate("exclusion", n=4000, p=5, rho=rho, random_seed=1)
    bias = hb.HeckmanBVS("y ~ .", "s ~ .", data).search(random_seed=1).selection_bias()
    assert bias.lower < rho < bias.upper
    assert words in repr(bias)


def test_the_curve_passes_through_least_squares_and_maximum_likelihood():
    submodel = build(hb.simulate(n=3000, random_seed=4), ACTIVE, ACTIVE).full_model
    fit = submodel.mle()
    curve, table = submodel.rho_curve([0.0, fit.rho]), fit.table.loc["outcome"]
    for rho, estimate in ((0.0, "ols"), (fit.rho, "estimate")):
        assert (abs(curve.loc[rho, "outcome"]["mean"] - table[estimate]) < 0.05 * table["se"]).all()
    np.testing.assert_allclose(curve.loc[0.0, "outcome"]["sd"], table["ols_se"], rtol=0.06)
    assert curve.loc[(fit.rho, "population", "mean"), "mean"] == pytest.approx(0.5, abs=0.15)


def test_exclusion_restrictions_go_by_variables():
    data = hb.simulate("exclusion", n=300, p=6, random_seed=1).assign(size=lambda d: d["x6"] + 9)
    result = build(data, [*xs(3, 4), "np.log(size)"], [*xs(3, 4), "size"]).search()
    expected, anything = pd.Series(0.0, ["x3", "x4", "size"]), 0.0
    for model in result.models.itertuples():
        alone = set(model.selection) - {t.replace("np.log(size)", "size") for t in model.outcome}
        expected[list(alone)] += model.probability
        anything += model.probability * bool(alone)
    found = result.exclusion_restrictions()
    np.testing.assert_allclose(found.by_term, expected, atol=1e-12)
    assert found.at_least_one == pytest.approx(anything)


def test_no_exclusion_restriction_is_said_plainly(data):
    restrictions = build(data, xs(4, 5), xs(4, 5)).search().exclusion_restrictions()
    assert "rests on normal errors alone" in repr(restrictions)


def test_rands_substitutes(rand_result):
    first = rand_result.substitutes().iloc[0]
    assert (first["equation"], first["term"], first["other"]) == ("outcome", "xage", "child")
    pip = rand_result.inclusion["pip"]["outcome"]
    assert first["at_least_one"] == pytest.approx(
        pip["xage"] + pip["child"] - first["both"], abs=0.005
    )
    assert first["at_least_one"] > 0.99


def test_a_search_with_no_terms_has_every_estimate(data):
    result = build(data, [], []).search()
    assert len(result.coefficients(conditional=True)) == 5
    assert result.predict(data[[]].head(2), "selected")["sd"].gt(0).all()
    assert result.marginal_effects().empty
    assert result.substitutes().empty
    assert result.exclusion_restrictions().at_least_one == 0


def test_bad_options_are_refused(data):
    result = build(data, xs(5), xs(5)).search()
    for call, cause in [
        (lambda: result.coefficients(level=95), "level must be"),
        (lambda: result.coefficients(prior="mom"), "prior must be"),
        (lambda: result.coefficients(draws=5), "draws must be"),
        (lambda: result.predict(kind="conditional"), "kind must be"),
        (lambda: result.predict(kind="mills", natural_scale=True), "does not apply"),
        (lambda: result.rho_curve([1.0]), "rho must be"),
        (lambda: result.impute(0), "count must be"),
    ]:
        with pytest.raises(hb.InputError, match=cause):
            call()
