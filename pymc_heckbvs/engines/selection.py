"""The engine for Heckman models on complete data."""

import functools
from collections.abc import Callable

import numpy as np

from pymc_heckbvs.design import Design
from pymc_heckbvs.design.separation import describe_separation
from pymc_heckbvs.engines.engine import Engine, Weighted
from pymc_heckbvs.evidence import IntegratedEvidence, SingleModeEvidence
from pymc_heckbvs.posterior.column_prior import ColumnPrior
from pymc_heckbvs.posterior.problem import lay_out
from pymc_heckbvs.priors import GammaScale, Priors, ReferenceScale
from pymc_heckbvs.priors.nuisance import LogNormalScale
from pymc_heckbvs.sampling.guide import guide
from pymc_heckbvs.sampling.mixture import draw_mixture
from pymc_heckbvs.sampling.sample import Sample
from pymc_heckbvs.sampling.units import Parameters
from pymc_heckbvs.search import ModelPosterior, ModelSpace, Settings, explore
from pymc_heckbvs.support.arrays import Floats, Indices, Mask
from pymc_heckbvs.support.errors import InputError, require_choice


class SelectionEngine(Engine):
    def __init__(self, design: Design, priors: Priors, space: ModelSpace) -> None:
        super().__init__(design, priors, space)
        if not design.family.has_scale and priors.scale not in (GammaScale(), LogNormalScale()):
            raise InputError("A binary outcome has no sigma, so scale_prior does not apply.")
        self._require_proper_posterior(self._largest_outcome_model())
        self.problem = lay_out(design, priors)

    @property
    def column_prior(self) -> ColumnPrior:
        return self.problem.prior

    @functools.cached_property
    def separating(self) -> dict[str, str]:
        return describe_separation(self.design.selection, self.design.selected, self.design.table)

    def evidence(self, marginal: str = "integrated") -> IntegratedEvidence:
        require_choice("The marginal likelihood's method", marginal, ("integrated", "laplace"))
        return IntegratedEvidence(self.problem) if marginal == "integrated" else self._single_mode

    @functools.cached_property
    def _single_mode(self) -> SingleModeEvidence:
        return SingleModeEvidence(self.problem)

    def typical_evidence(self, model: Mask) -> IntegratedEvidence:
        """Like `evidence`, with a draw from this model's posterior in any blanks."""
        return self.evidence()

    def search(self, marginal: str, settings: Settings) -> ModelPosterior:
        # A score costs the rows times the square of the columns.
        width = self.problem.places.z / (len(self.design.terms) + 3)
        worth_enumerating = int(np.clip(5_000_000 / (self.design.n_rows * width**2), 32, 1024))
        return explore(self.space, self.evidence(marginal), settings, worth_enumerating)

    def draw(
        self, weighted: Weighted, count: int, rng: np.random.Generator, cores: int | None
    ) -> Sample:
        return self._as_sample(
            *draw_mixture(self.problem, weighted, count, rng, cores), self.design
        )

    def draw_near(self, model: Mask) -> Callable[..., Sample]:
        near = guide(self.problem, model, model | True)
        return lambda weighted, count, rng, cores: self._as_sample(
            *draw_mixture(self.problem, weighted, count, rng, cores, near), self.design
        )

    def _as_sample(
        self, models: Mask, points: Floats, log_density_at_zero: float, filled: Design
    ) -> Sample:
        savage_dickey = self.priors.rho.log_density_at_zero - log_density_at_zero
        parameters = Parameters.of(self.design, points)
        return Sample(self.design, models, parameters, savage_dickey, filled)

    def share_data_of(self, other: Engine) -> None:
        if isinstance(other, SelectionEngine):
            self.problem = self.problem._replace(columns=other.problem.columns)

    def require_allowed(self, model: Mask) -> None:
        self._require_proper_posterior(model)
        super().require_allowed(model)

    def _outcome_columns(self) -> Indices:
        widths = [len(term.values) * (term.equation == "outcome") for term in self.design.terms]
        return np.array(widths, dtype=int)

    def _largest_outcome_model(self) -> Mask:
        free, largest = self.space.free, self.space.forced.copy()
        largest[free[np.argsort(-self._outcome_columns()[free])[: self.space.max_size]]] = True
        return largest

    def _require_proper_posterior(self, model: Mask) -> None:
        if isinstance(self.priors.scale, ReferenceScale):
            columns = int(self._outcome_columns()[model].sum())
            self.priors.scale.require_proper_posterior(self.design.n_selected, columns)


def with_selection(engine: Engine, method: str) -> SelectionEngine:
    """Return the engine, if `method` applies to it."""
    if not isinstance(engine, SelectionEngine):
        raise InputError(f"{method}() is for Heckman models, and this one is linear.")
    return engine
