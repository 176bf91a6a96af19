"""The MOM prior as PyMC distributions."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import Continuous, SymbolicRandomVariable
from pymc.distributions.shape_utils import implicit_size_from_params, rv_size_is_none
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.basic import gamma, normal
from pytensor.tensor.random.utils import normalize_size_param

from pymc_heckbvs.families.normal.cdf import inverse_mills, normal_log_cdf
from pymc_heckbvs.priors import MOMPrior
from pymc_heckbvs.support.arrays import Graph


def _draw(g: Graph, membership: Graph, size: Graph, rng: Graph) -> tuple[Graph, Graph]:
    """A group of k has a uniform direction, and squared length g χ²(k + 2).

    That is a normal draw whose squared length has gained an independent χ²(2).
    """
    rng, direction = normal(size=(*size, membership.shape[0]), rng=rng, return_next_rng=True)
    rng, gain = gamma(
        1.0, scale=2.0, size=(*size, membership.shape[1]), rng=rng, return_next_rng=True
    )
    stretch = 1 + gain / (direction**2 @ membership)
    return rng, direction * pt.sqrt(g[..., None] * stretch @ membership.T)


def _normal_part(value: Graph, g: Graph) -> Graph:
    return pm.logp(pm.Normal.dist(0.0, pt.sqrt(g)), value)


class MOMRV(SymbolicRandomVariable):
    name = "mom"
    extended_signature = "[rng],[size],()->[rng],()"
    _print_name = ("MOM", "\\operatorname{MOM}")

    @classmethod
    def rv_op(cls, g: Graph, *, size: Graph = None, rng: Graph = None) -> Graph:
        g, rng, size = pt.as_tensor(g), normalize_rng_param(rng), normalize_size_param(size)
        if rv_size_is_none(size):
            size = implicit_size_from_params(g, ndims_params=cls.ndims_params)
        last, draws = _draw(g, pt.ones((1, 1)), size, rng)
        return cls(inputs=[rng, size, g], outputs=[last, draws[..., 0]])(rng, size, g)


class MOM(Continuous):
    """The non-local moment prior, with density (θ²/g) N(θ; 0, g).

    NUTS seldom crosses the density's zero, so each chain keeps the signs it starts with.
    `Submodel.sample` does not have that fault.

    Parameters
    ----------
    g
        The dispersion. `MOMPrior.dispersion` elicits it.
    """

    rv_type = MOMRV
    rv_op = MOMRV.rv_op

    @classmethod
    def dist(cls, g: Graph, **kwargs: Any) -> Graph:
        return super().dist([pt.as_tensor(g).astype("floatX")], **kwargs)

    def support_point(rv: Graph, size: Graph, g: Graph) -> Graph:
        return pt.full(rv.shape, pt.sqrt(2 * g))

    def logp(value: Graph, g: Graph) -> Graph:
        density = _normal_part(value, g) + MOMPrior.log_factor(value**2, g, 1)
        return check_parameters(pt.switch(pt.isinf(value), -np.inf, density), g > 0, msg="g > 0")

    def logcdf(value: Graph, g: Graph) -> Graph:
        t = -abs(value) / pt.sqrt(g)
        tail = normal_log_cdf(t) + pt.log1p(-t * inverse_mills(t))  # Φ(t) - t φ(t)
        tail = pt.switch(pt.isinf(value), -np.inf, tail)
        return check_parameters(pt.switch(value < 0, tail, pt.log1mexp(tail)), g > 0, msg="g > 0")


class GroupedMOMRV(SymbolicRandomVariable):
    name = "grouped_mom"
    extended_signature = "[rng],[size],(),(k,t)->[rng],(k)"
    _print_name = ("GroupedMOM", "\\operatorname{GroupedMOM}")

    @classmethod
    def rv_op(cls, g: Graph, membership: Graph, *, size: Graph = None, rng: Graph = None) -> Graph:
        parameters = pt.as_tensor(g), pt.as_tensor(membership)
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        if rv_size_is_none(size):
            size = implicit_size_from_params(*parameters, ndims_params=cls.ndims_params)
        outputs = list(_draw(*parameters, size, rng))
        return cls(inputs=[rng, size, *parameters], outputs=outputs)(rng, size, *parameters)


class GroupedMOM(Continuous):
    """The MOM prior for a vector in which some coefficients form one term, such as a factor.

    The density is N(θ; 0, gI) times ‖θₜ‖²/(kg) for each term t of k coefficients.

    Parameters
    ----------
    g
        The dispersion.
    terms
        For each coefficient, the label of its term.
    """

    rv_type = GroupedMOMRV
    rv_op = GroupedMOMRV.rv_op

    @classmethod
    def dist(cls, g: Graph, terms: Sequence[Hashable], **kwargs: Any) -> Graph:
        membership = pd.get_dummies(list(terms), dtype=float).to_numpy()
        return super().dist([pt.as_tensor(g).astype("floatX"), membership], **kwargs)

    def support_point(rv: Graph, size: Graph, g: Graph, membership: Graph) -> Graph:
        return pt.full(rv.shape, pt.sqrt(2 * g)[..., None])

    def logp(value: Graph, g: Graph, membership: Graph) -> Graph:
        widths, each = membership.sum(axis=0), g[..., None]
        mean_squares = value**2 @ membership / widths
        density = _normal_part(value, each).sum(-1) + MOMPrior.log_factor(
            mean_squares, each, widths
        ).sum(-1)
        return check_parameters(density, g > 0, msg="g > 0")
