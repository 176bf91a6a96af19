"""The t and probit families, against quadrature, SciPy and published fits."""

import functools
import itertools
import json
import math

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from conftest import build, load, xs
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

import pymc_heckbvs as hb
from pymc_heckbvs.checks.audit import bridge_one
from pymc_heckbvs.command.main import main
from pymc_heckbvs.families.probit.cdf import bivariate_log_cdf
from pymc_heckbvs.families.t.cdf import student_log_cdf
from pymc_heckbvs.search.targets import Approximation, approximate_scores

FAMILIES = ["t", "probit"]


def log_integral(log_f, low, high, features=()):
    """Integrate a log-concave function adaptively, about its peak and any sharp features."""
    peak = optimize.minimize_scalar(
        lambda x: -log_f(x), bounds=(low, high), options={"xatol": 1e-12}
    ).x
    peak = max((peak, low, high), key=log_f)
    offsets = np.outer([-1, 1], 10.0 ** np.arange(-9, 2)).ravel()
    edges = np.unique(np.clip(np.add.outer([peak, *features], offsets), low, high))
    edges, top = np.r_[low, edges, high], log_f(peak)
    parts = (
        integrate.quad(
            lambda x: math.exp(log_f(x) - top), a, b, epsabs=0, epsrel=1e-10, full_output=1
        )[0]
        for a, b in itertools.pairwise(edges)
    )
    return top + math.log(sum(parts))


def log_bivariate(h, k, rho):
    s = math.sqrt((1 - rho) * (1 + rho))

    def log_f(x):
        return -0.5 * (x * x + math.log(2 * math.pi)) + special.log_ndtr((k - rho * x) / s)

    return log_integral(log_f, -90, h, [k / rho] if abs(rho) > 0.5 else [])


@functools.cache
def compiled(name):
    inputs = [
        pt.dscalar() for _ in range({"bivariate": 3, "student": 2, "t": 6, "probit": 4}[name])
    ]
    value = {
        "bivariate": lambda: bivariate_log_cdf(*inputs),
        "student": lambda: student_log_cdf(*inputs),
        "t": lambda: pm.logp(hb.HeckmanT.dist(*inputs[1:]), inputs[0]),
        "probit": lambda: pm.logp(hb.HeckmanProbit.dist(*inputs[1:]), inputs[0]),
    }[name]()
    function = pytensor.function(inputs, [value, *pt.grad(value, inputs[name in FAMILIES :])])
    return lambda *x: np.array(function(*x))


@pytest.mark.parametrize(
    "rho", [-0.999999, -0.99, -0.95, -0.7, -0.6, -0.2, 0, 0.3, 0.8, 0.99, 0.999999]
)
def test_the_bivariate_log_cdf_in_the_tails_and_near_the_bounds(rho):
    limits = [-30, -6, -3, -1, 0, 0.3, 1.001, 6]
    for h, k in [(h, k) for h in limits for k in limits] + [(35, -35), (8, 9)]:
        expected = log_bivariate(min(h, k), max(h, k), rho)
        assert compiled("bivariate")(h, k, rho)[0] == pytest.approx(expected, rel=1e-9, abs=1e-9)


@given(st.floats(-5, 5), st.floats(-5, 5), st.floats(-7, 7))
def test_the_four_quadrants_add_up_to_one(h, k, z):
    parts = [
        compiled("bivariate")(a * h, b * k, a * b * math.tanh(z))[0]
        for a in (1, -1)
        for b in (1, -1)
    ]
    assert special.logsumexp(parts) == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("nu", [1, 1.5, 3, 12.9, 100, 1e4])
def test_the_student_log_cdf_in_the_tails(nu):
    for t in (-1e8, -1e3, -40, -7, -1, -1e-3, 0):
        if t < -1:  # SciPy's own underflows, so integrate its density over log(-t)
            start = math.log(-t)
            expected = log_integral(
                lambda u: u + stats.t.logpdf(math.exp(u), nu), start, start + 40
            )
        else:
            expected = stats.t.logcdf(t, nu)
        assert compiled("student")(t, nu)[0] == pytest.approx(expected, rel=1e-10, abs=1e-9)
        assert compiled("student")(-t, nu)[0] == pytest.approx(
            math.log1p(-math.exp(expected)), rel=1e-8
        )


