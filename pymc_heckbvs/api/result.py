"""What any way of selecting terms returns, with labels."""

import functools
import warnings
from typing import TYPE_CHECKING, Self, Unpack

import pandas as pd
from numpy.typing import ArrayLike

from pymc_heckbvs.api.estimable import Estimable, Sampling
from pymc_heckbvs.api.model import VariableSelection
from pymc_heckbvs.api.submodel import Submodel
from pymc_heckbvs.design.preparation import Preparation
from pymc_heckbvs.estimates import structure
from pymc_heckbvs.estimates.bias import FIXED_RHOS
from pymc_heckbvs.estimates.searched import Search
from pymc_heckbvs.output.summary import remarks_on, search_facts, summarise
from pymc_heckbvs.search import Diagnostics
from pymc_heckbvs.support.atomic import PathLike, require_writable, write_atomically
from pymc_heckbvs.support.display import Summarised, Summary
from pymc_heckbvs.support.errors import SearchWarning

if TYPE_CHECKING:
    import xarray as xr

    from pymc_heckbvs.output.plots import Plots


class Result(Estimable, Summarised):
    """Posterior probabilities of terms and models. Each table is a fresh copy."""

    record: Search

    def __init__(self, model: VariableSelection, record: Search) -> None:
        self._model, self.record = model, record

    @property
    def version(self) -> str:
        """The version of this package that made the search."""
        return self.record.version

    @property
    def model(self) -> VariableSelection:
        return self._model

    @property
    def marginal(self) -> str:
        """Which marginal likelihood the search used; empty for a comparator."""
        return self.record.marginal

    @property
    def inclusion(self) -> pd.DataFrame:
        """Each term's posterior inclusion probability, its Monte Carlo error and its prior."""
        return self.record.inclusion

    @property
    def models(self) -> pd.DataFrame:
        """The most probable models, best first. After enumeration, all that are not singular."""
        return self.top_models(None)

    def top_models(self, count: int | None) -> pd.DataFrame:
        """Return the first `count` rows of `models`."""
        return self.record.top_models(count)

    @property
    def failed_models(self) -> pd.DataFrame:
        """The models that could not be scored, and were given probability zero."""
        return self.record.listed(self.record.posterior.failed_models)

    @property
    def median_model(self) -> Submodel:
        """The terms whose inclusion probability is above one half."""
        return Submodel.of(self._model, self.record.median)

    @property
    def best_model(self) -> Submodel:
        """The most probable model."""
        return Submodel.of(self._model, self.record.findings.models[0])

    @property
    def diagnostics(self) -> Diagnostics:
        return self.record.diagnostics

    @property
    def converged(self) -> bool:
        return self.diagnostics.converged

    @property
    def rhat(self) -> pd.Series[float]:
        """Split R-hat of each term's conditional probability; 1 after enumeration."""
        return pd.Series(self.record.findings.rhat, self.record.term_index, name="rhat", copy=True)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons not to rely on this result. Usually there are none."""
        return self.record.warnings

    @functools.cached_property
    def notes(self) -> tuple[str, ...]:
        """The notes of `preparation`, and any on an odd ρ or a doubtful exclusion restriction."""
        return (*self.record.notes_on_data, *remarks_on(self.record), *self._further_remarks())

    @property
    def preparation(self) -> Preparation:
        """What was done to the data: the rows used and dropped, and each term's coding."""
        return self.record.preparation

    def summary(self) -> Summary:
        """Return the findings as text that also displays as HTML in a notebook."""
        return summarise(self.record, self._facts(), self.notes)

    def exclusion_restrictions(self) -> structure.ExclusionRestrictions:
        """Return the probabilities of variables that drive selection but not the outcome."""
        return self.record.exclusion_restrictions()

    def substitutes(self) -> pd.DataFrame:
        """Return the pairs of terms of one equation that tend to replace each other.

        The columns give their inclusion's `correlation`, which is under -0.15, and the
        probabilities of `both` and of `at_least_one`.
        """
        return self.record.substitutes()

    def rho_curve(
        self, rho: ArrayLike = FIXED_RHOS, *, level: float = 0.95, **sampling: Unpack[Sampling]
    ) -> pd.DataFrame:
        """Return the median model's `Submodel.rho_curve`."""
        return self.record.rho_curve(rho, level, **sampling)

    @property
    def plot(self) -> Plots:
        """The figures, as in ``result.plot.inclusion()``."""
        from pymc_heckbvs.output.plots import Plots

        return Plots(self.record)

    def report(self, path: PathLike) -> None:
        """Write the findings, tables, plots and diagnostics as one self-contained HTML page."""
        from pymc_heckbvs.output.report import page

        require_writable(path)
        write_atomically(path, page(self.record, self._facts(), self._further_remarks()).encode())

    def save(self, path: PathLike) -> None:
        """Write one netCDF file for `load`. It holds the data's columns that the formulas use."""
        from pymc_heckbvs.storage.results import save

        save(self.record, path)

    def to_datatree(self) -> xr.DataTree:
        """Return the chains for ArviZ.

        The `posterior` group has a 0/1 variable for each equation and the model size.
        In `sample_stats`, `lp` is the log posterior that the chains followed and
        `weight` the exact posterior's ratio to it, NaN for a model not scored exactly.
        After enumeration, the chains are independent draws from the posterior.
        """
        from pymc_heckbvs.output.chains import as_datatree

        return as_datatree(self.record.findings, self.record.term_index, self.record.seed)

    def describe(self) -> dict[str, str]:
        """Return the formulas, rows and priors as labelled lines of text."""
        return self._model.describe()

    def announced(self) -> Self:
        for problem in self.warnings:
            warnings.warn(problem, SearchWarning, stacklevel=3)
        return self

    def _facts(self) -> dict[str, str]:
        return self.describe() | search_facts(self.record)

    def _further_remarks(self) -> list[str]:
        return []
