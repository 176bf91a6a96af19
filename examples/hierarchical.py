"""A Heckman model of your own: pay by region, where regions differ in who works and in spread."""

import arviz as az
import numpy as np
import pymc as pm

import pymc_heckbvs as hb

rng = np.random.default_rng(1)
rows, regions = 1500, 12
region = rng.integers(regions, size=rows)
schooling, experience, children = rng.standard_normal((3, rows))
x, w = np.c_[schooling, experience], np.c_[schooling, children]

# Simulate from the distribution itself. Pay is NaN for those who do not work.
truth = hb.Heckman.dist(
    mu=rng.normal(2.0, 0.4, regions)[region] + x @ [0.5, 0.2],
    selection_index=rng.normal(0.5, 0.5, regions)[region] + w @ [0.6, -0.8],
    sigma=rng.lognormal(0.0, 0.2, regions)[region],
    rho=0.6,
)
pay = pm.draw(truth, random_seed=rng)

coords = {
    "row": range(rows),
    "region": range(regions),
    "pay_term": ["schooling", "experience"],
    "work_term": ["schooling", "children"],
}


def by_region(name: str, centre: float):
    mean, spread = pm.Normal(f"{name}_mean", centre, 2), pm.HalfNormal(f"{name}_spread", 0.5)
    return pm.Normal(name, mean, spread, dims="region")[region]


with pm.Model(coords=coords) as model:
    beta = hb.g_prior("beta", x[~np.isnan(pay)], dims="pay_term")
    alpha = hb.g_prior("alpha", w, dims="work_term")
    hb.Heckman(
        "pay",
        mu=by_region("level", 2) + x @ beta,
        selection_index=by_region("participation", 0) + w @ alpha,
        sigma=pm.math.exp(by_region("log_sigma", 0)),
        rho=pm.Uniform("rho", -1, 1),
        observed=pay,
        dims="row",
    )
    idata = pm.sample(chains=4, random_seed=1, progressbar=False)
    replicated = pm.sample_posterior_predictive(
        idata.isel(draw=slice(100)), random_seed=1, progressbar=False
    )["posterior_predictive"]["pay"]

print(az.summary(idata, var_names=["beta", "alpha", "rho"]))
print(
    f"Working: {np.mean(~np.isnan(pay)):.3f} observed, {replicated.notnull().mean():.3f} predicted"
)
print(hb.bridge_sample(model, idata, random_seed=1))
