import _thread
import json
import threading

import numpy as np
import pandas as pd
import pytest
from conftest import REFERENCE, build, reference_model, xs

import pymc_heckbvs as hb
from pymc_heckbvs.evidence import IntegratedEvidence
from pymc_heckbvs.search import sampler
from pymc_heckbvs.search.delayed import DelayedChain
from pymc_heckbvs.search.gibbs import Chain
from pymc_heckbvs.search.moves import basic_moves
from pymc_heckbvs.search.targets import Approximation
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.workers import Workers
from validation.hard_cases import DESIGNS

INCLUSION = json.loads((REFERENCE / "inclusion.json").read_text())
SIX = xs(1, 2, 3, 4, 5, 6)


def assert_agree(sampled, exact):
    """Within four reported errors, plus what is too small to print."""
    gap = (sampled.inclusion["pip"] - exact.inclusion["pip"]).abs()
    assert (gap <= 4 * sampled.inclusion["mcse"] + 0.002).all(), gap


@pytest.mark.parametrize("case", INCLUSION, ids=lambda case: f"{case['data']}-{case['prior']}")
def test_reference_inclusion_probabilities(case):
    result = reference_model(case).search(random_seed=0)
    assert result.converged
    assert result.inclusion["mcse"].max() <= 0.01
    for (equation, term), pip in result.inclusion["pip"].items():
        assert pip == pytest.approx(case[equation][term], abs=0.03)


@pytest.mark.parametrize("marginal", ["integrated", "laplace"])
@pytest.mark.parametrize(
    "case", [c for c in INCLUSION if c["data"] in ("rand.csv", "ambulatory.csv")], ids=range(4)
)
def test_median_models_of_the_papers_tables_4_and_5(case, marginal):
    if case["data"] == "rand.csv":
        outcome = "logc physlm disea hlthf hlthp linc lfam xage female child fchild black"
        selection = "logc lpi physlm disea hlthp linc educdec female fchild black"
    else:
        outcome = "age female totchr blhisp"
        selection = f"educ age {'income' if case['prior'] == 'g' else ''} female totchr blhisp ins"
    median = reference_model(case).search(marginal=marginal, random_seed=0).median_model
    assert (median.outcome, median.selection) == (tuple(outcome.split()), tuple(selection.split()))


def twins(prior):
    data = hb.simulate(n=400, random_seed=2)
    data["twin"] = data["x4"] + 0.01 * data["x10"]
    return build(data, [*xs(1, 4, 5, 7), "twin"], [*xs(1, 3, 4, 5, 7), "twin"], prior=prior)


def two_modes_of_rho(prior):
    """Leaving x2 out of the outcome is made up for by a large correlation."""
    data = hb.simulate(n=2000, p=6, rho=0.6, beta=[1.0], alpha=[0, 1.0, 0, 0, 0.1], random_seed=3)
    return build(data, xs(1, 2, 3, 5, 6), xs(1, 2, 3, 5, 6), prior=prior)


def more_terms_than_rows(prior):
    return hb.HeckmanBVS(
        "y ~ .", "s ~ .", hb.simulate(n=25, p=26, random_seed=4), prior=prior, max_terms=2
    )


SPACES = {
    "ordinary": lambda prior: build(
        hb.simulate(n=200, random_seed=5), xs(1, 2, 4, 5, 9), SIX, prior=prior
    ),
    "twins": twins,
    "two modes of rho": two_modes_of_rho,
    "Mroz": lambda prior: reference_model(INCLUSION[3] | {"prior": prior}),
    "30 rows": lambda prior: build(
        DESIGNS["n = 30"](0), xs(1, 3, 4, 5, 8), xs(2, 3, 4, 5, 9), prior=prior
    ),
    "more terms than rows": more_terms_than_rows,
    "heredity": lambda prior: build(
        hb.simulate(n=200, random_seed=6), ["x4 * x5 * x1"], ["x4 * x1", "x5"], prior=prior
    ),
    "cap": lambda prior: build(
        hb.simulate(n=200, random_seed=7), SIX, SIX, prior=prior, max_terms=4, force="x5"
    ),
}


@pytest.mark.parametrize("prior", ["mom", "g"])
@pytest.mark.parametrize("space", SPACES)
def test_the_sampler_agrees_with_enumeration(space, prior):
    model = SPACES[space](prior)
    sampled, exact = model.search(method="gibbs", random_seed=0), model.search(method="enumerate")
    assert sampled.converged
    assert_agree(sampled, exact)
    assert sampled.best_model == exact.best_model
    pd.testing.assert_frame_equal(sampled.top_models(3), exact.top_models(3), rtol=0.1)


