"""A model's equations, each coded on its own rows of the table."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_heckbvs.design.blanks import Blanks
from pymc_heckbvs.design.cells import Cells
from pymc_heckbvs.design.equation import Equation, Term
from pymc_heckbvs.design.formulas import Reading
from pymc_heckbvs.design.information import Information
from pymc_heckbvs.design.names import TermKey
from pymc_heckbvs.design.table import Data, as_table, as_written, tidied
from pymc_heckbvs.families import Family
from pymc_heckbvs.support.arrays import Floats, Mask


@dataclass(frozen=True)
class Design:
    """`y` covers the selected rows, and so do a Heckman model's outcome terms.

    In a linear model, "selected" means having an outcome. Its terms cover all rows.
    """

    equations: Mapping[str, Equation]  # the outcome's first
    selected: Mask
    y: Floats
    response: str
    source: pd.DataFrame  # the user's table, with dropped rows and the columns made beforehand
    variables: tuple[str, ...]  # its columns that the formulas use
    kept: Mask  # its rows that are used
    blanks: tuple[Blanks, ...]  # why the others are not
    missing: str
    auxiliary: tuple[str, ...]
    cells: Cells | None  # if blanks are integrated out; the terms then hold stand-ins for them
    family: Family
    reading: Reading

    @property
    def outcome(self) -> Equation:
        return self.equations["outcome"]

    @property
    def selection(self) -> Equation:
        return self.equations["selection"]

    @property
    def has_selection(self) -> bool:
        return "selection" in self.equations

    @property
    def formulas(self) -> tuple[str, str | None]:
        return self.outcome.formula, self.selection.formula if self.has_selection else None

    @property
    def error_names(self) -> tuple[str, ...]:
        return self.family.errors if self.has_selection else ("sigma",)

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        return self.source if self.kept.all() else self.source[self.kept]

    @functools.cached_property
    def y_mean(self) -> float:
        return self.family.location_and_scale(self.y)[0]

    @functools.cached_property
    def y_scale(self) -> float:
        return self.family.location_and_scale(self.y)[1]

    @property
    def y_by_row(self) -> Floats:
        """The outcome on all rows, NaN on the unselected."""
        y = np.full(self.n_rows, np.nan)
        y[self.selected] = self.y
        return y

    @property
    def terms(self) -> tuple[Term, ...]:
        return tuple(term for equation in self.equations.values() for term in equation.terms)

    @functools.cached_property
    def keys(self) -> tuple[TermKey, ...]:
        return tuple(term.key for term in self.terms)

    def names_in(self, model: Mask) -> dict[str, tuple[str, ...]]:
        """Return the model's terms, by equation."""
        keys = list(itertools.compress(self.keys, model))
        return {e: tuple(name for own, name in keys if own == e) for e in self.equations}

    @property
    def n_rows(self) -> int:
        return len(self.selected)

    @property
    def n_selected(self) -> int:
        return len(self.y)

    def information(self, equation: str) -> Information:
        if equation == "selection":
            return Information.of_probit(self.selected)
        if self.family.is_binary:
            return Information.of_probit(self.y)
        return Information(self.n_selected)

    def rows_to_predict(self, new: Data | None) -> pd.DataFrame:
        if new is None:
            return self.table
        widened = [name for name in self.variables if self.source[name].dtype == float]
        return tidied(as_written(as_table(new), widened), self.variables)

    def only(self, model: Mask) -> Design:
        """Keep just this model's terms."""
        kept = {term.key for term, included in zip(self.terms, model, strict=True) if included}
        has_blanks = self.cells and any(name in self.cells.incomplete for _, name in kept)
        return self.with_equations(
            lambda one: dataclasses.replace(
                one, terms=tuple(t for t in one.terms if t.key in kept)
            ),
            cells=self.cells if has_blanks else None,
        )

    def with_equations(self, change: Callable[[Equation], Equation], **others: Any) -> Design:
        equations = {name: change(equation) for name, equation in self.equations.items()}
        return dataclasses.replace(self, equations=equations, **others)
