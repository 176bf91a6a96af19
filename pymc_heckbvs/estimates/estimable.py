"""The estimates that a search result and a single model both offer."""

import functools
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, TypedDict, Unpack

import numpy as np
import pandas as pd

from pymc_heckbvs.arrays import Floats, Mask, Seed
from pymc_heckbvs.design.table import Data
from pymc_heckbvs.errors import InputError, require_choice, require_count
from pymc_heckbvs.estimates import coefficients, effects, predictions
from pymc_heckbvs.estimates.bias import SelectionBias
from pymc_heckbvs.estimates.expectations import Kind
from pymc_heckbvs.estimates.sample import ESTIMATION_PRIORS, Request, Sample
from pymc_heckbvs.output.tables import side_by_side
from pymc_heckbvs.search.workers import Workers
from pymc_heckbvs.seeds import whole_seed

if TYPE_CHECKING:
    import xarray as xr

    from pymc_heckbvs.base_model import VariableSelection

DRAWS = 4000


class Sampling(TypedDict, total=False):
    """Options of every estimate. Calls with the same options share their draws.

    Attributes
    ----------
    prior
        "weak" (the default), "paper" or "search", as in `Submodel.sample`. The models'
        weights are always the search's.
    draws
        4,000 by default, for a Monte Carlo error of about 2% of a standard deviation.
    random_seed
        The search's seed by default, or 0 for a single model.
    """

    prior: str
    draws: int
    random_seed: Seed


