"""The t and probit families, against quadrature, SciPy and published fits."""

import functools
import itertools
import math

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from conftest import build, load, xs
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

import pymc_heckbvs as hb
from pymc_heckbvs.families.probit.cdf import bivariate_log_cdf
from pymc_heckbvs.families.t.cdf import student_log_cdf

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
