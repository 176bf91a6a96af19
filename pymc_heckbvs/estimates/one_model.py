"""One choice of terms, as a plain record."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pymc_heckbvs.engines.choice import engine_for
from pymc_heckbvs.engines.engine import Engine, Weighted
from pymc_heckbvs.engines.selection import SelectionEngine, with_selection
from pymc_heckbvs.estimates import bias
from pymc_heckbvs.estimates.averaging import Averaging
from pymc_heckbvs.priors import UniformModels
from pymc_heckbvs.support.arrays import Mask
from pymc_heckbvs.support.errors import InputError, listed


class OneModel(Averaging):
    def __init__(self, engine: Engine, mask: Mask) -> None:
        super().__init__(engine, np.ones(mask.sum()))
        self.mask = mask

    @classmethod
    def full(cls, engine: Engine) -> OneModel:
        engine.require_allowed(mask := np.ones(len(engine.design.terms), dtype=bool))
        return cls(engine, mask)

    @property
    def weighted(self) -> Weighted:
        return self.pip[None] > 0, np.ones(1)

    def models_with(self, term: int) -> Weighted:
        return self.weighted

    def under(self, prior: str) -> Engine:
        """The engine has just this model's terms."""
        design = self.design.only(self.mask)
        priors = replace(self.priors_named(prior), models=UniformModels())
        alone = engine_for(design, priors, force=design.keys)
        if causes := alone.collinearity:
            raise InputError(" ".join(["This model cannot be fitted.", *causes]))
        return alone

    def set_up(self, prior: str, method: str) -> SelectionEngine:
        """Like `under`, for a `method` that needs a Heckman model without blanks."""
        with_selection(self.engine, method)
        self.require_no_blanks(method)
        return with_selection(self.under(prior), method)

    def require_no_blanks(self, method: str) -> None:
        cells = self.design.cells if self.engine.INTEGRATES_BLANKS else None
        terms = dict.fromkeys(sum(self.design.names_in(self.mask).values(), ()))
        if names := [name for name in terms if cells and name in cells.incomplete]:
            raise InputError(
                f"{method}() needs complete terms, and there are blanks in {listed(names)}. "
                "coefficients() integrates over them; missing='drop' removes their rows."
            )

    def rho_curve(self, rho: ArrayLike, level: float, **sampling: Any) -> pd.DataFrame:
        request = self.request(**sampling)
        alone = self.set_up(request.prior, "rho_curve")
        return bias.rho_curve(alone.design, alone.problem, rho, level, request)
