"""Each family of Heckman model as a PyMC distribution."""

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
from pytensor.tensor.random.basic import gamma
from pytensor.tensor.random.basic import normal as standard_normal
from pytensor.tensor.random.utils import normalize_size_param

from pymc_heckbvs.families.normal import density as normal
from pymc_heckbvs.families.normal.cdf import inverse_mills
from pymc_heckbvs.families.probit import density as probit
from pymc_heckbvs.families.t import density as t
from pymc_heckbvs.support.arrays import Graph
from pymc_heckbvs.support.errors import InputError

_NO_SPREAD = (np.float64(0.0),) * 3
_require_known_means = CheckAndRaise(
    ValueError, "Cannot draw an outcome where mu is NaN, as it is if a row lacks a covariate."
)


class _SelectedRV(SymbolicRandomVariable):
    parameter_names: tuple[str, ...]

    @classmethod
    def rv_op(cls, *parameters: Graph, size: Graph = None, rng: Graph = None) -> Graph:
        parameters = tuple(map(pt.as_tensor, parameters))
        given = dict(zip(cls.parameter_names, parameters, strict=True))
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        if rv_size_is_none(size):
            size = implicit_size_from_params(*parameters, ndims_params=cls.ndims_params)
        last, selection_error = standard_normal(size=size, rng=rng, return_next_rng=True)
        last, independent = standard_normal(size=size, rng=last, return_next_rng=True)
        spread, mu, rho = 1.0, given["mu"], given["rho"]
        if "nu" in given:
            half = given["nu"] / 2
            last, mixing = gamma(half, scale=1 / half, size=size, rng=last, return_next_rng=True)
            spread = 1 / pt.sqrt(mixing)
        error = spread * (rho * selection_error + pt.sqrt(1 - rho**2) * independent)
        outcome = (
            mu + given["sigma"] * error if "sigma" in given else (mu + error > 0).astype(mu.dtype)
        )
        draws = pt.switch(given["index"] + spread * selection_error > 0, outcome, np.nan)
        draws = _require_known_means(draws, ~pt.isnan(mu).any())
        return cls(inputs=[rng, size, *parameters], outputs=[last, draws])(rng, size, *parameters)


class HeckmanRV(_SelectedRV):
    name, parameter_names = "heckman", ("mu", "index", "sigma", "rho")
    extended_signature = "[rng],[size],(),(),(),()->[rng],()"
    _print_name = ("Heckman", "\\operatorname{Heckman}")


class HeckmanTRV(_SelectedRV):
    name, parameter_names = "heckman_t", ("mu", "index", "sigma", "rho", "nu")
    extended_signature = "[rng],[size],(),(),(),(),()->[rng],()"
    _print_name = ("HeckmanT", "\\operatorname{HeckmanT}")


class HeckmanProbitRV(_SelectedRV):
    name, parameter_names = "heckman_probit", ("mu", "index", "rho")
    extended_signature = "[rng],[size],(),(),()->[rng],()"
    _print_name = ("HeckmanProbit", "\\operatorname{HeckmanProbit}")


class _Selected(Continuous):
    def __new__(cls, name: str, *args: Any, observed: Any = None, **kwargs: Any) -> Graph:
        if observed is not None and not isinstance(observed, Variable):
            observed = pt.as_tensor(_with_nan(observed))  # PyMC imputes only in arrays
        return super().__new__(cls, name, *args, observed=observed, **kwargs)


class Heckman(_Selected):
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

    @classmethod
    def dist(
        cls, mu: Graph, selection_index: Graph, sigma: Graph, rho: Graph, **kwargs: Any
    ) -> Graph:
        return super().dist(_floats(mu, selection_index, sigma, rho), **kwargs)

    def support_point(
        rv: Graph, size: Graph, mu: Graph, index: Graph, sigma: Graph, rho: Graph
    ) -> Graph:
        return pt.full(rv.shape, mu + rho * sigma * inverse_mills(index))

    def logp(value: Graph, mu: Graph, index: Graph, sigma: Graph, rho: Graph) -> Graph:
        seen = normal.selected(index, _residual(value, mu, sigma), pt.arctanh(rho), *_NO_SPREAD)
        density = _by_selection(value, sigma, seen, normal.unselected(index, _NO_SPREAD[0]))
        return check_parameters(density, sigma > 0, abs(rho) < 1, msg="sigma > 0, -1 < rho < 1")


