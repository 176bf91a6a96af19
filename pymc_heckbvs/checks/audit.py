"""Check a search's marginal likelihoods against bridge sampling."""

import math
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from scipy.special import softmax

from pymc_heckbvs.checks.bridge import BridgeEstimate, bridge, draws_needed
from pymc_heckbvs.engines.selection import with_selection
from pymc_heckbvs.estimates.one_model import OneModel
from pymc_heckbvs.estimates.searched import Search
from pymc_heckbvs.output.summary import changes, facts_of
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.sampling.nuts import LONGEST_CHAIN, Options, Sampler
from pymc_heckbvs.search import Settings
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.display import Summarised, Summary, Table
from pymc_heckbvs.support.errors import ScoringError, require_between, require_count
from pymc_heckbvs.support.workers import Workers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_FIRST_LENGTH = 500


def audit(search: Search, count: int, max_error: float, settings: Settings) -> Audit:
    engine = with_selection(search.engine, "audit")
    OneModel(engine, search.pip >= 0).require_no_blanks("audit")
    require_count("models", count)
    require_between("max_error", max_error)
    masks = search.findings.models[:count]
    streams = np.random.default_rng(settings.random_seed).spawn(len(masks))
    problems = [OneModel(engine, mask).set_up("search", "audit").problem for mask in masks]
    task = partial(_bridge_or_reason, max_error / 5, settings.cores)
    with Workers(1, settings.progressbar, settings.cluster) as workers:
        jobs = zip(problems, streams, strict=True)
        estimates, reasons = zip(*workers.spread(task, jobs, "Bridge sampling"), strict=True)
    failures = [f"Model {rank}: {reason}" for rank, reason in enumerate(reasons, 1) if reason]
    table = search.top_models(count).rename(columns={"log_marginal": "search"})
    table["laplace"] = [engine.evidence("laplace").quick_log_marginal(mask) for mask in masks]
    table[["bridge", "bridge_se"]] = [(one.log_marginal, one.se) for one in estimates]
    table["error"] = table["search"] - table["bridge"]
    return Audit(search, table, max_error, tuple(failures))


def _bridge_or_reason(
    target_se: float, cores: int | None, job: tuple[Problem, np.random.Generator]
) -> tuple[BridgeEstimate, str]:
    try:
        return _bridge(job[0], target_se, cores, job[1]), ""
    except ScoringError as error:
        return BridgeEstimate(math.nan, math.nan, 0), str(error)


def bridge_one(
    model: OneModel, target_se: float, cores: int | None, rng: np.random.Generator
) -> BridgeEstimate:
    return _bridge(model.set_up("search", "audit").problem, target_se, cores, rng)


def _bridge(
    problem: Problem, target_se: float, cores: int | None, rng: np.random.Generator
) -> BridgeEstimate:
    """Bridge on the sampler's own scale, with longer chains until the error is small enough."""
    options = Options(tune=150, cores=cores)
    sampler = Sampler(problem, options)
    length = max(_FIRST_LENGTH, draws_needed(sampler.size, options.chains))
    while True:
        last_try = length >= LONGEST_CHAIN
        try:
            draws = sampler.run(length, rng)
            if draws.strayed:
                raise ScoringError(f"Bridge sampling failed: {draws.shortfall()}.")
            estimate = bridge(draws.positions, sampler.log_density, rng)
        except ScoringError:
            if last_try:
                raise
            growth = 4.0
        else:
            if estimate.se <= target_se or last_try:
                return estimate
            growth = max(1.3 * estimate.se / target_se, 2.0)  # the proposal improves too
        length = min(round(growth * length), LONGEST_CHAIN)


def moved_inclusion(pip: Floats, models: Mask, probabilities: Floats, errors: Floats) -> Floats:
    """Share the audited models' probability among them anew. The others keep theirs."""
    checked = np.isfinite(errors) & (probabilities > 0)
    if not checked.any():
        return pip
    old = probabilities[checked]
    new = old.sum() * softmax(np.log(old) - errors[checked])
    return np.clip(pip + (new - old) @ models[checked], 0, 1)