class Estimable(ABC):
    """Every method takes the keywords of `Sampling`, and most the `level` of their intervals.

    Tables have the columns `mean`, `sd`, `lower` and `upper`.
    """

    @abstractmethod
    def _under(self, prior: str) -> VariableSelection:
        """Return the model to draw from, with the priors of this name."""

    @property
    @abstractmethod
    def _parent(self) -> VariableSelection: ...

    @abstractmethod
    def _weighted_models(self) -> tuple[Mask, Floats]: ...

    @abstractmethod
    def _models_with(self, term: int) -> tuple[Mask, Floats] | None: ...

    @property
    @abstractmethod
    def _pip(self) -> Floats: ...

    @property
    def _seed(self) -> int:
        return 0

    @property
    def _cores(self) -> int | None:
        return None

    def draws(self, **sampling: Unpack[Sampling]) -> xr.DataTree:
        """Return the posterior draws behind the other estimates, for ArviZ."""
        return self._sample(self._request(**sampling)).to_datatree()

    def coefficients(
        self, *, conditional: bool = False, level: float = 0.95, **sampling: Unpack[Sampling]
    ) -> pd.DataFrame:
        """Return the coefficients in the user's units, then σ, ρ, λ = ρσ and any ν.

        A coefficient counts as zero in the models without its term, unless `conditional`
        asks for its posterior given that the term is in. `pip` is the probability of that.
        """
        request = self._request(**sampling)
        sample = self._sample(request)
        if not conditional:
            return coefficients.averaged(sample, self._pip, level)
        rare = coefficients.rare_terms(sample)
        if rare:
            draw = self._under(request.prior)._draw_near(self._weighted_models()[0][0])

        def sample_with(term: int) -> Sample | None:
            weighted, count = self._models_with(term), coefficients.fewest_draws(sample)
            return weighted and draw(weighted, count, request.stream(1, term), 1)

        samples = [sample_with(term) for term in rare[:1]]  # compile here, where Ctrl-C can stop it
        with Workers(self._cores, progressbar=False) as workers:
            samples += workers.map(sample_with, rare[1:])
        own = dict(zip(rare, samples, strict=True))
        return coefficients.given_inclusion(sample, self._pip, level, own)

    def table(self, **sampling: Unpack[Sampling]) -> pd.DataFrame:
        """Return both equations side by side, rounded as text, for `to_latex` or `to_markdown`."""
        return side_by_side(self.coefficients(**sampling))

    def predict(
        self,
        new: Data | None = None,
        kind: str = "unconditional",
        *,
        natural_scale: bool = False,
        level: float = 0.95,
        **sampling: Unpack[Sampling],
    ) -> pd.DataFrame:
        """Return an expected value for each row, with a credible interval for that expectation.

        Parameters
        ----------
        new
            The rows to predict; the fitted ones by default.
        kind
            The outcome "unconditional" on selection, given "selected" or given
            "unselected"; "observed" for the outcome if selected and zero if not; the
            "probability" of selection; or "mills", the inverse Mills ratio. For a binary
            outcome, the first four are probabilities that it is one.
        natural_scale
            For an outcome that is a natural logarithm, predict exp(y) instead.
        """
        checked = Kind.checked(self._parent._design, kind, natural_scale)
        sample = self._sample(self._request(**sampling))
        table = sample.design.rows_to_predict(new)
        return predictions.predict(sample, table, checked, level, self._cores)

    def marginal_effects(
        self,
        new: Data | None = None,
        kind: str | None = None,
        *,
        natural_scale: bool = False,
        level: float = 0.95,
        **sampling: Unpack[Sampling],
    ) -> pd.DataFrame:
        """Return each variable's average effect on a prediction, through both equations.

        The arguments are those of `predict`, but a Heckman model's default `kind` is
        "selected". Without `new`, the average is over the
        selected or the unselected rows for those two kinds, and otherwise over all. The
        effect is a slope, except that a factor or a variable with two values is compared
        with its first level, and one that enters through a threshold is raised by one.
        """
        design = self._parent._design
        kind = kind or ("selected" if design.has_selection else "unconditional")
        checked = Kind.checked(design, kind, natural_scale)
        sample = self._sample(self._request(**sampling))
        table = sample.filled.rows_to_predict(new)
        rows = (
            np.ones(len(table), dtype=bool)
            if design.has_selection or new is not None
            else design.selected
        )
        if new is None and kind in ("selected", "unselected"):
            rows = design.selected == (kind == "selected")
        return effects.marginal_effects(sample, table, rows, checked, level, self._cores)

    def population_mean(
        self, *, natural_scale: bool = False, level: float = 0.95, **sampling: Unpack[Sampling]
    ) -> pd.DataFrame:
        """Return the mean outcome "corrected" for selection, and the selected rows' "naive" mean.

        The population is the one that all the rows, selected or not, are a random sample of.
        """
        self._require_selection("population_mean")
        request = self._request(**sampling)
        return predictions.population_mean(
            self._sample(request), natural_scale, level, request.stream(2), self._cores
        )

    def impute(
        self, count: int = 20, *, natural_scale: bool = False, **sampling: Unpack[Sampling]
    ) -> pd.DataFrame:
        """Return `count` completed outcomes as columns, for multiple imputation.

        Each keeps the observed values, and draws the others from one posterior draw, given
        that their rows were not selected.
        """
        self._require_selection("impute")
        require_count("count", count)
        request = self._request(**sampling)
        sample = self._sample(request._replace(draws=max(request.draws, count)))
        return predictions.impute(sample, count, natural_scale, request.stream(3))

    def selection_bias(self, *, level: float = 0.95, **sampling: Unpack[Sampling]) -> SelectionBias:
        """Return the posterior of ρ and the Bayes factor against ρ = 0. It prints in words."""
        self._require_selection("selection_bias")
        return SelectionBias.of(self._sample(self._request(**sampling)), level)

    def _require_selection(self, method: str) -> None:
        if not self._parent._design.has_selection:
            raise InputError(f"{method}() is for Heckman models, and this one is linear.")

    def _request(
        self, prior: str = "weak", draws: int = DRAWS, random_seed: Seed = None
    ) -> Request:
        require_choice("prior", prior, ESTIMATION_PRIORS)
        require_count("draws", draws, least=100)
        return Request(prior, draws, self._seed if random_seed is None else whole_seed(random_seed))

    @functools.cached_property
    def _last_sample(self) -> dict[Request, Sample]:
        return {}

    def _sample(self, request: Request) -> Sample:
        sample = self._last_sample.get(request)
        if sample is None:
            model, weighted = self._under(request.prior), self._weighted_models()
            sample = model._draw(weighted, request.draws, request.stream(0), self._cores)
            self._last_sample.clear()
            self._last_sample[request] = sample
        return sample
