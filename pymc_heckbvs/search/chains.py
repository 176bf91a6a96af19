"""Advance several chains side by side, and keep their draws."""

import math
import time
from collections.abc import Sequence
from functools import partial
from operator import methodcaller
from typing import Protocol

import numpy as np

from pymc_heckbvs.search.gibbs import Draws
from pymc_heckbvs.search.space import ModelSpace
from pymc_heckbvs.search.workers import Workers


class Advancing(Protocol):
    def advance(self, sweeps: int) -> Draws: ...


def least_sweeps(space: ModelSpace) -> int:
    """Fewer can hide models that the chains meet rarely, and so understate the error."""
    return int(np.clip(25_000 // max(len(space.free), 1), 250, 1000))


class Chains:
    def __init__(self, chains: Sequence[Advancing], workers: Workers) -> None:
        self.chains, self.workers = chains, workers
        self._blocks: list[Draws] = []

    @property
    def sweeps(self) -> int:
        return sum(block.scores.shape[1] for block in self._blocks)

    def advance_to(self, sweeps: int, error: float | None) -> None:
        """Go in short slices, so that the bar moves and Ctrl-C loses little."""
        step, done = 1, self.sweeps
        label = "Sampling models" + ("" if error is None else f", largest error {error:.3f}")
        while done < sweeps:
            self.workers.show(label, done, sweeps)
            began, length = time.perf_counter(), min(step, sweeps - done)
            drawn = self.workers.map(methodcaller("advance", length), self.chains)
            self._blocks.append(Draws.joined(drawn, np.stack))
            done += length
            step = min(math.ceil(length * 0.2 / (time.perf_counter() - began)), 16 * length)

    def kept_draws(self) -> Draws:
        draws = Draws.joined(self._blocks, partial(np.concatenate, axis=1))
        self._blocks, kept = [draws], slice(self.sweeps // 10, None)
        return Draws(draws.models[:, kept], draws.scores[:, kept], draws.conditionals[:, kept])
