"""Find the selection terms that predict, without error, whether some rows are selected.

The likelihood then keeps rising with their coefficients, and only the prior bounds them.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from pymc_heckbvs.design.coding import Coding
from pymc_heckbvs.design.design import Design
from pymc_heckbvs.design.equation import Equation, Term, columns_in
from pymc_heckbvs.design.formulas import Expression
from pymc_heckbvs.design.table import level_text
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import listed

_FIRST_ROWS = 2000
_NEWTON_STEPS = 40
_CONSEQUENCE = "The data do not bound the effect, so the prior drives its size."


def describe_separation(equation: Equation, selected: Mask, table: pd.DataFrame) -> dict[str, str]:
    """Return a note for each term that separates by itself, on the rows where it is not blank."""
    notes, name = {}, equation.coding.equation
    yes, no = ("selected", "unselected") if name == "selection" else ("1", "0")
    for term in equation.terms:
        factors = equation.coding.parts_of(term.name)
        known = table[list(term.variables)].notna().all(axis=1).to_numpy()
        if not 0 < selected[known].sum() < known.sum():
            continue
        if all(equation.coding.levels(factor) is not None for factor in factors):
            how = _pure_levels(equation.coding, factors, selected, known, yes)
        elif len(factors) == 1 and (x := equation.coding.fitted_values(factors[0])) is not None:
            how = _threshold(x[known].astype(float), selected[known], yes, no)
        else:
            continue
        if how and term.values.any():
            notes[term.name] = f"The {name} term {term.name!r} separates: {how}. {_CONSEQUENCE}"
    return notes


def describe_outcome_separation(design: Design) -> list[str]:
    """Do the same for a binary outcome, on the selected rows."""
    if not design.family.is_binary:
        return []
    notes = describe_separation(design.outcome, design.y == 1, design.table[design.selected])
    return list(notes.values())


def _threshold(x: Floats, selected: Mask, yes: str, no: str) -> str:
    for high, (upper, lower) in ((selected, (yes, no)), (~selected, (no, yes))):
        top_of_low, bottom_of_high = x[~high].max(), x[high].min()
        if top_of_low <= bottom_of_high:
            sides = (
                ((x > top_of_low).sum(), "above", top_of_low, upper),
                ((x < bottom_of_high).sum(), "below", bottom_of_high, lower),
            )
            return ", and ".join(
                f"{'the 1 row' if count == 1 else f'all {count:,} rows'} {side} "
                f"{bound:.6g} {'is' if count == 1 else 'are'} {state}"
                for count, side, bound, state in sides
                if count
            )
    return ""


def _pure_levels(
    coding: Coding, factors: Sequence[Expression], selected: Mask, known: Mask, yes: str
) -> str:
    cells = [coding.fitted_values(factor)[known] for factor in factors]
    shares = pd.Series(selected[known]).groupby(cells, observed=True).mean()
    parts = []
    for share, rows in ((1, "every row"), (0, "no row")):
        keys = [key if isinstance(key, tuple) else (key,) for key in shares.index[shares == share]]
        if labels := [":".join(map(level_text, key)) for key in keys]:
            parts.append(f"{rows} of {listed(labels, 5)} is {yes}")
    return ", and ".join(parts)


def describe_joint_separation(terms: Sequence[Term], selected: Mask) -> list[str]:
    """Return a note if a rule in these terms, such as a score's cut-off, decides every row."""
    if not terms:
        return []
    columns = [np.ones(len(selected)), *columns_in(terms)]
    for step in (max(len(selected) // _FIRST_ROWS, 1), 1):  # a few rows usually disprove it
        if not _is_separable(np.array([column[::step] for column in columns]), selected[::step]):
            return []
    return [
        f"Together, the selection terms {listed([term.name for term in terms])} separate the "
        f"selected rows from the others without error. {_CONSEQUENCE}"
    ]


def _is_separable(columns: Floats, selected: Mask) -> bool:
    """Newton's method for a logit either converges or comes to classify every row."""
    signed, margins = columns * np.where(selected, 1.0, -1.0), np.zeros(len(selected))
    for _ in range(_NEWTON_STEPS):
        wrong = expit(-margins)
        curvature = (signed * wrong * (1 - wrong)) @ signed.T + 1e-10 * np.eye(len(signed))
        change = np.linalg.solve(curvature, signed @ wrong) @ signed
        margins += change
        if margins.min() > 0 or np.abs(change).max() < 0.01:
            break
    return bool(margins.min() > 0)