class Audit(Summarised):
    """The most probable models' scores beside independent estimates. Each table is a fresh copy."""

    def __init__(
        self, search: Search, table: pd.DataFrame, max_error: float, failures: tuple[str, ...]
    ) -> None:
        self._search, self._table = search, table
        self._max_error, self._failures = max_error, failures

    @property
    def table(self) -> pd.DataFrame:
        """Each model's log marginal likelihoods. `error` is `search` less `bridge`."""
        return self._table.copy()

    @property
    def inclusion(self) -> pd.DataFrame:
        """Each term's probability, what it would be with the bridge's values, and the change."""
        pip, table = self._search.inclusion["pip"], self._table
        models = self._search.findings.models[: len(table)]
        audited = moved_inclusion(
            pip.to_numpy(), models, table["probability"].to_numpy(), table["error"].to_numpy()
        )
        return pd.DataFrame({"pip": pip, "audited": audited, "change": audited - pip})

    @property
    def status(self) -> Literal["confirmed", "contradicted", "inconclusive"]:
        if self._wrong.any():
            return "contradicted"
        return "inconclusive" if self._unchecked.any() else "confirmed"

    @property
    def _wrong(self) -> pd.Series[bool]:
        return self._table["error"].abs() > self._max_error + 2 * self._table["bridge_se"]

    @property
    def _unchecked(self) -> pd.Series[bool]:
        return ~(self._table["bridge_se"] <= self._max_error / 2)

    @property
    def verdict(self) -> str:
        """The finding in plain words."""
        table, limit = self._table, f"{self._max_error:g}"
        models = f"the {len(table)} most probable models" if len(table) > 1 else "the best model"
        sentences = [
            {
                "confirmed": f"Confirmed: for {models}, the search's log marginal likelihoods "
                f"agree with bridge sampling to {limit}, allowing for its error.",
                "contradicted": f"Contradicted: for {self._wrong.sum()} of {models}, the search's "
                f"log marginal likelihood is off by more than {limit}.",
                "inconclusive": f"Inconclusive: for {self._unchecked.sum()} of {models}, bridge "
                f"sampling failed or was too imprecise to check to {limit}.",
            }[self.status]
        ]
        if table["error"].notna().any():
            worst = table.loc[table["error"].abs().idxmax()]
            sentences.append(
                f"The largest difference is {worst['error']:+.3f} (standard error "
                f"{worst['bridge_se']:.3f}). {self._describe_move()}"
            )
        if self.status == "contradicted" and self._search.marginal == "laplace":
            sentences.append("Search again with the integrated marginal likelihood.")
        return " ".join(sentences)

    def _describe_move(self) -> str:
        change, checked = self.inclusion["change"], self._table.dropna(subset="error")
        share = f"The models checked hold {checked['probability'].sum():.0%} of the probability"
        if not (change.abs() >= 0.0005).any():
            return f"{share}; their bridge values would move no inclusion probability by 0.001."
        equation, term = largest = change.abs().idxmax()
        return (
            f"{share}; their bridge values would move an inclusion probability by at most "
            f"{abs(change[largest]):.3f} ({term}, {equation})."
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        """The search's warnings, and why any bridge failed."""
        return self._search.warnings + self._failures

    def summary(self) -> Summary:
        """Return the findings as text that also displays as HTML in a notebook."""
        design, models = self._search.design, self._search.findings.models
        numbers = ("probability", "search", "laplace", "bridge", "bridge_se", "error")
        rows = [
            (
                str(rank),
                *("failed" if math.isnan(row[n]) else f"{row[n]:.3f}" for n in numbers),
                changes(design, models[rank - 1], self._search.median),
            )
            for rank, row in enumerate(self._table.to_dict("records"), start=1)
        ]
        header = ("model", *numbers, "change from the median model")
        table = Table("Log marginal likelihoods", header, rows, ">>>>>>><")
        return Summary(self.warnings, facts_of(self._search), [table], [self.verdict])

    def plot(self) -> Figure:
        """Show how far the search's and the single-mode values are from the bridge's."""
        from pymc_heckbvs.output.check_plots import plot_audit

        return plot_audit(self._table, self._max_error)
