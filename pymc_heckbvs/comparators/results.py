"""The comparators' results: a search's tables, plots and estimates, and what each adds."""

from typing import Any, NamedTuple

import pandas as pd

from pymc_heckbvs.api.result import Result
from pymc_heckbvs.estimates.coefficients import parameter_index
from pymc_heckbvs.sampling.units import Parameters
from pymc_heckbvs.support.arrays import Floats, Mask

_SEARCH_ONLY = ("Coefficient prior", "Model prior", "Other priors")


class ComparatorResult(Result):
    @property
    def _own(self) -> dict[str, Any]:
        return self.record.own or {}

    def describe(self) -> dict[str, str]:
        return {name: x for name, x in super().describe().items() if name not in _SEARCH_ONLY}


class SpikeAndSlabResult(ComparatorResult):
    """Probabilities that each term is in the slab. Estimates average over the models drawn."""

    def describe(self) -> dict[str, str]:
        priors = (
            "spike and slab (Iqbal, Ogundimu and Rubio 2023), for the outcome in units of "
            f"{self._own['outcome_unit']:g}"
        )
        return super().describe() | {"Priors": priors}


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

    @property
    def penalty(self) -> float:
        """The chosen λ."""
        return float(self._path.penalties[self._own["chosen"]])

    @property
    def path(self) -> pd.DataFrame:
        """For each penalty, largest first: the terms, the true log-likelihood and the BIC."""
        path = self._path
        table = self.record.listed(path.models).assign(
            log_likelihood=path.log_likelihoods, bic=path.bic
        )
        return table.set_axis(pd.Index(path.penalties, name="penalty"))

    @property
    def path_estimates(self) -> pd.DataFrame:
        """The penalised estimates in the user's units, in one row for each penalty."""
        design, index = self.record.design, pd.Index(self._path.penalties, name="penalty")
        return pd.DataFrame(
            Parameters.of(design, self._path.points).flat(design), index, parameter_index(design)
        )

    @property
    def estimates(self) -> pd.Series[float]:
        """The penalised estimates at the chosen penalty."""
        return self.path_estimates.iloc[self._own["chosen"]].rename("estimate")

    @property
    def _path(self) -> LassoPath:
        return LassoPath(**self._own["path"])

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
