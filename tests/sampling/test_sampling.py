import json

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from conftest import REFERENCE, build, is_compiled_once, load, reference_model, xs
from formulaic import model_matrix
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import pymc_heckbvs as hb
from pymc_heckbvs.checks.bridge import bridge
from pymc_heckbvs.posterior import by_row
from pymc_heckbvs.sampling import nuts, transport
from validation import importance_sampling
from validation.hard_cases import posterior_of

MARGINALS = json.loads((REFERENCE / "marginals.json").read_text())
OUTCOME, SELECTION = "I(100 * x1 + 2000) + group * x4 + x5", "group + np.exp(x3) + x4 + x5"


def sampler_of(submodel, prior):
    return nuts.Sampler(submodel.record.under(prior).problem, nuts.Options())


@pytest.fixture(scope="module")
def frame():
    data = hb.simulate(n=400, random_seed=3)
    return data.assign(y=50 * data["y"] + 900, group=np.array(list("abc"))[np.arange(400) % 3])


@pytest.fixture(scope="module")
def submodel(frame):
    return build(frame, [OUTCOME], [SELECTION]).full_model


@pytest.fixture(scope="module")
def idata(submodel):
    return submodel.sample(random_seed=1)


def test_coefficients_are_in_the_users_units_and_give_the_log_likelihood(frame, idata):
    draw = idata["posterior"].isel(chain=1, draw=7)
    mu, index = (
        model_matrix(formula, frame)[draw[dim].values].to_numpy() @ draw[name].values
        for formula, name, dim in [
            (OUTCOME, "beta", "outcome_column"),
            (SELECTION, "alpha", "selection_column"),
        ]
    )
    y, sigma, rho = frame["y"].to_numpy(), float(draw["sigma"]), float(draw["rho"])
    seen = stats.norm.logpdf(y, mu, sigma) + special.log_ndtr(
        (index + rho * (y - mu) / sigma) / np.sqrt(1 - rho**2)
    )
    expected = np.where(frame["s"], seen, special.log_ndtr(-index))
    assert idata["log_likelihood"]["y"].values[1, 7] == pytest.approx(expected)
    np.testing.assert_array_equal(idata["observed_data"]["y"], y)


def test_the_pymc_model_has_the_same_variables(submodel, idata):
    model, few = submodel.to_pymc(), idata.isel(draw=slice(5))
    again = pm.compute_deterministics(few["posterior"].to_dataset(), model=model, progressbar=False)
    for name in ("beta", "alpha"):
        assert again[name].coords.equals(few["posterior"][name].coords)
        np.testing.assert_allclose(again[name], few["posterior"][name])
    rows = pm.compute_log_likelihood(
        few, model=model, extend_inferencedata=False, progressbar=False
    )
    np.testing.assert_allclose(rows["y"], few["log_likelihood"]["y"])


def test_draws_agree_with_pymcs_own_sampler(submodel, idata):
    theirs = pm.sample(model=submodel.to_pymc(), chains=4, random_seed=1, progressbar=False)
    one, other = (
        az.summary(x, var_names=["beta", "alpha", "sigma", "rho"], round_to="none")
        for x in (idata, theirs)
    )
    for moment in ("mean", "sd"):
        error = np.hypot(one[f"mcse_{moment}"], other[f"mcse_{moment}"])
        assert (abs(one[moment] - other[moment]) < 4 * error).all()


@pytest.mark.parametrize(
    ("prior", "options"),
    [
        ("weak", {}),
        ("paper", {}),
        ("search", {"scale_prior": hb.GammaScale(2, 3), "rho_prior": hb.BetaCorrelation(2, 0.7)}),
        ("search", {"prior": hb.GPrior(0.5, 2.0), "scale_prior": "reference"}),
    ],
)
def test_the_compiled_density_is_the_pymc_models(frame, prior, options):
    submodel = build(frame, [OUTCOME], [SELECTION], **options).full_model
    model, sampler = (
        submodel.to_pymc(prior),
        sampler_of(submodel, prior),
    )
    ours = sampler.run(1000, np.random.default_rng(0))
    compiled = bridge(ours.positions, sampler.log_density, np.random.default_rng(0))
    through_pymc = hb.bridge_sample(
        model, submodel.sample(prior=prior, random_seed=1), random_seed=1
    )
    tolerance = 3 * np.hypot(compiled.se, through_pymc.se)
    assert compiled.log_marginal == pytest.approx(through_pymc.log_marginal, abs=tolerance)
    assert tolerance < 0.1


@pytest.fixture(scope="module")
def sampler(submodel):
    return sampler_of(submodel, "search")


@given(st.integers(0, 10_000))
def test_the_gradient_matches_differences(sampler, seed):
    rng = np.random.default_rng(seed)
    position, direction = rng.normal(size=(2, sampler.size))
    function = sampler._gradient_function()
    up, down = (function(position + step * direction)[0] for step in (1e-6, -1e-6))
    assert function(position)[1] @ direction == pytest.approx((up - down) / 2e-6, abs=1e-4)


