"""Read both sides of a model's formulas against the table's columns, running none of their code."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from pymc_heckbvs.design import formulas
from pymc_heckbvs.design.formulas import Expression, Formula, Reading
from pymc_heckbvs.support.errors import InputError


class Sides(NamedTuple):
    response: Formula
    indicator: Formula | None
    outcome: Formula
    selection: Formula
    auxiliary: Formula

    @property
    def columns(self) -> list[str]:
        return [name for expression in self._expressions for name in expression.columns]

    @property
    def columns_in_calculations(self) -> list[str]:
        return [name for x in self._expressions if not x.is_column for name in x.columns]

    @property
    def _expressions(self) -> list[Expression]:
        return [x for side in self if side is not None for x in side.expressions.values()]


def read_sides(
    outcome: str,
    selection: str | None,
    auxiliary: Iterable[str],
    columns: Collection[str],
    reading: Reading,
) -> Sides:
    y_side, x_side = formulas.split(outcome, "outcome")
    s_side, w_side = ("", "1") if selection is None else formulas.split(selection, "selection")
    if not y_side:
        raise InputError(f"The outcome formula needs the outcome left of ~, as in 'y ~ {x_side}'.")
    if selection is not None and not selection.strip():
        raise InputError("The selection formula is empty. For an intercept alone, write '~ 1'.")
    response = _left(y_side, columns, reading)
    indicator = _left(s_side, columns, reading) if s_side else None
    left = [response] if indicator is None else [response, indicator]
    extra = formulas.parse_list(auxiliary, columns, reading)
    reserved = {column for side in (*left, extra) for column in side.columns}
    x, w = (formulas.parse(side, columns, reading, reserved) for side in (x_side, w_side))
    for equation, side, barred in (
        ("auxiliary", extra, left),
        ("outcome", x, [response]),
        ("selection", w, left),
    ):
        names = {expression.name for expression in side.expressions.values()}
        for name in names.intersection(one.terms[0].name for one in barred):
            raise InputError(
                f"{name!r} is on the left of a formula, so it cannot be among the {equation} "
                "covariates."
            )
    return Sides(response, indicator, x, w, extra)


def _left(side: str, columns: Collection[str], reading: Reading) -> Formula:
    formula = formulas.parse(side, columns, reading)
    if len(formula.terms) != 1 or len(formula.terms[0].symbolic.factors) != 1:
        raise InputError(
            f"The left of a formula must be one column or expression, not {side!r}. Put a "
            "calculation inside I(), and a name that has spaces or is a number inside backticks."
        )
    return formula
