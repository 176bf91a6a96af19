"""Average marginal effects of the table's variables, through every term that they enter."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymc_heckbvs.design import Equation
from pymc_heckbvs.design.estimability import describe_gap, require_estimable
from pymc_heckbvs.design.formulas import Expression
from pymc_heckbvs.design.table import level_text
from pymc_heckbvs.estimates.expectations import Expectations, Kind
from pymc_heckbvs.estimates.summaries import summary_table
from pymc_heckbvs.sampling.sample import Sample
from pymc_heckbvs.sampling.units import Basis
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import EstimateWarning

_STEP = 1e-5  # of a central difference, in standard deviations of the variable
_FEW = 12  # values of a function of a variable, up to which it is taken for steps


class _Side:
    """One equation's columns on the rows averaged over, and how a variable changes them."""

    def __init__(self, equation: Equation, used: bool, table: pd.DataFrame, rows: Mask) -> None:
        self.equation, self.coding, self.rows = equation, equation.coding, rows
        self.names = Basis.of(equation).names if used else []
        self.plain = self.coding.conform(self.names, table, rows)
        require_estimable(equation, self.plain, rows)
        self.matrix = self.coding.evaluate(self.names, self.plain, rows)
        self.columns_of: dict[str, list[int]] = {variable: [] for variable in self.plain}
        for j, name in enumerate(self.names):
            for variable in self.coding.variables([name]):
                self.columns_of[variable].append(j)

    def columns_at(self, variable: str, values: Any) -> Floats:
        """Return the columns that the variable enters, when it takes these values."""
        names = [self.names[j] for j in self.columns_of.get(variable, [])]
        return self.coding.evaluate(names, self._with(variable, values), self.rows)

    def gap_at(self, variable: str, values: Any) -> str:
        """Say why the data cannot tell what would follow from these values, if so."""
        if not any(variable in t.variables and len(t.relations) for t in self.equation.terms):
            return ""
        return describe_gap(self.equation, self._with(variable, values), self.rows)

    def _with(self, variable: str, values: Any) -> pd.DataFrame:
        plain = self.plain.copy(deep=False)
        if variable in plain:
            plain[variable] = pd.Series(values, plain.index).astype(plain[variable].dtype)
        return plain

    def matrix_at(self, variable: str, values: Any) -> Floats:
        matrix = self.matrix.copy()
        matrix[:, self.columns_of.get(variable, [])] = self.columns_at(variable, values)
        return matrix

    def levels(self, variable: str) -> list[Any] | None:
        """Return the fitted values of a variable that is a factor or takes only two."""
        fitted = self.coding.fitted[variable]
        if fitted.dtype == "category":
            return list(fitted.cat.categories)
        values = np.unique(fitted)
        is_factor = any(
            len(self.coding.levels(f) or ()) == len(values) for f in self._factors(variable)
        )
        return values.tolist() if is_factor or len(values) == 2 else None

    def has_steps(self, variable: str) -> bool:
        """Whether the variable enters through a threshold, such as I(age >= 65)."""
        distinct = self.coding.fitted[variable].nunique()
        counts = (
            len(pd.unique(values))
            for factor in self._factors(variable)
            if (values := self.coding.values(factor, self.coding.fitted)) is not None
        )
        return any(count <= _FEW and count < distinct for count in counts)

    def _factors(self, variable: str) -> list[Expression]:
        parts = self.coding.expressions(self.names[j] for j in self.columns_of[variable])
        return [part for part in parts if variable in part.columns]


class _Effect(NamedTuple):
    variable: str
    change: str
    draws: Floats
    visits: tuple[Any, Any]  # values of the variable at which every row must be estimable


def marginal_effects(
    sample: Sample, table: pd.DataFrame, rows: Mask, kind: Kind, level: float, cores: int | None
) -> pd.DataFrame:
    design, expectations = sample.filled, Expectations(kind, sample.parameters, cores)
    sides = [_Side(one, kind.uses(name), table, rows) for name, one in design.equations.items()]
    variables = list(dict.fromkeys(variable for side in sides for variable in side.plain))

    levels = {v: known for v in variables if (known := _shared_levels(sides, v)) is not None}
    others = [variable for variable in variables if variable not in levels]
    stepped = [v for v in others if any(side.has_steps(v) for side in sides if v in side.plain)]
    effects = [
        *_contrasts(sides, levels, expectations),
        *(_unit_change(sides, variable, expectations) for variable in stepped),
        *_slopes(sample, sides, [v for v in others if v not in stepped], expectations),
    ]
    effects.sort(key=lambda effect: variables.index(effect.variable))
    index = pd.MultiIndex.from_tuples(
        [effect[:2] for effect in effects], names=["variable", "change"]
    )
    draws = np.reshape([effect.draws for effect in effects], (len(effects), expectations.count))
    summaries = summary_table(draws, index, level)
    for variable, change, _, visits in effects:
        gaps = (side.gap_at(variable, value) for side in sides for value in visits)
        if gap := next(filter(None, gaps), ""):
            summaries.loc[(variable, change), :] = np.nan
            message = f"The effect of {variable!r} ({change}) is left blank. {gap}"
            warnings.warn(message, EstimateWarning, stacklevel=3)
    return summaries


