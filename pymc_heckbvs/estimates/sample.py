"""Posterior draws in the user's units, and their summaries."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.design import Design
from pymc_heckbvs.errors import require_between
from pymc_heckbvs.sampling.units import Basis, Parameters

if TYPE_CHECKING:
    import xarray as xr

ESTIMATION_PRIORS = ("weak", "paper", "search")
SUMMARIES = ["mean", "sd", "lower", "upper"]


class Request(NamedTuple):
    prior: str
    draws: int
    seed: int

    def stream(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])


class Sample(NamedTuple):
    """A coefficient is zero in the draws whose model lacks its term."""

    design: Design
    models: Mask
    parameters: Parameters
    log_bayes_factor: float  # against ρ = 0
    filled: Design  # with one posterior draw in any blanks, for averages over the rows

    @property
    def flat(self) -> Floats:
        """Each draw's parameters in a row, as `coefficients.parameter_index` labels them."""
        return self.parameters.flat(self.design)

    def to_datatree(self) -> xr.DataTree:
        import xarray as xr

        beta, alpha, _, rho, _ = self.parameters
        errors = self.parameters.errors(self.design)
        posterior = xr.Dataset({name: ("sample", draws) for name, draws in errors.items()})
        for name, coefficients, equation in zip(
            ("beta", "alpha"), (beta, alpha), self.design.equations, strict=False
        ):
            own = np.array([term.equation == equation for term in self.design.terms], dtype=bool)
            columns, terms = f"{equation}_column", f"{equation}_term"
            posterior[name] = ("sample", columns), coefficients
            posterior.coords[columns] = Basis.of(getattr(self.design, equation)).names
            if own.any():
                posterior[equation] = ("sample", terms), self.models[:, own].astype(np.int8)
                posterior.coords[terms] = [t.name for t in getattr(self.design, equation).terms]
        # The draws are in random order. Four chains are what ArviZ expects.
        chains = 1 if len(rho) % 4 else 4
        posterior = posterior.coarsen(sample=len(rho) // chains).construct(sample=("chain", "draw"))
        posterior = posterior.assign_coords(chain=range(chains), draw=range(len(rho) // chains))
        return xr.DataTree.from_dict({"posterior": posterior.copy(deep=True)})


def summarise(draws: Floats, level: float) -> Floats:
    """Return each row's mean, sd and equal-tailed interval. The rows end up sorted."""
    require_between("level", level, high=1)
    draws.sort(axis=1)
    mean, count = draws.mean(axis=1), draws.shape[1]
    centred = draws - mean[:, None]
    sd = np.sqrt(np.einsum("ij,ij->i", centred, centred) / (count - 1))
    places, shares = np.divmod(np.array([1 - level, 1 + level]) / 2 * (count - 1), 1)
    below, above = (draws[:, np.minimum(places.astype(int) + k, count - 1)] for k in (0, 1))
    return np.column_stack([mean, sd, below + shares * (above - below)])


def summary_table(draws: Floats, index: pd.Index, level: float) -> pd.DataFrame:
    return pd.DataFrame(summarise(np.array(draws, order="C"), level), index, SUMMARIES)
