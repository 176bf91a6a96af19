"""What every engine offers."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from pymc_heckbvs.design import Design
from pymc_heckbvs.design.estimability import describe_gaps
from pymc_heckbvs.design.preparation import describe_blanks, describe_outlier
from pymc_heckbvs.design.separation import describe_outcome_separation
from pymc_heckbvs.evidence.protocol import Evidence
from pymc_heckbvs.posterior.collinearity import describe_collinearity
from pymc_heckbvs.posterior.column_prior import ColumnPrior
from pymc_heckbvs.priors import Priors
from pymc_heckbvs.sampling.sample import Sample
from pymc_heckbvs.search import ModelPosterior, ModelSpace, Settings
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import InputError

type Weighted = tuple[Mask, Floats]  # distinct models, and weights that sum to one


class Engine(ABC):
    """A design, its priors and its space of models, checked and laid out for compiled code."""

    INTEGRATES_BLANKS: ClassVar[bool] = False

    def __init__(self, design: Design, priors: Priors, space: ModelSpace) -> None:
        self.design, self.priors, self.space = design, priors, space

    @property
    @abstractmethod
    def column_prior(self) -> ColumnPrior: ...

    @abstractmethod
    def evidence(self, marginal: str = "integrated") -> Evidence:
        """Return what scores the models. Any blanks hold their stand-ins."""

    @abstractmethod
    def search(self, marginal: str, settings: Settings) -> ModelPosterior: ...

    @abstractmethod
    def draw(
        self, weighted: Weighted, count: int, rng: np.random.Generator, cores: int | None
    ) -> Sample: ...

    def draw_near(self, model: Mask) -> Callable[..., Sample]:
        """Return `draw`, prepared for many calls on neighbours of this model."""
        return self.draw

    def share_data_of(self, other: Engine) -> None:  # noqa: B027
        """Save memory, given an engine of the same design."""

    def require_allowed(self, model: Mask) -> None:
        for interaction, margin in self.space.needs:
            if model[interaction] and not model[margin]:
                term, needed = self.design.terms[interaction], self.design.terms[margin].name
                raise InputError(
                    f"The {term.equation} term {term.name!r} needs its margin {needed!r}."
                )

    @property
    def collinearity(self) -> tuple[str, ...]:
        design = self.design
        return describe_collinearity(self.column_prior, design.keys, design.has_selection)

    @property
    def separating(self) -> dict[str, str]:
        """A sentence on each selection term that separates the rows by itself."""
        return {}

    @functools.cached_property
    def notes(self) -> tuple[str, ...]:
        return (
            *describe_blanks(self.design),
            *self.collinearity,
            *describe_gaps(self.design.equations.values()),
            *self.separating.values(),
            *describe_outcome_separation(self.design),
            *describe_outlier(self.design),
        )
