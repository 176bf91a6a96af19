"""The sequential analysis that users build, and its tables."""

import functools
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from pymc_heckbvs import priors
from pymc_heckbvs.api.search_result import SearchResult
from pymc_heckbvs.design.names import TermNames
from pymc_heckbvs.design.table import Data, as_table
from pymc_heckbvs.models.kinds import model_around
from pymc_heckbvs.sequential.history import History
from pymc_heckbvs.sequential.plan import Plan
from pymc_heckbvs.sequential.summary import summarise
from pymc_heckbvs.support.arrays import Seed
from pymc_heckbvs.support.atomic import PathLike
from pymc_heckbvs.support.display import Summarised, Summary
from pymc_heckbvs.support.errors import SearchWarning, require_count
from pymc_heckbvs.support.workers import Workers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class SequentialBVS(Summarised):
    """Follow the evidence for each term as the rows arrive (Arnold and Ly 2025).

    It never changes: `update` and `replay` return the analysis with the new rows in it.

    Parameters
    ----------
    formula
        As in `LinearBVS`.
    selection
        A selection formula makes it a Heckman model, which has no confidence set.
    alpha
        The largest chance that the confidence set ever loses the true model.
    confidence_set
        "e-process", whose coverage holds; "arnold-ly", a heuristic whose coverage does not;
        or None. By default the first, for a linear model.
    rate
        The heuristic's λ.
    start
        The rows needed for the first look: 20 by default, or 100 for a Heckman model.
    prior, model_prior, force, max_terms, missing, auxiliary
        As in the model, with its defaults.
    tolerance, cores, random_seed
        As in the search of each look.
    """

    def __init__(
        self,
        formula: str,
        selection: str | None = None,
        *,
        alpha: float = 0.1,
        confidence_set: str | None = "auto",
        rate: float = 0.3,
        start: int | None = None,
        prior: str | priors.CoefficientPrior | None = None,
        model_prior: str | priors.ModelPrior | Mapping[Any, float] | None = None,
        force: TermNames = (),
        max_terms: int | None = None,
        missing: str = "integrate",
        auxiliary: str | Iterable[str] = (),
        tolerance: float = 0.02,
        cores: int | None = None,
        random_seed: Seed = None,
    ) -> None:
        given = {name: x for name, x in locals().items() if name in Plan.__dataclass_fields__}
        self.record = History(Plan.of(outcome=formula, **given), cores)

    @classmethod
    def around(cls, history: History) -> Self:
        analysis = object.__new__(cls)
        analysis.record = history
        return analysis

    def update(self, rows: Data, *, real: float | Iterable[float] = ()) -> Self:
        """Add these rows and take one look, if there are `start` rows by now.

        Rows that were added before are refused. `real` is as in the model, and holds from now on.
        """
        table = as_table(rows)
        return self._announced(self.record.ready_for(table, real).updated(table))

    def replay(
        self,
        table: Data,
        every: int = 1,
        *,
        real: float | Iterable[float] = (),
        progressbar: bool = True,
    ) -> Self:
        """Add the rows in order, as `update` does, looking after `every` few and at the end.

        Ctrl-C returns the looks so far; `n_rows` then says where to go on.
        """
        require_count("every", every)
        table = as_table(table)
        state, done = self.record.ready_for(table, real), 0
        first = state.plan.start - self.n_rows if self.n_rows < state.plan.start else every
        with Workers(1, progressbar) as progress:
            try:
                for stop in [*range(first, len(table), every), len(table)]:
                    progress.show("Replaying", done, len(table))
                    state, done = state.updated(table.iloc[done:stop]), stop
            except KeyboardInterrupt:
                message = f"The replay was interrupted after {done:,} of {len(table):,} rows."
                warnings.warn(message, SearchWarning, stacklevel=2)
        return self._announced(state)

    def _announced(self, later: History) -> Self:
        if not all(look.converged for look in later.looks[len(self.record.looks) :]):
            warnings.warn(later.warnings[0], SearchWarning, stacklevel=3)
        return self.around(later)

    @functools.cached_property
    def result(self) -> SearchResult:
        """The latest look's search, with its estimates, plots and report."""
        return SearchResult(model_around(self.record.search.engine), self.record.search)

    @property
    def n_rows(self) -> int:
        """The rows received so far."""
        return self.record.n_rows

    @property
    def trajectory(self) -> pd.DataFrame:
        """`inclusion` at every look, by (n_rows, equation, term)."""
        return self.record.trajectory

    @property
    def inclusion(self) -> pd.DataFrame:
        """Each term's probabilities at the latest look.

        Beside the Bayesian `pip` and its `mcse`, these are the share of the set's models that
        have the term (`set_based`); the two `mixed`, with the share of all models that survive
        as the second's weight; and the posterior `renormalised` over the set.
        """
        return self.record.inclusion

    @property
    def crossings(self) -> pd.DataFrame:
        """How often each probability has crossed one half. Touching it does not count."""
        return self.record.crossings

    @property
    def looks(self) -> pd.DataFrame:
        """By `n_rows`: whether the search converged, and the set's size and number of rows."""
        return self.record.looks_table

    @property
    def confidence_set(self) -> pd.DataFrame:
        """The models that have survived every look, with each one's highest `e_value`."""
        return self.record.confidence_set

    @property
    def certain_terms(self) -> tuple[str, ...]:
        """The terms that every model in the confidence set has."""
        return self.record.certain_terms

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.record.warnings

    def summary(self) -> Summary:
        """Return the latest look as text that also displays as HTML in a notebook."""
        return summarise(self.record)

    def plot(self, max_terms: int = 10) -> Figure:
        """Show each probability's path, naming the `max_terms` likeliest terms."""
        from pymc_heckbvs.output.trajectory_plot import plot_trajectory

        return plot_trajectory(self.trajectory, max_terms)

    def save(self, path: PathLike) -> None:
        """Write one netCDF file for `load`, to go on later. It holds the rows so far."""
        from pymc_heckbvs.storage.sequences import save

        save(self.record, path)
