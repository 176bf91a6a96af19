"""The sizes past which a model is refused, checked before anything of that size is made."""

from collections.abc import Sequence

from pymc_heckbvs.support.errors import InputError

MAX_ROWS = 10_000_000
MAX_TABLE_COLUMNS = 50_000
MAX_TERMS = 2_000  # in all equations together
MAX_ORDER = 8  # of an interaction, whose margins double with each factor
MAX_COLUMNS = 3_000  # once coded, in all equations together
MAX_CELLS = 400_000_000  # rows times coded columns
MAX_DEPTH = 200  # of the operations in one expression


def require_at_most(limit: float, count: float, subject: str, unit: str, advice: str) -> None:
    if count > limit:
        shown = f"{count:,.0f}" if count < 1e15 else "too many"
        raise InputError(f"{subject} {shown} {unit}; the limit is {limit:,}. {advice}")


def require_small_table(n_rows: int, n_columns: int) -> None:
    require_at_most(MAX_ROWS, n_rows, "The data have", "rows", "Use a random sample of them.")
    require_at_most(
        MAX_TABLE_COLUMNS, n_columns, "The data have", "columns", "Keep only those you need."
    )


def require_small_design(widths: Sequence[tuple[float, str]], n_rows: int) -> None:
    """Check the terms, each given as its number of columns and its name."""
    total, (most, widest) = sum(count for count, _ in widths), max(widths, default=(0, ""))
    advice = f"{widest} alone has {most:,.0f}." if most > 1 else "Leave some terms out."
    require_at_most(MAX_COLUMNS, total, "Once coded, the terms have", "columns", advice)
    subject = f"{n_rows:,} rows by {total:,.0f} coded columns make"
    require_at_most(MAX_CELLS, total * n_rows, subject, "cells", "Use fewer rows or terms.")
