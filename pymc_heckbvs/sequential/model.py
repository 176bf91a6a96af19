"""The sequential analysis that users build, and its tables."""

import copy
import dataclasses
import functools
import math
import warnings
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from pymc_heckbvs import priors
from pymc_heckbvs.arrays import Floats, Mask, Seed
from pymc_heckbvs.base_model import VariableSelection
from pymc_heckbvs.design.names import TermKey, TermNames, listed_names
from pymc_heckbvs.design.sentinels import as_real_values
from pymc_heckbvs.design.table import Data, as_table, stacked
from pymc_heckbvs.display import Summarised, Summary
from pymc_heckbvs.errors import InputError, SearchWarning, require_count
from pymc_heckbvs.linear.model import LinearBVS
from pymc_heckbvs.priors.names import resolve
from pymc_heckbvs.recipes import usual_priors
from pymc_heckbvs.result import SearchResult
from pymc_heckbvs.search import Settings
from pymc_heckbvs.search.space import log_prior
from pymc_heckbvs.search.workers import Workers
from pymc_heckbvs.seeds import whole_seed
from pymc_heckbvs.sequential import looks
from pymc_heckbvs.sequential.e_process import EProcess
from pymc_heckbvs.sequential.looks import MEASURES, Look
from pymc_heckbvs.sequential.plan import Plan
from pymc_heckbvs.sequential.repeats import require_new_rows
from pymc_heckbvs.sequential.summary import summarise
from pymc_heckbvs.storage.atomic import PathLike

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
        is_linear = selection is None
        usual = usual_priors(is_linear)
        if not isinstance(selection, str | None):
            raise InputError("selection must be a formula. Give the rows to update() or replay().")
        if confidence_set == "auto":
            confidence_set = "e-process" if is_linear else None
        self._plan = Plan(
            formula,
            selection,
            alpha,
            confidence_set,
            rate,
            (20 if is_linear else 100) if start is None else start,
            resolve("prior", "coefficients", prior or usual["prior"]),
            resolve(
                "model_prior",
                "models",
                usual["model_prior"] if model_prior is None else model_prior,
            ),
            tuple(listed_names(force)),
            max_terms,
            missing,
            (auxiliary,) if isinstance(auxiliary, str) else tuple(auxiliary),
            tolerance,
            whole_seed(random_seed),
        )
        self._cores, self._table = cores, pd.DataFrame()
        self._terms: tuple[TermKey, ...] = ()
        self._looks: tuple[Look, ...] = ()
        self._highest: Floats = np.zeros(0)  # each model's log e-value so far

    def update(self, rows: Data, *, real: float | Iterable[float] = ()) -> Self:
        """Add these rows and take one look, if there are `start` rows by now.

        Rows that were added before are refused. `real` is as in the model, and holds from now on.
        """
        table = as_table(rows)
        return self._announced(self._ready_for(table, real)._updated(table))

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
        state, done = self._ready_for(table, real), 0
        first = self._plan.start - self.n_rows if self.n_rows < self._plan.start else every
        with Workers(1, progressbar) as progress:
            try:
                for stop in [*range(first, len(table), every), len(table)]:
                    progress.show("Replaying", done, len(table))
                    state, done = state._updated(table.iloc[done:stop]), stop
            except KeyboardInterrupt:
                message = f"The replay was interrupted after {done:,} of {len(table):,} rows."
                warnings.warn(message, SearchWarning, stacklevel=2)
        return self._announced(state)

    def _ready_for(self, rows: pd.DataFrame, real: float | Iterable[float]) -> Self:
        if self.n_rows:
            require_new_rows(stacked(self._table, rows), self.n_rows)
        ready, values = copy.copy(self), {*self._plan.real, *as_real_values(real)}
        ready._plan = dataclasses.replace(self._plan, real=tuple(sorted(values)))
        return ready

    def _announced(self, later: Self) -> Self:
        if not all(look.converged for look in later._looks[len(self._looks) :]):
            warnings.warn(later.warnings[0], SearchWarning, stacklevel=3)
        return later

    def _updated(self, rows: pd.DataFrame) -> Self:
        later = copy.copy(self)
        vars(later).pop("result", None)
        later._table = stacked(self._table, rows) if self.n_rows else rows.reset_index(drop=True)
        if later.n_rows >= self._plan.start:
            try:
                later._look()
            except InputError as error:
                advice = "" if self._looks else " If more rows would mend that, raise start."
                raise InputError(f"With the first {later.n_rows:,} rows: {error}{advice}") from None
        return later

    def _look(self) -> None:
        plan, model = self._plan, self.result.model
        if self.result.diagnostics.status == "interrupted":
            raise KeyboardInterrupt
        design, findings = model._design, self.result._posterior.findings
        if self._terms not in ((), model.terms):
            raise InputError("The terms have changed places. List each power after its variable.")
        self._terms, self._table = model.terms, self._table[list(design.variables)]
        from_set, size, rows = np.full((len(model.terms), 3), np.nan), 0, 0
        if plan.confidence_set and isinstance(model, LinearBVS):
            models, log_priors = self._every_model
            rng = np.random.default_rng([plan.random_seed, self.n_rows, 1])
            log_marginals = looks.log_marginals_of(model, models, log_priors, rng)
            if plan.confidence_set == "e-process":
                coded = self._e_process.rows_of(
                    design.table[list(design.variables)], design.y_by_row
                )
                values, rows = self._e_process.log_values(coded, models), len(coded)
            else:
                values = looks.heuristic_log_values(log_marginals, len(self._looks) + 1, plan.rate)
                rows = design.n_selected
            self._highest = np.maximum(self._highest, values) if self._looks else values
            from_set = looks.set_measures(
                findings.pip, models, self._survives, log_marginals + log_priors
            )
            size = int(self._survives.sum())
        measures = np.column_stack([findings.pip, findings.mcse, from_set])
        self._looks += (Look(self.n_rows, measures, size, rows, not self.result.warnings),)

    @functools.cached_property
    def _every_model(self) -> tuple[Mask, Floats]:
        space = self._first_model._space
        models = looks.every_model(space)
        return models, np.array([log_prior(space, model) for model in models])

    @functools.cached_property
    def _first_model(self) -> VariableSelection:
        return self._plan.model_of(self._table[: self._looks[0].n_rows if self._looks else None])

    @functools.cached_property
    def _e_process(self) -> EProcess:
        return EProcess.of(self._first_model._design)

    @property
    def _survives(self) -> Mask:
        return self._highest < -math.log(self._plan.alpha)

    @property
    def n_rows(self) -> int:
        """The rows received so far."""
        return len(self._table)

    @functools.cached_property
    def result(self) -> SearchResult:
        """The latest look's search, with its estimates, plots and report."""
        self._require_a_look()
        plan = self._plan
        seed = whole_seed(np.random.SeedSequence([plan.random_seed, self.n_rows]))
        settings = Settings(tolerance=plan.tolerance, cores=self._cores, random_seed=seed)
        return plan.model_of(self._table)._search("integrated", settings)

    @property
    def trajectory(self) -> pd.DataFrame:
        """`inclusion` at every look, by (n_rows, equation, term)."""
        self._require_a_look()
        keys = [(look.n_rows, *term) for look in self._looks for term in self._terms]
        index = pd.MultiIndex.from_tuples(keys, names=["n_rows", "equation", "term"])
        table = pd.DataFrame(np.vstack([look.measures for look in self._looks]), index, MEASURES)
        return table if self._plan.confidence_set else table[["pip", "mcse"]]

    @property
    def inclusion(self) -> pd.DataFrame:
        """Each term's probabilities at the latest look.

        Beside the Bayesian `pip` and its `mcse`, these are the share of the set's models that
        have the term (`set_based`); the two `mixed`, with the share of all models that survive
        as the second's weight; and the posterior `renormalised` over the set.
        """
        return self.trajectory.tail(len(self._terms)).droplevel("n_rows")

    @property
    def crossings(self) -> pd.DataFrame:
        """How often each probability has crossed one half. Touching it does not count."""
        sides = np.sign((self.trajectory.drop(columns="mcse") - 0.5).round(12)).replace(0, np.nan)
        by_term = {"level": ["equation", "term"], "sort": False}
        changes = sides.groupby(**by_term).ffill().groupby(**by_term).diff().abs() > 0
        return changes.groupby(**by_term).sum()

    @property
    def looks(self) -> pd.DataFrame:
        """By `n_rows`: whether the search converged, and the set's size and number of rows."""
        names = ["n_rows", "converged", *["set_size", "set_rows"] * bool(self._plan.confidence_set)]
        rows = [[getattr(look, name) for name in names] for look in self._looks]
        return pd.DataFrame(rows, columns=names).set_index("n_rows")

    @property
    def confidence_set(self) -> pd.DataFrame:
        """The models that have survived every look, with each one's highest `e_value`."""
        models = self._survivors()
        outcomes = [tuple(name for _, name in compress(self._terms, model)) for model in models]
        table = {
            "outcome": outcomes,
            "n_terms": models.sum(axis=1),
            "e_value": np.exp(self._highest[self._survives]),
        }
        return pd.DataFrame(table).sort_values(["n_terms", "e_value"], ignore_index=True)

    @property
    def certain_terms(self) -> tuple[str, ...]:
        """The terms that every model in the confidence set has."""
        models = self._survivors()
        return tuple(
            name for _, name in compress(self._terms, models.all(axis=0) & (len(models) > 0))
        )

    def _survivors(self) -> Mask:
        if not self._plan.confidence_set:
            raise InputError("This analysis has no confidence set.")
        self._require_a_look()
        return self._every_model[0][self._survives]

    def _require_a_look(self) -> None:
        if self.n_rows < self._plan.start:
            raise InputError(
                f"There is no look yet: the first needs {self._plan.start:,} rows, and this has "
                f"{self.n_rows:,}. Keep what update() returns, since that has the new rows."
            )

    @property
    def warnings(self) -> tuple[str, ...]:
        short = [look.n_rows for look in self._looks if not look.converged]
        text = (
            f"The search fell short at {len(short):,} of {len(self._looks):,} looks, the last with"
        )
        return (
            (f"{text} {short[-1]:,} rows. See looks, mcse and result.warnings.",) if short else ()
        )

    def summary(self) -> Summary:
        """Return the latest look as text that also displays as HTML in a notebook."""
        return summarise(self)

    def plot(self, max_terms: int = 10) -> Figure:
        """Show each probability's path, naming the `max_terms` likeliest terms."""
        from pymc_heckbvs.output.trajectory_plot import plot_trajectory

        return plot_trajectory(self.trajectory, max_terms)

    def save(self, path: PathLike) -> None:
        """Write one netCDF file for `load`, to go on later. It holds the rows so far."""
        from pymc_heckbvs.storage.sequences import save

        save(self, path)
