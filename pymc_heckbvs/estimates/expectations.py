"""Evaluate one kind of prediction for every row and every posterior draw."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pymc_heckbvs.arrays import Floats
from pymc_heckbvs.compiled.derivatives import with_derivatives
from pymc_heckbvs.compiled.jit import entry_point, inlined
from pymc_heckbvs.compiled.lanes import WIDTH, LaneArray, Lanes, aligned_zeros, as_lanes, broadcast
from pymc_heckbvs.design import Design
from pymc_heckbvs.errors import InputError, require_choice
from pymc_heckbvs.sampling.units import Parameters
from pymc_heckbvs.search.workers import Workers

KINDS = ("unconditional", "selected", "unselected", "observed", "probability", "mills")
_GRAPHS = (*KINDS, *(f"exp_{kind}" for kind in KINDS[:4]))
(
    _unconditional,
    _selected,
    _unselected,
    _observed,
    _probability,
    _mills,
    _exp_unconditional,
    _exp_selected,
    _exp_unselected,
    _exp_observed,
) = (with_derivatives(f"families.normal_means.{name}", variables=2) for name in _GRAPHS)
_BLOCK = 128_000  # values at a time, so that they stay in the cache
_PART = 8192


class Kind(NamedTuple):
    name: str
    natural_scale: bool

    @classmethod
    def checked(cls, design: Design, name: str, natural_scale: bool) -> "Kind":
        require_choice("kind", name, KINDS)
        if natural_scale and name in KINDS[4:]:
            raise InputError(f"natural_scale does not apply to kind={name!r}.")
        if natural_scale and re.search(r"\blog(10|2|1p)\(", design.response):
            raise InputError(
                f"natural_scale undoes a natural logarithm, and {design.response} is not one."
            )
        return cls(name, natural_scale)

    def uses(self, equation: str) -> bool:
        return self.name not in KINDS[4:] if equation == "outcome" else self.name != KINDS[0]


class Expectations:
    def __init__(self, kind: Kind, parameters: Parameters, cores: int | None) -> None:
        self.graph = _GRAPHS.index("exp_" * kind.natural_scale + kind.name)
        self.count, self.cores = len(parameters.rho), cores
        beta, alpha, sigma, rho = parameters
        used = [beta] * kind.uses("outcome") + [alpha] * kind.uses("selection")
        table = np.column_stack([*used, sigma, rho])
        self.draws = aligned_zeros(-(-self.count // WIDTH), table.shape[1])
        padded = np.resize(table, (len(self.draws), WIDTH, table.shape[1]))
        self.draws[:] = padded.swapaxes(1, 2)

    def map[Result](
        self, reduce: Callable[[slice, Floats], Result], x: Floats, w: Floats, slopes: bool = False
    ) -> list[Result]:
        """Apply `reduce` to each block of rows and its values, by quantity, row and draw.

        The quantities are the prediction and, if asked, its slopes in the two linear
        predictors. The columns of an equation that the kind does not use are empty.
        """

        def block(rows: slice) -> Result:
            out = np.empty((3 if slopes else 1, len(x[rows]), len(self.draws), WIDTH))
            _evaluate(self.graph, x[rows], w[rows], self.draws, out)
            return reduce(rows, out.reshape(*out.shape[:2], -1)[..., : self.count])

        step = max(_BLOCK // self.count, 8)
        first, *rest = (slice(start, start + step) for start in range(0, len(x), step))
        with Workers(self.cores, progressbar=False) as workers:
            return [block(first), *workers.map(block, rest)]  # the first may have to compile

    def total(
        self, reduce: Callable[[slice, Floats], Floats], x: Floats, w: Floats, slopes: bool = False
    ) -> Floats:
        """Add up what `map` gives, a few thousand rows at a time."""
        total: Any = 0.0
        for start in range(0, len(x), _PART):

            def shifted(rows: slice, values: Floats, start: int = start) -> Floats:
                return reduce(
                    slice(start + rows.start, start + rows.start + values.shape[1]), values
                )

            part = slice(start, start + _PART)
            total = total + sum(self.map(shifted, x[part], w[part], slopes))
        return total


@inlined
def _expectation(graph: int, arguments: Any) -> Any:
    if graph == 0:
        return _as_lanes(_unconditional(*arguments))
    if graph == 1:
        return _as_lanes(_selected(*arguments))
    if graph == 2:
        return _as_lanes(_unselected(*arguments))
    if graph == 3:
        return _as_lanes(_observed(*arguments))
    if graph == 4:
        return _as_lanes(_probability(*arguments))
    if graph == 5:
        return _as_lanes(_mills(*arguments))
    if graph == 6:
        return _as_lanes(_exp_unconditional(*arguments))
    if graph == 7:
        return _as_lanes(_exp_selected(*arguments))
    if graph == 8:
        return _as_lanes(_exp_unselected(*arguments))
    return _as_lanes(_exp_observed(*arguments))


@inlined
def _as_lanes(derivatives: Any) -> tuple[Lanes, Lanes, Lanes]:
    value, (by_mu, by_index), _ = derivatives
    return broadcast(value), broadcast(by_mu), broadcast(by_index)


@inlined
def _combination(row: Floats, coefficients: LaneArray) -> Lanes:
    total = broadcast(0.0)
    for j in range(len(row)):
        total += row[j] * coefficients[j]
    return total


@entry_point
def _evaluate(graph: int, x: Floats, w: Floats, draws: Floats, out: Floats) -> None:
    results = as_lanes(out)
    for k, draw in enumerate(as_lanes(draws)):
        for i in range(len(x)):
            mu, index = _combination(x[i], draw), _combination(w[i], draw[x.shape[1] :])
            value, by_mu, by_index = _expectation(graph, (mu, index, draw[-2], draw[-1]))
            results[0, i, k] = value
            if len(results) > 1:
                results[1, i, k], results[2, i, k] = by_mu, by_index