@pytest.mark.parametrize("marginal", ["integrated", "laplace"])
def test_the_plain_scan_runs_the_sweeps_asked_for_and_agrees_with_enumeration(marginal):
    model = SPACES["ordinary"]("mom")
    sampled = model.search(marginal=marginal, sweeps=2000, random_seed=0)
    assert (sampled.diagnostics.method, sampled.diagnostics.sweeps) == ("plain scan", 2000)
    assert_agree(sampled, model.search(marginal=marginal, method="enumerate"))


@pytest.mark.parametrize("space", ["ordinary", "twins", "30 rows"])
def test_reported_errors_match_the_spread_over_seeds(space):
    model = SPACES[space]("mom")
    exact = model.search(method="enumerate").inclusion["pip"].to_numpy()
    tables = [model.search(method="gibbs", random_seed=seed).inclusion for seed in range(40)]
    actual = np.sqrt(np.mean([(table["pip"] - exact) ** 2 for table in tables], axis=0))
    reported = np.sqrt(np.mean([table["mcse"] ** 2 for table in tables], axis=0))
    visible = actual > 0.0005
    assert visible.any()
    # With 40 seeds, a standard deviation is itself uncertain by 11%.
    np.testing.assert_allclose(actual[visible] / reported[visible], 1, atol=0.4)


def test_a_surrogate_that_is_wrong_is_corrected(monkeypatch):
    exact_score = IntegratedEvidence.quick_log_marginal

    def rugged(self, model):
        return exact_score(self, model) + 1.5 * np.sin(model @ np.arange(len(model)) ** 2)

    monkeypatch.setattr(IntegratedEvidence, "quick_log_marginal", rugged)
    model = SPACES["ordinary"]("g")
    assert_agree(model.search(method="gibbs", random_seed=0), model.search(method="enumerate"))


@pytest.mark.parametrize("space", ["ordinary", "cap"])
def test_a_surrogate_past_mending_falls_back_on_delayed_acceptance(space, monkeypatch):
    model, steps, step = SPACES[space]("g"), [], DelayedChain.step
    exact_score = IntegratedEvidence.quick_log_marginal

    def rugged(self, model):
        return exact_score(self, model) + np.sin(model @ np.arange(len(model)) ** 2)

    monkeypatch.setattr(IntegratedEvidence, "quick_log_marginal", rugged)
    monkeypatch.setattr(DelayedChain, "step", lambda *given: steps.append(1) or step(*given))
    monkeypatch.setattr(tuning, "MOST_MENDINGS", 0)
    monkeypatch.setattr(tuning, "HOPELESS_WEIGHTS", 1.0)
    sampled = model.search(method="gibbs", tolerance=0.02, random_seed=0)
    assert steps
    assert sampled.converged
    assert_agree(sampled, model.search(method="enumerate"))


def test_models_that_no_chain_drew_get_their_true_share():
    rng = np.random.default_rng(0)
    pip = rng.uniform(0.3, 0.7, 60)
    models = rng.random((2000, 60)) < pip
    scores = 7.0 + np.log(np.where(models, pip, 1 - pip)).sum(axis=1)
    visits = sampler.Visits(models, scores, np.full(2000, 1 / 2000), np.arange(2000))
    best = np.log(np.maximum(pip, 1 - pip)).sum()
    estimate = sampler.Estimate(pip, *[None] * 3, visits, None, 1.0)
    assert sampler._undrawn_share(np.array([7.0 + best]), estimate) == pytest.approx(
        np.exp(best), rel=1e-9, abs=0
    )


def test_without_a_surrogate_the_chains_follow_the_exact_scores(monkeypatch):
    monkeypatch.setattr(IntegratedEvidence, "surrogate_around", lambda self, model: None)
    model = SPACES["ordinary"]("mom")
    sampled = model.search(method="gibbs", random_seed=0)
    assert sampled.converged
    assert_agree(sampled, model.search(method="enumerate"))


@pytest.mark.parametrize("options", [{}, {"sweeps": 3000}, {"chains": 1}], ids=str)
def test_a_seed_gives_the_same_result_on_any_number_of_cores(data, options):
    model = build(data, SIX, SIX)
    first, *others = (model.search(random_seed=3, cores=cores, **options) for cores in (1, 2, 5))
    for other in others:
        pd.testing.assert_frame_equal(other.inclusion, first.inclusion, check_exact=True)
        pd.testing.assert_frame_equal(other.models, first.models, check_exact=True)
        assert other.diagnostics == first.diagnostics
    assert not model.search(random_seed=4, **options).inclusion.equals(first.inclusion)


def test_the_recorded_seed_repeats_an_unseeded_search(data):
    model = build(data, SIX, SIX)
    result = model.search()
    assert model.search(random_seed=result.diagnostics.random_seed).inclusion.equals(
        result.inclusion
    )


@pytest.mark.parametrize(
    "budget", [{"max_sweeps": 50}, {"max_models": 10}, {"sweeps": 20}], ids=str
)
def test_a_spent_budget_is_stated(data, budget):
    with pytest.warns(hb.SearchWarning, match="has not converged"):
        result = build(data, SIX, SIX).search(tolerance=1e-4, random_seed=0, **budget)
    assert not result.converged
    assert result.inclusion["mcse"].max() > 1e-4
    assert str(result).startswith("WARNING: The search has not converged")


