"""What was done to the user's table: which rows were used, and how each column was coded."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pymc_heckbvs.design import Design, Equation, Term, formulas
from pymc_heckbvs.design.coding import Coding
from pymc_heckbvs.design.table import level_text
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.display import Summarised, Summary, Table
from pymc_heckbvs.support.errors import listed

_MOST_SHOWN = 200
_DOMINANT = 0.5  # share of the outcome's variance that comes from one row


@dataclass(frozen=True, repr=False)
class Preparation(Summarised):
    """What was done to the data.

    Attributes
    ----------
    n_rows, n_selected
        The rows used, and the selected ones among them.
    dropped
        The rows left out by ``missing="drop"``, under the table's own labels: each one's
        position as `row`, counted from 1, and its `blank` columns.
    integrated
        By column, the number of blanks that are integrated out.
    coding
        By (equation, term): its `kind`, its number of `columns`, and a `detail` such as a
        factor's levels. Each equation's left side comes first.
    notes
        Sentences on blanks, collinearity, separation and a dominant outlier.
    """

    n_rows: int
    n_selected: int
    dropped: pd.DataFrame
    integrated: dict[str, int]
    coding: pd.DataFrame
    notes: tuple[str, ...]

    @classmethod
    def of(cls, design: Design, notes: tuple[str, ...]) -> Preparation:
        return cls(
            design.n_rows,
            design.n_selected,
            _dropped(design),
            _integrated(design),
            _coding(design),
            notes,
        )

    def summary(self) -> Summary:
        rows = [
            (*key, kind, str(columns), detail)
            for key, kind, columns, detail in self.coding.head(_MOST_SHOWN).itertuples()
        ]
        title = "Coding" + f" of the first {_MOST_SHOWN} terms" * (len(self.coding) > _MOST_SHOWN)
        facts = {
            "Rows used": f"{self.n_rows:,}",
            "With an outcome": f"{self.n_selected:,} ({self.n_selected / self.n_rows:.1%})",
            "Dropped": f"{len(self.dropped):,}",
            "Blanks integrated out": f"{sum(self.integrated.values()):,}",
        }
        table = Table(title, ("equation", "term", "kind", "columns", "detail"), rows, "<<<><")
        return Summary((), facts, [table], self.notes)


def describe_blanks(design: Design) -> list[str]:
    rows = {blanks.column: np.zeros_like(design.kept) for blanks in design.blanks}
    for blanks in design.blanks:
        rows[blanks.column] |= blanks.rows
    notes = []
    if rows:
        causes = _counted({name: int(own.sum()) for name, own in rows.items()})
        notes.append(
            f"{(~design.kept).sum():,} of {len(design.kept):,} rows were dropped for "
            f"blanks: {causes}."
        )
    if counts := _integrated(design):
        notes.append(
            f"Blank cells are integrated out: {_counted(counts)}. That assumes that they "
            "are missing at random, given what was observed."
        )
    return notes


def _counted(counts: dict[str, int]) -> str:
    ranked = sorted(counts, key=counts.__getitem__, reverse=True)
    shown = ", ".join(f"{name!r} in {counts[name]:,}" for name in ranked[:8])
    return shown + ", ..." * (len(ranked) > 8)


def _integrated(design: Design) -> dict[str, int]:
    if design.cells is None:
        return {}
    counts = design.cells.layout.blank.sum(axis=0)
    return {column: int(counts[v]) for column, v in design.cells.incomplete.values()}


def describe_outlier(design: Design) -> list[str]:
    squares = (design.y - design.y_mean) ** 2
    worst, share = squares.argmax(), squares.max() / squares.sum()
    if share < _DOMINANT or design.n_selected < 20 or design.family.resists_outliers:
        return []
    row = np.flatnonzero(design.kept)[np.flatnonzero(design.selected)[worst]] + 1
    return [
        f"One outcome, {design.y[worst]:.6g} in row {row}, accounts for {share:.0%} of the "
        "variance. Under normal errors it can decide rho and hide real effects, so check that "
        "it is neither an error nor a code for a blank."
    ]


def _dropped(design: Design) -> pd.DataFrame:
    rows = np.flatnonzero(~design.kept)
    causes: list[dict[str, None]] = [{} for _ in rows]
    for blanks in design.blanks:
        for k in np.flatnonzero(blanks.rows[rows]):
            causes[k][blanks.column] = None
    table = {"row": rows + 1, "blank": [tuple(columns) for columns in causes]}
    return pd.DataFrame(table, index=design.source.index[rows])


def _coding(design: Design) -> pd.DataFrame:
    rows = [("outcome", design.response, "outcome", 1, _spread(design.y))]
    rows += [_term_row(design, design.outcome, term) for term in design.outcome.terms]
    if design.has_selection:
        indicator = formulas.split(design.selection.formula, "selection").left.strip("`")
        rule = "selected where this holds" if indicator else "selected where it is not blank"
        if indicator in design.table:
            labels = dict.fromkeys(
                map(level_text, design.table[indicator][design.selected].unique())
            )
            rule = f"selected where it is {' or '.join(labels)}"
        rows.append(("selection", indicator or design.response, "indicator", 1, rule))
        rows += [_term_row(design, design.selection, term) for term in design.selection.terms]
    columns = ["equation", "term", "kind", "columns", "detail"]
    return pd.DataFrame(rows, columns=columns).set_index(columns[:2])


def _term_row(design: Design, equation: Equation, term: Term) -> tuple[str, str, str, int, str]:
    factors = equation.coding.parts_of(term.name)
    known = design.table[list(term.variables)].notna().all(axis=1).to_numpy()
    known = known if len(known) == len(equation.coding.fitted) else known[design.selected]
    kind, detail = (
        _describe_factor(equation.coding, factors[0], known)
        if len(factors) == 1 and not term.margins
        else (
            "interaction" if factors[1:] else "power",
            f"what it adds to {listed(term.margins) or 'the intercept'}",
        )
    )
    detail += f"; {(~known).sum():,} blank" * (not known.all())
    return *term.key, kind, int(term.values.any(axis=1).sum()), detail


def _describe_factor(coding: Coding, factor: formulas.Expression, known: Mask) -> tuple[str, str]:
    if (levels := coding.levels(factor)) is not None:
        labels = [level_text(level) for level in levels]
        without_own = [x for x in labels if f"{factor.name}[T.{x}]" not in coding.names]
        reference = f"; reference {without_own[0]!r}" if len(without_own) == 1 else ""
        return "factor", f"levels {listed(labels, 6)}{reference}"
    if (values := coding.fitted_values(factor)) is None:
        return "basis", "its columns enter together"
    if np.isin(values := values[known], (0, 1)).all():
        return "0/1", f"1 in {int(values.sum()):,} of {len(values):,} rows"
    return "number", _spread(values)


def _spread(values: Floats) -> str:
    mean, sd = values.mean(), values.std(ddof=1)
    return f"mean {mean:.4g}, sd {sd:.4g}, from {values.min():.4g} to {values.max():.4g}"
