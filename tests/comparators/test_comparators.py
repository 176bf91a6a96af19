"""The spike-and-slab sampler and the adaptive LASSO."""

import json
import math
import types

import numpy as np
import pandas as pd
import pytest
from conftest import REFERENCE, REGIONS, build, dataset_model, load, xs
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import pymc_heckbvs as hb
from pymc_heckbvs.classical.likelihood import Likelihood
from pymc_heckbvs.command.main import main
from pymc_heckbvs.comparators import slab_state
from pymc_heckbvs.comparators.lasso import approximate
from pymc_heckbvs.comparators.slab_jump import Ridge, jump
from pymc_heckbvs.comparators.slab_state import Data, Regressors, State
from pymc_heckbvs.comparators.spike_and_slab import SlabChain
from pymc_heckbvs.compiled.jit import entry_point
from pymc_heckbvs.posterior.problem import _in_lanes, lanes_for
from pymc_heckbvs.search import ModelSpace
from validation.published import APPLICATIONS

SPIKE, SLAB, ROWS = 0.15, 0.8, 6
# Terms 0 and 1 are the outcome's, and term 3 has two columns.
X_TERMS, W_TERMS = np.array([0, 1]), np.array([2, 3, 3])
TERMS = [types.SimpleNamespace(key=("outcome", j), margins=()) for j in "abcd"]
SPACE = ModelSpace.of(TERMS, np.zeros(4, bool), hb.BetaBinomial(1, 2), None)
_jump = entry_point(jump.py_func)


def from_the_prior(rng):
    model = rng.random(4) < rng.beta(1, 2)
    alpha, beta = (
        rng.normal(0, np.r_[slab_state.INTERCEPT_SD, np.where(model[terms], SLAB, SPIKE)])
        for terms in (W_TERMS, X_TERMS)
    )
    variance = 1 / rng.exponential()
    return State(model, alpha, beta, np.array([rng.normal(0, math.sqrt(5 * variance)), variance]))


def data_given(state, w, x, like, rng):
    u = rng.standard_normal(ROWS)
    selected = state.alpha @ w + u > 0
    y = state.beta @ x + state.errors[0] * u + rng.normal(0, math.sqrt(state.errors[1]), ROWS)
    order, count = np.argsort(~selected), int(selected.sum())
    own_w = Regressors.of(w[:, order], count, W_TERMS, SPIKE, SLAB)
    own_x = Regressors.of(np.where(selected, x, 0)[:, order], count, X_TERMS, SPIKE, SLAB)
    lanes = _in_lanes([*w, *-x[:, selected], y[selected], y[selected], np.ones(ROWS)], selected)
    problem = like._replace(
        columns=lanes[:-2], y=lanes[-2], weights=lanes[-1], selected_lanes=lanes_for(count)
    )
    return Data(SPACE, own_w, own_x, y[order[:count]], ROWS, problem, 1.0)


def features(state):
    slope, variance = state.errors
    slopes = np.r_[state.alpha[1:], state.beta[1:]]
    own = [math.log(variance), slope / math.sqrt(variance), slope**2 / variance]
    return np.r_[state.model, slopes, slopes**2, own, state.alpha[0] ** 2, state.beta[0] ** 2]


@pytest.mark.parametrize("step", ["iterations", "jumps"])
def test_the_sampler_keeps_the_joint_distribution(step, data):
    """Geweke (2004), from independent starts: updates leave the prior as it was."""
    rng = np.random.default_rng(0)
    # Small constants in the intercepts' place let their wide prior give both kinds of row.
    w, x = (np.vstack([np.full(ROWS, 0.1), rng.standard_normal((k, ROWS))]) for k in (3, 2))
    z, wander = np.linspace(-3, 3, 13), rng.normal(0, 0.15, (13, 8))
    ridge = Ridge(
        z,
        rng.dirichlet(np.full(13, 5)),
        *map(np.array, (wander[:, :4], wander[:, 4:7], wander[:, 7])),
    )
    like, before, after = build(data, xs(1, 2), xs(1, 2, 3)).engine.problem, [], []
    for _ in range(6000):
        state = from_the_prior(rng)
        before.append(features(state))
        for _ in range(2):
            drawn = data_given(state, w, x, like, rng)
            if step == "iterations":
                SlabChain(drawn, ridge, state, rng).advance(10)
            for _ in range(10 * (step == "jumps")):
                _jump(drawn, ridge, state, rng)
        after.append(features(state))
    change = np.subtract(after, before)
    moved = (change != 0).mean(axis=0)
    assert moved[-3] > 0.5
    assert moved.min() > 0.1 or step == "jumps"
    t = stats.ttest_1samp(change[:, moved > 0], 0).statistic
    assert np.abs(t).max() < 3.5


