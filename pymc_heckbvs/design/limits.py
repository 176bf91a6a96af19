"""The sizes past which a model is refused, checked before anything of that size is made."""

import ast
import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
from formulaic import SimpleFormula
from formulaic.parser.types import ASTNode, Factor

from pymc_heckbvs.arrays import Mask
from pymc_heckbvs.design import formulas
from pymc_heckbvs.design.table import plain_columns
from pymc_heckbvs.errors import InputError

MAX_ROWS = 10_000_000
MAX_TABLE_COLUMNS = 50_000
MAX_TERMS = 2_000  # in all equations together
MAX_ORDER = 8  # of an interaction, whose margins double with each factor
MAX_COLUMNS = 3_000  # once coded, in all equations together
MAX_CELLS = 400_000_000  # rows times coded columns
_MOST_PRODUCTS = 50_000  # that the parser may try; most of those in (a + b)**3 are repeats
_BASES = {"bs", "cc", "cr", "cs", "poly"}


def require_at_most(limit: int, count: float, subject: str, unit: str, advice: str) -> None:
    if count > limit:
        shown = f"{count:,.0f}" if count < 1e15 else "too many"
        raise InputError(f"{subject} {shown} {unit}; the limit is {limit:,}. {advice}")


def require_small_table(n_rows: int, n_columns: int) -> None:
    require_at_most(MAX_ROWS, n_rows, "The data have", "rows", "Use a random sample of them.")
    require_at_most(
        MAX_TABLE_COLUMNS, n_columns, "The data have", "columns", "Keep only those you need."
    )


def require_short_expansion(side: str, n_columns: int) -> None:
    """Bound the terms from the formula's syntax tree, since a*b*...*z alone has 67 million."""
    nodes = [formulas.syntax_tree(side)]
    for node in nodes:  # it grows as it goes; a long sum is too deep for recursion
        nodes += node.args if isinstance(node, ASTNode) else ()
    counts: dict[int, float] = {}
    for node in reversed(nodes):
        counts[id(node)] = _most_terms(node, counts, n_columns)
    names = {str(node) for node in nodes if not isinstance(node, ASTNode)}
    if max(counts.values()) > _MOST_PRODUCTS or len(names) > MAX_TERMS + 1:
        raise InputError(
            f"The formula {side[:60] + '...' * (len(side) > 60)!r} expands to too many terms; the "
            f"limit is {MAX_TERMS:,}. Use fewer variables or interactions."
        )


def _most_terms(node: Any, counts: dict[int, float], n_columns: int) -> float:
    if not isinstance(node, ASTNode):
        return 1
    parts = [min(counts[id(part)], 1e6) for part in node.args]
    match node.operator.symbol:
        case ".":
            return n_columns
        case ":":
            return math.prod(parts)
        case "*":
            return math.prod(parts) + sum(parts)
        case "**" | "^" if str(node.args[1]).isdecimal():
            return float(max(parts[0], 2) ** min(float(str(node.args[1])), 30))
    return sum(parts)


def require_small_design(
    table: pd.DataFrame, equations: Sequence[tuple[SimpleFormula, Mask]]
) -> None:
    """Count the columns that each formula will have on its rows."""
    terms = [term for formula, _ in equations for term in formula if term.degree]
    require_at_most(MAX_TERMS, len(terms), "The formulas have", "terms", "Leave some out.")
    for term in terms:
        subject = f"{formulas.name_of(term)} is an interaction of"
        require_at_most(MAX_ORDER, term.degree, subject, "variables", "Leave some out.")
    widths: list[tuple[float, str]] = []
    for formula, rows in equations:
        factors = {factor for term in formula for factor in term.factors}
        width = {factor: _width(factor, table, rows) for factor in factors}
        widths += [
            (math.prod(width[factor] for factor in term.factors), formulas.name_of(term))
            for term in formula
            if term.degree
        ]
    total, (most, widest) = sum(count for count, _ in widths), max(widths, default=(0, ""))
    advice = f"{widest} alone has {most:,.0f}." if most > 1 else "Leave some terms out."
    require_at_most(MAX_COLUMNS, total, "Once coded, the terms have", "columns", advice)
    subject = f"{len(table):,} rows by {total:,.0f} coded columns make"
    require_at_most(MAX_CELLS, total * len(table), subject, "cells", "Use fewer rows or terms.")


def _width(factor: Factor, table: pd.DataFrame, rows: Mask) -> float:
    if factor.eval_method is Factor.EvalMethod.LITERAL:
        return 1
    if factor.eval_method is Factor.EvalMethod.PYTHON and (size := _size_of_basis(factor.expr)):
        return size
    if factor.expr in table and pd.api.types.is_numeric_dtype(table[factor.expr]):
        return 1
    part = plain_columns(table, formulas.columns_named_by([factor], table.columns), rows)
    return max(formulas.count_levels(factor, part) - 1, 1)


def _size_of_basis(code: str) -> float:
    """Return the most columns that a spline or polynomial in the code asks for; 0 if none does."""
    sizes = [0.0]
    for call in ast.walk(formulas.python_tree(code)[0]):
        if isinstance(call, ast.Call) and ast.unparse(call.func) in _BASES:
            given = call.args[1:2] + [k.value for k in call.keywords if k.arg in ("df", "degree")]
            numbers = [getattr(node, "value", None) for node in given]
            sizes += [1, *(min(number, 1e9) for number in numbers if isinstance(number, int))]
    return max(sizes)
