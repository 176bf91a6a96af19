"""Tables for papers."""

import itertools
import math
import re
from numbers import Integral, Real

import pandas as pd

from pymc_heckbvs.support.display import Table, to_precision
from pymc_heckbvs.support.errors import InputError, require_count

# Columns that are rounded by another's size: that of their standard error.
_ROUNDED_BY = dict.fromkeys(["mean", "sd", "estimate", "se", "lower", "upper"], ("sd", "se")) | {
    naive + suffix: (f"{naive}_se",) for naive in ("ols", "probit") for suffix in ("", "_se")
}
_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


def side_by_side(coefficients: pd.DataFrame) -> pd.DataFrame:
    """Lay a table of coefficients out with one row for each term."""
    rows: dict[tuple[bool, str], dict[tuple[str, str], str]] = {}
    for (equation, term), row in coefficients.iterrows():
        is_error = equation == "errors"
        side = "Outcome" if is_error else equation.capitalize()
        is_ambiguous = not is_error and ("errors", term) in coefficients.index
        cells = rows.setdefault((is_error, f"{term} (variable)" if is_ambiguous else term), {})
        cells[side, "PIP"] = "" if is_error or term == "Intercept" else f"{row['pip']:.3f}"
        cells[side, "Mean"] = to_precision(row["mean"], row["sd"])
        cells[side, "SD"] = f"({to_precision(row['sd'], row['sd'])})".replace("()", "")
    statistics = ["Mean", "SD"] if (coefficients["pip"] == 1).all() else ["PIP", "Mean", "SD"]
    sides = [name.capitalize() for name in coefficients.index.unique("equation").drop("errors")]
    columns = pd.MultiIndex.from_product([sides, statistics])
    cells_by_row = [[cells.get(column, "") for column in columns] for cells in rows.values()]
    return pd.DataFrame(cells_by_row, pd.Index([term for _, term in rows], name="Term"), columns)


def as_text(table: pd.DataFrame, digits: int = 3, title: str = "") -> Table:
    """Round a table. A named index becomes its first columns."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"table must be a DataFrame, such as result.table(), not a {type(table).__name__}."
        )
    require_count("digits", digits, least=0)
    labels = [name for name in table.index.names if name is not None]
    keys = (
        table.index.to_frame(index=False)
        if labels or not isinstance(table.index, pd.RangeIndex)
        else None
    )
    header = [] if keys is None else [str(name or "") for name in table.index.names]
    header += [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in table]
    rows = []
    for k, record in enumerate(table.to_dict("records")):
        cells = [] if keys is None else [str(key) for key in keys.iloc[k]]
        for name, value in record.items():
            error = next((record[e] for e in _ROUNDED_BY.get(name, ()) if e in record), None)
            cells.append(_cell(value, error, digits))
        rows.append(cells)
    sides = [">" if all(_is_figure(row[j]) for row in rows) else "<" for j in range(len(header))]
    return Table(title, header, rows, "".join(sides))


def _cell(value: object, error: float | None, digits: int) -> str:
    if isinstance(value, tuple):
        return " + ".join(value)
    if isinstance(value, Integral) or not isinstance(value, Real):
        return str(value)
    if error is not None:
        return to_precision(float(value), error)
    return "" if math.isnan(value) else f"{value:z.{digits}f}"


def _is_figure(cell: str) -> bool:
    return bool(re.fullmatch(r"\(?-?[\d.]*(e[-+]\d+)?\)?", cell))


def to_markdown(table: pd.DataFrame, digits: int = 3) -> str:
    """Return any of the package's tables as Markdown.

    Estimates are rounded to two digits of their standard error, and other numbers to
    `digits` places.
    """
    _, header, rows, alignment = as_text(table, digits)

    def line(cells: list[str]) -> str:
        escaped = (
            re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(cell.split())) for cell in cells
        )
        return f"| {' | '.join(escaped)} |"

    rule = "|".join(":---" if side == "<" else "---:" for side in alignment)
    return "\n".join([line(list(header)), f"|{rule}|", *(line(list(row)) for row in rows)])


def to_latex(table: pd.DataFrame, digits: int = 3) -> str:
    """Return any of the package's tables as a LaTeX tabular, rounded as in `to_markdown`.

    It needs the booktabs package.
    """
    _, header, rows, alignment = as_text(table, digits)

    def text(cell: str) -> str:
        if _is_figure(cell):
            return cell.replace("-", "$-$")
        return " ".join(cell.split()).translate(str.maketrans(_LATEX))

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    head = [line([text(cell) for cell in header])]
    if table.columns.nlevels == 2:
        stub = len(header) - len(table.columns)
        spans, rules, first = [""] * stub, [], stub + 1
        for name, group in itertools.groupby(table.columns.get_level_values(0)):
            width = len(list(group))
            spans.append(rf"\multicolumn{{{width}}}{{c}}{{{text(str(name))}}}")
            rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
            first += width
        names = [*header[:stub], *map(str, table.columns.get_level_values(1))]
        head = [line(spans), " ".join(rules), line([text(name) for name in names])]
    columns = alignment.replace("<", "l").replace(">", "r")
    body = [line([text(cell) for cell in row]) for row in rows]
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            *head,
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )
