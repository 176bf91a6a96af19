"""Recode terms so that a spherical prior treats their levels alike.

On orthonormal columns it would give a rare level a larger variance than a common one, and so
shrink them all by the same share. A random effect shrinks the rare ones most.
"""

import dataclasses

import numpy as np

from pymc_heckbvs.design.cells import Cells
from pymc_heckbvs.design.design import Design
from pymc_heckbvs.design.equation import Equation, Term
from pymc_heckbvs.support.arrays import Floats


def with_exchangeable_levels(design: Design, least_width: int) -> Design:
    """Make each wide term's columns orthonormal over its distinct rows, in place of all rows."""
    turns = {t.key: _turn(t.values) for t in design.terms if len(t.values) >= least_width}
    if not turns:
        return design

    def recoded(term: Term) -> Term:
        if (turn := turns.get(term.key)) is None:
            return term
        return dataclasses.replace(term, values=turn @ term.values, recipe=turn @ term.recipe)

    def recoded_equation(equation: Equation) -> Equation:
        return dataclasses.replace(equation, terms=tuple(map(recoded, equation.terms)))

    cells = design.cells
    if cells and not design.has_selection:  # a linear model reads its columns from the cells
        for (_, name), turn in turns.items():
            cells = _recoded_cells(cells, cells.columns[name], turn)
    return design.with_equations(recoded_equation, cells=cells)


def _turn(values: Floats) -> Floats:
    signature = np.cos(np.arange(len(values))) @ values  # the same for the rows of one level
    levels = values[:, np.unique(signature.round(9), return_index=True)[1]]
    variances, axes = np.linalg.eigh(np.cov(levels, bias=True))
    return np.asarray(axes / np.sqrt(variances) @ axes.T)


def _recoded_cells(cells: Cells, span: slice, turn: Floats) -> Cells:
    values, codes = cells.values.copy(), cells.layout.codes.copy()
    values[:, span], codes[:, span] = values[:, span] @ turn.T, codes[:, span] @ turn.T
    return dataclasses.replace(cells, values=values, layout=cells.layout._replace(codes=codes))
