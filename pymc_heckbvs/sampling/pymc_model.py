"""One choice of terms as a PyMC model."""

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval

from pymc_heckbvs.design import Design
from pymc_heckbvs.design.estimability import estimable_columns
from pymc_heckbvs.distributions import (
    GroupedMOM,
    g_prior,
    non_local,
)
from pymc_heckbvs.families.family import Shape
from pymc_heckbvs.priors import (
    BetaCorrelation,
    GammaScale,
    GPrior,
    MOMPrior,
    NonLocalPrior,
    Priors,
    ReferenceScale,
)
from pymc_heckbvs.priors.coefficients import INTERCEPT_SD, CoefficientPrior, ShrinkingGPrior
from pymc_heckbvs.priors.nuisance import CorrelationPrior, ScalePrior
from pymc_heckbvs.sampling.units import Basis, coordinates, outcome_coefficients
from pymc_heckbvs.support.arrays import Floats, Graph
from pymc_heckbvs.support.errors import InputError


def build(design: Design, priors: Priors) -> pm.Model:
    w, x = design.selection.with_intercept()[1:].T, design.outcome.with_intercept()[1:].T
    x_on_all_rows = _on_all_rows(design, x)
    unknown = np.where(np.isnan(x_on_all_rows).any(axis=1), np.nan, 0.0)
    family = design.family
    with pm.Model(coords=coordinates(design), model=None) as model:
        theta = _standardised("outcome", design, x, priors.coefficients)
        alpha = _standardised("selection", design, w, priors.coefficients)
        sigma = _sigma(priors.scale, design.y_scale) if family.has_scale else pt.ones(())
        rho = _rho(priors.rho)
        pm.Deterministic("beta", outcome_coefficients(design, *theta, sigma), dims="outcome_column")
        pm.Deterministic(
            "alpha", Basis.of(design.selection).coefficients(*alpha), dims="selection_column"
        )
        # NaN is added last, where it cannot reach a gradient.
        mu = design.y_mean + sigma * (theta[0] + np.nan_to_num(x_on_all_rows) @ theta[1]) + unknown
        index, data = alpha[0] + w @ alpha[1], {"observed": design.y_by_row, "dims": "row"}
        errors = [sigma, rho] if family.has_scale else [rho]
        family.distribution("y", mu, index, *errors, *map(_shape, family.shapes), **data)
    return model


def _on_all_rows(design: Design, x: Floats) -> Floats:
    """Add the unselected rows, whose outcome covariates matter only to predictive draws."""
    basis = Basis.of(design.outcome)
    try:
        others = (
            estimable_columns(design.outcome, basis.names, design.table, ~design.selected)
            @ basis.recipe.T
        )
    except InputError:
        others = np.array(np.nan)
    extended = np.empty((design.n_rows, x.shape[1]))
    extended[design.selected], extended[~design.selected] = x, others
    return extended


def _standardised(
    name: str, design: Design, values: Floats, prior: CoefficientPrior
) -> tuple[Graph, Graph]:
    """Return the intercept and the slopes of one equation's standardised columns."""
    intercept = pm.Normal(f"std_{name}_intercept", 0.0, INTERCEPT_SD)
    label, dims, equation = f"std_{name}", f"{name}_basis", design.equations[name]
    if not equation.terms:
        return intercept, pt.zeros(0)
    terms, information = Basis.of(equation).terms, design.information(name)
    if isinstance(prior, MOMPrior):
        return intercept, GroupedMOM(label, prior.dispersion(name), terms, dims=dims)
    if isinstance(prior, NonLocalPrior):
        return intercept, non_local(label, prior, name, terms, information, dims=dims)
    wide = [term if prior.for_term(terms.count(term)) else None for term in terms]
    if isinstance(prior, ShrinkingGPrior) and any(wide):
        rest = values[:, [term is None for term in wide]]
        precision = prior.precision(name, rest.T @ rest / len(rest))
        return intercept, non_local(
            label, prior.wide, name, wide, information, precision, dims=dims
        )
    if isinstance(prior, GPrior):
        return intercept, g_prior(label, values, prior.g(name), dims=dims)
    return intercept, pm.Normal(label, 0.0, INTERCEPT_SD, dims=dims)


def _sigma(prior: ScalePrior, y_scale: float) -> Graph:
    """The priors are stated for τ = y_scale / σ."""
    if isinstance(prior, GammaScale):
        return pm.InverseGamma("sigma", prior.shape, prior.rate * y_scale)
    if isinstance(prior, ReferenceScale):
        sigma = pm.HalfFlat("sigma")
        pm.Potential("reference_prior", -pt.log(sigma))
        return sigma
    return pm.LogNormal("sigma", math.log(y_scale), 1.0)


def _shape(shape: Shape) -> Graph:
    def distribution(size: Graph) -> Graph:
        return shape.of_exp(pm.LogNormal.dist(size=size))

    return pm.CustomDist(shape.name, dist=distribution, default_transform=Interval(*shape.bounds))


def _rho(prior: CorrelationPrior) -> Graph:
    def distribution(size: Graph) -> Graph:
        if isinstance(prior, BetaCorrelation):
            return 2 * pm.Beta.dist(prior.a, prior.b, size=size) - 1
        return pt.tanh(pm.Normal.dist(size=size))

    return pm.CustomDist("rho", dist=distribution, default_transform=Interval(-1, 1))
