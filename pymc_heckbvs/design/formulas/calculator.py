"""Work an expression out on a table, step by step."""

import ast
import builtins
import functools
import operator
from collections.abc import Sized
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers import FactorValues

from pymc_heckbvs.design import limits
from pymc_heckbvs.design.formulas import arithmetic, vocabulary
from pymc_heckbvs.design.formulas.expression import Expression, name_at, steps
from pymc_heckbvs.design.formulas.reading import Reading
from pymc_heckbvs.design.formulas.vocabulary import called, module_of
from pymc_heckbvs.design.table import complete_columns
from pymc_heckbvs.support.errors import InputError, first_line, shortened

_SCALARS = int | float | str | np.generic


class Calculator:
    """It keeps what each step learnt from the first table that it saw.

    That is a transform's state, such as a spline's knots, or a summary, such as x.mean().
    """

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.states: dict[ast.AST, dict[str, Any]] = {}
        self.summaries: dict[ast.AST, Any] = {}

    def learn(self, expression: Expression, table: pd.DataFrame) -> None:
        """Show each step that may learn all the rows on which its own columns are known."""
        for step in steps(expression.tree):
            if not vocabulary.is_rowwise(step) and (part := expression.part(step)).columns:
                self.value(part, complete_columns(table, part.columns, part.is_arithmetic))

    def value(self, expression: Expression, table: pd.DataFrame) -> Any:
        """Return whatever the code gives, on a table of plain columns."""
        try:
            with np.errstate(all="ignore"):  # the caller names what is not finite
                return _Calculation(self, expression, table).of(expression.tree)
        except InputError, MemoryError:
            raise
        except Exception as error:  # the code is the user's, and may raise anything
            raise InputError(
                f"Cannot evaluate {shortened(expression.name)}: {first_line(error)}"
            ) from error

    def by_row(self, expression: Expression, table: pd.DataFrame) -> Any:
        """Return a column, a declared factor, or the several columns of a basis."""
        if expression.is_column:
            return table[expression.columns[0]]
        value = self.value(expression, table)
        if isinstance(value, _SCALARS):
            value = np.full(len(table), value)
        if isinstance(value, dict):
            is_fit = isinstance(value, FactorValues)
        else:
            is_fit = has_a_value_for_each_row(value, table)
        if not is_fit:
            raise InputError(f"{shortened(expression.name)} must give one value for each row.")
        if isinstance(value, FactorValues) or np.ndim(value) > 1:
            return value
        return _as_column(pd.Series(value, table.index), expression.name)

    def basis_size(self, expression: Expression, table: pd.DataFrame) -> float:
        """Return the columns that a spline or polynomial asks for; 0 for anything else."""
        call = expression.tree
        if not isinstance(call, ast.Call) or called(call) not in vocabulary.BASES:
            return 0
        sizes = ("degree", "df", "knots", "levels")
        nodes = call.args[1:4] + [k.value for k in call.keywords if k.arg in sizes]
        values = [self.value(expression.part(node), table) for node in nodes]
        counts = [len(value) if isinstance(value, Sized) else value for value in values]
        return max(
            [1.0, *(float(min(n, 1e18)) for n in counts if isinstance(n, int | float | np.number))]
        )


def has_a_value_for_each_row(value: Any, table: pd.DataFrame) -> bool:
    is_array = isinstance(value, np.ndarray | pd.Series | pd.DataFrame | pd.Categorical | list)
    return is_array and np.shape(value)[:1] == (len(table),)


def _as_column(values: pd.Series, name: str) -> pd.Series:
    values = values.rename(name).infer_objects()
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind == "c":
        raise InputError(f"{shortened(name)} gives neither real numbers nor labels.")
    return values.astype("category").cat.remove_unused_categories()


