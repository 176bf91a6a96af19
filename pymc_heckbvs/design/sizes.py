"""Count the columns that the formulas will have, before they are made."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pymc_heckbvs.design import limits
from pymc_heckbvs.design.blanks import with_stand_ins
from pymc_heckbvs.design.equation import Covariates, is_factor
from pymc_heckbvs.design.formulas import Calculator, Expression
from pymc_heckbvs.design.table import plain_columns
from pymc_heckbvs.support.arrays import Mask


def require_within_limits(table: pd.DataFrame, sides: Sequence[tuple[Covariates, Mask]]) -> None:
    terms, advice = [term for side, _ in sides for term in side.formula.terms], "Leave some out."
    limits.require_at_most(limits.MAX_TERMS, len(terms), "The formulas have", "terms", advice)
    for term in terms:
        subject = f"{term.name} is an interaction of"
        limits.require_at_most(limits.MAX_ORDER, len(term.parts), subject, "variables", advice)
    width = {
        expression: _width(expression, Calculator(side.reading), table, rows)
        for side, rows in sides
        for expression in side.formula.expressions.values()
    }
    widths = [(math.prod(width[part] for part in term.parts), term.name) for term in terms]
    limits.require_small_design(widths, len(table))


def _width(
    expression: Expression, calculator: Calculator, table: pd.DataFrame, rows: Mask
) -> float:
    if expression.is_column and pd.api.types.is_numeric_dtype(table[expression.columns[0]]):
        return 1
    plain = with_stand_ins(plain_columns(table, expression.columns, rows))
    if size := calculator.basis_size(expression, plain):
        return size
    values = calculator.by_row(expression, plain)
    if is_factor(values):
        return max(pd.Series(getattr(values, "__wrapped__", values)).nunique() - 1, 1)
    return len(values) if isinstance(values, dict) else math.prod(np.shape(values)[1:])
