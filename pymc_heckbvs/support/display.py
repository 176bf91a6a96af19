"""Facts, small tables and notes, shown as plain text or as HTML."""

import html
import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_WIDTH = 96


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
            *map(text_table, self.tables),
            *([textwrap.fill(note, _WIDTH)] for note in self.notes),
        ]
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def _repr_html_(self) -> str:
        warnings = [
            f"<p><strong>Warning: {html.escape(warning)}</strong></p>" for warning in self.warnings
        ]
        tables = [Table("", (), list(self.facts.items()), "<<"), *self.tables]
        notes = [f"<p>{html.escape(note)}</p>" for note in self.notes]
        # The classes keep notebooks from reading dollar signs in names as mathematics.
        body = "\n".join([*warnings, *map(html_table, tables), *notes])
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


class Summarised(ABC):
    """Something that prints, and displays in a notebook, as its summary."""

    @abstractmethod
    def summary(self) -> Summary: ...

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def to_precision(value: float, error: float, digits: int = 2) -> str:
    """Show a value to as many places as give its error this many digits. NaN is blank."""
    if math.isnan(value):
        return ""
    if not math.isfinite(value) or not 0 < error < math.inf:
        return f"{value:#.{digits + 2}g}"
    places = max(digits - 1 - math.floor(math.log10(error)), 0)
    return f"{value:z.{places}f}"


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


def text_table(table: Table) -> list[str]:
    widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    lines = [table.header, ["-" * width for width in widths], *table.rows]
    formats = [f"{side}{width}" for side, width in zip(table.alignment, widths, strict=True)]
    return [
        table.title,
        *("   ".join(map(format, line, formats, strict=True)).rstrip() for line in lines),
    ]


def html_table(table: Table) -> str:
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