@pytest.mark.parametrize(
    ("y", "index"), [(0.4, 0.5), (-300, 2), (50, -40), (np.nan, 1), (np.nan, 60)]
)
@pytest.mark.parametrize(("rho", "nu"), [(0.5, 4), (-0.995, 1.2), (0.9, 40)])
def test_the_t_density_is_a_mixture_of_normal_ones(y, index, rho, nu):
    mu, sigma = 1.0, 2.0

    def log_f(log_precision):
        root = math.exp(log_precision / 2)
        mixing = log_precision + stats.gamma.logpdf(root**2, nu / 2, scale=2 / nu)
        if math.isnan(y):
            return mixing + special.log_ndtr(-index * root)
        given_y = root * (index + rho * (y - mu) / sigma) / math.sqrt(1 - rho**2)
        return mixing + stats.norm.logpdf(y, mu, sigma / root) + special.log_ndtr(given_y)

    assert compiled("t")(y, mu, index, sigma, rho, nu)[0] == pytest.approx(
        log_integral(log_f, -80, 6), abs=1e-7
    )


@pytest.mark.parametrize(("mu", "index", "rho"), [(0.3, 1, 0.5), (-9, -8, -0.9), (12, -3, 0.9999)])
def test_the_probit_density(mu, index, rho):
    found = [compiled("probit")(y, mu, index, rho)[0] for y in (1, 0, np.nan, 0.5)]
    expected = [log_bivariate(mu, index, rho), log_bivariate(-mu, index, -rho)]
    assert found == pytest.approx([*expected, special.log_ndtr(-index), -np.inf], rel=1e-9)


@given(
    st.floats(-3, 3), st.floats(-3, 3), st.floats(-0.95, 0.95), st.floats(1.5, 50), st.booleans()
)
def test_gradients_match_differences(mu, index, rho, nu, seen):
    for name, y, point in (("t", 0.7, [mu, index, 1.3, rho, nu]), ("probit", 1, [mu, index, rho])):
        f = functools.partial(compiled(name), y if seen else np.nan)
        differences = [
            (f(*(point + h))[0] - f(*(point - h))[0]) / 2e-5 for h in 1e-5 * np.eye(len(point))
        ]
        assert f(*point)[1:] == pytest.approx(differences, rel=1e-5, abs=1e-5)


def test_draws_follow_the_densities():
    t = pm.draw(hb.HeckmanT.dist(1, 0.3, 2, 0.6, 5, size=200_000), random_seed=1)
    assert np.isnan(t).mean() == pytest.approx(stats.t.cdf(-0.3, 5), abs=0.004)
    below = integrate.quad(lambda y: math.exp(compiled("t")(y, 1, 0.3, 2, 0.6, 5)[0]), -np.inf, 0)[
        0
    ]
    assert (t < 0).mean() == pytest.approx(below, abs=0.003)
    binary = pm.draw(hb.HeckmanProbit.dist(-0.4, 0.3, 0.6, size=200_000), random_seed=1)
    assert (binary == 1).mean() == pytest.approx(math.exp(log_bivariate(-0.4, 0.3, 0.6)), abs=0.004)


def test_the_ambulatory_selection_t_fit():
    terms = ["age", "female", "educ", "blhisp", "totchr", "ins"]
    model = build(
        load("ambulatory.csv"), terms, [*terms, "income"], "lambexp", "dambexp", family="t"
    )
    fit = model.full_model.mle()
    errors = fit.table.loc["errors", "se"]
    assert fit.log_likelihood == pytest.approx(-5822.076, abs=1e-3)
    assert (fit.rho, fit.sigma, errors["rho"]) == pytest.approx((-0.3222, 1.1949, 0.1145), abs=3e-4)
    assert (fit.nu, errors["nu"]) == pytest.approx((12.93, 2.86), abs=0.015)
    assert model.search().heavy_tails().probability > 0.999


