"""Code further rows in the way that the fitted rows were coded."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from formulaic import ModelSpec
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_eval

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
        rows = np.flatnonzero(plain.notna().all(axis=1))
        plain = plain.iloc[rows].astype(self.dtypes)
        with np.errstate(all="ignore"):
            known = self._has_known_levels(plain)
            try:
                values = np.asarray(self.spec.get_model_matrix(plain[known], context={}), float).T
            except (FormulaicError, ValueError):  # a spline refuses all rows if one is outside
                return columns
        columns[:, rows[known]] = np.where(np.isfinite(values).all(axis=0), values, np.nan)
        return columns

    def _has_known_levels(self, table: pd.DataFrame) -> Mask:
        """Check factors such as C(code), whose new levels formulaic would code as the reference."""
        known = np.ones(len(table), dtype=bool)
        for factor in self.spec.factors:
            _, state = self.spec.encoder_state.get(factor.expr, (None, {}))
            if factor.eval_method is Factor.EvalMethod.PYTHON and "categories" in state:
                names = TRANSFORMS | dict(table.items())
                values = stateful_eval(factor.expr, names, {}, self.spec.transform_state, self.spec)
                known &= pd.Index(np.asarray(values)).isin(state["categories"])
        return known


def _as_fitted(column: "pd.Series[object]", dtype: object) -> object:
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical.from_codes(dtype.categories.get_indexer(column), dtype=dtype)
    return pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
