"""Code further rows in the way that the fitted rows were coded."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.parser.types import Factor, Term

from pymc_heckbvs.arrays import Floats, Mask


@dataclass(frozen=True)
class Coding:
    """What a formula learnt from the fitted rows: levels, centres, knots and so on."""

    spec: ModelSpec
    dtypes: "pd.Series[object]"  # of the table's columns that it uses

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.spec.column_names)

    def apply(self, table: pd.DataFrame) -> Floats:
        """Return the formula's columns, one in each row, and NaN where a row has no value.

        That is so for a blank, a new level or a point outside a function's domain.
        """
        columns = np.full((len(self.names), len(table)), np.nan)
        plain = pd.DataFrame(
            {name: _as_fitted(table[name], dtype) for name, dtype in self.dtypes.items()},
            index=pd.RangeIndex(len(table)),
        )
        complete = plain.notna().all(axis=1).to_numpy()
        plain = plain[complete].astype(self.dtypes)
        with (
            np.errstate(all="ignore"),
            warnings.catch_warnings(action="ignore", category=DataMismatchWarning),
        ):
            try:
                values = np.asarray(self.spec.get_model_matrix(plain, context={}), dtype=float).T
            except (FormulaicError, ValueError):  # a spline refuses all rows if one is outside
                return columns
            usable = np.isfinite(values).all(axis=0) & self._has_known_levels(plain)
        columns[:, complete] = np.where(usable, values, np.nan)
        return columns

    def _has_known_levels(self, table: pd.DataFrame) -> Mask:
        """Formulaic would code a new level as the reference level."""
        known = np.ones(len(table), dtype=bool)
        for factor in self.spec.factors:
            if self.spec.encoder_state.get(factor.expr, [None])[0] is Factor.Kind.CATEGORICAL:
                indicators = self.spec.update(
                    formula=SimpleFormula([Term([factor])]), structure=None, ensure_full_rank=False
                )
                known &= np.asarray(indicators.get_model_matrix(table, context={})).any(axis=1)
        return known


def _as_fitted(column: "pd.Series[object]", dtype: object) -> object:
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical.from_codes(dtype.categories.get_indexer(column), dtype=dtype)
    return pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