def test_the_probit_fit_against_scipy():
    data = hb.simulate(n=400, p=2, beta=[1], alpha=[0.5, 1.5], family="probit", random_seed=2)
    fit = build(data, xs(1), xs(1, 2), family="probit").full_model.mle()
    y, s, x1, x2 = data.to_numpy().T

    def loss(b):
        mu, index = b[0] + b[1] * x1, b[2] + b[3] * x1 + b[4] * x2
        nodes, weights = np.polynomial.legendre.leggauss(40)
        r = b[5] * (nodes[:, None] + 1) / 2  # Plackett's integral
        density = np.exp(-(mu**2 - 2 * r * mu * index + index**2) / (2 - 2 * r**2)) / np.sqrt(
            1 - r**2
        )
        both = special.ndtr(mu) * special.ndtr(index) + b[5] * weights @ density / (4 * np.pi)
        seen = np.where(y == 1, both, special.ndtr(index) - both)
        return -np.log(np.where(s == 1, seen, special.ndtr(-index))).sum()

    bounds = [(None, None)] * 5 + [(-0.95, 0.95)]
    best = optimize.minimize(loss, [0.5, 1, 1.5, 0.5, 1.5, 0], bounds=bounds, tol=1e-14)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    assert fit.table["estimate"].to_numpy() == pytest.approx(best.x, abs=1e-3)
    hessian = optimize.approx_fprime(best.x, lambda b: optimize.approx_fprime(b, loss, 1e-4), 1e-4)
    assert fit.table["se"].to_numpy() == pytest.approx(
        np.sqrt(np.diag(np.linalg.inv(hessian))), rel=0.01
    )
    assert "probit se" in repr(fit)


def test_a_t_fit_to_light_tails_says_that_nu_is_unbounded(data):
    light = data.assign(
        y=(data["x1"] + np.resize(np.linspace(-1, 1, 11), 300)).where(data["s"] == 1)
    )
    normal, t = (build(light, xs(1), xs(4, 5), family=f).full_model for f in ("normal", "t"))
    with pytest.warns(hb.SearchWarning, match="nu = infinity"):
        fit = t.mle()
    assert fit.log_likelihood == pytest.approx(normal.mle().log_likelihood, abs=1e-3)
    assert np.isnan(fit.table.loc[("errors", "nu"), "se"])


def simulated(family, **options):
    return hb.simulate(**{"n": 400, "p": 6, "family": family, "random_seed": 3} | options)


@pytest.fixture(scope="module", params=FAMILIES)
def result(request):
    model = hb.HeckmanBVS(
        "y ~ x1 + x2 + x4 + x5 + x6",
        "s ~ .",
        simulated(request.param),
        family=request.param,
        prior="g",
    )
    return model.search(random_seed=1)


def test_the_search_agrees_with_enumeration_and_bridge_sampling(result):
    strong = {"outcome": xs(4, 5), "selection": xs(3, 4, 5)}
    data, family = simulated(result.model.family), result.model.family
    small = hb.HeckmanBVS("y ~ . - x3", "s ~ .", data, family=family, force=strong)
    exact, sampled = (
        small.search(method=m, random_seed=1).inclusion for m in ("enumerate", "gibbs")
    )
    assert (sampled["pip"] - exact["pip"]).abs().max() < 0.03
    audit = result.audit(2)
    assert audit.status == "confirmed"
    assert audit.table["laplace"].notna().all()


@pytest.mark.filterwarnings("ignore:LOO is unreliable for 1 ")  # one surprising row
def test_the_pymc_model_has_the_samplers_posterior(result):
    best = result.best_model
    fit, model = best.sample(500, prior="search", random_seed=1), best.to_pymc("search")
    estimate = hb.bridge_sample(model, fit, random_seed=1)
    assert estimate.log_marginal == pytest.approx(best.log_marginal(), abs=0.15)
    few = fit.isel(draw=slice(5)).copy()
    theirs = pm.compute_log_likelihood(
        few, model=model, extend_inferencedata=False, progressbar=False
    )
    np.testing.assert_allclose(few["log_likelihood"]["y"], theirs["y"], atol=1e-8)
    ranked = hb.compare(
        {"best": fit, "less": result.model.submodel(xs(4), xs(4, 5))}, random_seed=1
    )
    assert ranked.index[0] == "best"


