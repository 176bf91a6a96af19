"""Code further rows in the way that the fitted rows were coded."""

import functools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.design import formulas
from pymc_heckbvs.design.table import describe_rows, level_text, plain_columns, require_complete
from pymc_heckbvs.errors import InputError

_PROBES = 4  # rows that are coded alone, to see whether that changes them


@dataclass(frozen=True)
class Coding:
    """What a formula learnt from the fitted rows: levels, centres, knots and so on.

    `names` below are names of the formula's own columns, such as "C(site)[T.2]".
    """

    equation: str
    spec: ModelSpec
    fitted: pd.DataFrame  # the table's columns that it uses, on the fitted rows

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """Numbers are coded as floats, but a level reads better as [T.2] than as [T.2.0]."""
        own = self.spec.column_names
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
    def _terms(self) -> dict[str, Term]:
        terms = [part.term for part in self.spec.structure for _ in part.columns]
        return dict(zip(self.names, terms, strict=True))

    def term_of(self, name: str) -> str:
        return formulas.name_of(self._terms[name])

    def variables(self, names: Collection[str]) -> list[str]:
        """Return the table's columns that these are made from."""
        return formulas.used_columns([self._terms[name] for name in names], self.fitted.columns)

    def apply(self, names: Sequence[str], table: pd.DataFrame, rows: Mask) -> Floats:
        """Return these columns on `rows` of another table."""
        return self.evaluate(names, self.conform(names, table, rows), rows)

    def codable(self, table: pd.DataFrame) -> Mask:
        """Mark the rows with no blank, no new level, and nothing beyond a spline's knots."""
        rows = table[self.fitted.columns].notna().all(axis=1).to_numpy().copy()
        for name in self.fitted.select_dtypes("category"):
            rows &= table[name].isin(self.fitted[name].cat.categories).to_numpy()
        for factor in self.factors(self.names):
            if factor.eval_method is Factor.EvalMethod.PYTHON and rows.any():
                variables = formulas.columns_named_by([factor], self.fitted.columns)
                if (levels := self.levels(factor)) is not None:
                    rows[rows] = pd.Series(
                        self.values(factor, plain_columns(table, variables, rows))
                    ).isin(levels)
                elif re.search(r"\bbs\(", factor.expr):
                    for name, known in self.fitted[variables].select_dtypes("number").items():
                        rows &= table[name].between(known.min(), known.max()).to_numpy()
        return rows

    def conform(self, names: Collection[str], table: pd.DataFrame, rows: Mask) -> pd.DataFrame:
        """Return the variables on `rows`, with their fitted types and no new levels."""
        self._require_rowwise(names)
        columns, role = {}, f"{self.equation} covariate"
        for variable in self.variables(names):
            if variable not in table:
                raise formulas.no_such_column(variable, table.columns)
            require_complete(table[variable][rows], rows, role)
            columns[variable] = self._as_fitted(table[variable][rows], rows)
        plain = pd.DataFrame(columns, index=pd.RangeIndex(int(rows.sum())), copy=False)
        for factor in self.factors(names):
            levels = self.levels(factor)
            if levels is not None and factor.eval_method is Factor.EvalMethod.PYTHON:
                self._positions(
                    pd.Series(self.values(factor, plain), name=factor.expr), levels, rows
                )
        return plain

    def evaluate(self, names: Sequence[str], plain: pd.DataFrame, rows: Mask) -> Floats:
        """Code a table that `conform` has made. `rows` only serves to number them in errors."""
        if not names:
            return np.empty((len(plain), 0))
        spec = self.spec.subset(SimpleFormula(dict.fromkeys(self._terms[name] for name in names)))
        try:
            with np.errstate(all="ignore"):
                matrix = np.asarray(spec.get_model_matrix(plain, context={}), dtype=float)
        except (FormulaicError, TypeError, ValueError) as error:
            raise InputError(
                f"Cannot code these rows for the {self.equation} equation: "
                f"{formulas.first_line(error)}"
            ) from error
        wanted = spec.get_column_indices([self._spec_names[name] for name in names])
        values = np.ascontiguousarray(matrix[:, wanted])
        faulty = ~np.isfinite(values)
        if faulty.any():
            j = int(faulty.any(axis=0).argmax())
            raise InputError(
                f"The {self.equation} term {self.term_of(names[j])!r} is infinite or undefined "
                f"in {describe_rows(faulty[:, j], rows)}."
            )
        return values

    def of_fitted(self, names: Sequence[str], rows: Mask) -> Floats:
        """Return these columns on some of the fitted rows, which are always coded together."""
        return self.evaluate(names, self.fitted, np.ones(len(self.fitted), dtype=bool))[rows]

    def spreads(self, names: Sequence[str]) -> Floats:
        """Return these columns' standard deviations on the fitted rows."""
        return self.of_fitted(names, np.ones(len(self.fitted), dtype=bool)).std(axis=0, ddof=1)

    def factors(self, names: Collection[str]) -> list[Factor]:
        terms = (self._terms[name] for name in names)
        return list(dict.fromkeys(f for term in terms if term.degree for f in term.factors))

    def factors_of(self, term: str) -> list[Factor]:
        return list(self._by_name[term].factors)

    @functools.cached_property
    def _by_name(self) -> dict[str, Term]:
        return {formulas.name_of(term): term for term in self.spec.formula}

    def fitted_values(self, factor: Factor) -> Any:
        return self.values(factor, self.fitted)

    def levels(self, factor: Factor) -> Sequence[Any] | None:
        return self.spec.encoder_state.get(factor.expr, (None, {}))[1].get("categories")

    def values(self, factor: Factor, plain: pd.DataFrame) -> Any:
        """Evaluate one factor, before any dummy coding. One of several columns gives None."""
        if factor.eval_method is not Factor.EvalMethod.PYTHON:
            return plain[factor.expr].to_numpy()
        values = formulas.values_of(factor, plain, self.spec)
        return np.asarray(values) if np.ndim(values) == 1 else None

    def _as_fitted(self, column: pd.Series[Any], rows: Mask) -> Any:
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

    def _positions(self, column: pd.Series[Any], levels: Sequence[Any], rows: Mask) -> Any:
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

    def _require_rowwise(self, names: Collection[str]) -> None:
        for factor in self._refitted.intersection(self.factors(names)):
            raise InputError(
                f"{factor.expr} depends on other rows than its own, so new rows would change "
                "it. Use center(), scale() or a column computed beforehand."
            )

    @functools.cached_property
    def _refitted(self) -> set[Factor]:
        """The factors, such as I(x - x.mean()), that come out otherwise on one row alone."""
        refitted = set()
        for factor in self.factors(self.names):
            if factor.eval_method is not Factor.EvalMethod.PYTHON:
                continue
            names = [n for n in self.names if factor in self._terms[n].factors]
            everywhere = np.ones(len(self.fitted), dtype=bool)
            whole = self.evaluate(names, self.fitted, everywhere)
            ordered = np.argsort(whole @ np.arange(1, len(names) + 1))
            try:
                for row in ordered[np.linspace(0, len(whole) - 1, _PROBES).astype(int)]:
                    alone = self.fitted.iloc[[row]].reset_index(drop=True)
                    if (levels := self.levels(factor)) is not None:
                        self._positions(pd.Series(self.values(factor, alone)), levels, everywhere)
                    if not np.allclose(
                        self.evaluate(names, alone, everywhere), whole[row], 1e-9, 1e-12
                    ):
                        refitted.add(factor)
            except InputError:
                refitted.add(factor)
        return refitted
