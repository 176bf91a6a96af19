"""Evaluate one kind of prediction for every row and every posterior draw."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pymc_heckbvs.compiled.derivatives import one_of, with_derivatives
from pymc_heckbvs.compiled.jit import entry_point, inlined, kernel
from pymc_heckbvs.compiled.lanes import (
    WIDTH,
    LaneArray,
    Lanes,
    aligned_zeros,
    as_lanes,
    broadcast,
    zero_lanes,
)
from pymc_heckbvs.design import Design
from pymc_heckbvs.families import Family, Tag
from pymc_heckbvs.families.dispatch import by_family, shapes_from
from pymc_heckbvs.sampling.units import Parameters
from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.errors import InputError, require_choice
from pymc_heckbvs.support.workers import Workers

KINDS = Family.predictions
_BLOCK = 256_000  # values at a time, so that they stay in the cache
_PARTS = 16  # fixed, so that sums do not depend on the number of cores

# Takes a block's rows and its values by quantity, row and draw. The quantities are the
# prediction and, if asked for, its slopes in the two linear predictors.
type Reduction = Callable[[slice, Floats], Floats]


class Kind(NamedTuple):
    name: str
    natural_scale: bool
    family: Family

    @classmethod
    def checked(cls, design: Design, name: str, natural_scale: bool) -> Kind:
        require_choice("kind", name, KINDS if design.has_selection else KINDS[:1])
        if natural_scale:  # with t errors, exp(y) has no mean
            design.family.require("natural_scale")
        if natural_scale and name in KINDS[4:]:
            raise InputError(f"natural_scale does not apply to kind={name!r}.")
        if natural_scale:
            require_natural_logarithm(design)
        return cls(name, natural_scale, design.family)

    def uses(self, equation: str) -> bool:
        return self.name not in KINDS[4:] if equation == "outcome" else self.name != KINDS[0]


def require_natural_logarithm(design: Design) -> None:
    if re.search(r"\blog(10|2|1p)\(", design.response):
        raise InputError(
            f"natural_scale undoes a natural logarithm, and {design.response} is not one."
        )


class Expectations:
    """`columns` has a matrix for each equation, which is empty if the kind does not use it."""

    def __init__(self, kind: Kind, parameters: Parameters, cores: int | None) -> None:
        self.graph = kind.family.predictions.index("exp_" * kind.natural_scale + kind.name)
        self.count, self.cores = len(parameters.rho), cores
        self.family, (beta, alpha, *errors) = kind.family.tag, parameters
        used = [beta] * kind.uses("outcome") + [alpha] * kind.uses("selection")
        table = np.column_stack([*used, *errors])
        self.draws = aligned_zeros(-(-self.count // WIDTH), table.shape[1])
        padded = np.resize(table, (len(self.draws), WIDTH, table.shape[1]))
        self.draws[:] = padded.swapaxes(1, 2)

    def stack(self, reduce: Reduction, *columns: Floats) -> Floats:
        """Apply `reduce` to each block of rows, and stack what it gives."""
        return np.vstack(
            self._in_parts(lambda blocks: np.vstack(list(blocks)), reduce, columns, False)
        )

    def total(self, reduce: Reduction, *columns: Floats, slopes: bool = False) -> Floats:
        """Apply `reduce` to each block of rows, and add up what it gives. No rows give zero."""
        return np.sum(self._in_parts(sum, reduce, columns, slopes), axis=0)

    def _in_parts(
        self,
        gather: Callable[[Iterator[Floats]], Any],
        reduce: Reduction,
        columns: Sequence[Floats],
        slopes: bool,
    ) -> list[Floats]:
        x, w = columns[0], columns[1] if len(columns) > 1 else np.empty((len(columns[0]), 0))

        def block(start: int) -> Floats:
            rows = slice(start, start + step)
            out = np.empty((3 if slopes else 1, len(x[rows]), len(self.draws), WIDTH))
            _evaluate(self.family, self.graph, x[rows], w[rows], self.draws, out)
            return reduce(rows, out.reshape(*out.shape[:2], -1)[..., : self.count])

        step = max(_BLOCK // self.count, 8)
        # Compile in this thread, where Ctrl-C can stop it.
        _evaluate(self.family, self.graph, x[:0], w[:0], self.draws, np.empty((1, 0, 0, WIDTH)))
        parts = [
            part.tolist()
            for part in np.array_split(np.arange(0, len(x), step), _PARTS)
            if len(part)
        ]
        with Workers(self.cores, progressbar=False) as workers:
            return workers.map(lambda starts: gather(map(block, starts)), parts)


def _means_of(family: Family) -> Callable[[int, Any], Any]:
    arguments = "mu", "index", "sigma", "rho", *(shape.name for shape in family.shapes)

    def lanes_of(name: str) -> Callable[..., Any]:
        graph = with_derivatives(f"{family.means}.{name}", 2, arguments=arguments)
        return inlined(lambda *given: _as_lanes(graph(*given)))

    return one_of(*map(lanes_of, family.predictions))


_expectation = by_family(_means_of)


@inlined
def _as_lanes(derivatives: Any) -> tuple[Lanes, Lanes, Lanes]:
    value, (by_mu, by_index), _ = derivatives
    return broadcast(value), broadcast(by_mu), broadcast(by_index)


@kernel
def _combine(columns: Floats, coefficients: LaneArray, out: LaneArray) -> None:
    """Set `out` to Xb. Four rows at a time keep the processor from waiting on one sum."""
    last = len(columns) - 1
    for i in range(0, last + 1, 4):
        rows = (
            columns[i],
            columns[min(i + 1, last)],
            columns[min(i + 2, last)],
            columns[min(i + 3, last)],
        )
        a = b = c = d = broadcast(0.0)
        for j in range(columns.shape[1]):
            a, b = a + rows[0][j] * coefficients[j], b + rows[1][j] * coefficients[j]
            c, d = c + rows[2][j] * coefficients[j], d + rows[3][j] * coefficients[j]
        out[i], out[i + 1], out[i + 2], out[i + 3] = a, b, c, d


@entry_point
def _evaluate(family: Tag, graph: int, x: Floats, w: Floats, draws: Floats, out: Floats) -> None:
    results, linear = as_lanes(out), zero_lanes(2, len(x) + 3)
    for k, draw in enumerate(as_lanes(draws)):
        _combine(x, draw, linear[0])
        _combine(w, draw[x.shape[1] :], linear[1])
        errors = draw[x.shape[1] + w.shape[1] :]
        shapes = shapes_from(family, errors, 2)
        for i in range(len(x)):
            arguments = linear[0, i], linear[1, i], errors[0], errors[1], *shapes
            value, by_mu, by_index = _expectation(family, graph, arguments)
            results[0, i, k] = value
            if len(results) > 1:
                results[1, i, k], results[2, i, k] = by_mu, by_index