class HeckmanT(_Selected):
    """`Heckman` with bivariate t errors (Marchenko and Genton 2012).

    Parameters
    ----------
    mu, selection_index, sigma, rho
        As in `Heckman`, but σ is a scale, and the index is on that of Student's t.
    nu
        The degrees of freedom, at least 1.
    """

    rv_type = HeckmanTRV
    rv_op = HeckmanTRV.rv_op

    @classmethod
    def dist(
        cls, mu: Graph, selection_index: Graph, sigma: Graph, rho: Graph, nu: Graph, **kwargs: Any
    ) -> Graph:
        return super().dist(_floats(mu, selection_index, sigma, rho, nu), **kwargs)

    def support_point(rv: Graph, size: Graph, mu: Graph, *others: Graph) -> Graph:
        return pt.full(rv.shape, mu)

    def logp(value: Graph, mu: Graph, index: Graph, sigma: Graph, rho: Graph, nu: Graph) -> Graph:
        seen = t.selected_given(index, _residual(value, mu, sigma), pt.arctanh(rho), nu)
        density = _by_selection(value, sigma, seen, t.unselected_given(index, nu))
        return check_parameters(
            density, sigma > 0, abs(rho) < 1, nu >= 1, msg="sigma > 0, -1 < rho < 1, nu >= 1"
        )


class HeckmanProbit(_Selected):
    """A zero or a one that is seen only if its row is selected, and is NaN otherwise.

    Parameters
    ----------
    mu
        The outcome's probit index: it is one if ``mu + ε₁ > 0``.
    selection_index, rho
        As in `Heckman`.
    """

    rv_type = HeckmanProbitRV
    rv_op = HeckmanProbitRV.rv_op

    @classmethod
    def dist(cls, mu: Graph, selection_index: Graph, rho: Graph, **kwargs: Any) -> Graph:
        return super().dist(_floats(mu, selection_index, rho), **kwargs)

    def support_point(rv: Graph, size: Graph, mu: Graph, index: Graph, rho: Graph) -> Graph:
        return pt.full(rv.shape, mu > 0, dtype=rv.dtype)

    def logp(value: Graph, mu: Graph, index: Graph, rho: Graph) -> Graph:
        blank, y = pt.isnan(value), pt.eq(value, 1).astype("float64")
        row = index, -pt.switch(blank, 0.0, mu), pt.arctanh(rho)
        seen = probit.selected(*row, y, *_NO_SPREAD)
        seen = pt.switch(pt.eq(value, 0) | pt.eq(value, 1), seen, -np.inf)
        density = pt.switch(blank, probit.unselected(index, _NO_SPREAD[0]), seen)
        return check_parameters(density, abs(rho) < 1, msg="-1 < rho < 1")


def _floats(*parameters: Graph) -> list[Graph]:
    return [pt.as_tensor(x).astype("floatX") for x in parameters]


def _residual(value: Graph, mu: Graph, sigma: Graph) -> Graph:
    """Masking comes first, because NaN in an unused branch would still spoil the gradient."""
    return pt.switch(pt.isnan(value) | pt.isinf(value), 0.0, value - mu) / sigma


def _by_selection(value: Graph, sigma: Graph, selected: Graph, unselected: Graph) -> Graph:
    seen = pt.switch(pt.isinf(value), -np.inf, selected - pt.log(sigma))
    return pt.switch(pt.isnan(value), unselected, seen)


def _with_nan(observed: Any) -> Any:
    """Return floats in which each kind of blank is NaN."""
    try:
        if isinstance(observed, pd.Series | pd.DataFrame):
            return observed.to_numpy(dtype=float, na_value=np.nan, copy=True)
        return np.ma.array(observed, dtype=float, copy=True).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"observed must hold numbers, and NaN if unselected: {error}") from None
