"""What the Heckman and the linear model share: the data, the candidate terms and the priors."""

from collections.abc import Iterable
from typing import ClassVar, Self

import numpy as np

from pymc_heckbvs.api.submodel import Submodel
from pymc_heckbvs.design.names import find_terms
from pymc_heckbvs.design.preparation import Preparation
from pymc_heckbvs.engines.engine import Engine
from pymc_heckbvs.output.description import describe
from pymc_heckbvs.priors import Priors
from pymc_heckbvs.support.display import labelled


class VariableSelection:
    _TITLE: ClassVar[str]
    engine: Engine

    @classmethod
    def around(cls, engine: Engine) -> Self:
        model = object.__new__(cls)
        model.engine = engine
        return model

    @property
    def terms(self) -> tuple[tuple[str, str], ...]:
        """The candidates, as pairs (equation, term)."""
        return self.engine.design.keys

    @property
    def priors(self) -> Priors:
        return self.engine.priors

    @property
    def n_rows(self) -> int:
        return self.engine.design.n_rows

    @property
    def n_selected(self) -> int:
        """The rows that have an outcome."""
        return self.engine.design.n_selected

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on blanks, collinearity, empty cells, separation and a dominant outlier."""
        return self.engine.notes

    @property
    def preparation(self) -> Preparation:
        """What was done to the data: the rows used and dropped, and each term's coding."""
        return Preparation.of(self.engine.design, self.notes)

    @property
    def full_model(self) -> Submodel:
        """The model with every term."""
        return self.submodel(**self.engine.design.names_in(np.ones(len(self.terms), dtype=bool)))

    def submodel(self, outcome: Iterable[str] = (), selection: Iterable[str] = ()) -> Submodel:
        """Return the model with just these terms, besides the intercepts."""
        mask = find_terms({"outcome": outcome, "selection": selection}, self.terms)
        self.engine.require_allowed(mask)
        return Submodel.of(self, mask)

    def describe(self) -> dict[str, str]:
        """Return the formulas, rows and priors as labelled lines of text."""
        return describe(self.engine)

    def __repr__(self) -> str:
        title = f"{self._TITLE}, {self.engine.design.family.description}"
        return "\n".join([title, *labelled(self.describe()), *self.notes])
