import json

import numpy as np
import pytest
from conftest import REFERENCE, build, load, reference_model, xs
from scipy import optimize, stats

import pymc_heckbvs as hb
from pymc_heckbvs.evidence.importance.proposal import Proposal
from validation import importance_sampling
from validation.hard_cases import DESIGNS, posterior_of

MARGINALS = json.loads((REFERENCE / "marginals.json").read_text())
ACTIVE = xs(1, 2, 3, 4, 5)


@pytest.mark.parametrize("case", MARGINALS, ids=lambda case: f"{case['data']}-{case['prior']}")
def test_reference_marginals(case):
    model = reference_model(case)
    tolerance = 0.15 if case["data"] == "mroz.csv" else 0.05
    assert model.full_model.log_marginal() == pytest.approx(case["log_marginal"], abs=tolerance)


def test_the_importance_sampler_itself_matches_a_reference():
    case = next(case for case in MARGINALS if case["data"] == "simulated_b.csv")
    posterior = posterior_of(load(case["data"]), case["outcome"], case["selection"], case["prior"])
    estimate = importance_sampling.log_marginal(posterior, draws=20_000)
    assert estimate.log_marginal == pytest.approx(case["log_marginal"], abs=0.02)
    assert estimate.rho_mean == pytest.approx(case["rho_mean"], abs=0.005)


@pytest.mark.parametrize("prior", ["mom", "g"])
@pytest.mark.parametrize(
    "design", ["rho = 0", "rho = 0.99", "rho = -0.999", "negative effects", "log-normal", "Cauchy"]
)
def test_small_hard_samples_against_long_simulations(design, prior):
    data, outcome, selection = DESIGNS[design](0), [*ACTIVE, "x8"], [*ACTIVE, "x7"]
    model = build(data, outcome, selection, prior=prior).full_model
    if (design, prior) == ("log-normal", "mom"):  # weights of infinite variance fall 0.07 short
        draws = model.sample(draws=10_000, prior="search", random_seed=0)
        truth = hb.bridge_sample(model.to_pymc("search"), draws, random_seed=0)
    else:
        posterior = posterior_of(data, outcome, selection, prior)
        truth = importance_sampling.log_marginal(posterior, draws=800_000)
    assert truth.se < 0.02
    assert model.log_marginal() == pytest.approx(truth.log_marginal, abs=0.05)


def test_a_factor_has_one_moment_factor(data):
    level = np.digitize(data["x1"] + data["x6"], [-1, 0, 1])
    dummies = np.eye(4)[level][:, 1:]
    selected = data["s"].to_numpy(bool)

    def orthonormal_on(rows):
        return dummies @ np.linalg.inv(np.linalg.cholesky(np.cov(dummies[rows].T))).T

    x4, x5 = data["x4"].to_numpy(), data["x5"].to_numpy()
    posterior = importance_sampling.Posterior(
        data["y"].to_numpy(),
        selected,
        [x5, orthonormal_on(selected)],
        [x4, orthonormal_on(slice(None))],
        "mom",
    )
    model = build(data.assign(level=level), ["x5", "C(level)"], ["x4", "C(level)"], **hb.PAPER)
    assert model.full_model.log_marginal() == pytest.approx(
        importance_sampling.log_marginal(posterior).log_marginal, abs=0.05
    )


@pytest.mark.parametrize("scale_prior", ["reference", hb.GammaScale(3, 0.5)], ids=str)
def test_other_priors_on_the_scale_and_correlation(data, scale_prior):
    posterior = posterior_of(data, xs(4, 5), xs(3, 5), "g")
    default = posterior.log_density

    def log_density(draws, z, with_factors=True):
        tau, share = np.exp(draws[:, -1]), (np.tanh(z) + 1) / 2
        scale = -np.log(tau) if scale_prior == "reference" else stats.gamma.logpdf(tau, 3, scale=2)
        correlation = stats.beta.logpdf(share, 4, 2) - stats.beta.logpdf(share, 0.5, 0.5)
        return default(draws, z, with_factors) + scale + tau + correlation

    posterior.log_density = log_density
    model = build(
        data,
        xs(4, 5),
        xs(3, 5),
        prior="g",
        scale_prior=scale_prior,
        rho_prior=hb.BetaCorrelation(4, 2),
    )
    assert model.full_model.log_marginal() == pytest.approx(
        importance_sampling.log_marginal(posterior).log_marginal, abs=0.02
    )