def test_predictions_are_means_of_simulated_outcomes(result):
    best, new = result.median_model, pd.DataFrame({f"x{j}": [-0.3] for j in range(1, 7)})
    posterior = best.draws(draws=400)["posterior"].to_dataset().stack(s=("chain", "draw"))
    mu, index = (
        (np.r_[1, [-0.3] * (len(posterior[name]) - 1)] @ posterior[name].to_numpy())
        for name in ("beta", "alpha")
    )
    errors = [posterior[name].to_numpy() for name in ("sigma", "rho", "nu") if name in posterior]
    family = hb.HeckmanT if result.model.family == "t" else hb.HeckmanProbit
    y = pm.draw(family.dist(mu, index, *errors, size=(2000, 400)), random_seed=1)
    errors[-2 if len(errors) > 1 else 0] *= -1
    unseen = pm.draw(family.dist(mu, -index, *errors, size=(2000, 400)), random_seed=1)
    expected = {
        "selected": np.nanmean(y, axis=0).mean(),
        "unselected": np.nanmean(unseen, axis=0).mean(),
        "observed": np.nan_to_num(y).mean(),
        "unconditional": np.nan_to_num(y).mean() + np.nan_to_num(unseen).mean(),
        "probability": np.isfinite(y).mean(),
    }
    found = {kind: best.predict(new, kind, draws=400)["mean"].item() for kind in expected}
    assert found == pytest.approx(expected, abs=0.012)


def test_imputations_have_the_unselected_rows_means(result):
    unselected = ~result.model.engine.design.selected
    drawn = result.impute(1000)[unselected]
    assert drawn.to_numpy().mean() == pytest.approx(
        result.predict(kind="unselected")["mean"][unselected].mean(), abs=0.04
    )


def test_reports_and_files(result, tmp_path):
    result.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "cannot be" not in page
    assert "left out." not in page
    assert {"t": "t rather than normal", "probit": "prevalence"}[result.model.family] in page
    result.save(tmp_path / "saved.nc")
    loaded = hb.load(tmp_path / "saved.nc")
    assert repr(loaded) == repr(result)
    pd.testing.assert_frame_equal(loaded.coefficients(), result.coefficients())


def test_the_command(result, tmp_path, capsys):
    family = result.model.family
    simulated(family).to_csv(tmp_path / "data.csv", index=False)
    words = ["--outcome", "y ~ x1 + x2 + x4 + x5 + x6", "--selection", "s ~ .", "--prior", "g"]
    assert (
        main(
            [
                "select",
                str(tmp_path / "data.csv"),
                *words,
                "--family",
                family,
                "--seed",
                "1",
                "--format",
                "json",
            ]
        )
        == 0
    )
    printed = json.loads(capsys.readouterr().out)
    assert [row["pip"] for row in printed["inclusion"]] == pytest.approx(
        result.inclusion["pip"].tolist(), abs=0.03
    )
    assert ("probability_of_t" in printed) == (family == "t")


def test_what_a_family_lacks_is_refused_by_name(result):
    model = result.model
    blanks = simulated(model.family).assign(x1=lambda d: d["x1"].mask(d.index < 9))
    for refused, cause in [
        (model.full_model.two_step, r"two_step\(\) needs family='normal'"),
        (model.spike_and_slab, r"spike_and_slab\(\) needs family='normal'"),
        (model.adaptive_lasso, r"adaptive_lasso\(\) needs family='normal'"),
        (lambda: result.predict(natural_scale=True), "natural_scale needs family='normal'"),
        (lambda: build(blanks, xs(1), xs(1), family=model.family), "cannot integrate .* 'x1'"),
    ]:
        with pytest.raises(hb.InputError, match=cause):
            refused()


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
    ("outcome", "selection"), [((35, 43), (40,)), ((35,), (25, 38, 44))], ids=["end", "minor peak"]
)
def test_a_failure_far_out_in_rho_does_not_lose_the_model(outcome, selection):
    active = 1, 2, 3, 4, 5
    model = with_outliers(4487057335208930).submodel(xs(*active, *outcome), xs(*active, *selection))
    truth = bridge_one(model.record, 0.025, None, np.random.default_rng(0))
    assert model.log_marginal() == pytest.approx(truth.log_marginal, abs=0.15)


