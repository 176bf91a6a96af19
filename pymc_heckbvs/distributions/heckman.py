"""The Heckman model as a PyMC distribution."""

from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import Continuous, SymbolicRandomVariable
from pymc.distributions.shape_utils import implicit_size_from_params, rv_size_is_none
from pymc.pytensorf import normalize_rng_param
from pytensor.graph.basic import Variable
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.random.basic import normal as standard_normal
from pytensor.tensor.random.utils import normalize_size_param

from pymc_heckbvs.arrays import Graph
from pymc_heckbvs.errors import InputError
from pymc_heckbvs.families import normal
from pymc_heckbvs.families.probit_link import inverse_mills

_require_known_means = CheckAndRaise(
    ValueError, "Cannot draw an outcome where mu is NaN, as it is if a row lacks a covariate."
)


class HeckmanRV(SymbolicRandomVariable):
    name = "heckman"
    extended_signature = "[rng],[size],(),(),(),()->[rng],()"
    _print_name = ("Heckman", "\\operatorname{Heckman}")

    @classmethod
    def rv_op(cls, *parameters: Graph, size: Graph = None, rng: Graph = None) -> Graph:
        mu, index, sigma, rho = parameters = tuple(map(pt.as_tensor, parameters))
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        if rv_size_is_none(size):
            size = implicit_size_from_params(*parameters, ndims_params=cls.ndims_params)
        later, selection_error = standard_normal(size=size, rng=rng, return_next_rng=True)
        last, independent = standard_normal(size=size, rng=later, return_next_rng=True)
        outcome = mu + sigma * (rho * selection_error + pt.sqrt(1 - rho**2) * independent)
        draws = pt.switch(index + selection_error > 0, outcome, np.nan)
        draws = _require_known_means(draws, ~pt.isnan(mu).any())
        return cls(inputs=[rng, size, *parameters], outputs=[last, draws])(rng, size, *parameters)


class Heckman(Continuous):
    """An outcome that is seen only if its row is selected, and is NaN otherwise.

    With standard normal errors of correlation `rho`, the value is ``mu + sigma ε₁`` if
    ``selection_index + ε₂ > 0``. Pass the whole outcome as `observed`, with NaN on the
    unselected rows: nothing is imputed, and each row has one log-likelihood.

    Parameters
    ----------
    mu
        The outcome's mean before selection. It plays no part in an unselected row's
        likelihood.
    selection_index
        The probit index: a row is selected with probability Φ(selection_index).
    sigma
        The standard deviation of the outcome's error.
    rho
        The errors' correlation, strictly between -1 and 1.
    """

    rv_type = HeckmanRV
    rv_op = HeckmanRV.rv_op

    def __new__(cls, name: str, *args: Any, observed: Any = None, **kwargs: Any) -> Graph:
        if observed is not None and not isinstance(observed, Variable):
            observed = pt.as_tensor(_with_nan(observed))  # PyMC imputes only in arrays
        return super().__new__(cls, name, *args, observed=observed, **kwargs)

    @classmethod
    def dist(
        cls, mu: Graph, selection_index: Graph, sigma: Graph, rho: Graph, **kwargs: Any
    ) -> Graph:
        parameters = [pt.as_tensor(x).astype("floatX") for x in (mu, selection_index, sigma, rho)]
        return super().dist(parameters, **kwargs)

    def support_point(
        rv: Graph, size: Graph, mu: Graph, index: Graph, sigma: Graph, rho: Graph
    ) -> Graph:
        mean_if_selected = mu + rho * sigma * inverse_mills(index)
        return mean_if_selected if rv_size_is_none(size) else pt.full(size, mean_if_selected)

    def logp(value: Graph, mu: Graph, index: Graph, sigma: Graph, rho: Graph) -> Graph:
        blank, infinite = pt.isnan(value), pt.isinf(value)
        # Masking comes first, because NaN in an unused branch would still spoil the gradient.
        residual = pt.switch(blank | infinite, 0.0, value - mu) / sigma
        row = index, residual, pt.arctanh(rho), *[np.float64(0.0)] * 3
        seen = pt.switch(infinite, -np.inf, normal.selected(*row) + normal.jacobian(1 / sigma, 1))
        return check_parameters(
            pt.switch(blank, normal.unselected(*row), seen),
            sigma > 0,
            abs(rho) < 1,
            msg="sigma > 0, -1 < rho < 1",
        )


def _with_nan(observed: Any) -> Any:
    """Return floats in which each kind of blank is NaN."""
    try:
        if isinstance(observed, pd.Series | pd.DataFrame):
            return observed.to_numpy(dtype=float, na_value=np.nan, copy=True)
        return np.ma.array(observed, dtype=float, copy=True).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"observed must hold numbers, and NaN if unselected: {error}") from None
