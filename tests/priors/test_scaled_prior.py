"""The default prior on a Heckman model's coefficients."""

import math

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from conftest import REGIONS, build, xs
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import pymc_heckbvs as hb
from pymc_heckbvs.checks.audit import bridge_one
from pymc_heckbvs.compiled.jit import entry_point
from pymc_heckbvs.design.information import Information
from pymc_heckbvs.distributions import non_local
from pymc_heckbvs.evidence.non_local.factor_means import absorb_factor, absorb_tails
from pymc_heckbvs.evidence.non_local.factors import without_factor
from pymc_heckbvs.posterior.column_prior import Factor
from validation.prior_designs import strong_neighbours, with_factor

PRIOR = hb.ScaledPrior()
_without_factor = entry_point(without_factor.py_func)


@entry_point
def absorb(mean, covariance, factor, g, work):
    term = 0, len(mean)
    log_mass = absorb_tails(mean, covariance, len(mean), term, factor, g, work)
    return log_mass + absorb_factor(mean, covariance, len(mean), term, factor, g, work)


def absorbed(prior, g, mean, covariance):
    """Return the log of the prior's mean over its normal part, and the moments after it."""
    mean, covariance, width = mean.copy(), covariance.copy(), len(mean)
    log_mass = absorb(mean, covariance, Factor.of(prior), g, np.empty((width + 2, width)))
    return log_mass + prior.log_constant(g, width), mean, np.diag(covariance)


def standalone(equation, width, information):
    with pm.Model():
        return non_local("theta", PRIOR, equation, ["a"] * width, information, shape=width)


def log_sphere(width, radius):
    """The volume for each unit of the log radius."""
    return math.log(2) - math.lgamma(width / 2) + width * np.log(math.sqrt(math.pi) * radius)


@pytest.mark.parametrize("width", [1, 2, 7, 200])
@pytest.mark.parametrize("information", [30, 1e6])
def test_a_terms_total_effect_is_small_with_probability_epsilon_at_any_width(width, information):
    small = max(0.1, (2 if width == 1 else 3) * width**0.25 / math.sqrt(information))
    radius = np.geomspace(1e-3, 1e3, 8001) * small
    theta = standalone("outcome", width, Information(information))
    log_density = pm.logp(theta, radius[:, None] * np.eye(width)[0]).eval()
    density = np.exp(log_density + log_sphere(width, radius))
    below = integrate.cumulative_trapezoid(density, np.log(radius), initial=0)
    assert below[[4000, -1]] == pytest.approx([PRIOR.epsilon, 1], rel=1e-3)
    lengths = np.linalg.norm(pm.draw(theta, 1000, random_seed=1), axis=1)
    assert stats.kstest(lengths, lambda r: np.interp(r, radius, below)).pvalue > 0.001


@pytest.mark.parametrize("width", [1, 2, 7, 200])
@pytest.mark.parametrize("information", [3, 1e6])
def test_a_probit_equation_has_that_density_times_a_normal_and_normalised(width, information):
    radius = np.geomspace(1e-4, 50, 8001)
    plain, cut_off = (
        pm.logp(theta, radius[:, None] * np.eye(width)[0]).eval()
        for is_probit in (False, True)
        for theta in [standalone("selection", width, Information(information, is_probit))]
    )
    expected = plain - width * radius**2 / 8
    mass = integrate.trapezoid(np.exp(expected + log_sphere(width, radius)), np.log(radius))
    np.testing.assert_allclose(cut_off, expected - math.log(mass), atol=1e-4)