def test_a_false_peak_near_rho_one_is_corrected():
    model, active = with_outliers(4487057335208930), xs(1, 2, 3, 4, 5)
    model = model.submodel(active, active + xs(6, 41))
    truth = bridge_one(model.record, 0.025, None, np.random.default_rng(0))
    assert model.log_marginal() == pytest.approx(truth.log_marginal, abs=0.15)


@pytest.mark.parametrize("prior", ["imom", "tmom"])
def test_every_t_model_of_a_small_sample_has_a_score(prior):
    data = hb.simulate(n=100, p=6, random_seed=84)
    evidence = hb.HeckmanBVS("y ~ .", "s ~ .", data, family="t", prior=prior).engine.evidence(
        "integrated"
    )
    models = np.random.default_rng(0).random((30, 12)) < 0.7
    assert np.isfinite([evidence.quick_log_marginal(model) for model in models]).all()


def test_the_prevalence_is_corrected():
    data = hb.simulate(
        n=6000, p=2, rho=0.8, beta=[0.5], alpha=[0, 2], family="probit", random_seed=1
    )
    table = build(data, xs(1), xs(2), family="probit").full_model.population_mean()
    truth = special.ndtr(0.5 / math.sqrt(1.25))
    assert (
        table.loc["corrected", "lower"]
        < truth
        < table.loc["corrected", "upper"]
        < table.loc["naive", "lower"]
    )


def test_a_binary_outcome_may_be_coded_as_an_indicator_is():
    data = simulated("probit")

    def score(y, selection="s ~ x4 + x5"):
        return hb.HeckmanBVS(
            "y ~ x4 + x5", selection, data.assign(y=y), family="probit"
        ).full_model.log_marginal()

    expected = score(data["y"])
    assert score(data["y"].map({1: "Yes", 0: "no"})) == expected
    assert score(data["y"].astype("boolean"), "~ x4 + x5") == expected
    assert score(1 - data["y"]) == pytest.approx(expected, abs=1e-3)
    with pytest.raises(hb.InputError, match=r"binary outcome 'y' takes the values .* I\(y == "):
        score(data["y"] + 1)
    with pytest.raises(hb.InputError, match="scale_prior does not apply"):
        build(data, xs(1), xs(1), family="probit", scale_prior="reference")


def test_a_term_that_separates_a_binary_outcome_is_named():
    data = simulated("probit").assign(sure=lambda d: (d["y"] == 1) & (d["x1"] > 1))
    model = build(data, ["sure", "x4"], xs(4, 5), family="probit")
    assert "The outcome term 'sure' separates" in repr(model)
    with pytest.raises(hb.InputError, match=r"The outcome is perfectly predicted .* 'sure'"):
        model.full_model.mle()


@pytest.mark.parametrize("truth", ["normal", "t"])
def test_the_probability_of_t_errors_sums_over_models(truth):
    data = hb.simulate(n=500, p=3, beta=[1, 0.1], alpha=[0.2, 0, 1], family=truth, random_seed=1)
    totals = []
    for family in ("t", "normal"):
        model = hb.HeckmanBVS("y ~ .", "s ~ .", data, family=family, model_prior="uniform")
        totals.append(special.logsumexp(model.search().models["log_marginal"]))
    tails = model.search(method="gibbs", random_seed=1).heavy_tails()
    assert tails.log_bayes_factor == pytest.approx(totals[0] - totals[1], abs=0.03)
    assert (tails.probability > 0.5) == (truth == "t")
