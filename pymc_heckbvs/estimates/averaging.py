"""The estimates of one model or of a mixture of models. `api/estimable.py` documents them."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from pymc_heckbvs.design.table import Data
from pymc_heckbvs.engines.engine import Engine, Weighted
from pymc_heckbvs.engines.selection import with_selection
from pymc_heckbvs.estimates import coefficients, effects, predictions
from pymc_heckbvs.estimates.bias import SelectionBias
from pymc_heckbvs.estimates.expectations import Kind
from pymc_heckbvs.estimates.request import DRAWS, ESTIMATION_PRIORS, Request
from pymc_heckbvs.priors import Priors
from pymc_heckbvs.sampling.sample import Sample
from pymc_heckbvs.support.arrays import Floats, Seed
from pymc_heckbvs.support.errors import require_choice, require_count
from pymc_heckbvs.support.seeds import whole_seed
from pymc_heckbvs.support.workers import Workers


class Averaging(ABC):
    """`sampling` stands for the arguments of `request`."""

    def __init__(self, engine: Engine, pip: Floats, seed: int = 0, cores: int | None = None):
        self.engine, self.design = engine, engine.design
        self.pip, self.seed, self.cores = pip, seed, cores
        self._last: tuple[Request, Sample] | None = None

    @abstractmethod
    def under(self, prior: str) -> Engine:
        """Return the engine to draw from, with the priors of this name."""

    @property
    @abstractmethod
    def weighted(self) -> Weighted: ...

    @abstractmethod
    def models_with(self, term: int) -> Weighted | None: ...

    def priors_named(self, name: str) -> Priors:
        require_choice("prior", name, ESTIMATION_PRIORS)
        own = self.engine.priors
        as_in_paper = name == "paper" or self.design.reading.is_legacy
        return own if name == "search" else own.weakened(as_in_paper)

    def request(self, prior: str = "weak", draws: int = DRAWS, random_seed: Seed = None) -> Request:
        require_choice("prior", prior, ESTIMATION_PRIORS)
        require_count("draws", draws, least=100)
        return Request(prior, draws, self.seed if random_seed is None else whole_seed(random_seed))

    def sample(self, request: Request) -> Sample:
        last = self._last
        if last is None or last[0] != request:
            engine, rng = self.under(request.prior), request.stream(0)
            self._last = last = request, engine.draw(self.weighted, request.draws, rng, self.cores)
        return last[1]

    def coefficients(self, level: float = 0.95, **sampling: Any) -> pd.DataFrame:
        return coefficients.averaged(self.sample(self.request(**sampling)), self.pip, level)

    def coefficients_given_inclusion(self, level: float, **sampling: Any) -> pd.DataFrame:
        request = self.request(**sampling)
        sample = self.sample(request)
        rare = coefficients.rare_terms(sample)
        if rare:
            draw = self.under(request.prior).draw_near(self.weighted[0][0])

        def sample_with(term: int) -> Sample | None:
            weighted, count = self.models_with(term), coefficients.fewest_draws(sample)
            return weighted and draw(weighted, count, request.stream(1, term), 1)

        samples = [sample_with(term) for term in rare[:1]]  # compile here, where Ctrl-C can stop it
        with Workers(self.cores, progressbar=False) as workers:
            samples += workers.map(sample_with, rare[1:])
        own = dict(zip(rare, samples, strict=True))
        return coefficients.given_inclusion(sample, self.pip, level, own)

    def marginal_effects(
        self,
        new: Data | None = None,
        kind: str | None = None,
        natural_scale: bool = False,
        level: float = 0.95,
        **sampling: Any,
    ) -> pd.DataFrame:
        design = self.design
        kind = kind or ("selected" if design.has_selection else "unconditional")
        checked = Kind.checked(design, kind, natural_scale)
        sample = self.sample(self.request(**sampling))
        table = sample.filled.rows_to_predict(new)
        rows = np.ones(len(table), dtype=bool)
        if new is None and (kind in ("selected", "unselected") or not design.has_selection):
            rows = design.selected != (kind == "unselected")
        return effects.marginal_effects(sample, table, rows, checked, level, self.cores)

    def population_mean(
        self, natural_scale: bool = False, level: float = 0.95, **sampling: Any
    ) -> pd.DataFrame:
        with_selection(self.engine, "population_mean")
        request = self.request(**sampling)
        return predictions.population_mean(
            self.sample(request), natural_scale, level, request.stream(2), self.cores
        )

    def selection_bias(self, level: float = 0.95, **sampling: Any) -> SelectionBias:
        with_selection(self.engine, "selection_bias")
        return SelectionBias.of(self.sample(self.request(**sampling)), level)
