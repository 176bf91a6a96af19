"""From the standardised parameters to the user's units, for arrays and for graphs alike."""

from typing import Any, NamedTuple

import numpy as np

from pymc_heckbvs.arrays import Floats
from pymc_heckbvs.design import Design, Equation


class Basis(NamedTuple):
    """One equation's standardised columns, and the formula's own columns that they use."""

    labels: list[str]  # of the standardised columns, without the intercept
    terms: list[str]  # the term that each belongs to
    names: list[str]  # of the formula's own columns, the intercept first
    recipe: Floats  # from those to the standardised columns

    @classmethod
    def of(cls, equation: Equation) -> "Basis":
        names, terms = np.array(equation.coding.names), equation.terms
        recipe = np.vstack([np.empty((0, len(names))), *(term.recipe for term in terms)])
        used = recipe.any(axis=0) | (np.arange(len(names)) == 0)
        labels = [
            term.name if len(term.values) == 1 else f"{term.name}[{k}]"
            for term in terms
            for k in range(len(term.values))
        ]
        owners = [term.name for term in terms for _ in term.values]
        return cls(labels, owners, names[used].tolist(), recipe[:, used])

    def coefficients(self, intercept: Any, slopes: Any) -> Any:
        """Return the coefficients of the formula's own columns."""
        return intercept[..., None] * np.eye(len(self.names))[0] + slopes @ self.recipe


def outcome_coefficients(design: Design, intercept: Any, slopes: Any, sigma: Any) -> Any:
    """Return β, given θ = β/σ for the standardised columns and the centred outcome."""
    return Basis.of(design.outcome).coefficients(
        design.y_mean + sigma * intercept, sigma[..., None] * slopes
    )


def coordinates(design: Design) -> dict[str, Any]:
    coords: dict[str, Any] = {"row": np.arange(design.n_rows)}
    for name, equation in (("outcome", design.outcome), ("selection", design.selection)):
        basis = Basis.of(equation)
        coords[f"{name}_column"] = basis.names
        if basis.labels:
            coords[f"{name}_basis"] = basis.labels
    return coords
