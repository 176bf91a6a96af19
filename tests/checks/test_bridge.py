import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import signal, special, stats

import pymc_heckbvs as hb
from pymc_heckbvs.checks.bridge import bridge

SHAPE = (4, 1000)


def as_idata(**draws):
    variables = {
        name: (("chain", "draw", *(f"{name}_{k}" for k in range(x.ndim - 2))), x)
        for name, x in draws.items()
    }
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables)})


def beta_binomial(rng):
    with pm.Model() as model:
        pm.Binomial("k", 12, pm.Beta("p", 0.5, 2), observed=1)
    return model, as_idata(p=rng.beta(1.5, 13, SHAPE)), stats.betabinom.logpmf(1, 12, 0.5, 2)


def dirichlet_multinomial(rng):
    a, counts = np.array([1.0, 2.0, 0.5, 3.0]), np.array([4, 0, 7, 2])
    with pm.Model() as model:
        pm.Multinomial("k", 13, pm.Dirichlet("p", a), observed=counts)
    exact = stats.dirichlet_multinomial.logpmf(counts, a, 13)
    return model, as_idata(p=rng.dirichlet(a + counts, SHAPE)), exact


def dependent_bounds(rng):
    with pm.Model() as model:
        pm.Uniform("inner", 0, pm.Gamma("outer", 3, 1))
        pm.Potential("constant", pm.math.constant(2.5))
    outer = rng.gamma(3, size=SHAPE)
    return model, as_idata(outer=outer, inner=outer * rng.random(SHAPE)), 2.5


def circular(rng):
    with pm.Model() as model:
        pm.VonMises("angle", 0.5, 1.0)
    return model, as_idata(angle=rng.vonmises(0.5, 1.0, SHAPE)), 0.0


@pytest.mark.parametrize("case", [beta_binomial, dirichlet_multinomial, dependent_bounds, circular])
def test_closed_forms(case):
    model, idata, exact = case(np.random.default_rng(1))
    estimate = hb.bridge_sample(model, idata, random_seed=1)
    assert estimate.log_marginal == pytest.approx(exact, abs=0.02)
    assert estimate == hb.bridge_sample(model, idata, random_seed=1)


def test_conjugate_regression_from_pymcs_own_draws():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(30, 4))
    y = x @ [1, 0, -2, 0.5] + rng.normal(size=30)
    with pm.Model() as model:
        sigma = pm.math.sqrt(pm.InverseGamma("variance", 3, 2))
        pm.Normal("y", x @ pm.Normal("beta", 0, 2 * sigma, shape=4), sigma, observed=y)
        idata = pm.sample(chains=4, random_seed=1, progressbar=False)
    exact = stats.multivariate_t(shape=2 / 3 * (np.eye(30) + 4 * x @ x.T), df=6).logpdf(y)
    assert hb.bridge_sample(model, idata, random_seed=1).log_marginal == pytest.approx(
        exact, abs=0.02
    )


def log_gamma_chains(rng, autocorrelation):
    """Autocorrelated draws of three independent log-Gamma(2) variables."""
    noise = rng.standard_normal((4, 1200, 3)) * np.sqrt(1 - autocorrelation**2)
    normal = signal.lfilter([1], [1, -autocorrelation], noise, axis=1)[:, 200:]
    return np.log(special.gammaincinv(2, special.ndtr(normal)))


def log_gamma_density(points):
    return (2 * points - np.exp(points)).sum(axis=1) + 7.0


@pytest.mark.parametrize("autocorrelation", [0.0, 0.8])
def test_errors_match_the_spread_over_seeds(autocorrelation):
    rng = np.random.default_rng(3)
    runs = [
        bridge(log_gamma_chains(rng, autocorrelation), log_gamma_density, rng) for _ in range(150)
    ]
    errors, se = np.array([(run.log_marginal - 7.0, run.se) for run in runs]).T
    assert abs(errors.mean()) < 3 * errors.std() / np.sqrt(len(runs))
    assert errors.std() / np.sqrt(np.mean(se**2)) == pytest.approx(1, abs=0.2)


def test_chains_that_disagree_fail():
    rng = np.random.default_rng(4)
    draws = log_gamma_chains(rng, 0.0) + np.array([0, 0, 0, 2.0])[:, None, None]
    with pytest.raises(hb.ScoringError, match="not converged"):
        bridge(draws, log_gamma_density, rng)
    draws[3] = 0.0
    with pytest.raises(hb.ScoringError, match="never moves"):
        bridge(draws, log_gamma_density, rng)


def test_draws_from_another_posterior_fail():
    rng = np.random.default_rng(5)
    with pytest.raises(hb.ScoringError, match="Bridge sampling failed"):
        bridge(log_gamma_chains(rng, 0.0), lambda x: 500 * log_gamma_density(x - 1), rng)


def test_bad_input_is_named():
    model, idata, _ = beta_binomial(np.random.default_rng(6))
    with pm.Model() as discrete:
        pm.Poisson("count", 3)
    p = idata["posterior"]["p"].to_numpy()
    for arguments, cause in [
        ((discrete, idata), "'count' is discrete"),
        ((idata, model), "must be a PyMC model"),
        ((model, {"p": p}), "posterior group"),
        ((model, as_idata(q=p)), "no draws of 'p'"),
        ((model, as_idata(p=p[..., None])), r"shape \(1,\) in idata"),
        ((model, as_idata(p=p + 1)), "not inside its support"),
        ((model, as_idata(p=p[:, :20])), "at least 100 draws"),
    ]:
        with pytest.raises(hb.InputError, match=cause):
            hb.bridge_sample(*arguments)