@pytest.mark.parametrize("prior", ["mom", "g"])
def test_single_mode_is_laplace_at_the_mode_scipy_finds(prior):
    data = load("simulated_b.csv")
    posterior = posterior_of(data, xs(2, 3, 4, 5), ACTIVE, prior)

    def loss(point):
        return -posterior.log_density(point[None, :-1], point[-1])[0]

    mode = optimize.minimize(loss, np.r_[np.full(posterior.size, 0.5), -0.5]).x
    curvature = importance_sampling.hessian(loss, mode)
    expected = -loss(mode) + (len(mode) * np.log(2 * np.pi) - np.linalg.slogdet(curvature)[1]) / 2
    submodel = build(data, ACTIVE, ACTIVE, prior=prior).submodel(xs(2, 3, 4, 5), ACTIVE)
    assert submodel.log_marginal("laplace") == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("marginal", ["integrated", "laplace"])
def test_a_score_does_not_depend_on_the_search_that_met_it(data, marginal):
    result = build(data, xs(*range(1, 7)), xs(*range(1, 7))).search(
        marginal=marginal, random_seed=0
    )
    fresh = build(data, xs(*range(1, 7)), xs(*range(1, 7)))
    for row in result.top_models(8).itertuples():
        assert fresh.submodel(row.outcome, row.selection).log_marginal(marginal) == row.log_marginal


def test_singular_models_have_no_mass(data):
    model = build(data.assign(total=data["x1"] + data["x2"]), [*xs(1, 2), "total"], xs(5))
    assert model.full_model.log_marginal() == model.full_model.log_marginal("laplace") == -np.inf
    assert np.isfinite(model.submodel(["x1", "total"], ["x5"]).log_marginal())


@pytest.mark.filterwarnings("ignore:The posterior is far from normal")
@pytest.mark.parametrize("design", DESIGNS)
def test_random_models_can_all_be_scored(design):
    model, rng = hb.HeckmanBVS("y ~ .", "s ~ .", DESIGNS[design](1)), np.random.default_rng(0)
    for _ in range(15):
        outcome, selection = (
            rng.choice(xs(*range(1, 11)), rng.integers(11), replace=False) for _ in range(2)
        )
        assert np.isfinite(model.submodel(outcome, selection).log_marginal())


@pytest.mark.parametrize("design", ["separation", "rare dummy"])
def test_a_weak_term_that_separates_the_selected(design):
    data, outcome, selection = DESIGNS[design](0), xs(3, 4), xs(3, 4, 5)
    truth = importance_sampling.log_marginal(posterior_of(data, outcome, selection, "mom"))
    value = build(data, outcome, selection, **hb.PAPER).full_model.log_marginal()
    assert value == pytest.approx(truth.log_marginal, abs=0.05)


def test_the_notched_proposal_has_the_density_it_reports():
    scale = np.array([[1.0, 0.6, -0.3], [0.6, 2.0, 0.4], [-0.3, 0.4, 0.5]])
    proposal = Proposal(np.array([0.2, -2.0, 1.0]), scale, np.array([True, True, False]))
    points, log_density = proposal.draw(200_000, np.random.default_rng(0))
    normal = stats.multivariate_normal([0, -1, 1], scale / 2)
    weights = np.exp(normal.logpdf(points) - log_density) * points[:, :2].prod(axis=1) ** 2
    exact = 0.5 * (1 + 1) + 2 * 0.3**2  # E[x²y²], by Isserlis' theorem
    assert weights.mean() == pytest.approx(exact, abs=4 * stats.sem(weights))
    assert stats.sem(weights) < 0.01


@pytest.mark.parametrize(
    ("outcome", "selection"), [(xs(2), [*ACTIVE, "x7", "x8"]), (xs(1, 2, 3), [*ACTIVE, "x6", "x9"])]
)
def test_a_spurious_peak_at_the_bound_of_rho_gets_no_mass(outcome, selection):
    data = DESIGNS["Cauchy"](200)
    truth = importance_sampling.log_marginal(posterior_of(data, outcome, selection, "mom"))
    model = hb.HeckmanBVS("y ~ .", "s ~ .", data, **hb.PAPER)
    value = model.submodel(outcome, selection).log_marginal()
    assert value == pytest.approx(truth.log_marginal, abs=0.05 + 3 * truth.se)
