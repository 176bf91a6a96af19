"""Terms of many columns: their evidence in a linear model, and their estimates in any."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import pymc_heckbvs as hb
from pymc_heckbvs.design.information import Information
from validation.prior_designs import with_factor


def table_of(seed, n, levels, sds):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.standard_normal(n)})
    table["y"] = 0.4 * table["x"] + rng.standard_normal(n)
    for name, count, sd in zip("ab", levels, sds, strict=False):
        # Both factors depend on x, and so on each other.
        level = pd.qcut(table["x"] + 2 * rng.standard_normal(n), count, labels=False)
        table[name] = level.map("L{}".format)
        table["y"] += sd * rng.standard_normal(count)[level]
    return table


def projection(values):
    """On the centred dummies, times n − 1: the covariance of the term's effect over v."""
    dummies = pd.get_dummies(values, drop_first=True, dtype=float).to_numpy()
    basis = np.linalg.qr(dummies - dummies.mean(axis=0))[0]
    return basis @ basis.T * (len(values) - 1)


def log_bayes_factor_by_grid(table, factors, with_x, seen=slice(None)):
    """Sum the outcome's multivariate t density over each factor's variance, and over V."""
    y, n = table["y"].to_numpy()[seen], len(table["y"][seen])
    axes = []
    for name in factors:
        g = hb.ScaledPrior().term_density("outcome", table[name].nunique() - 1, Information(n))[0]
        v = g * np.exp(np.arange(-3, 7, 0.35))
        weights = stats.invgamma.logpdf(v, 1.5, scale=1.5 * g) + np.log(0.35 * v)
        own = projection(table[name])[seen][:, seen]
        axes.append([(own * one, weight) for one, weight in zip(v, weights, strict=True)])
    if with_x:
        x = (table["x"] - table["x"].mean()).to_numpy()
        columns = sum(table[name].nunique() - 1 for name in table if name in "ab")
        spreads = stats.chi2(len(x) - 1 - columns).ppf((np.arange(9) + 0.5) / 9)
        axes.append([(np.outer(x[seen], x[seen]) / (x @ x) * s, -np.log(9)) for s in spreads])
    contrasts, terms = np.linalg.svd(np.ones((1, n)))[2][1:], []
    z = contrasts @ y
    for parts in itertools.product(*axes):
        covariance = np.eye(n - 1) + contrasts @ sum(part[0] for part in parts) @ contrasts.T
        share = z @ np.linalg.solve(covariance, z) / (z @ z)
        log_density = -0.5 * (np.linalg.slogdet(covariance)[1] + (n - 1) * np.log(share))
        terms.append(log_density + sum(part[1] for part in parts))
    return special.logsumexp(terms)


@pytest.mark.parametrize("sds", [(0, 0), (0.5, 0.2), (3, 0.6)], ids=str)
@pytest.mark.parametrize(("terms", "tolerance"), [("a", 0.002), ("bx", 0.01), ("ab", 0.03)])
def test_a_linear_bayes_factor_against_a_grid(sds, terms, tolerance):
    table = table_of(1, 70, (3, 10), sds)
    model = hb.LinearBVS("y ~ x + a + b", table)
    ours = model.submodel(list(terms)).log_marginal() - model.submodel().log_marginal()
    exact = log_bayes_factor_by_grid(table, terms.replace("x", ""), "x" in terms)
    assert ours == pytest.approx(exact, abs=tolerance)


def test_the_joint_chain_against_the_complete_datas_probabilities():
    """The blanks are in a row with no outcome, so that they hardly matter."""
    table = table_of(3, 150, (4, 12), (0.3, 0.35))
    table.loc[0, "y"] = np.nan
    exact = hb.LinearBVS("y ~ .", table).search().inclusion["pip"]
    holed = hb.LinearBVS("y ~ .", table.assign(x=table["x"].mask(table.index == 0)))
    found = holed.search(tolerance=0.003, random_seed=1)
    assert found.diagnostics.method == "joint chain"
    assert exact.between(0.05, 0.95).any()
    np.testing.assert_allclose(found.inclusion["pip"], exact, atol=0.015)


