"""The eMOM, iMOM and tMOM priors."""

import math

import numpy as np
import pymc as pm
import pytest
from conftest import REGIONS, build, load, xs
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import pymc_heckbvs as hb
from pymc_heckbvs.compiled.jit import entry_point
from pymc_heckbvs.distributions import non_local
from pymc_heckbvs.evidence.non_local.factors import tilt_coefficient
from pymc_heckbvs.posterior.column_prior import Factor

# Each prior's density for one coefficient, as its authors write it.
DENSITIES = {
    hb.EMOMPrior: lambda x, g: np.exp(math.sqrt(2) - g / x**2) * stats.norm.pdf(x, 0, math.sqrt(g)),
    hb.IMOMPrior: lambda x, g: math.sqrt(g / math.pi) / x**2 * np.exp(-g / x**2),
    hb.TMOMPrior: lambda x, g: stats.f.pdf(x**2 / (3 * g), 3, 3) * np.abs(x) / (3 * g),
}
NAMES = ["emom", "imom", "tmom"]
_tilt = entry_point(tilt_coefficient.py_func)


@given(st.sampled_from(list(DENSITIES)), st.floats(0.02, 0.5), st.floats(0.002, 0.3))
def test_an_effect_is_small_with_probability_epsilon(kind, small, epsilon):
    prior = kind(small, 0.05, epsilon)
    for equation, bound in (("outcome", small), ("selection", special.ndtri(0.55))):
        mass = integrate.quad(DENSITIES[kind], 0, bound, args=(prior.dispersion(equation),))[0]
        assert 2 * mass == pytest.approx(epsilon, rel=1e-6)


@pytest.mark.parametrize("kind", DENSITIES)
@pytest.mark.parametrize("width", [1, 2, 7])
def test_a_terms_density_is_normalised_and_its_draws_follow_it(kind, width):
    prior, radius = kind(), np.geomspace(0.003, 1e3, 4001)
    with pm.Model():
        theta = non_local("theta", prior, "outcome", ["a"] * width, shape=width)
    density = np.exp(pm.logp(theta, radius[:, None] * np.eye(width)[0]).eval())
    if width == 1:
        assert density == pytest.approx(
            DENSITIES[kind](radius, prior.dispersion("outcome")), rel=1e-6
        )
    sphere = 2 * math.pi ** (width / 2) / math.gamma(width / 2) * radius**width
    below = integrate.cumulative_trapezoid(density * sphere, np.log(radius), initial=0)
    assert below[-1] == pytest.approx(1, abs=1e-3)
    lengths = np.linalg.norm(pm.draw(theta, 1000, random_seed=1), axis=1)
    assert stats.kstest(lengths, lambda r: np.interp(r, radius, below)).pvalue > 0.001


@pytest.mark.parametrize("kind", [hb.EMOMPrior, hb.IMOMPrior])
@pytest.mark.parametrize("sd", [0.003, 0.03, 0.1, 0.15, 0.2])
def test_a_tilted_normal_against_quadrature(kind, sd):
    prior = kind()
    g = prior.dispersion("outcome")
    variance = prior.normal_variance(g, 1)
    for mean in [0, -0.7 * sd, 2 * sd, -4 * sd, 0.3, -1.5]:
        x = np.linspace(min(mean, 0) - 0.1 - 9 * sd, max(mean, 0) + 0.1 + 9 * sd, 200_000) + 1e-9
        with np.errstate(divide="ignore"):
            log_f = np.log(DENSITIES[kind](x, g)) - stats.norm.logpdf(x, 0, math.sqrt(variance))
        log_f += stats.norm.logpdf(x, mean, sd) + math.log(x[1] - x[0])
        log_mass, slope, bend = _tilt(Factor.of(prior), g, float(mean), sd**2)
        assert log_mass + prior.log_constant(g, 1) == pytest.approx(
            special.logsumexp(log_f), abs=0.01
        )
        weights = special.softmax(log_f)
        spread = math.sqrt(weights @ (x - weights @ x) ** 2)
        assert mean + slope * sd**2 == pytest.approx(weights @ x, abs=0.02 * spread)
        assert sd * math.sqrt(1 + bend * sd**2) == pytest.approx(spread, rel=0.02)


@pytest.mark.parametrize("prior", NAMES)
def test_marginals_against_bridge_sampling_with_a_factor_and_weak_terms(prior):
    model = build(
        REGIONS, ["region", *xs(1, 2, 4, 5)], ["region", *xs(1, 4, 5)], prior=prior
    ).full_model
    fit = model.sample(prior="search", log_likelihood=False, random_seed=1)
    estimate = hb.bridge_sample(model.to_pymc("search"), fit, random_seed=1)
    assert model.log_marginal() == pytest.approx(estimate.log_marginal, abs=0.15)


@pytest.mark.parametrize("prior", NAMES)
def test_searches_are_confirmed_and_saved(prior, tmp_path):
    result = hb.HeckmanBVS(
        "y ~ .", "s ~ .", load("simulated_a.csv"), **hb.PAPER | {"prior": prior}
    ).search(random_seed=1)
    assert result.audit(2).status == "confirmed"
    if prior != "emom":  # whose tails are the MOM prior's, which gives it 0.60
        assert result.inclusion.loc[("selection", "x6"), "pip"] < 0.4
    assert f"{prior}, epsilon=0.1" in result.sensitivity([0.1], []).inclusion
    result.save(tmp_path / "saved.nc")
    assert repr(hb.load(tmp_path / "saved.nc")) == repr(result)


def test_blanks_are_integrated_out_under_another_prior(data):
    holed = data.assign(x1=data["x1"].mask(data.index < 3))
    whole, blank = (
        hb.HeckmanBVS("y ~ .", "s ~ .", table, prior="imom").search(tolerance=0.04, random_seed=1)
        for table in (data, holed)
    )
    assert (whole.inclusion["pip"] - blank.inclusion["pip"]).abs().max() < 0.15


@pytest.mark.parametrize("prior", NAMES)
def test_linear_models_refuse_them_by_name(data, prior):
    with pytest.raises(hb.InputError, match="MOM prior is for Heckman models"):
        hb.LinearBVS("y ~ x1", data, prior=prior)
