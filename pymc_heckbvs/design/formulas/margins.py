"""Find which terms are margins of which. A power is an interaction with itself.

Each term is reduced to its leading product: (age - 40)**2 / 100 to age · age. One term is a
margin of another if its product divides the other's.
"""

import ast
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pymc_heckbvs.design.formulas import vocabulary
from pymc_heckbvs.design.formulas.calculator import Calculator
from pymc_heckbvs.design.formulas.expression import Expression, name_at, names_in
from pymc_heckbvs.design.formulas.parsing import Product
from pymc_heckbvs.design.formulas.vocabulary import called

_HIGHEST_POWER = 100  # past which a column is noise anyway
_NARROW = 0.1  # the sd of a column's logarithm; Mroz's age has 0.19
_EXACT = 1e-6  # as single precision rounds


def margins_of(
    terms: Sequence[Product], calculator: Calculator, fitted: pd.DataFrame
) -> dict[str, list[str]]:
    """Return each term's margins, with the terms in an order that has the margins first."""
    made = {} if calculator.reading.is_legacy else _made_powers(fitted)
    products = {term.name: _product_of(term, calculator, made) for term in terms}
    margins = {
        name: [other for other, smaller in products.items() if smaller < own]
        if len(own) > 1
        else []
        for name, own in products.items()
    }
    order = (
        name
        for term in margins
        for name in [*sorted(margins[term], key=lambda m: len(products[m])), term]
    )
    return {name: margins[name] for name in order}


def _made_powers(fitted: pd.DataFrame) -> dict[str, tuple[str, int]]:
    """Find each column that the user made as a power of one far from zero, such as a year.

    No prior on single columns can tell the two apart. Other such powers are candidates in their
    own right, as Iqbal, Ogundimu and Rubio (2025) have them.
    """
    sample = fitted.iloc[:: len(fitted) // 1000 + 1].select_dtypes("number")
    logs = np.log(sample.loc[:, (sample > 0).all()])
    logs = logs.loc[:, logs.std() > 0]
    spreads, found = logs.std(), {}
    for base in spreads[spreads < _NARROW].sort_values(ascending=False).index:
        times = (spreads / spreads[base]).round()
        for power in spreads.index[(times > 1) & (abs(spreads - times * spreads[base]) < _EXACT)]:
            if np.ptp(logs[power] - times[power] * logs[base]) < _EXACT:
                found[power] = base, int(times[power])
    return found


def _product_of(
    term: Product, calculator: Calculator, made: dict[str, tuple[str, int]]
) -> frozenset[tuple[str, int]]:
    """With a member for each power of each base, dividing is being a subset."""
    exponents = Counter[str]()
    for part in term.parts:
        own = None if calculator.reading.is_legacy else _exponents(part.tree, part, calculator)
        for name, count in (own or {part.name: 1}).items():
            base, times = made.get(name, (name, 1))
            exponents[base] += times * count
    return frozenset(
        (base, k) for base, count in exponents.items() for k in range(min(count, _HIGHEST_POWER))
    )


def _exponents(node: ast.expr, whole: Expression, calculator: Calculator) -> Counter[str]:
    """A constant has none. What cannot be taken apart, such as np.log(x), is a base."""

    def of(operand: ast.expr) -> Counter[str]:
        return _exponents(operand, whole, calculator)

    def power(base: ast.expr, exponent: ast.expr) -> Counter[str] | None:
        times = getattr(exponent, "value", None)
        if not (isinstance(times, int | float) and times >= 1 and times % 1 == 0):
            return None
        return Counter({name: count * int(times) for name, count in of(base).items()})

    if (name := name_at(node)) in whole.columns:
        return Counter([str(name)])
    if node in calculator.summaries or not set(names_in(node)) & set(whole.columns):
        return Counter()
    found = None
    match node:
        case ast.UnaryOp(op=ast.UAdd() | ast.USub(), operand=operand):
            found = of(operand)
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub(), right=right):
            first, second = of(left), of(right)
            found = None if first and second else first + second
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            found = of(left) + of(right)
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            found = None if of(right) else of(left)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            found = power(left, right)
        case ast.Call(args=[base, exponent]) if called(node) in ("pow", "power"):
            found = power(base, exponent)
        case ast.Call(args=[base]) if called(node) == "square":
            found = power(base, ast.Constant(2))
        case ast.Call(func=ast.Name(id=function), args=[operand, *_]):
            found = of(operand) if function in vocabulary.KEEP_SHAPE else None
    spelling = ast.unparse(node).replace("`", "").replace("np.", "")
    return Counter([spelling]) if found is None else found
