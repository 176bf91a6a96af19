"""A search's findings in words and small tables, as plain text or HTML."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from pymc_heckbvs.search import Diagnostics

if TYPE_CHECKING:
    from pymc_heckbvs.result import SearchResult

_WIDTH = 96
_MOST_TERMS_SHOWN = 60
_MARGINALS = {
    "integrated": "integrated over all modes",
    "laplace": "Laplace's method at a single mode",
}


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    alignment: str  # "<" or ">" for each column


@dataclass(frozen=True, repr=False)
class Summary:
    warnings: Sequence[str]
    facts: Mapping[str, str]
    tables: Sequence[Table]
    notes: Sequence[str]

    def __repr__(self) -> str:
        blocks = [
            [textwrap.fill(f"WARNING: {warning}", _WIDTH) for warning in self.warnings],
            labelled(self.facts),
            *map(_text_table, self.tables),
            [textwrap.fill(note, _WIDTH) for note in self.notes],
        ]
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def _repr_html_(self) -> str:
        warnings = [
            f"<p><strong>Warning: {html.escape(warning)}</strong></p>" for warning in self.warnings
        ]
        tables = [Table("", (), list(self.facts.items()), "<<"), *self.tables]
        notes = [f"<p>{html.escape(note)}</p>" for note in self.notes]
        # The classes keep notebooks from reading dollar signs in names as mathematics.
        body = "\n".join([*warnings, *map(_html_table, tables), *notes])
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def summarise(result: SearchResult) -> Summary:
    facts = result.model.describe() | {
        "Marginal likelihood": _MARGINALS[result.marginal],
        "Search": _describe_search(result.diagnostics),
    }
    return Summary(
        result.warnings, facts, [_inclusion_table(result), _model_table(result)], result.model.notes
    )


def problems_of(diagnostics: Diagnostics) -> tuple[str, ...]:
    problems = []
    state = (
        f"the largest Monte Carlo error is {diagnostics.largest_mcse:.2g} (target "
        f"{diagnostics.tolerance:g}) "
        f"and the largest R-hat {diagnostics.largest_rhat:.2f}"
    )
    if diagnostics.status == "interrupted":
        if diagnostics.largest_mcse == float("inf"):
            state = f"they compare only the {diagnostics.models_scored:,} models scored so far"
        problems.append(
            f"The search was interrupted, so these probabilities are provisional: {state}."
        )
    elif diagnostics.status == "budget spent":
        option = "sweeps" if diagnostics.method == "plain scan" else "max_sweeps or max_models"
        problems.append(
            f"The search has not converged after {diagnostics.sweeps:,} sweeps: {state}. "
            f"Raise {option}."
        )
    if diagnostics.models_failed:
        problems.append(
            f"{diagnostics.models_failed:,} of {diagnostics.models_scored:,} models could "
            "not be scored and were "
            "given probability 0. They are listed in failed_models."
        )
    if diagnostics.rough_share > 0.1:
        problems.append(
            f"For {diagnostics.rough_share:.0%} of the leading models, the posterior is so "
            "far from "
            "normal that the log marginal likelihood may be off by 1 or more. The usual cause is "
            "a very skewed outcome, which drives rho to ±1: try its logarithm."
        )
    return tuple(problems)


def _describe_search(diagnostics: Diagnostics) -> str:
    if diagnostics.method == "enumeration":
        return f"enumeration of {diagnostics.models_scored:,} models"
    return (
        f"{diagnostics.status}; {diagnostics.chains} "
        f"{'plain ' * (diagnostics.method == 'plain scan')}Gibbs chains "
        f"of {diagnostics.sweeps:,} sweeps, seed {diagnostics.random_seed}; largest error "
        f"{diagnostics.largest_mcse:.4f}, largest R-hat {diagnostics.largest_rhat:.3f}"
    )


def _inclusion_table(result: SearchResult) -> Table:
    """One row for each term, with the two equations side by side."""
    inclusion, median = result.inclusion, result.median_model
    cells, highest = {}, dict[str, float]()
    for (equation, term), pip, mcse in inclusion[["pip", "mcse"]].itertuples(name=None):
        error = (
            ""
            if result.diagnostics.method == "enumeration" and result.converged
            else f" ({mcse:.3f})"
        )
        cells[equation, term] = f"{pip:.3f}{error}{' *' * (term in getattr(median, equation))}"
        highest[term] = max(pip, highest.get(term, 0.0))
    ranked = sorted(highest, key=highest.__getitem__, reverse=True)
    shown = set(ranked[:_MOST_TERMS_SHOWN]) | {term for term in ranked if highest[term] >= 0.1}
    rows = [
        (term, cells.get(("outcome", term), "-"), cells.get(("selection", term), "-"))
        for term in highest
        if term in shown
    ]
    if hidden := len(highest) - len(shown):
        rows.append((f"{hidden:,} others", "below 0.1", "below 0.1"))
    errors = "" if result.diagnostics.method == "enumeration" else " (Monte Carlo error)"
    return Table(
        f"Posterior inclusion probability{errors}; * marks the median model",
        ("term", "outcome", "selection"),
        rows,
        "<<<",
    )


def _model_table(result: SearchResult) -> Table:
    median, rows = result.median_model, []
    for model in result.top_models(5).to_dict("records"):
        changes = []
        for equation in ("outcome", "selection"):
            own, usual = model[equation], getattr(median, equation)
            marked = [f"+{term}" for term in own if term not in usual] + [
                f"-{term}" for term in usual if term not in own
            ]
            changes += [f"{equation} {' '.join(marked)}"] if marked else []
        rows.append(
            (
                f"{model['probability']:.3f}",
                f"{model['log_marginal']:.2f}",
                "; ".join(changes) or "none",
            )
        )
    return Table(
        "Most probable models",
        ("probability", "log marginal", "change from the median model"),
        rows,
        ">><",
    )


def labelled(facts: Mapping[str, str]) -> list[str]:
    indent = max(map(len, facts)) + 2
    return [
        textwrap.fill(
            text,
            _WIDTH,
            initial_indent=label.ljust(indent),
            subsequent_indent=" " * indent,
            break_on_hyphens=False,
        )
        for label, text in facts.items()
    ]


def _text_table(table: Table) -> list[str]:
    widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    lines = [table.header, ["-" * width for width in widths], *table.rows]
    formats = [f"{side}{width}" for side, width in zip(table.alignment, widths, strict=True)]
    return [table.title, *("   ".join(map(format, line, formats)).rstrip() for line in lines)]


def _html_table(table: Table) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        sides = ["left" if side == "<" else "right" for side in table.alignment]
        marked = (
            f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=False)
        )
        return f"<tr>{''.join(marked)}</tr>"

    head, body = row("th", table.header), "".join(row("td", cells) for cells in table.rows)
    title = f"<h4>{html.escape(table.title)}</h4>"
    return f"{title}<table><thead>{head}</thead><tbody>{body}</tbody></table>"
