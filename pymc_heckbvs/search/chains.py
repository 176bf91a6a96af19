"""Advance several chains side by side, and keep their draws."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np

from pymc_heckbvs.search.gibbs import Draws
from pymc_heckbvs.search.space import ModelSpace
from pymc_heckbvs.support.workers import Workers


class Advancing(Protocol):
    def advance(self, sweeps: int) -> Draws: ...


def least_sweeps(space: ModelSpace) -> int:
    """Fewer can hide models that the chains meet rarely, and so understate the error."""
    return int(np.clip(25_000 // max(len(space.free), 1), 250, 1000))


def _advanced(sweeps: int, chain: Advancing) -> tuple[Advancing, Draws]:
    return chain, chain.advance(sweeps)


class Chains:
    def __init__(self, chains: Sequence[Advancing], workers: Workers, local: bool = False) -> None:
        """Chains that share their scores are `local`, and stay off any cluster."""
        self.chains, self.workers = chains, workers
        self._run = workers.map if local else workers.spread
        self._slice_seconds = 0.2 if local or workers.cluster is None else 5.0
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
            self.chains, drawn = zip(
                *self._run(partial(_advanced, length), self.chains), strict=True
            )
            self._blocks.append(Draws.joined(drawn, np.stack))
            done += length
            pace = length / (time.perf_counter() - began)
            step = min(math.ceil(pace * self._slice_seconds), 16 * length)

    def kept_draws(self) -> Draws:
        draws = Draws.joined(self._blocks, partial(np.concatenate, axis=1))
        self._blocks, kept = [draws], slice(self.sweeps // 10, None)
        return Draws(draws.models[:, kept], draws.scores[:, kept], draws.conditionals[:, kept])
