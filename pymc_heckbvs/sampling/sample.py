"""Posterior draws in the user's units."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pymc_heckbvs.design import Design
from pymc_heckbvs.sampling.units import Basis, Parameters
from pymc_heckbvs.support.arrays import Floats, Mask

if TYPE_CHECKING:
    import xarray as xr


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
            posterior.coords[columns] = Basis.of(self.design.equations[equation]).names
            if own.any():
                posterior[equation] = ("sample", terms), self.models[:, own].astype(np.int8)
                posterior.coords[terms] = [t.name for t in self.design.equations[equation].terms]
        # The draws are in random order. Four chains are what ArviZ expects.
        chains = 1 if len(rho) % 4 else 4
        posterior = posterior.coarsen(sample=len(rho) // chains).construct(sample=("chain", "draw"))
        posterior = posterior.assign_coords(chain=range(chains), draw=range(len(rho) // chains))
        return xr.DataTree.from_dict({"posterior": posterior.copy(deep=True)})