@given(st.floats(-30, 30), st.floats(-3, 1))
def test_the_square_can_be_taken_back_out_of_a_normal(t, log_sd):
    variance, mean = 100.0**log_sd, t * 10.0**log_sd
    nodes, weights = np.polynomial.hermite_e.hermegauss(3)  # exact up to the fifth power
    second, third, fourth = (weights @ (mean + 10.0**log_sd * nodes) ** k for k in (2, 3, 4))
    found = _without_factor(third / second, fourth / second - (third / second) ** 2)
    assert found == pytest.approx((mean, variance), rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("g", [0.01, 0.06, 0.8])
@pytest.mark.parametrize("sd", [0.003, 0.03, 0.2, 0.6])
@pytest.mark.parametrize("prior", [PRIOR, hb.TMOMPrior()], ids=["scaled", "tmom"])
def test_one_coefficient_against_quadrature(prior, g, sd):
    for mean in [0, -0.7 * sd, 2 * sd, -4 * sd, 0.3, -1.5]:
        x = mean + sd * np.linspace(-25, 25, 200_000)
        log_f = stats.f.logpdf(x**2 / (3 * g), 3, 3) + np.log(np.abs(x) / (3 * g))
        log_f += stats.norm.logpdf(x, mean, sd) - stats.norm.logpdf(x) + math.log(x[1] - x[0])
        log_mass, (centre,), (variance,) = absorbed(
            prior, g, np.full(1, mean, float), np.eye(1) * sd**2
        )
        weights = special.softmax(log_f)
        spread = math.sqrt(weights @ (x - weights @ x) ** 2)
        assert log_mass == pytest.approx(special.logsumexp(log_f), abs=0.002)
        assert (centre, math.sqrt(variance)) == pytest.approx(
            (weights @ x, spread), abs=0.01 * spread
        )


@given(st.sampled_from([2, 3, 9, 60]), st.floats(0, 1.5), st.floats(-3, 0.5), st.integers(0, 99))
def test_a_wide_term_against_quadrature_over_its_variance(width, unevenness, log_size, seed):
    rng, g = np.random.default_rng(seed), PRIOR.term_density("outcome", width, Information(1000))[0]
    axes = stats.ortho_group.rvs(width, random_state=rng)
    information = 1000 * rng.lognormal(0, unevenness, width)
    estimate = rng.normal(0, np.sqrt(1 / information + 100**log_size / width))
    v = g * np.geomspace(1e-3, 1e6, 4000)[:, None]

    def log_likelihood(v):
        return stats.norm.logpdf(estimate, 0, np.sqrt(1 / information + v)).sum(axis=-1)

    log_prior = stats.invgamma.logpdf(v[:, 0], 1.5, scale=1.5 * g) + np.log(
        v[:, 0] * np.log(v[1] / v[0])
    )
    log_f = log_prior + log_likelihood(v) - log_likelihood(1 / width)
    variance = 1 / (information + width)
    log_mass, mean, _ = absorbed(
        PRIOR, g, axes @ (variance * information * estimate), axes * variance @ axes.T
    )
    assert log_mass == pytest.approx(special.logsumexp(log_f), abs=0.003)
    exact = special.softmax(log_f) @ (estimate * v / (v + 1 / information))
    assert np.abs((axes.T @ mean - exact) / np.sqrt(variance)).max() < 0.25


@pytest.mark.parametrize(
    "data",
    [with_factor(4, 0.4, 1, n=200), with_factor(25, 0.25, 1, n=1200, unevenness=0.7)],
    ids=["4 levels", "25 uneven levels"],
)
def test_marginals_with_a_factor_in_both_equations_against_bridge_sampling(data):
    model = hb.HeckmanBVS("y ~ x1 + x2 + g", "s ~ x1 + x3 + g", data).full_model
    truth = bridge_one(model.record, 0.012, None, np.random.default_rng(1))
    assert model.log_marginal() == pytest.approx(truth.log_marginal, abs=0.05)


def test_the_pymc_model_has_the_same_marginal():
    model = build(REGIONS, ["region", *xs(1, 2, 4, 5)], ["region", *xs(1, 4, 5)]).full_model
    fit = model.sample(prior="search", log_likelihood=False, random_seed=1)
    estimate = hb.bridge_sample(model.to_pymc("search"), fit, random_seed=1)
    assert model.log_marginal() == pytest.approx(estimate.log_marginal, abs=0.05 + 2 * estimate.se)


@pytest.mark.parametrize("size", [5, 10])
def test_an_idle_neighbour_of_strong_effects_stays_out(size):
    medians = [
        hb.HeckmanBVS("y ~ .", "s ~ .", strong_neighbours(size, seed))
        .search(random_seed=1)
        .median_model
        for seed in range(10)
    ]
    assert all({"x1", "x3"} <= set(median.outcome) for median in medians)
    assert sum("x2" in median.outcome for median in medians) <= 1


def test_a_small_sample_keeps_few_idle_terms():
    idle = []
    for seed in range(6):
        model = hb.HeckmanBVS("y ~ .", "s ~ .", hb.simulate(n=80, random_seed=seed))
        median = model.search(tolerance=0.03, random_seed=1).median_model
        idle += [term for term in median.outcome + median.selection if int(term[1:]) > 5]
    assert len(idle) <= 6


def test_a_score_ends_however_noisy_its_nodes():
    """Five selection terms separate these rows, and moments can match in more than one way."""
    model = hb.HeckmanBVS("y ~ .", "s ~ .", hb.simulate(n=50, random_seed=8))
    terms = xs(1, 2, 3, 5, 7, 8, 9), xs(1, 3, 4, 5, 6, 8)
    assert not math.isinf(
        model.engine.evidence().quick_log_marginal(model.submodel(*terms).record.mask)
    )


@pytest.mark.parametrize("levels", [10, 60])
def test_a_wide_factor_is_kept_where_it_acts_and_nowhere_else(levels):
    data = with_factor(levels, 0.25, 2)
    result = hb.HeckmanBVS("y ~ .", "s ~ .", data).search(random_seed=1)
    pip = result.inclusion["pip"]
    assert pip["outcome", "g"] > 0.99
    assert pip["selection", "g"] < 0.5
    recoded = data.assign(g=pd.Categorical(data["g"], sorted(set(data["g"]), reverse=True)))
    same = hb.HeckmanBVS("y ~ .", "s ~ .", recoded).full_model.log_marginal()
    assert same == pytest.approx(result.model.full_model.log_marginal(), abs=1e-4)


def test_the_papers_recipe_is_by_name_and_cannot_be_changed(data):
    paper, default = (hb.HeckmanBVS("y ~ .", "s ~ .", data, **x).priors for x in (hb.PAPER, {}))
    assert (paper.coefficients, paper.models) == (hb.MOMPrior(), hb.BetaBinomial())
    assert (default.coefficients, default.models) == (hb.ScaledPrior(), hb.PairedModels())
    with pytest.raises(TypeError):
        hb.PAPER["prior"] = "g"


def test_sensitivity_sets_the_default_beside_the_paper_and_a_local_prior(data):
    result, paper = (
        build(data, xs(1, 4, 6), xs(1, 5, 6), **options).search() for options in ({}, hb.PAPER)
    )
    table = result.sensitivity(epsilon=[]).inclusion
    assert list(table) == [f"scaled, epsilon={PRIOR.epsilon}", "paper", "g"]
    np.testing.assert_allclose(table["paper"], paper.inclusion["pip"])
