"""Choose models to evaluate, each with a chance in proportion to its probability."""

from collections.abc import Callable

import numpy as np

from pymc_heckbvs.support.arrays import Floats, Mask


class ModelSample:
    """A model once chosen stays chosen, and one that is already evaluated is certain."""

    def __init__(
        self,
        is_evaluated: Callable[[Mask], bool],
        evaluate: Callable[[Mask], object],
        rng: np.random.Generator,
        always: int,
        size: float,
    ) -> None:
        self.is_evaluated, self.evaluate, self.rng = is_evaluated, evaluate, rng
        self.always = always  # how many of the first models are certain
        self.size = size  # of the sample beyond those, unless they leave little mass
        self._tickets: dict[bytes, tuple[float, float]] = {}  # a uniform draw, and a chance

    def grow(self, least: float = 0.0) -> None:
        self.size = max(1.6 * self.size, least)

    def chances(self, models: Mask, shares: Floats) -> Floats:
        """Evaluate the sample. Return each model's chance of being in it, or 0 if it is not."""
        wanted = np.minimum(self.size * shares / max(shares[self.always :].sum(), 0.15), 1.0)
        wanted[: self.always] = 1.0
        chances, uniforms = np.zeros(len(wanted)), self.rng.random(len(wanted))
        for i, (model, fresh) in enumerate(zip(models, uniforms, strict=True)):
            key = model.tobytes()
            ticket, chance = self._tickets.get(key) or (fresh, float(self.is_evaluated(model)))
            self._tickets[key] = ticket, chance = ticket, max(chance, wanted[i])
            chances[i] = chance if ticket < chance else 0.0
        self.evaluate(models[chances > 0])
        return chances
