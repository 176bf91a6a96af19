"""How a search's findings change with the priors."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import pandas as pd

from pymc_heckbvs.checks.presented import Presented
from pymc_heckbvs.engines.choice import with_priors
from pymc_heckbvs.engines.engine import Engine
from pymc_heckbvs.estimates.searched import Search
from pymc_heckbvs.output.summary import changes, facts_of
from pymc_heckbvs.priors import MOMPrior, NonLocalPrior, Priors
from pymc_heckbvs.priors.names import name_of, replace_one
from pymc_heckbvs.priors.recipes import usual_priors
from pymc_heckbvs.search import Settings
from pymc_heckbvs.support.display import Summarised, Summary, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_MOST_TERMS_SHOWN = 60


def vary(search: Search, epsilons: object, others: object, settings: Settings) -> dict[str, Search]:
    """Return the searches by label, the original first."""
    variants = _variants(search.engine, _listed(epsilons), _listed(others))
    first, *rest = variants
    engines = [with_priors(search.engine, variants[label]) for label in rest]
    searches = _searches(engines, search.marginal, settings)
    return {first: search} | dict(zip(rest, searches, strict=False))


def _searches(engines: list[Engine], marginal: str, settings: Settings) -> Iterator[Search]:
    if settings.cluster is not None:
        alone = dataclasses.replace(settings, cores=1, cluster=None, progressbar=False)
        with settings.workers() as workers:
            found = workers.spread(methodcaller("search", marginal, alone), engines, "Searching")
        for engine, posterior in zip(engines, found, strict=True):
            yield Search(engine, marginal, alone, posterior)
        return
    for engine in engines:
        yield (search := Search.run(engine, marginal, settings))
        if search.diagnostics.status == "interrupted":
            return


def _listed(values: object) -> list[Any]:
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if is_many else [values]  # type: ignore[call-overload]


def _variants(engine: Engine, epsilons: list[float], others: list[object]) -> dict[str, Priors]:
    """Return the distinct priors by label, the search's own first."""
    base = engine.priors
    published = usual_priors(not engine.design.has_selection, as_published=True)
    own = base.coefficients if isinstance(base.coefficients, NonLocalPrior) else MOMPrior()

    def label(prior: object) -> str:
        if type(prior) is type(own) and prior == dataclasses.replace(own, epsilon=prior.epsilon):
            return f"{own.TITLE.lower()}, epsilon={prior.epsilon:g}"
        return name_of(prior) or str(prior)

    variants = {label(base.coefficients): base}
    for value in [*(dataclasses.replace(own, epsilon=e) for e in epsilons), *others]:
        priors, is_paper = base, isinstance(value, str) and value == "paper"
        for each in published.values() if is_paper else [value]:
            priors, prior = replace_one(priors, each)
        if priors not in variants.values():
            variants["paper" if is_paper else label(prior)] = priors
    return variants


class Sensitivity[Result: Presented](Summarised):
    """Searches that differ in their priors, by label. The first is the original search."""

    def __init__(self, results: Mapping[str, Result]) -> None:
        self._results = dict(results)

    @property
    def results(self) -> dict[str, Result]:
        return dict(self._results)

    @property
    def inclusion(self) -> pd.DataFrame:
        """Posterior inclusion probabilities, with a column for each prior."""
        return self._side_by_side("pip")

    @property
    def mcse(self) -> pd.DataFrame:
        """The Monte Carlo standard errors of `inclusion`."""
        return self._side_by_side("mcse")

    @property
    def median_models(self) -> dict[str, Any]:
        return {label: result.median_model for label, result in self._results.items()}

    @property
    def warnings(self) -> tuple[str, ...]:
        results = self._results.items()
        return tuple(
            f"Under {label}: {text}" for label, one in results for text in one.record.warnings
        )

    def plot(self, max_terms: int = 40) -> Figure:
        """Show the inclusion probabilities of the `max_terms` likeliest terms under each prior."""
        from pymc_heckbvs.output.check_plots import plot_sensitivity

        return plot_sensitivity(self.inclusion, max_terms)

    def _side_by_side(self, column: str) -> pd.DataFrame:
        table = pd.DataFrame(
            {label: one.record.inclusion[column] for label, one in self._results.items()}
        )
        return table.rename_axis(columns="prior")

    def summary(self) -> Summary:
        """Return the findings as text that also displays as HTML in a notebook."""
        original = next(iter(self._results.values()))
        design, first = original.record.design, original.record.median
        rows = [
            (label, changes(design, one.record.median, first))
            for label, one in self._results.items()
        ]
        models = Table("Median models", ("prior", "change from the first"), rows, "<<")
        tables = [self._inclusion_table(), models]
        return Summary(self.warnings, facts_of(original.record), tables, original.notes)

    def _inclusion_table(self) -> Table:
        pip, medians = self.inclusion, self.median_models
        highest = pip.max(axis=1)
        shown = (highest.rank(ascending=False, method="first") <= _MOST_TERMS_SHOWN) | (
            highest >= 0.1
        )
        rows = []
        for (equation, term), row in pip[shown].iterrows():
            marks = [" *" * (term in getattr(medians[label], equation)) for label in pip]
            cells = [f"{value:.3f}{mark}" for value, mark in zip(row, marks, strict=True)]
            rows.append((equation, term, *cells))
        if hidden := int((~shown).sum()):
            rows.append(("", f"{hidden:,} others", *["below 0.1"] * len(medians)))
        title = (
            "Posterior inclusion probability (Monte Carlo error at most "
            f"{self.mcse.to_numpy().max(initial=0):.3f}); * marks the median model"
        )
        return Table(title, ("equation", "term", *medians), rows, "<" * (2 + len(medians)))
