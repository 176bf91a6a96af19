"""The estimates that a search result and a single model both offer."""

from typing import TYPE_CHECKING, TypedDict, Unpack

import pandas as pd

from pymc_heckbvs.design.table import Data
from pymc_heckbvs.engines.selection import with_selection
from pymc_heckbvs.estimates.averaging import Averaging
from pymc_heckbvs.estimates.bias import SelectionBias
from pymc_heckbvs.estimates.expectations import Kind
from pymc_heckbvs.estimates.predictions import impute, predict
from pymc_heckbvs.output.tables import side_by_side
from pymc_heckbvs.support.arrays import Seed
from pymc_heckbvs.support.errors import require_count

if TYPE_CHECKING:
    import xarray as xr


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


class Estimable:
    """Every method takes the keywords of `Sampling`, and most the `level` of their intervals.

    Tables have the columns `mean`, `sd`, `lower` and `upper`.
    """

    record: Averaging

    def draws(self, **sampling: Unpack[Sampling]) -> xr.DataTree:
        """Return the posterior draws behind the other estimates, for ArviZ."""
        return self.record.sample(self.record.request(**sampling)).to_datatree()

    def coefficients(
        self, *, conditional: bool = False, level: float = 0.95, **sampling: Unpack[Sampling]
    ) -> pd.DataFrame:
        """Return the coefficients in the user's units, then σ, ρ, λ = ρσ and any ν.

        A coefficient counts as zero in the models without its term, unless `conditional`
        asks for its posterior given that the term is in. `pip` is the probability of that.
        """
        if conditional:
            return self.record.coefficients_given_inclusion(level, **sampling)
        return self.record.coefficients(level, **sampling)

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
        record, checked = self.record, Kind.checked(self.record.design, kind, natural_scale)
        sample = record.sample(record.request(**sampling))
        return predict(sample, sample.design.rows_to_predict(new), checked, level, record.cores)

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
        return self.record.marginal_effects(new, kind, natural_scale, level, **sampling)

    def population_mean(
        self, *, natural_scale: bool = False, level: float = 0.95, **sampling: Unpack[Sampling]
    ) -> pd.DataFrame:
        """Return the mean outcome "corrected" for selection, and the selected rows' "naive" mean.

        The population is the one that all the rows, selected or not, are a random sample of.
        """
        return self.record.population_mean(natural_scale, level, **sampling)

    def impute(
        self, count: int = 20, *, natural_scale: bool = False, **sampling: Unpack[Sampling]
    ) -> pd.DataFrame:
        """Return `count` completed outcomes as columns, for multiple imputation.

        Each keeps the observed values, and draws the others from one posterior draw, given
        that their rows were not selected.
        """
        with_selection(self.record.engine, "impute")
        require_count("count", count)
        request = self.record.request(**sampling)
        sample = self.record.sample(request._replace(draws=max(request.draws, count)))
        return impute(sample, count, natural_scale, request.stream(3))

    def selection_bias(self, *, level: float = 0.95, **sampling: Unpack[Sampling]) -> SelectionBias:
        """Return the posterior of ρ and the Bayes factor against ρ = 0. It prints in words."""
        return self.record.selection_bias(level, **sampling)
