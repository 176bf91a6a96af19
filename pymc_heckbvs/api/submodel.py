"""One choice of terms for the two equations."""

import functools
import math
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Unpack

import pandas as pd
from numpy.typing import ArrayLike

from pymc_heckbvs.api.estimable import Estimable, Sampling
from pymc_heckbvs.design.names import find_terms
from pymc_heckbvs.estimates.bias import FIXED_RHOS
from pymc_heckbvs.estimates.one_model import OneModel
from pymc_heckbvs.support.arrays import Mask, Seed
from pymc_heckbvs.support.errors import (
    SamplingWarning,
    ScoringError,
    SearchWarning,
    require_count,
)
from pymc_heckbvs.support.seeds import generator

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from pymc_heckbvs.api.model import VariableSelection
    from pymc_heckbvs.classical.fit import ClassicalFit


@dataclass(frozen=True, repr=False)
class Submodel(Estimable):
    """The terms of each equation, in the formulas' order. Both also have an intercept."""

    model: VariableSelection
    outcome: tuple[str, ...]
    selection: tuple[str, ...]

    @classmethod
    def of(cls, model: VariableSelection, mask: Mask) -> Submodel:
        names = model.engine.design.names_in(mask)
        return cls(model, names["outcome"], names.get("selection", ()))

    @functools.cached_property
    def record(self) -> OneModel:  # type: ignore[override]
        names = {"outcome": self.outcome, "selection": self.selection}
        return OneModel(self.model.engine, find_terms(names, self.model.terms))

    def log_marginal(self, method: str = "integrated") -> float:
        """Return the log marginal likelihood, with all constants and in the outcome's units.

        `method` is "integrated" or "laplace", as in `HeckmanBVS.search`. A model with
        collinear columns gives minus infinity.
        """
        self.record.require_no_blanks("log_marginal")
        value, correction = self.model.engine.evidence(method).checked(self.record.mask)
        if correction.is_rough:
            doubt = "The posterior is far from normal, so this value may be off by 1 or more."
            warnings.warn(doubt, SearchWarning, stacklevel=2)
        if math.isnan(value):
            raise ScoringError(f"The {method} marginal likelihood of {self!r} did not converge.")
        return value

    def to_pymc(self, prior: str = "weak") -> pm.Model:
        """Return this model in PyMC, with the variables and priors that `sample` describes.

        Unlike `sample`, `pymc.sample` may stick in a minor mode of ρ, and under a non-local
        prior it keeps the signs that it starts with.
        """
        from pymc_heckbvs.sampling.pymc_model import build

        alone = self.record.set_up(prior, "to_pymc")
        return build(alone.design, alone.priors)

    def sample(
        self,
        draws: int = 1000,
        *,
        prior: str = "weak",
        tune: int = 200,
        chains: int = 4,
        cores: int | None = None,
        target_accept: float = 0.8,
        log_likelihood: bool = True,
        random_seed: Seed = None,
        progressbar: bool = True,
    ) -> xr.DataTree:
        """Draw from the posterior by NUTS, across all modes of ρ and all signs.

        The posterior group has `beta` (outcome), `alpha` (selection), `sigma` and `rho` in
        the user's units, and the standardised coefficients `std_*` that the priors are on.

        Parameters
        ----------
        draws
            For each chain. If R-hat is not under 1.01 with 100 effective draws a chain,
            they are thinned from longer chains; if that fails too, a `SamplingWarning`
            says so.
        prior
            "weak" for N(0, 1) on log τ and atanh ρ, and a g-prior with g = 100 on the
            coefficients, except that a factor of ten or more levels is a random effect if it
            was in the search. "paper" for section 7.2 of Iqbal, Ogundimu and Rubio (2025), which
            instead has N(0, 10²) on each standardised coefficient. "search" for the search's.
        tune, chains, target_accept
            As in `pymc.sample`.
        cores
            The most threads to use; all cores by default. It never changes the result.
        log_likelihood
            Whether to add each row's log-likelihood, which `compare` needs.
        random_seed
            Makes the draws repeatable.
        progressbar
            Whether to show progress, in a terminal or a notebook.
        """
        from pymc_heckbvs.sampling.datatree import require_room_for_log_likelihood, to_datatree
        from pymc_heckbvs.sampling.nuts import Options, Sampler

        require_count("draws", draws)
        options = Options(tune, chains, cores, target_accept, progressbar)
        rng = generator(random_seed)
        if log_likelihood:
            require_room_for_log_likelihood(chains * draws, self.model.n_rows)
        alone = self.record.set_up(prior, "sample")
        sampler = Sampler(alone.problem, options)
        kept, shortfall = sampler.run_until_converged(draws, rng)
        if shortfall:
            warnings.warn(f"NUTS has not converged: {shortfall}.", SamplingWarning, stacklevel=2)
        return to_datatree(alone.design, alone.problem, kept, log_likelihood, cores)

    def mle(
        self,
        *,
        robust: bool = False,
        cluster: str | ArrayLike | None = None,
        maximum: int = 0,
        level: float = 0.95,
    ) -> ClassicalFit:
        """Fit by maximum likelihood. The standard errors take the terms as given.

        Parameters
        ----------
        robust
            Use the sandwich estimate of the covariance.
        cluster
            A column's name, or a label for each row, for cluster-robust errors.
        maximum
            Which local maximum to report, as the fit's `maxima` numbers them. 0 is the highest.
        level
            Of the intervals.
        """
        from pymc_heckbvs.classical.mle import maximum_likelihood

        alone = self.record.set_up("paper", "mle")
        return maximum_likelihood(alone.design, alone.problem, robust, cluster, maximum, level)

    def two_step(self, *, level: float = 0.95) -> ClassicalFit:
        """Fit a probit, then least squares with its inverse Mills ratio (Heckman 1979)."""
        from pymc_heckbvs.classical.least_squares import two_step

        alone = self.record.set_up("paper", "two_step")
        alone.design.family.require("two_step()")
        return two_step(alone.design, alone.problem, level)

    def rho_curve(
        self, rho: ArrayLike = FIXED_RHOS, *, level: float = 0.95, **sampling: Unpack[Sampling]
    ) -> pd.DataFrame:
        """Return the estimates that each fixed ρ would give, by (rho, equation, term).

        The row ("population", "mean") is the corrected mean. It is left out if the
        unselected rows lack an outcome covariate.
        """
        return self.record.rho_curve(rho, level, **sampling)

    def __repr__(self) -> str:
        parts = (f"{name}={getattr(self, name)!r}" for name in self.model.engine.design.equations)
        return f"Submodel({', '.join(parts)})"