def test_models_that_cannot_be_scored_are_counted_and_listed(data, monkeypatch):
    exact_score = IntegratedEvidence.quick_log_marginal
    monkeypatch.setattr(
        IntegratedEvidence,
        "quick_log_marginal",
        lambda self, m: np.nan if m.all() else exact_score(self, m),
    )
    model = build(data, xs(1, 5), xs(5))
    with pytest.warns(hb.SearchWarning, match="1 of 8 models could not be scored"):
        result = model.search()
    assert result.failed_models["outcome"].tolist() == [("x1", "x5")]
    assert result.models["probability"].sum() == pytest.approx(1)
    with pytest.raises(hb.ScoringError, match="did not converge"):
        model.submodel(xs(1, 5), xs(5)).log_marginal()


def test_scores_that_importance_sampling_cannot_confirm_are_reported(monkeypatch):
    model = build(DESIGNS["extreme skew"](0), xs(4, 5), xs(4, 5))
    assert model.search().diagnostics.rough_share == 0
    monkeypatch.setattr(tuning, "ROUGH", 1e-6)
    with pytest.warns(hb.SearchWarning, match="try its logarithm"):
        result = model.search()
    with pytest.warns(hb.SearchWarning, match="far from normal"):
        result.best_model.log_marginal()


def interrupt_at_call(monkeypatch, owner, name, number):
    original, calls = getattr(owner, name), iter(range(1, 10**9))

    def interrupting(*arguments, **keywords):
        if next(calls) == number:
            _thread.interrupt_main()
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, name, interrupting)


@pytest.mark.parametrize(
    "options", [{"tolerance": 1e-5}, {"tolerance": 1e-5, "cores": 1}, {"sweeps": 10**7}], ids=str
)
def test_ctrl_c_keeps_the_draws(data, monkeypatch, options):
    model = build(data, SIX, SIX)
    exact = model.search(method="enumerate")
    interrupt_at_call(monkeypatch, Chain, "advance", 30)
    with pytest.warns(hb.SearchWarning, match="interrupted"):
        result = model.search(random_seed=0, **options)
    assert result.diagnostics.status == "interrupted"
    assert result.diagnostics.sweeps >= tuning.FEWEST_SWEEPS
    assert_agree(result, exact)


def test_one_core_too_keeps_its_tasks_off_the_thread_that_gets_ctrl_c():
    with Workers(1, progressbar=False) as workers:
        assert workers.map(lambda _: threading.current_thread(), [0]) != [threading.main_thread()]


def test_ctrl_c_during_enumeration_claims_no_precision(data, monkeypatch):
    interrupt_at_call(monkeypatch, IntegratedEvidence, "quick_log_marginal", 50)
    with pytest.warns(hb.SearchWarning, match="compare only the"):
        result = build(data, SIX, SIX).search(method="enumerate")
    assert 40 < len(result.models) < 2**12
    assert np.isinf(result.inclusion["mcse"]).all()


def test_the_progress_bar_goes_to_standard_error(data, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    model = build(data, xs(1, 2), xs(1, 2))
    model.search(progressbar=False)
    assert "━" not in capsys.readouterr().err
    model.search()
    printed = capsys.readouterr()
    assert "Checking the scores" in printed.err  # the last stage, which is always drawn
    assert printed.out == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "exact"}, "method must be one of"),
        ({"marginal": "bic"}, "'integrated', 'laplace'"),
        ({"chains": 0}, "chains must be"),
        ({"random_seed": -1}, "random_seed must be"),
        ({"sweeps": 100, "method": "enumerate"}, "cannot go with"),
        ({"method": "enumerate"}, "too many to enumerate"),
    ],
)
def test_impossible_settings_are_refused(options, message):
    with pytest.raises(hb.InputError, match=message):
        hb.HeckmanBVS("y ~ .", "s ~ .", hb.simulate(p=11, random_seed=0)).search(**options)


@pytest.mark.parametrize(("rho", "expected"), [(0.999, [[0, 2], [1, 3]]), (0.0, [])])
def test_near_rho_one_a_variable_is_flipped_in_both_equations(rho, expected):
    data = hb.simulate(n=2000, p=5, rho=rho, beta=[1.0], alpha=[1.0], random_seed=0)
    model = build(data, xs(1, 5), xs(1, 5), **hb.PAPER)  # pairing would always add those flips
    surrogate = model.engine.evidence().surrogate_around(np.array([1, 0, 1, 0], dtype=bool))
    moves = basic_moves(Approximation.of(model.engine.space, surrogate), [])
    assert sorted(np.flatnonzero(group).tolist() for group in moves.groups) == expected