def _shared_levels(sides: list[_Side], variable: str) -> list[Any] | None:
    """Return a factor's levels, without any that one of the equations has never seen."""
    known = [found for side in sides if variable in side.plain and (found := side.levels(variable))]
    return [level for level in known[0] if all(level in one for one in known)] if known else None


def _column(sides: list[_Side], variable: str) -> pd.Series[Any]:
    return next(side.plain[variable] for side in sides if variable in side.plain)


def _sum_at(
    sides: list[_Side], variable: str, values: Any, rows: Mask | slice, expectations: Expectations
) -> Floats:
    """Add up the predictions for some rows, with the variable set to these values."""
    columns = (side.matrix_at(variable, values)[rows] for side in sides)
    return expectations.total(lambda _, predictions: predictions[0].sum(axis=0), *columns)


def _contrasts(
    sides: list[_Side], levels: dict[str, list[Any]], expectations: Expectations
) -> Iterator[_Effect]:
    """One pass serves all the rows that already have a level; only the others are changed."""
    has = {(v, x): (_column(sides, v) == x).to_numpy() for v in levels for x in levels[v]}
    if not has:
        return
    indicators = np.array(list(has.values()), dtype=float)
    sums = expectations.total(
        lambda rows, predictions: indicators[:, rows] @ predictions[0],
        *(side.matrix for side in sides),
    )
    means = {
        key: (unchanged + _sum_at(sides, *key, ~has[key], expectations)) / indicators.shape[1]
        for key, unchanged in zip(has, sums, strict=True)
    }
    for variable, (first, *rest) in levels.items():
        for level in rest:
            change = f"{level_text(level)} vs {level_text(first)}"
            after, before = means[variable, level], means[variable, first]
            # A draw whose model lacks the variable differs only by the order of summing.
            draws = (after - before) * ~np.isclose(after, before, 1e-13, 0)
            yield _Effect(variable, change, draws, (first, level))


def _unit_change(sides: list[_Side], variable: str, expectations: Expectations) -> _Effect:
    x = _column(sides, variable).to_numpy()
    after, before = (_sum_at(sides, variable, at, slice(None), expectations) for at in (x + 1, x))
    return _Effect(variable, "+1", (after - before) / len(x), (x, x + 1))


def _slopes(
    sample: Sample, sides: list[_Side], variables: list[str], expectations: Expectations
) -> list[_Effect]:
    """Chain the prediction's slope in each linear predictor with the columns' slopes."""
    if not variables:
        return []
    slopes = [
        np.hstack([_column_slopes(side, variable) for variable in variables]) for side in sides
    ]

    def weigh(rows: slice, values: Floats) -> Floats:
        return np.vstack([slope[rows].T @ values[1 + e] for e, slope in enumerate(slopes)])

    sums = iter(expectations.total(weigh, *(side.matrix for side in sides), slopes=True))
    draws = dict.fromkeys(variables, np.zeros(expectations.count))
    for side, coefficients in zip(sides, sample.parameters, strict=False):
        for variable in variables:
            for j in side.columns_of.get(variable, []):
                draws[variable] = draws[variable] + coefficients[:, j] * next(sums) / len(
                    side.matrix
                )
    return [_Effect(v, "slope", draws[v], _ends(sides, v)) for v in variables]


def _ends(sides: list[_Side], variable: str) -> tuple[float, float]:
    """Every row differs from one of these, and so tests whether its slope is known."""
    fitted = next(side.coding.fitted[variable] for side in sides if variable in side.plain)
    return fitted.min(), fitted.max()


def _column_slopes(side: _Side, variable: str) -> Floats:
    if variable not in side.plain:
        return np.empty((len(side.plain), 0))
    x, fitted = side.plain[variable].to_numpy(), side.coding.fitted[variable]
    # The step stays small beside a positive x, for logarithms, and in range, for splines.
    step = _STEP * (np.minimum(fitted.std(), np.abs(x)) if (x > 0).all() else fitted.std())
    step = np.maximum(step, 1e4 * np.spacing(np.abs(x)))
    low = np.maximum(x - step, min(fitted.min(), x.min()))
    high = np.minimum(x + step, max(fitted.max(), x.max()))
    return (side.columns_at(variable, high) - side.columns_at(variable, low)) / (high - low)[
        :, None
    ]
