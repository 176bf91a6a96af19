"""The graphs, their derivatives and the special functions, as compiled code runs them."""

import math

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from pymc_heckbvs.compiled.derivatives import with_derivatives
from pymc_heckbvs.compiled.lanes import WIDTH, as_lanes
from pymc_heckbvs.compiled.special import log_cdf_and_mills
from pymc_heckbvs.evidence.non_local.joint_squares import add_window, flush, new_windows
from pymc_heckbvs.families.normal import density as normal
from pymc_heckbvs.priors.nuisance import (
    BetaCorrelation,
    GammaScale,
    LogNormalScale,
    NormalCorrelation,
)

_selected = with_derivatives("pymc_heckbvs.families.normal.density.selected", variables=3)
_scale = with_derivatives("pymc_heckbvs.priors.densities.scale", variables=1)
_correlation = with_derivatives("pymc_heckbvs.priors.densities.correlation", variables=1)


@numba.njit
def special_functions(points):
    out = np.empty((len(points), 4, WIDTH))
    x, lanes = as_lanes(points), as_lanes(out)
    for i in range(len(x)):
        lanes[i, 0], lanes[i, 1] = log_cdf_and_mills(x[i])
        lanes[i, 2], lanes[i, 3] = math.exp(x[i]), math.log(x[i])
    return out


@numba.njit
def selected(point, uncertainty):
    return _selected(point[0], point[1], point[2], uncertainty[0], uncertainty[1], uncertainty[2])


@numba.njit
def nuisance(tau, z, of_tau, of_z):
    return _scale(tau, 0.0, *of_tau)[0] + _correlation(z, *of_z)[0]


@numba.njit
def exact_moment(mean, covariance):
    windows, total = new_windows(), 0.0
    for _ in range(5):  # more than fit at once, and of two sizes
        total += add_window(windows, mean, covariance, np.arange(len(mean)))
        total += add_window(windows, mean, covariance, np.arange(1))
    return np.exp((total + flush(windows)) / 5) / (mean[0] ** 2 + covariance[0, 0])


def selected_by_scipy(point):
    index, residual, z = point
    return stats.norm.logpdf(residual) + special.log_ndtr(
        np.cosh(z) * index + np.sinh(z) * residual
    )


def test_special_functions_match_scipy_into_the_tails():
    t = np.concatenate([np.linspace(-37, 37, 3960), -np.geomspace(37, 1e8, 40)])
    log_cdf, mills, exp, log = special_functions(t.reshape(-1, WIDTH)).swapaxes(0, 1).reshape(4, -1)
    np.testing.assert_allclose(log_cdf, special.log_ndtr(t), rtol=1e-12)
    np.testing.assert_allclose(
        mills, math.sqrt(2 / math.pi) / special.erfcx(-t / math.sqrt(2)), rtol=1e-12
    )
    np.testing.assert_allclose(exp, np.exp(t), rtol=1e-13, atol=1e-300)
    np.testing.assert_allclose(log[t > 0], np.log(t[t > 0]), atol=1e-14)
    assert np.isnan(log[t < 0]).all()


@given(st.floats(-6, 6), st.floats(-6, 6), st.floats(-2.5, 2.5))
def test_symbolic_derivatives_match_differences_of_scipy(index, residual, z):
    point, steps = np.array([index, residual, z]), 1e-4 * np.eye(3)
    value, gradient, hessian = selected(point, np.zeros(3))
    f = selected_by_scipy
    assert value == pytest.approx(f(point), rel=1e-10)
    for i, a in enumerate(steps):
        assert gradient[i] == pytest.approx(
            (f(point + a) - f(point - a)) / 2e-4, rel=1e-5, abs=1e-6
        )
        for j, b in enumerate(steps[: i + 1]):
            second = (
                f(point + a + b) - f(point + a - b) - f(point - a + b) + f(point - a - b)
            ) / 4e-8
            assert hessian[i][j] == pytest.approx(second, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("z", [-1.5, 0.0, 0.7])
def test_uncertain_density_is_the_average_of_the_density(z):
    mean, covariance = np.array([-0.4, 0.9]), np.array([[0.5, -0.2], [-0.2, 0.3]])
    nodes, weights = special.roots_hermitenorm(150)
    grid = mean[:, None] + np.linalg.cholesky(covariance) @ np.array(
        np.meshgrid(nodes, nodes)
    ).reshape(2, -1)
    average = (
        np.outer(weights, weights).ravel() @ np.exp(selected_by_scipy((*grid, z))) / (2 * np.pi)
    )
    value = selected(np.array([*mean, z]), covariance[np.tril_indices(2)])[0]
    assert value == pytest.approx(np.log(average), abs=1e-9)


def test_graphs_run_in_pytensor_and_their_probabilities_sum_to_one():
    index, residual = pt.dscalars("index", "residual")
    zero, z = pt.constant(0.0), pt.constant(0.8, dtype="float64")
    terms = [normal.selected(index, residual, z, zero, zero, zero), normal.unselected(index, zero)]
    evaluate = pytensor.function([index, residual], terms, mode="FAST_COMPILE")
    seen = integrate.quad(lambda r: np.exp(evaluate(0.3, r)[0]), -10, 10)[0]
    assert seen == pytest.approx(special.ndtr(0.3))
    assert seen + np.exp(evaluate(0.3, 0.0)[1]) == pytest.approx(1)


def test_nuisance_priors_match_scipy():
    tau, z = 1.7, -0.6

    def ours(scale, rho):
        constant = scale.log_constant + rho.log_constant
        return nuisance(tau, z, scale.hyperparameters, rho.hyperparameters) + constant

    gamma = stats.gamma.logpdf(tau, 2.5, scale=1 / 3)
    beta = stats.beta.logpdf((np.tanh(z) + 1) / 2, 2, 0.7) + np.log(0.5 / np.cosh(z) ** 2)
    assert ours(GammaScale(2.5, 3.0), BetaCorrelation(2.0, 0.7)) == pytest.approx(gamma + beta)
    weak = stats.lognorm.logpdf(tau, 1) + stats.norm.logpdf(z)
    assert ours(LogNormalScale(), NormalCorrelation()) == pytest.approx(weak)


@given(st.integers(1, 4), st.integers(0, 1000))
def test_mean_of_squares_matches_quadrature(size, seed):
    rng = np.random.default_rng(seed)
    mean, root = rng.normal(size=size), rng.normal(size=(size, size))
    nodes, weights = special.roots_hermitenorm(6)
    points = mean[:, None] + root @ np.array(np.meshgrid(*[nodes] * size)).reshape(size, -1)
    masses = np.prod(np.meshgrid(*[weights / weights.sum()] * size), axis=0).ravel()
    assert exact_moment(mean, root @ root.T) == pytest.approx(masses @ np.prod(points**2, axis=0))
