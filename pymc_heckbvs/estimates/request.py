"""Which posterior draws an estimate asks for."""

from typing import NamedTuple

import numpy as np

DRAWS = 4000
ESTIMATION_PRIORS = ("weak", "paper", "search")


class Request(NamedTuple):
    prior: str
    draws: int
    seed: int

    def stream(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])
