"""Turn a formula's terms into columns, on the fitted rows and in the same way on further ones."""

import functools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError

from pymc_heckbvs.design.formulas import Calculator, Expression, Formula, Product
from pymc_heckbvs.design.formulas.beforehand import Made
from pymc_heckbvs.design.table import (
    Column,
    describe_rows,
    level_text,
    plain_columns,
    require_complete,
)
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import InputError, first_line, no_such_column


@dataclass(frozen=True)
class Coding:
    """What a formula has learnt from the data: levels, centres, knots and so on.

    `names` below are names of the formula's own columns, such as "C(site)[T.2]".
    """

    equation: str
    formula: Formula
    calculator: Calculator
    made: Mapping[str, Made]  # the variables that were made beforehand
    spec: ModelSpec
    fitted: pd.DataFrame  # the variables that it uses, on the fitted rows

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """Numbers are coded as floats, but a level reads better as [T.2] than as [T.2.0]."""
        own = [self.formula.in_words(name) for name in self.spec.column_names]
        for name in pd.Index(own)[pd.Index(own).duplicated()]:
            raise InputError(
                f"The {self.equation} equation has two coefficients called {name!r}. Rename the "
                "table's column."
            )
        short = tuple(re.sub(r"(\[(?:\w\.)?-?\d+)\.0\]", r"\1]", name) for name in own)
        return short if len(set(short)) == len(own) else tuple(own)

    @functools.cached_property
    def _spec_names(self) -> dict[str, str]:
        return dict(zip(self.names, self.spec.column_names, strict=True))

    @functools.cached_property
    def _owners(self) -> dict[str, Product]:
        known = {term.symbolic: term for term in self._terms.values()}
        terms = [
            known.get(part.term) or Product("1", (), part.term)
            for part in self.spec.structure
            for _ in part.columns
        ]
        return dict(zip(self.names, terms, strict=True))

    @functools.cached_property
    def _terms(self) -> dict[str, Product]:
        return {term.name: term for term in self.formula.terms}

    def term_of(self, name: str) -> str:
        return self._owners[name].name

    def parts_of(self, term: str) -> tuple[Expression, ...]:
        return self._terms[term].parts

    def span_of(self, term: str) -> slice:
        span: slice = self.spec.term_slices[self._terms[term].symbolic]
        return span

    def expressions(self, names: Iterable[str]) -> list[Expression]:
        return list(dict.fromkeys(part for name in names for part in self._owners[name].parts))

    def variables(self, names: Collection[str]) -> list[str]:
        """Return the table's columns that these are made from."""
        used = {variable for part in self.expressions(names) for variable in part.columns}
        return [variable for variable in self.fitted.columns if variable in used]

    def apply(self, names: Sequence[str], table: pd.DataFrame, rows: Mask) -> Floats:
        """Return these columns on `rows` of another table."""
        return self.evaluate(names, self.conform(names, table, rows), rows)

    def codable(self, table: pd.DataFrame) -> Mask:
        """Mark the rows with no blank, no new level, and nothing beyond a spline's knots."""
        table = pd.DataFrame({v: self._variable(v, table) for v in self.fitted}, table.index)
        rows = table.notna().all(axis=1).to_numpy().copy()
        for name in self.fitted.select_dtypes("category"):
            rows &= table[name].isin(self.fitted[name].cat.categories).to_numpy()
        for part in self.expressions(self.names):
            if part.is_column or not rows.any():
                continue
            if (levels := self.levels(part)) is not None:
                values = self.values(part, plain_columns(table, part.columns, rows))
                rows[rows] = pd.Series(values).isin(levels)
            elif part.calls(["bs"]):
                for name, known in self.fitted[list(part.columns)].select_dtypes("number").items():
                    rows &= table[name].between(known.min(), known.max()).to_numpy()
        return rows

    def conform(self, names: Collection[str], table: pd.DataFrame, rows: Mask) -> pd.DataFrame:
        """Return the variables on `rows`, with their fitted types and no new levels."""
        columns, role = {}, f"{self.equation} covariate"
        for variable in self.variables(names):
            cells = self._variable(variable, table)[rows]
            require_complete(cells, rows, role)
            columns[variable] = self._as_fitted(cells, rows)
        plain = pd.DataFrame(columns, index=pd.RangeIndex(int(rows.sum())), copy=False)
        for part in self.expressions(names):
            if not part.is_column and (levels := self.levels(part)) is not None:
                self._positions(pd.Series(self.values(part, plain), name=part.name), levels, rows)
        return plain

    def evaluate(self, names: Sequence[str], plain: pd.DataFrame, rows: Mask) -> Floats:
        """Code a table that `conform` has made. `rows` only serves to number them in errors."""
        if not names:
            return np.empty((len(plain), 0))
        terms = dict.fromkeys(self._owners[name].symbolic for name in names)
        spec = self.spec.subset(SimpleFormula(terms))
        try:
            values = {
                self._symbols[part]: self.calculator.by_row(part, plain)
                for part in self.expressions(names)
            }
            matrix = np.asarray(model_matrix(spec, values, len(plain)), dtype=float)
        except InputError as error:
            raise InputError(
                f"Cannot code these rows for the {self.equation} equation. {error}"
            ) from error
        wanted = spec.get_column_indices([self._spec_names[name] for name in names])
        columns = np.ascontiguousarray(matrix[:, wanted])
        faulty = ~np.isfinite(columns)
        if faulty.any():
            j = int(faulty.any(axis=0).argmax())
            raise InputError(
                f"The {self.equation} term {self.term_of(names[j])!r} is infinite or undefined "
                f"in {describe_rows(faulty[:, j], rows)}."
            )
        return columns

    def of_fitted(self, names: Sequence[str], rows: Mask) -> Floats:
        """Return these columns on some of the fitted rows, which are always coded together."""
        return self.evaluate(names, self.fitted, np.ones(len(self.fitted), dtype=bool))[rows]

    def spreads(self, names: Sequence[str]) -> Floats:
        """Return these columns' standard deviations on the fitted rows."""
        return self.of_fitted(names, np.ones(len(self.fitted), dtype=bool)).std(axis=0, ddof=1)

    @functools.cached_property
    def _symbols(self) -> dict[Expression, str]:
        return {expression: symbol for symbol, expression in self.formula.expressions.items()}

    def levels(self, part: Expression) -> Sequence[Any] | None:
        return self.spec.encoder_state.get(self._symbols[part], (None, {}))[1].get("categories")

    def fitted_values(self, part: Expression) -> Any:
        return self.values(part, self.fitted)

    def values(self, part: Expression, plain: pd.DataFrame) -> Any:
        """Evaluate one expression, before any dummy coding. One of several columns gives None."""
        values = self.calculator.by_row(part, plain)
        return np.asarray(values) if np.ndim(values) == 1 else None

    def _variable(self, name: str, table: pd.DataFrame) -> Column:
        if name in table:
            return table[name]
        if name in self.made:
            return self.made[name].on_new_rows(table)
        raise no_such_column(name, table.columns)

    def _as_fitted(self, column: Column, rows: Mask) -> Any:
        dtype = self.fitted[column.name].dtype
        if isinstance(dtype, pd.CategoricalDtype):
            return pd.Categorical.from_codes(
                self._positions(column, dtype.categories, rows), dtype=dtype
            )
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        faulty = ~np.isin(numbers, [0, 1]) if dtype == "bool" else np.isnan(numbers)
        if faulty.any():
            raise InputError(
                f"The column {column.name!r} holds {column.iloc[faulty.argmax()]!r} in "
                f"{describe_rows(faulty, rows)}, but it was fitted as "
                f"{'true or false' if dtype == 'bool' else 'a number'}."
            )
        return numbers.astype(dtype)

    def _positions(self, column: Column, levels: Sequence[Any], rows: Mask) -> Any:
        """Find each cell among the levels, by value or else by its text."""
        codes, distinct = pd.factorize(column)
        known = {level_text(level).strip(): k for k, level in enumerate(levels)}
        known |= {level: k for k, level in enumerate(levels)}
        found = np.array(
            [known.get(x, known.get(level_text(x).strip(), -1)) for x in distinct], dtype=int
        )[codes]
        if (found < 0).any():
            where = "the selected rows" if self.equation == "outcome" else "the data"
            raise InputError(
                f"{column.name!r} has the level {level_text(column.iloc[found.argmin()])!r} in "
                f"{describe_rows(found < 0, rows)}. It never occurs in {where}, so the "
                f"{self.equation} equation has no coefficient for it."
            )
        return found


def model_matrix(terms: ModelSpec | SimpleFormula, values: Mapping[str, Any], n_rows: int) -> Any:
    """Let formulaic code the factors and multiply the interactions, given each symbol's values."""
    rows = pd.DataFrame(index=pd.RangeIndex(n_rows))
    options = {} if isinstance(terms, ModelSpec) else {"output": "numpy", "na_action": "ignore"}
    try:
        with np.errstate(all="ignore"):  # the caller names what is not finite
            return terms.get_model_matrix(rows, context=values, **options)
    except (FormulaicError, TypeError, ValueError) as error:
        raise InputError(f"Cannot evaluate the formula: {first_line(error)}") from error
