"""Posterior draws when there are blanks: the cells are drawn again along with the parameters.

The search's weights choose the models. The cells follow the estimates' own prior, so that
the search prior's shrinkage does not leak into them.
"""

import dataclasses
from collections.abc import Callable
from typing import Protocol

import numpy as np

from pymc_heckbvs.design import Design, Equation
from pymc_heckbvs.design.table import plain_columns
from pymc_heckbvs.engines.blanks.covariate_model import Completion
from pymc_heckbvs.evidence.importance.weighted import systematic
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.workers import Workers

_CHAINS, _SETTLING = 4, 10


class Completer(Protocol):
    @property
    def completion(self) -> Completion: ...

    def draw(self, model: Mask, count: int) -> Floats: ...


def draw_with_blanks[C: Completer](
    start: Callable[[np.random.Generator], C],
    weighted: tuple[Mask, Floats],
    count: int,
    share: int,
    rng: np.random.Generator,
    cores: int | None,
) -> tuple[Mask, Floats, list[C]]:
    """Return models and points in random order, and the chains. Cells last `share` points."""
    models = weighted[0][systematic(weighted[1], -(-count // share), rng)]

    def run(job: tuple[Mask, C]) -> list[Floats]:
        (own, chain), points = job, []
        for k, model in enumerate(own):
            for _ in range(_SETTLING if k == 0 else not np.array_equal(model, own[k - 1])):
                chain.draw(model, 1)
            points.append(chain.draw(model, share))
        return points

    chains = [start(stream) for stream in rng.spawn(_CHAINS)]
    chains[0].draw(models[0], 1)  # compile in this thread, where Ctrl-C can stop it
    with Workers(cores, progressbar=False) as workers:
        parts = workers.map(run, zip(np.array_split(models, _CHAINS), chains, strict=True))
    order = rng.permutation(len(models) * share)[:count]
    points = np.vstack([points for part in parts for points in part])
    return np.repeat(models, share, axis=0)[order], points[order], chains


def completed(design: Design, completion: Completion) -> Design:
    """Put in each blank the observed value that is nearest to its draw, for averages over rows."""
    assert design.cells is not None
    cells, table = design.cells, design.table.copy(deep=False)
    for name, (column, v) in cells.incomplete.items():
        blank, given = cells.layout.rows[cells.layout.blank[:, v]], table[column].array.copy()
        start = cells.columns[name].start
        usable = design.selected | (start < cells.layout.first_seen_only)
        key = completion.levels[:, v] if cells.layout.is_factor[v] else completion.values[:, start]
        donors = np.flatnonzero(table[column].notna().to_numpy() & usable)
        donors = donors[np.argsort(key[donors], kind="stable")]
        given[blank] = given[
            donors[np.searchsorted((key[donors[1:]] + key[donors[:-1]]) / 2, key[blank])]
        ]
        table[column] = given

    def refitted(equation: Equation) -> Equation:
        rows = design.selected | (len(equation.coding.fitted) == design.n_rows)
        fitted = plain_columns(table, equation.coding.fitted.columns, rows)
        return dataclasses.replace(
            equation, coding=dataclasses.replace(equation.coding, fitted=fitted)
        )

    return design.with_equations(refitted, source=table, kept=np.ones(design.n_rows, dtype=bool))