def test_spike_and_slab_reproduces_table_5():
    result = dataset_model("rand.csv").spike_and_slab(tolerance=0.015, random_seed=1)
    printed = APPLICATIONS.loc["rand", "spike-and-slab"][result.inclusion.index]
    # The authors' own Monte Carlo error is up to 0.033.
    assert (result.inclusion["pip"] - printed).abs().max() < 0.1
    assert ((result.inclusion["pip"] > 0.5) == (printed > 0.5)).all()
    assert result.inclusion["prior"].to_numpy() == pytest.approx(1 / 35)


def test_spike_and_slab_finds_the_mode_of_rho_that_matters():
    result = dataset_model("mroz.csv").spike_and_slab(random_seed=1)
    assert result.converged
    assert result.inclusion.loc[("selection", "kids"), "pip"] < 0.1  # 0.9 at the textbook's mode


def test_the_outcomes_unit_is_explicit(data):
    model = hb.HeckmanBVS("y ~ .", "s ~ .", data)
    cents = hb.HeckmanBVS("y ~ .", "s ~ .", data.assign(y=5000 + 100 * data["y"]))
    with pytest.raises(hb.InputError, match="Give outcome_unit="):
        cents.spike_and_slab()
    one, other = (
        model.spike_and_slab(random_seed=1),
        cents.spike_and_slab(outcome_unit=100, random_seed=2),
    )
    assert (one.inclusion["pip"] - other.inclusion["pip"]).abs().max() < 0.05


def test_cores_do_not_change_the_sampler(data):
    model = hb.HeckmanBVS("y ~ .", "s ~ .", data)
    one, two = (model.spike_and_slab(cores=k, tolerance=0.03, random_seed=1) for k in (1, 2))
    pd.testing.assert_frame_equal(one.inclusion, two.inclusion)


@given(st.integers(0, 1000), st.sampled_from([(), ("x5",)]))
def test_the_lasso_meets_its_optimality_conditions(seed, force):
    data = hb.simulate(n=400, p=6, random_seed=seed).assign(
        region=np.resize(REGIONS["region"], 400)
    )
    model = hb.HeckmanBVS("y ~ .", "s ~ .", data, force=force)
    alone = model.full_model.record.set_up("weak", "")
    approximation, _ = approximate(Likelihood(alone.design, alone.problem), model.engine.space)
    estimate, covariance, term, _ = approximation
    penalties, solutions = approximation.path(30)
    assert not solutions[0, term >= 0].any()
    for penalty, solution in zip(penalties, solutions, strict=True):
        pull, slack = np.linalg.solve(covariance, estimate - solution), 1e-5 * (1 + penalty)
        assert np.abs(pull[term < 0][:-1]).max() < slack
        for own in (term == t for t in set(term) - {-1}):
            limit = penalty * own.sum() / np.linalg.norm(estimate[own])
            if length := np.linalg.norm(solution[own]):
                assert pull[own] == pytest.approx(limit * solution[own] / length, abs=slack)
            else:
                assert np.linalg.norm(pull[own]) <= limit + slack


def test_the_lasso_against_scipy_in_the_users_units():
    data = load("simulated_a.csv").assign(y=lambda d: 30 * d["y"], x2=lambda d: d["x2"] / 7)
    model = build(data, xs(1, 2, 6), xs(1, 4, 7))
    result, fit = model.adaptive_lasso(), model.full_model.mle()
    slopes = [key for key in fit.table.index if key[1].startswith("x")]
    estimate = fit.table["estimate"][slopes].to_numpy()
    curvature = np.linalg.inv(fit.covariance.loc[slopes, slopes]) * np.outer(estimate, estimate)

    def objective(share):  # of the estimate, whose sign no coefficient changes here
        return (share - 1) @ curvature @ (share - 1) / 2 + result.penalty * share.sum()

    best = optimize.minimize(objective, np.ones(6), bounds=[(0, None)] * 6, tol=1e-14).x
    assert (result.estimates[slopes] / estimate).to_numpy() == pytest.approx(best, abs=1e-4)

    b, seen = result.estimates, data["s"] == 1
    mu, index = (
        b[e, "Intercept"] + data[b[e].index[1:]] @ b[e].iloc[1:] for e in ("outcome", "selection")
    )
    sigma, rho = b["errors", "sigma"], b["errors", "rho"]
    given_y = (index + rho * (data["y"] - mu) / sigma) / math.sqrt(1 - rho**2)
    rows = np.where(
        seen,
        stats.norm.logpdf(data["y"], mu, sigma) + stats.norm.logcdf(given_y),
        stats.norm.logcdf(-index),
    )
    bic = -2 * rows.sum() + (np.count_nonzero(b[slopes]) + 4) * math.log(500)
    assert result.path["bic"].min() == result.path["bic"][result.penalty] == pytest.approx(bic)


