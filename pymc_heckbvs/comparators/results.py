"""The comparators' results: a search's tables, plots and estimates, and what each adds."""

from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import pandas as pd

from pymc_heckbvs import __version__
from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.errors import InputError
from pymc_heckbvs.estimates.coefficients import parameter_index
from pymc_heckbvs.result import SearchResult
from pymc_heckbvs.sampling.units import Parameters
from pymc_heckbvs.search import ModelPosterior, Settings

if TYPE_CHECKING:
    from pymc_heckbvs.base_model import VariableSelection

_SEARCH_ONLY = ("Coefficient prior", "Model prior", "Other priors")


class ComparatorResult(SearchResult):
    """`own` is what one kind of result has beyond a search's. It is saved with the rest."""

    def __init__(
        self,
        model: VariableSelection,
        settings: Settings,
        posterior: ModelPosterior,
        version: str = __version__,
        **own: Any,
    ) -> None:
        super().__init__(model, "", settings, posterior, version)
        self._own = own

    def audit(self, *arguments: Any, **options: Any) -> NoReturn:
        """Refuse: there are no marginal likelihoods to check."""
        self._refuse("audit()")

    def sensitivity(self, *arguments: Any, **options: Any) -> NoReturn:
        """Refuse: the search's priors play no part."""
        self._refuse("sensitivity()")

    def heavy_tails(self, *arguments: Any, **options: Any) -> NoReturn:
        """Refuse: there are no marginal likelihoods to compare."""
        self._refuse("heavy_tails()")

    def _under(self, prior: str) -> VariableSelection:
        if prior == "search":
            self._refuse("prior='search'")
        return super()._under(prior)

    def _refuse(self, what: str) -> NoReturn:
        raise InputError(f"{what} is for results of search(), not of {self.diagnostics.method}.")

    def _description(self) -> dict[str, str]:
        return {name: x for name, x in self.model.describe().items() if name not in _SEARCH_ONLY}


class SpikeAndSlabResult(ComparatorResult):
    """Probabilities that each term is in the slab. Estimates average over the models drawn."""

    def _description(self) -> dict[str, str]:
        priors = (
            "spike and slab (Iqbal, Ogundimu and Rubio 2023), for the outcome in units of "
            f"{self._own['outcome_unit']:g}"
        )
        return super()._description() | {"Priors": priors}


class LassoPath(NamedTuple):
    penalties: Floats
    points: Floats
    models: Mask
    log_likelihoods: Floats
    bic: Floats


class LassoResult(ComparatorResult):
    """The terms at the penalty of least BIC. `pip` is 1 for those and 0 for the others.

    `coefficients` and the other estimates refit that model without the penalty.
    """

    _HAS_PROBABILITIES = False

    @property
    def penalty(self) -> float:
        """The chosen λ."""
        return float(self._path.penalties[self._own["chosen"]])

    @property
    def path(self) -> pd.DataFrame:
        """For each penalty, largest first: the terms, the true log-likelihood and the BIC."""
        path = self._path
        table = self._list(path.models).assign(log_likelihood=path.log_likelihoods, bic=path.bic)
        return table.set_axis(pd.Index(path.penalties, name="penalty"))

    @property
    def path_estimates(self) -> pd.DataFrame:
        """The penalised estimates in the user's units, in one row for each penalty."""
        design, index = self.model._design, pd.Index(self._path.penalties, name="penalty")
        return pd.DataFrame(
            Parameters.of(design, self._path.points).flat(design), index, parameter_index(design)
        )

    @property
    def estimates(self) -> pd.Series[float]:
        """The penalised estimates at the chosen penalty."""
        return self.path_estimates.iloc[self._own["chosen"]].rename("estimate")

    @property
    def _path(self) -> LassoPath:
        return LassoPath(*self._own["path"])

    def _facts(self) -> dict[str, str]:
        search = (
            f"adaptive LASSO (Ogundimu 2022); the least BIC of {len(self._path.bic)} penalties is "
            f"{self._path.bic[self._own['chosen']]:.2f}, at {self.penalty:.3g}"
        )
        return super()._facts() | {"Search": search, "Expanded at": self._own["origin"]}


KINDS: dict[str, type[ComparatorResult]] = {
    "spike-and-slab": SpikeAndSlabResult,
    "adaptive lasso": LassoResult,
}