def test_a_large_space_is_sampled_as_it_is_enumerated():
    model = hb.LinearBVS("y ~ x * a + b + I(x**2)", table_of(3, 150, (4, 12), (0.3, 0.35)))
    exact, sampled = (
        model.search(method=m, random_seed=1).inclusion for m in ("enumerate", "gibbs")
    )
    assert ((sampled["pip"] - exact["pip"]).abs() <= 4 * sampled["mcse"] + 1e-4).all()


def test_nested_factors_are_singular_with_or_without_blanks():
    table = table_of(1, 200, (6,), (1,))
    table["c"] = table["a"].map(lambda level: "pqr"[int(level[1:]) // 2])
    for data in (table, table.assign(x=table["x"].mask(table.index < 5))):
        models = hb.LinearBVS("y ~ .", data).search(random_seed=1).top_models(8)
        both = models["outcome"].map(lambda terms: {"a", "c"} <= set(terms))
        assert not both.any()


def test_a_wide_factor_is_kept_at_once_and_in_sequence_but_not_by_the_slides_prior():
    table = with_factor(50, 0.25, 1).dropna().drop(columns="s")
    default, slides = (
        hb.LinearBVS("y ~ .", table, **options).search().inclusion.loc[("outcome", "g"), "pip"]
        for options in ({}, {"prior": "population"})
    )
    assert default > 0.99 > 0.01 > slides
    assert (
        "g" in hb.SequentialBVS("y ~ .", start=1000).replay(table, 1200).result.median_model.outcome
    )


def level_effects(estimates, names):
    effects = np.array([estimates.get(f"g[T.{name}]", 0.0) for name in names])
    return effects - effects.mean()


@pytest.mark.parametrize("kind", ["heckman", "linear", "linear with blanks"])
def test_many_levels_shrink_as_random_effects_do(kind):
    data = with_factor(40, 0.3, 1, n=1200, unevenness=0.8)
    seen = data.dropna()
    data = data[data["g"].isin(seen["g"])]
    if kind == "heckman":
        model = hb.HeckmanBVS("y ~ x1 + g", "s ~ x1 + x3", data)
    else:
        holed = seen["x1"].mask((seen.index % 50 == 0) & ("blanks" in kind))
        model = hb.LinearBVS("y ~ x1 + x3 + g", seen.assign(x1=holed))
    by_level = (seen["y"] - 0.5 * seen["x1"]).groupby(seen["g"]).agg(["mean", "size"])
    raw, noise = by_level["mean"], 1 / by_level["size"]
    mean, sd = optimize.fmin(
        lambda x: -stats.norm.logpdf(raw, x[0], np.sqrt(x[1] ** 2 + noise)).sum(), [0, 1], disp=0
    )
    predicted = (raw - mean) * sd**2 / (sd**2 + noise)  # empirical Bayes
    shrunk, fixed = (
        level_effects(model.full_model.coefficients(prior=prior).loc["outcome", "mean"], raw.index)
        for prior in ("weak", "paper")
    )
    assert np.std(shrunk - predicted) < 0.04 < 0.1 < np.std(fixed - predicted)


def test_the_pymc_model_of_the_estimates_is_the_one_that_is_sampled():
    data = with_factor(12, 0.3, 1, n=500, unevenness=0.5)
    model = hb.HeckmanBVS("y ~ x1 + g + x2", "s ~ x1 + x3", data).full_model
    fit = model.sample(log_likelihood=False, random_seed=1)
    estimate = hb.bridge_sample(model.to_pymc(), fit, random_seed=1)
    own = model.record.under("weak").evidence().quick_log_marginal(model.record.mask)
    assert own == pytest.approx(estimate.log_marginal, abs=0.05 + 2 * estimate.se)
