"""The rows so far and what each look found. `models/sequential.py` documents the tables."""

import copy
import dataclasses
import functools
import math
from collections.abc import Iterable
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from pymc_heckbvs.design.names import TermKey
from pymc_heckbvs.design.sentinels import as_real_values
from pymc_heckbvs.design.table import stacked
from pymc_heckbvs.engines.engine import Engine
from pymc_heckbvs.engines.linear.engine import LinearEngine
from pymc_heckbvs.estimates.searched import Search
from pymc_heckbvs.search import Settings
from pymc_heckbvs.search.space import log_prior
from pymc_heckbvs.sequential import looks
from pymc_heckbvs.sequential.e_process import EProcess
from pymc_heckbvs.sequential.looks import MEASURES, Look
from pymc_heckbvs.sequential.plan import Plan
from pymc_heckbvs.sequential.repeats import require_new_rows
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import InputError
from pymc_heckbvs.support.seeds import whole_seed


class History:
    def __init__(self, plan: Plan, cores: int | None = None) -> None:
        self.plan, self.cores, self.table = plan, cores, pd.DataFrame()
        self.terms: tuple[TermKey, ...] = ()
        self.looks: tuple[Look, ...] = ()
        self.highest: Floats = np.zeros(0)  # each model's log e-value so far

    def ready_for(self, rows: pd.DataFrame, real: float | Iterable[float]) -> Self:
        if self.n_rows:
            require_new_rows(stacked(self.table, rows), self.n_rows)
        ready, values = copy.copy(self), {*self.plan.real, *as_real_values(real)}
        ready.plan = dataclasses.replace(self.plan, real=tuple(sorted(values)))
        return ready

    def updated(self, rows: pd.DataFrame) -> Self:
        later = copy.copy(self)
        vars(later).pop("search", None)
        later.table = stacked(self.table, rows) if self.n_rows else rows.reset_index(drop=True)
        if later.n_rows >= self.plan.start:
            try:
                later.look()
            except InputError as error:
                advice = "" if self.looks else " If more rows would mend that, raise start."
                raise InputError(f"With the first {later.n_rows:,} rows: {error}{advice}") from None
        return later

    def look(self) -> None:
        plan, engine = self.plan, self.search.engine
        if self.search.diagnostics.status == "interrupted":
            raise KeyboardInterrupt
        design, findings = engine.design, self.search.findings
        if self.terms not in ((), design.keys):
            raise InputError("The terms have changed places. List each power after its variable.")
        self.terms, self.table = design.keys, self.table[list(design.variables)]
        from_set, size, rows = np.full((len(design.keys), 3), np.nan), 0, 0
        if plan.confidence_set and isinstance(engine, LinearEngine):
            models, log_priors = self._every_model
            rng = np.random.default_rng([plan.random_seed, self.n_rows, 1])
            log_marginals = self._enumerated(models)
            if log_marginals is None:
                log_marginals = engine.log_marginals(models, log_priors, rng)
            if plan.confidence_set == "e-process":
                coded = self._e_process.rows_of(
                    design.table[list(design.variables)], design.y_by_row
                )
                values, rows = self._e_process.log_values(coded, models), len(coded)
            else:
                values = looks.heuristic_log_values(log_marginals, len(self.looks) + 1, plan.rate)
                rows = design.n_selected
            self.highest = np.maximum(self.highest, values) if self.looks else values
            from_set = looks.set_measures(
                findings.pip, models, self._survives, log_marginals + log_priors
            )
            size = int(self._survives.sum())
        measures = np.column_stack([findings.pip, findings.mcse, from_set])
        self.looks += (Look(self.n_rows, measures, size, rows, not self.search.warnings),)

    def _enumerated(self, models: Mask) -> Floats | None:
        """Return the search's own log marginal likelihoods, if it scored every model."""
        findings, log_marginals, *_, diagnostics = self.search.posterior
        known = dict(zip(map(bytes, findings.models), log_marginals, strict=True))
        is_whole = diagnostics.method == "enumeration"
        return np.array([known.get(bytes(m), -np.inf) for m in models]) if is_whole else None

    @functools.cached_property
    def _every_model(self) -> tuple[Mask, Floats]:
        space = self._first_engine.space
        models = looks.every_model(space)
        return models, np.array([log_prior(space, model) for model in models])

    @functools.cached_property
    def _first_engine(self) -> Engine:
        return self.plan.engine_of(self.table[: self.looks[0].n_rows if self.looks else None])

    @functools.cached_property
    def _e_process(self) -> EProcess:
        return EProcess.of(self._first_engine.design)

    @property
    def _survives(self) -> Mask:
        return self.highest < -math.log(self.plan.alpha)

    @property
    def n_rows(self) -> int:
        return len(self.table)

    @functools.cached_property
    def search(self) -> Search:
        """The latest look's."""
        self._require_a_look()
        plan = self.plan
        seed = whole_seed(np.random.SeedSequence([plan.random_seed, self.n_rows]))
        settings = Settings(tolerance=plan.tolerance, cores=self.cores, random_seed=seed)
        return Search.run(plan.engine_of(self.table), "integrated", settings)

    @property
    def trajectory(self) -> pd.DataFrame:
        self._require_a_look()
        keys = [(look.n_rows, *term) for look in self.looks for term in self.terms]
        index = pd.MultiIndex.from_tuples(keys, names=["n_rows", "equation", "term"])
        table = pd.DataFrame(np.vstack([look.measures for look in self.looks]), index, MEASURES)
        return table if self.plan.confidence_set else table[["pip", "mcse"]]

    @property
    def inclusion(self) -> pd.DataFrame:
        return self.trajectory.tail(len(self.terms)).droplevel("n_rows")

    @property
    def crossings(self) -> pd.DataFrame:
        sides = np.sign((self.trajectory.drop(columns="mcse") - 0.5).round(12)).replace(0, np.nan)
        by_term = {"level": ["equation", "term"], "sort": False}
        changes = sides.groupby(**by_term).ffill().groupby(**by_term).diff().abs() > 0
        return changes.groupby(**by_term).sum()

    @property
    def looks_table(self) -> pd.DataFrame:
        names = ["n_rows", "converged", *["set_size", "set_rows"] * bool(self.plan.confidence_set)]
        rows = [[getattr(look, name) for name in names] for look in self.looks]
        return pd.DataFrame(rows, columns=names).set_index("n_rows")

    @property
    def confidence_set(self) -> pd.DataFrame:
        models = self._survivors()
        outcomes = [tuple(name for _, name in compress(self.terms, model)) for model in models]
        table = {
            "outcome": outcomes,
            "n_terms": models.sum(axis=1),
            "e_value": np.exp(self.highest[self._survives]),
        }
        return pd.DataFrame(table).sort_values(["n_terms", "e_value"], ignore_index=True)

    @property
    def certain_terms(self) -> tuple[str, ...]:
        models = self._survivors()
        is_certain = models.all(axis=0) & (len(models) > 0)
        return tuple(name for _, name in compress(self.terms, is_certain))

    def _survivors(self) -> Mask:
        if not self.plan.confidence_set:
            raise InputError("This analysis has no confidence set.")
        self._require_a_look()
        return self._every_model[0][self._survives]

    def _require_a_look(self) -> None:
        if self.n_rows < self.plan.start:
            raise InputError(
                f"There is no look yet: the first needs {self.plan.start:,} rows, and this has "
                f"{self.n_rows:,}. Keep what update() returns, since that has the new rows."
            )

    @property
    def warnings(self) -> tuple[str, ...]:
        short = [look.n_rows for look in self.looks if not look.converged]
        if not short:
            return ()
        text = f"The search fell short at {len(short):,} of {len(self.looks):,} looks, the last"
        return (f"{text} with {short[-1]:,} rows. See looks, mcse and result.warnings.",)
