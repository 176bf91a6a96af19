"""What the Heckman and the linear model share: the data, the candidate terms and the priors."""

import functools
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np

from pymc_heckbvs import priors
from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.design import Design
from pymc_heckbvs.design.estimability import describe_gaps
from pymc_heckbvs.design.levels import with_exchangeable_levels
from pymc_heckbvs.design.names import find_terms
from pymc_heckbvs.design.separation import describe_outcome_separation, describe_separation
from pymc_heckbvs.display import labelled
from pymc_heckbvs.errors import InputError, SearchWarning, require_choice, require_count
from pymc_heckbvs.estimates.sample import ESTIMATION_PRIORS, Sample
from pymc_heckbvs.evidence.coefficient_prior import ColumnPrior
from pymc_heckbvs.evidence.collinearity import describe_collinearity
from pymc_heckbvs.families import NORMAL
from pymc_heckbvs.preparation import Preparation, describe_blanks, describe_outlier
from pymc_heckbvs.result import SearchResult
from pymc_heckbvs.search import ModelSpace, Settings
from pymc_heckbvs.submodel import Submodel


class VariableSelection(ABC):
    _TITLE: ClassVar[str]
    _design: Design
    _priors: priors.Priors
    _space: ModelSpace
    _needs_cells: bool  # whether blanks have to be integrated out

    @abstractmethod
    def _lay_out(self) -> None:
        """Check the priors against the design, and prepare both for compiled code."""

    @property
    @abstractmethod
    def _column_prior(self) -> ColumnPrior: ...

    @abstractmethod
    def _evidence(self, marginal: str) -> Any: ...

    @abstractmethod
    def _search(self, marginal: str, settings: Settings) -> SearchResult: ...

    @abstractmethod
    def _draw(
        self, weighted: tuple[Mask, Floats], count: int, rng: np.random.Generator, cores: int | None
    ) -> Sample: ...

    def _draw_near(self, model: Mask) -> Callable[..., Sample]:
        """Return `_draw`, prepared for many calls on neighbours of this model."""
        return self._draw

    def _adopt(
        self, design: Design, chosen: priors.Priors, forced: Mask, max_terms: int | None
    ) -> None:
        if max_terms is not None:
            require_count("max_terms", max_terms, least=0)
        if isinstance(chosen.coefficients, priors.ShrinkingGPrior):
            design = with_exchangeable_levels(design, priors.MANY_COLUMNS)
        self._design, self._priors = design, chosen
        self._space = ModelSpace.of(design.terms, forced, chosen.models, max_terms)
        self._lay_out()

    @classmethod
    def _of(
        cls, design: Design, chosen: priors.Priors, forced: Mask, max_terms: int | None
    ) -> Self:
        model = object.__new__(cls)
        model._adopt(design, chosen, forced, max_terms)
        return model

    def _with_priors(self, chosen: priors.Priors) -> Self:
        return self._of(self._design, chosen, self._space.forced, self._space.max_size)

    def _priors_for_estimates(self, name: str) -> priors.Priors:
        require_choice("prior", name, ESTIMATION_PRIORS)
        if name == "search":
            return self._priors
        return self._priors.weakened(name == "paper" or self._design.reading.is_legacy)

    @property
    def terms(self) -> tuple[tuple[str, str], ...]:
        """The candidates, as pairs (equation, term)."""
        return tuple(term.key for term in self._design.terms)

    @property
    def priors(self) -> priors.Priors:
        return self._priors

    @property
    def n_rows(self) -> int:
        return self._design.n_rows

    @property
    def n_selected(self) -> int:
        """The rows that have an outcome."""
        return self._design.n_selected

    @functools.cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences on blanks, collinearity, empty cells, separation and a dominant outlier."""
        return (
            *describe_blanks(self._design),
            *describe_collinearity(self._column_prior, self.terms, self._design.has_selection),
            *describe_gaps(self._design.equations.values()),
            *self._separating.values(),
            *describe_outcome_separation(self._design),
            *describe_outlier(self._design),
        )

    @functools.cached_property
    def _separating(self) -> dict[str, str]:
        return describe_separation(
            self._design.selection, self._design.selected, self._design.table
        )

    @property
    def preparation(self) -> Preparation:
        """What was done to the data: the rows used and dropped, and each term's coding."""
        return Preparation.of(self._design, self.notes)

    @property
    def full_model(self) -> Submodel:
        """The model with every term."""
        return self._submodel(np.ones(len(self.terms), dtype=bool))

    def submodel(self, outcome: Iterable[str] = (), selection: Iterable[str] = ()) -> Submodel:
        """Return the model with just these terms, besides the intercepts."""
        return self._submodel(find_terms({"outcome": outcome, "selection": selection}, self.terms))

    def _submodel(self, mask: Mask) -> Submodel:
        for interaction, margin in self._space.needs:
            if mask[interaction] and not mask[margin]:
                (equation, name), needed = self.terms[interaction], self.terms[margin][1]
                raise InputError(f"The {equation} term {name!r} needs its margin {needed!r}.")
        return Submodel.of(self, mask)

    def _announced[Result: SearchResult](self, result: Result) -> Result:
        for problem in result.warnings:
            warnings.warn(problem, SearchWarning, stacklevel=3)
        return result

    def describe(self) -> dict[str, str]:
        """Return the formulas, rows and priors as labelled lines of text."""
        design, space = self._design, self._space
        lines = {name.capitalize(): one.formula for name, one in design.equations.items()}
        seen = "are selected" if design.has_selection else "have an outcome"
        lines["Rows"] = f"{self.n_rows:,}"
        if self.n_selected < self.n_rows:
            lines["Rows"] += f", of which {self.n_selected:,} {seen}"
        if dropped := (~design.kept).sum():
            lines["Rows"] += f"; {dropped:,} more were dropped"
        if design.cells:
            layout = design.cells.layout
            lines["Blanks"] = f"{layout.blank.sum():,} in {len(layout.rows):,} rows, integrated out"
            if design.auxiliary:
                lines["Blanks"] += f" with the help of {', '.join(design.auxiliary)}"
        lines["Terms"] = " and ".join(
            f"{len(e.terms)} {name}" for name, e in design.equations.items()
        )
        if design.family != NORMAL:
            lines["Family"] = f"{design.family.name}: {design.family.description}"
        if space.max_size < len(space.free):
            lines["Terms"] += f"; at most {space.max_size} free terms in a model"
        if space.forced.any():
            lines["Forced"] = ", ".join(
                f"{name} ({equation})" for equation, name in compress(self.terms, space.forced)
            )
        others = [str(self._priors.scale)] * ("sigma" in design.error_names)
        others += [str(self._priors.rho)] * design.has_selection
        others += ["log((nu - 1)/10) ~ N(0, 1)"] * design.family.has_shape
        return lines | {
            "Coefficient prior": str(self._priors.coefficients),
            "Model prior": str(self._priors.models),
            "Other priors": "; ".join(others),
        }

    def __repr__(self) -> str:
        return "\n".join(
            [
                f"{self._TITLE}, {self._design.family.description}",
                *labelled(self.describe()),
                *self.notes,
            ]
        )
