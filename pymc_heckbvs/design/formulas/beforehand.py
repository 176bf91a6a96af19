"""Make a column beforehand of whatever looks beyond a row's own known cells.

lag(v) and a group's mean need the other rows, selected or not, and x.fillna(0) needs x's blanks.
As a column, each has its own blanks and is then treated like any other.
"""

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymc_heckbvs.design.formulas import vocabulary
from pymc_heckbvs.design.formulas.calculator import Calculator, has_a_value_for_each_row
from pymc_heckbvs.design.formulas.expression import Expression, operands
from pymc_heckbvs.design.formulas.parsing import Formula
from pymc_heckbvs.design.formulas.reading import Reading
from pymc_heckbvs.design.formulas.vocabulary import called
from pymc_heckbvs.design.table import complete_columns, whole_columns
from pymc_heckbvs.support.errors import InputError, no_such_column

_TRANSFORMS = vocabulary.BASES | vocabulary.DECLARE_FACTORS | vocabulary.KEEP_SHAPE


class Made(NamedTuple):
    expression: Expression
    calculator: Calculator
    is_rowwise: bool

    def on_new_rows(self, table: pd.DataFrame) -> pd.Series:
        if not self.is_rowwise:
            raise InputError(
                f"{self.expression.name} depends on other rows than its own, so it is known only "
                "on the fitted rows. To use it on others, compute it as a column beforehand."
            )
        for name in self.expression.columns:
            if name not in table:
                raise no_such_column(name, table.columns)
        return self.on(table)

    def on(self, table: pd.DataFrame) -> pd.Series:
        plain = whole_columns(table, self.expression.columns, self.expression.is_arithmetic)
        return self.calculator.by_row(self.expression, plain).set_axis(table.index)


def set_apart(
    formula: Formula, table: pd.DataFrame, reading: Reading
) -> tuple[Formula, dict[str, Made]]:
    """Return the formula with a column in place of each such step, and those steps by name."""
    made: dict[str, Made] = {}

    def rewritten(expression: Expression) -> Expression:
        own = list(_steps_to_make(expression, table, Calculator(reading)))
        if not own:
            return expression
        for name in table.columns.intersection([one.expression.name for one in own]):
            raise InputError(f"{name!r} is both a column and a calculation. Rename the column.")
        made.update({one.expression.name: one for one in own})
        tree = _with_columns(expression.tree, {one.expression.tree: one for one in own})
        columns = Expression.of_tree(tree, [*expression.columns, *made]).columns
        return Expression(expression.name, tree, columns)

    if reading.is_legacy:
        return formula, made
    expressions = {symbol: rewritten(x) for symbol, x in formula.expressions.items()}
    return formula._replace(expressions=expressions), made


def _with_columns(node: Any, made: dict[ast.expr, Made]) -> Any:
    if isinstance(node, list):
        return [_with_columns(item, made) for item in node]
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.expr) and node in made:
        return Expression.of_column(made[node].expression.name).tree
    return type(node)(**{field: _with_columns(x, made) for field, x in ast.iter_fields(node)})


def _steps_to_make(part: Expression, table: pd.DataFrame, calculator: Calculator) -> Iterator[Made]:
    """Yield the outermost such steps."""
    if part.is_column or not part.columns:
        return
    meets_blanks = _meets_blanks(part, table)
    if meets_blanks or not (called(part.tree) in _TRANSFORMS or vocabulary.is_rowwise(part.tree)):
        columns_of = whole_columns if meets_blanks else complete_columns
        rows = columns_of(table, part.columns, part.is_arithmetic)
        value = calculator.value(part, rows)
        if has_a_value_for_each_row(value, rows) and np.ndim(value) == 1:
            is_rowwise = _is_alike_on_fewer_rows(part, rows, calculator)
            if meets_blanks or not is_rowwise:
                yield Made(part, calculator, is_rowwise)
                return
    for operand in operands(part.tree):
        yield from _steps_to_make(part.part(operand), table, calculator)


def _meets_blanks(part: Expression, table: pd.DataFrame) -> bool:
    """A test for blanks guards all that surrounds it, as in np.where(x.isna(), 0, x)."""
    last = called(part.tree)
    reads_them = last in vocabulary.FILL_BLANKS or part.calls(vocabulary.FIND_BLANKS)
    return (
        reads_them and last not in _TRANSFORMS and table[list(part.columns)].isna().any(axis=None)
    )


def _is_alike_on_fewer_rows(part: Expression, rows: pd.DataFrame, calculator: Calculator) -> bool:
    """Try every other row in reverse order, which parts neighbours, and each end alone."""
    together = np.asarray(calculator.by_row(part, rows))
    positions = np.arange(len(rows))
    for some in (positions[::-2], positions[-2::-2], positions[:1], positions[-1:]):
        try:
            apart = np.asarray(calculator.by_row(part, rows.iloc[some].reset_index(drop=True)))
        except InputError:
            return False
        if not _agree(apart, together[some]):
            return False
    return True


def _agree(these: np.ndarray, those: np.ndarray) -> bool:
    if these.dtype.kind == those.dtype.kind == "f":
        return np.allclose(these, those, rtol=1e-12, atol=0, equal_nan=True)
    return bool(((these == those) | (pd.isna(these) & pd.isna(those))).all())