def test_the_lasso_has_an_answer_when_the_likelihood_has_no_maximum():
    result = hb.HeckmanBVS("y ~ .", "s ~ .", hb.simulate(p=50, random_seed=1)).adaptive_lasso()
    assert "two-step" in repr(result)
    assert set(xs(2, 3, 4, 5)) <= set(result.best_model.outcome)
    assert result.inclusion["pip"].sum() < 20


@pytest.fixture(scope="module", params=["spike_and_slab", "adaptive_lasso"])
def result(request):
    model = hb.HeckmanBVS(
        "y ~ x4 + region * x5", "s ~ x1 + x4 + x5 + x6", REGIONS, force={"selection": "x6"}
    )
    options = {"random_seed": 1, "tolerance": 0.05} if request.param == "spike_and_slab" else {}
    return getattr(model, request.param)(**options)


def test_comparators_respect_the_model_space(result):
    assert result.inclusion.loc[("selection", "x6"), "pip"] == 1
    assert all("region" in terms for terms in result.models["outcome"] if "region:x5" in terms)


def test_a_cap_on_size(data):
    model = hb.HeckmanBVS("y ~ .", "s ~ .", data, max_terms=4)
    assert model.adaptive_lasso().inclusion["pip"].sum() in (3, 4)
    with pytest.raises(hb.InputError, match="max_terms"):
        model.spike_and_slab()


def test_comparators_fit_the_tables_plots_and_files(result, tmp_path):
    assert result.coefficients(conditional=True).loc[("outcome", "x4"), "lower"] > 0.5
    assert "Coefficient prior" not in repr(result)
    result.report(tmp_path / "page.html")
    assert "left out" not in (tmp_path / "page.html").read_text()
    result.save(tmp_path / "saved.nc")
    loaded = hb.load(tmp_path / "saved.nc")
    assert (type(loaded), repr(loaded)) == (type(result), repr(result))
    if hasattr(result, "path"):
        pd.testing.assert_frame_equal(loaded.path, result.path)
        pd.testing.assert_frame_equal(loaded.path_estimates, result.path_estimates)
    assert isinstance(result, hb.Result)
    assert not {"audit", "sensitivity", "heavy_tails"} & set(dir(result))
    with pytest.raises(hb.InputError, match="is for results of search"):
        result.coefficients(prior="search")


@pytest.mark.parametrize("method", ["spike_and_slab", "adaptive_lasso"])
def test_what_comparators_cannot_do_is_named(data, method):
    for table, cause in (
        (data.assign(x1=data["x1"].mask(data.index < 9)), f"{method}.. needs complete terms"),
        (data.assign(twin=data["x1"]), "'x1', 'twin' are collinear"),
    ):
        with pytest.raises(hb.InputError, match=cause):
            getattr(hb.HeckmanBVS("y ~ .", "s ~ .", table), method)()


@pytest.mark.parametrize("method", ["spike_and_slab", "adaptive_lasso"])
def test_comparators_take_an_equation_without_terms(data, method):
    result = getattr(hb.HeckmanBVS("y ~ x4", "s ~ 1", data), method)()
    assert result.median_model.outcome == ("x4",)


@pytest.mark.parametrize(
    ("job", "words", "options"),
    [("spike-and-slab", ["--seed", "1"], {"random_seed": 1}), ("adaptive-lasso", [], {})],
)
def test_the_commands_give_the_librarys_result(job, words, options, capsys):
    file, formulas = REFERENCE / "simulated_a.csv", ["--outcome", "y ~ .", "--selection", "s ~ ."]
    assert main([job, str(file), *formulas, *words, "--format", "json"]) == 0
    result = getattr(hb.HeckmanBVS("y ~ .", "s ~ .", load(file.name)), job.replace("-", "_"))(
        **options
    )
    printed = json.loads(capsys.readouterr().out)["inclusion"]
    assert [row["pip"] for row in printed] == result.inclusion["pip"].tolist()
