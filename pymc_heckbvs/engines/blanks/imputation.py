"""Draw the blank cells, given the covariates' parameters and those of the outcome's model."""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.derivatives import with_derivatives
from pymc_heckbvs.compiled.jit import allocating, entry_point, kernel
from pymc_heckbvs.compiled.special import log_cdf_and_mills
from pymc_heckbvs.compiled.variates import draw_step, solve_root
from pymc_heckbvs.design.cells import Layout
from pymc_heckbvs.engines.blanks.covariate_model import Completion, add_square, dot, draw_parameters
from pymc_heckbvs.posterior.linear_algebra import cholesky
from pymc_heckbvs.support.arrays import Floats, Indices

_selected = with_derivatives("pymc_heckbvs.families.normal.density.selected", variables=1)
_unselected = with_derivatives("pymc_heckbvs.families.normal.density.unselected", variables=1)


class Predictors(NamedTuple):
    """A row's selection index and standardised residual, each as offset + effects · row."""

    effects: Floats
    offsets: Floats  # for each row with a blank
    z: float
    has_selection: bool

    @classmethod
    def none(cls, layout: Layout) -> Predictors:
        """Leave the outcome out of it."""
        return cls(
            np.zeros((2, layout.codes.shape[1])), np.zeros((len(layout.rows), 2)), 0.0, False
        )


class _Work(NamedTuple):
    columns: Indices
    root: Floats
    vector: Floats
    before: Floats


@kernel
def _log_probits(layout: Layout, state: Completion, given: Predictors, r: int, first: int) -> float:
    """Return the parts of a row's log density that are not normal, from variable `first` on."""
    i, total = layout.rows[r], 0.0
    row, seen = state.values[i], layout.seen[i]
    for v in range(first, len(layout.spans)):
        start, level = layout.spans[v, 0], state.levels[i, v]
        if layout.is_factor[v] and (seen or start < layout.first_seen_only):
            for k in range(min(level + 1, layout.spans[v, 1] - start)):
                side = 1.0 if k == level else -1.0
                total += log_cdf_and_mills(side * dot(state.probits[start + k], row, start))[0]
    if not given.has_selection:
        return total
    index = given.offsets[r, 0] + dot(given.effects[0], row, len(row))
    if not seen:
        return total + _unselected(index, 0.0)[0]
    residual = given.offsets[r, 1] + dot(given.effects[1], row, len(row))
    return total + _selected(index, residual, given.z, 0.0, 0.0, 0.0)[0] + 0.5 * residual**2


@kernel
def _slope(layout: Layout, state: Completion, given: Predictors, r: int, column: int) -> float:
    """Return the derivative of the normal parts of a row's log density."""
    row, seen = state.values[layout.rows[r]], int(layout.seen[layout.rows[r]])
    slope = -dot(state.precisions[seen, column], row, len(row))
    return slope - seen * given.offsets[r, 1] * given.effects[1, column]


@kernel
def _draw_level(
    layout: Layout,
    state: Completion,
    given: Predictors,
    cell: tuple[int, int],
    work: _Work,
    rng: np.random.Generator,
) -> None:
    r, v = cell
    i, start, stop = layout.rows[r], layout.spans[v, 0], layout.spans[v, 1]
    row, precision = state.values[i], state.precisions[int(layout.seen[i])]
    for j in range(start, stop):
        row[j] = 0.0
    for j in range(start, stop):
        work.vector[j] = _slope(layout, state, given, r, j)
    best, chosen = -math.inf, 0
    for level in range(stop - start + 1):
        if not (layout.seen[i] and layout.barred[level, v]):
            _set_level(layout, state, i, v, level)
            score = _log_probits(layout, state, given, r, v)
            for j in range(start, stop):
                score += row[j] * work.vector[j]
                score -= 0.5 * row[j] * dot(precision[j, start:], row[start:], stop - start)
            score -= math.log(rng.standard_exponential())  # the Gumbel trick
            if score > best:
                best, chosen = score, level
    _set_level(layout, state, i, v, chosen)


@kernel
def _set_level(layout: Layout, state: Completion, i: int, v: int, level: int) -> None:
    state.levels[i, v] = level
    for j in range(layout.spans[v, 0], layout.spans[v, 1]):
        state.values[i, j] = layout.codes[level, j]


@kernel
def _draw_numbers(
    layout: Layout,
    state: Completion,
    given: Predictors,
    r: int,
    work: _Work,
    rng: np.random.Generator,
) -> None:
    """Draw a row's blank numbers together from their normal parts. The rest accepts or rejects."""
    i, size, (columns, root, step, _) = layout.rows[r], 0, work
    row, precision = state.values[i], state.precisions[int(layout.seen[i])]
    for v in range(len(layout.spans)):
        if layout.blank[r, v] and not layout.is_factor[v]:
            columns[size] = layout.spans[v, 0]
            step[size] = _slope(layout, state, given, r, columns[size])
            for b in range(size + 1):
                root[size, b] = precision[columns[size], columns[b]]
            size += 1
    if size == 0 or not cholesky(root, size):
        return
    solve_root(root, size, step)
    draw_step(root, size, step, rng)
    # Only a selection model has factors after its numbers.
    before = _log_probits(layout, state, given, r, 0) if given.has_selection else 0.0
    for a in range(size):
        row[columns[a]] += step[a]
    if given.has_selection:
        loss = before - _log_probits(layout, state, given, r, 0)
        for a in range(size if not loss < rng.standard_exponential() else 0):
            row[columns[a]] -= step[a]


@kernel
def _update_gram(gram: Floats, before: Floats, row: Floats) -> None:
    """Replace `before` by `row` in the sums of products, one changed cell at a time."""
    for j in range(len(row)):
        change = row[j] - before[j]
        if change != 0.0:
            for k in range(len(row)):
                gram[j, k] += change * before[k]
                gram[k, j] += change * before[k]
            gram[j, j] += change * change
            before[j] = row[j]


@allocating
def draw_blanks(
    layout: Layout, state: Completion, given: Predictors, rng: np.random.Generator
) -> None:
    """The order is reversed at random, so that the whole step can serve as a proposal."""
    width, count = state.values.shape[1], len(layout.spans)
    work = _Work(
        np.empty(width, np.int64), np.empty((count, count)), np.empty(width), np.empty(width)
    )
    add_square(state.precisions[1], given.effects[1], width, 1.0)
    backwards = rng.random() < 0.5
    for r, i in enumerate(layout.rows):
        for j in range(width):
            work.before[j] = state.values[i, j]
        for step in range(count + 1):
            v = count - step if backwards else step
            if v == count:
                _draw_numbers(layout, state, given, r, work, rng)
            elif layout.blank[r, v] and layout.is_factor[v]:
                _draw_level(layout, state, given, (r, v), work, rng)
        _update_gram(state.grams[int(layout.seen[i])], work.before, state.values[i])


@entry_point
def impute(
    layout: Layout, state: Completion, given: Predictors, rounds: int, rng: np.random.Generator
) -> None:
    for _ in range(rounds):
        draw_parameters(layout, state, rng)
        draw_blanks(layout, state, given, rng)