class _Calculation:
    def __init__(self, calculator: Calculator, expression: Expression, table: pd.DataFrame) -> None:
        self.calculator, self.expression, self.table = calculator, expression, table
        self.is_legacy = calculator.reading.is_legacy

    def of(self, node: ast.expr) -> Any:
        if (name := name_at(node)) in self.expression.columns:
            return self.table[name]
        if node in self.calculator.summaries:
            return self.calculator.summaries[node]
        value = self._step(node)
        is_data = isinstance(value, _SCALARS | np.ndarray | pd.Series)
        if is_data and not has_a_value_for_each_row(value, self.table):
            self.calculator.summaries[node] = value
        return value

    def _step(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=constant):
                return constant
            case ast.Name(id=name):
                return self._function(name)
            case ast.UnaryOp(op=sign, operand=operand):
                return self._operate(sign, self.of(operand))
            case ast.BinOp(left=left, op=sign, right=right):
                return self._operate(sign, self.of(left), self.of(right))
            case ast.BoolOp(op=sign, values=conditions):
                both = functools.partial(self._operate, sign)
                return functools.reduce(both, map(self.of, conditions))
            case ast.Compare(left=left, ops=signs, comparators=others):
                values = list(map(self.of, [left, *others]))
                tests = map(self._operate, signs, values[:-1], values[1:], strict=True)
                return functools.reduce(operator.and_, tests)
            case ast.List(elts=items):
                return list(map(self.of, items))
            case ast.Tuple(elts=items):
                return tuple(map(self.of, items))
            case ast.Dict(keys=keys, values=items):
                return {
                    key and self.of(key): self.of(x) for key, x in zip(keys, items, strict=True)
                }
            case ast.Attribute(value=owner, attr=member):
                return getattr(vocabulary.MODULES.get(module_of(node)) or self._owner(node), member)
            case ast.Subscript(value=owner, slice=index):
                return self.of(owner)[self.of(index)]
            case ast.Slice(lower=lower, upper=upper, step=step):
                return slice(*(bound and self.of(bound) for bound in (lower, upper, step)))
            case ast.Call():
                return self._call(node)
        return self._by_python(node)

    def _function(self, name: str) -> Any:
        functions = vocabulary.LEGACY_FUNCTIONS if self.is_legacy else vocabulary.FUNCTIONS
        return functions.get(name) or getattr(builtins, name)

    def _operate(self, sign: ast.AST, *values: Any) -> Any:
        if self.is_legacy:
            return arithmetic.OPERATORS[type(sign)](*values)
        return arithmetic.operate(sign, *values)

    def _owner(self, node: ast.Attribute) -> Any:
        owner = self.of(node.value)
        return owner if self.is_legacy or node.attr == "cat" else arithmetic.as_labels(owner)

    def _call(self, node: ast.Call) -> Any:
        is_named = isinstance(node.func, ast.Name)
        function = self._function(called(node)) if is_named else self._step(node.func)
        arguments = [self.of(argument) for argument in node.args]
        keywords = {str(keyword.arg): self.of(keyword.value) for keyword in node.keywords}
        if called(node) in vocabulary.BASES:
            size = self.calculator.basis_size(self.expression.part(node), self.table)
            limits.require_small_design([(size, self.expression.name)], len(self.table))
        if getattr(function, "__is_stateful_transform__", False):
            return self._transform(node, functools.partial(function, **keywords), *arguments)
        if isinstance(function, np.ufunc) and "d->d" in "".join(function.types):
            arguments = arguments if self.is_legacy else list(map(arithmetic.widened, arguments))
        return function(*arguments, **keywords)

    def _transform(self, node: ast.Call, transform: Any, x: Any, *arguments: Any) -> Any:
        """A value that is not finite, as on an unselected row, spoils only its own row."""
        x, states = np.asarray(x, dtype=float), self.calculator.states
        is_finite = np.isfinite(x)
        if node not in states:
            learnt: dict[str, Any] = {}
            transform(x[is_finite] if x.ndim == 1 else x, *arguments, _state=learnt)
            states[node] = learnt
        return transform(np.where(is_finite, x, np.nan), *arguments, _state=states[node])

    def _by_python(self, node: ast.expr) -> Any:
        """For a lambda, a comprehension and the like, none of which a saved formula may have."""
        assert self.calculator.reading.is_trusted
        written = (name.id for name in ast.walk(node) if isinstance(name, ast.Name))
        columns = {
            text: arithmetic.as_labels(self.table[name])
            for text in written
            if (name := name_at(ast.Name(text))) in self.expression.columns
        }
        code = compile(ast.fix_missing_locations(ast.Expression(node)), "<formula>", "eval")
        return eval(code, vocabulary.FUNCTIONS | vocabulary.MODULES | columns)