@pytest.mark.parametrize(
    "case",
    [c for c in MARGINALS if c["data"] == "mroz.csv" and len(c["outcome"]) != 2]
    + [c for c in MARGINALS if c["data"] == "simulated_b.csv" and len(c["outcome"]) in (0, 6)],
    ids=lambda case: f"{case['data']}-{case['prior']}",
)
def test_the_search_priors_posterior_matches_the_references(case):
    submodel = reference_model(case).full_model
    idata = submodel.sample(prior="search", random_seed=1)
    estimate = hb.bridge_sample(submodel.to_pymc("search"), idata, random_seed=1)
    assert estimate.log_marginal == pytest.approx(case["log_marginal"], abs=3 * estimate.se + 0.02)
    error = float(az.mcse(idata, var_names="rho")["rho"])
    assert float(idata["posterior"]["rho"].mean()) == pytest.approx(
        case["rho_mean"], abs=4 * error + 0.002
    )


@pytest.mark.parametrize(("rho", "spurious"), [(0.9, 2), (0.99, 0)])
def test_the_transport_puts_no_mass_beyond_the_walls_of_a_large_sample(rho, spurious):
    for replicate in range(2):
        rng = np.random.default_rng([5000, round(100 * rho), spurious, replicate])
        terms = xs(*range(1, 6 + spurious // 2))
        submodel = build(
            hb.simulate(n=5000, p=11, rho=rho, random_seed=rng), terms, terms
        ).full_model
        guide = sampler_of(submodel, "search").exact.transport
        assert np.interp(5.0, guide.z, guide.above) < 1e-4


def test_every_chain_finds_mrozs_higher_maximum():
    case = next(c for c in MARGINALS if c["data"] == "mroz.csv" and len(c["outcome"]) == 4)
    idata = reference_model(case).full_model.sample(random_seed=1)
    assert idata["posterior"]["rho"].min() > 0.9
    assert idata["log_likelihood"]["y"].sum("row").max() == pytest.approx(-1479.654 - 1.5, abs=1.5)


def test_chains_cross_between_two_modes_of_rho():
    data = load("simulated_b.csv")
    rho = build(data, [], []).full_model.sample(prior="search", random_seed=1)["posterior"]["rho"]
    # With intercepts alone, the posterior of rho has a mode on each side of zero.
    assert ((rho > 0).astype(int).diff("draw") != 0).sum("draw").min() > 100


def test_both_signs_of_a_weak_coefficient_get_their_share():
    data = hb.simulate(n=300, random_seed=5)
    outcome, selection = xs(4, 5, 9), xs(4, 5)
    model = build(data, outcome, selection, **hb.PAPER).full_model
    idata = model.sample(4000, prior="search", random_seed=1)
    positive = (idata["posterior"]["beta"].sel(outcome_column="x9") > 0).astype(float)

    whole, half = (posterior_of(data, outcome, selection, "mom") for _ in range(2))
    half.log_density = lambda draws, z, with_factors=True: np.where(
        with_factors & (draws[:, -2] < 0), -np.inf, whole.log_density(draws, z, with_factors)
    )
    masses = [importance_sampling.log_marginal(p).log_marginal for p in (half, whole)]
    share = np.exp(masses[0] - masses[1])
    assert 0.1 < share < 0.9
    assert float(positive.mean()) == pytest.approx(share, abs=0.03)


def test_predictive_draws_cover_the_unselected_rows_too(frame, submodel, idata):
    model = submodel.to_pymc()
    few = idata.isel(draw=slice(250))
    y = pm.sample_posterior_predictive(few, model, random_seed=1, progressbar=False)[
        "posterior_predictive"
    ]["y"]
    assert float(y.notnull().mean()) == pytest.approx(frame["s"].mean(), abs=0.02)
    beta = few["posterior"]["beta"].mean(["chain", "draw"]).to_pandas()
    mu = model_matrix(OUTCOME, frame)[beta.index] @ beta
    often = (frame["s"] == 0) & (y.notnull().mean(["chain", "draw"]).values > 0.3)
    assert np.corrcoef(y.mean(["chain", "draw"])[often.values], mu[often])[0, 1] > 0.95
    assert pm.sample_prior_predictive(50, model, random_seed=1)["prior"]["rho"].std() > 0.3


@pytest.mark.parametrize("change", [{"x1": np.nan}, {"code": 9}, {"group": "new"}, {"x2": -9.0}])
def test_an_unselected_row_that_cannot_be_coded_stops_only_predictions(frame, change):
    data = frame.assign(code=np.arange(400) % 2)
    data.loc[data["s"].idxmin(), list(change)] = list(change.values())
    model = build(data, ["x1 + C(code) + group + np.log(x2 + 8)"], xs(5)).full_model.to_pymc()
    mu = model["y"].owner.op.dist_params(model["y"].owner)[0]
    assert np.isnan(pm.draw(mu, mode="FAST_COMPILE")[data["s"].idxmin()])
    assert np.isfinite(model.compile_dlogp(mode="FAST_COMPILE")(model.initial_point())).all()


def test_a_seed_repeats_on_any_number_of_cores(submodel, monkeypatch):
    monkeypatch.setattr(nuts, "_WORTH_THREADS", 0)
    one, two = (submodel.sample(20, cores=cores, random_seed=4)["posterior"] for cores in (1, 2))
    assert one.equals(two)
    assert one.sizes["draw"] == 20


def test_one_compilation_serves_all_models(submodel, data):
    submodel.sample(10, prior="search")
    build(data, [], xs(1), prior="g").full_model.sample(10)
    assert all(map(is_compiled_once, (transport.evaluate, by_row._fill)))


def test_chains_that_never_converge_are_reported(submodel, monkeypatch):
    monkeypatch.setattr(nuts, "LEAST_ESS_PER_CHAIN", 10**6)
    monkeypatch.setattr(nuts, "LONGEST_CHAIN", 1000)
    with pytest.warns(hb.SamplingWarning, match="effective sample size"):
        submodel.sample(random_seed=1)


def test_bad_requests_are_refused(submodel, data):
    for options, cause in [
        ({"prior": "mom"}, "prior must be one of"),
        ({"draws": 0}, "draws must be"),
        ({"chains": 1}, "chains must be"),
        ({"random_seed": -1}, "random_seed must be"),
        ({"draws": 10**6}, "log_likelihood=False"),
    ]:
        with pytest.raises(hb.InputError, match=cause):
            submodel.sample(**options)
    with pytest.raises(hb.InputError, match="'x1', 'twin' are collinear"):
        build(data.assign(twin=2 * data["x1"]), ["x1", "twin"], []).full_model.to_pymc()


def test_section_7_2(rand_result):
    result = rand_result
    median = result.median_model
    without = result.model.submodel(set(median.outcome) - {"xage"}, median.selection)
    fit = without.sample(prior="paper", random_seed=1)
    table = hb.compare({"with": result, "without": fit}, random_seed=1)
    assert table["elpd"].to_dict() == pytest.approx(
        {"with": -10211.9, "without": -10213.9}, abs=1.5
    )
    assert table.loc["without", "dse"] == pytest.approx(2.8, abs=0.1)
    assert table["high_pareto_k"].tolist() == [0, 0]
    assert az.summary(fit, round_to="none")["r_hat"].max() < 1.01


@pytest.mark.parametrize("outlier", [0, 40])
@pytest.mark.filterwarnings("ignore:.*Pareto")
def test_compare_gives_the_numbers_of_arviz(data, outlier):
    model = build(
        data.assign(y=data["y"] + outlier * (data.index == data["s"].idxmax())), xs(4, 5), xs(5)
    )
    fits = {"all": model.full_model, "one": model.submodel(xs(4), xs(5))}
    fits = {name: fit.sample(300, random_seed=1) for name, fit in fits.items()}
    ours, theirs = hb.compare(fits), az.compare(fits, round_to="none")
    pd.testing.assert_frame_equal(ours[theirs.columns], theirs, atol=1e-6)
    k = az.loo(fits["all"], pointwise=True).pareto_k
    assert ours.loc["all", "max_pareto_k"] == pytest.approx(float(k.max()))


def test_compare_shows_rows_that_loo_cannot_handle(data):
    spoilt = data.copy()
    spoilt.loc[data["s"].idxmax(), "y"] += 40
    model = build(spoilt, xs(4, 5), xs(5))
    with pytest.warns(UserWarning, match="Pareto"):
        table = hb.compare({"all": model.full_model, "none": model.submodel()}, random_seed=1)
    assert (table["high_pareto_k"] >= 1).all()
    assert (table["max_pareto_k"] > 0.7).all()


def test_compare_refuses_other_rows(frame, submodel, idata):
    def other(data):
        return build(data, xs(1), xs(1)).submodel()

    for fit, cause in [
        (other(frame.iloc[1:]), "400 and 399 rows"),
        (other(frame.iloc[::-1]), "the outcome in row"),
        (other(frame.assign(y=np.log(frame["y"]))), "the outcome in row"),
        (submodel.sample(10, log_likelihood=False), "needs a log_likelihood group"),
        (pd.DataFrame(), "not a DataFrame"),
    ]:
        with pytest.raises(hb.InputError, match=cause):
            hb.compare({"one": idata, "other": fit})
    with pytest.raises(hb.InputError, match="two or more"):
        hb.compare([idata, idata])
