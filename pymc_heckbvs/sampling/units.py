"""From the standardised parameters to the user's units, for arrays and for graphs alike."""

from typing import Any, NamedTuple

import numpy as np

from pymc_heckbvs.design import Design, Equation
from pymc_heckbvs.design.equation import term_of_column
from pymc_heckbvs.posterior.places import INDEX, RESIDUAL, Places
from pymc_heckbvs.support.arrays import Floats


class Basis(NamedTuple):
    """One equation's standardised columns, and the formula's own columns that they use."""

    labels: list[str]  # of the standardised columns, without the intercept
    terms: list[str]  # the term that each belongs to
    names: list[str]  # of the formula's own columns, the intercept first
    recipe: Floats  # from those to the standardised columns

    @classmethod
    def of(cls, equation: Equation) -> Basis:
        names, terms = np.array(equation.coding.names), equation.terms
        recipe = np.vstack([np.empty((0, len(names))), *(term.recipe for term in terms)])
        used = recipe.any(axis=0) | (np.arange(len(names)) == 0)
        labels = [
            term.name if len(term.values) == 1 else f"{term.name}[{k}]"
            for term in terms
            for k in range(len(term.values))
        ]
        owners = [terms[j].name for j in term_of_column(terms)]
        return cls(labels, owners, names[used].tolist(), recipe[:, used])

    def coefficients(self, intercept: Any, slopes: Any) -> Any:
        """Return the coefficients of the formula's own columns."""
        return intercept[..., None] * np.eye(len(self.names))[0] + slopes @ self.recipe


def outcome_coefficients(design: Design, intercept: Any, slopes: Any, sigma: Any) -> Any:
    """Return β, given θ = β/σ for the standardised columns and the centred outcome."""
    return Basis.of(design.outcome).coefficients(
        design.y_mean + sigma * intercept, sigma[..., None] * slopes
    )


class Parameters(NamedTuple):
    """In the user's units. The last axis of `beta` and `alpha` follows `Basis.names`."""

    beta: Floats
    alpha: Floats
    sigma: Floats
    rho: Floats
    shapes: Floats  # the last axis follows the family's

    @classmethod
    def of(cls, design: Design, points: Floats) -> Parameters:
        places, by_equation = Places.of(design)[0], standardised(design, points)
        sigma, alpha, z = np.ones(points.shape[:-1]), points[..., :0], np.zeros(points.shape[:-1])
        if design.family.has_scale:
            sigma = design.y_scale / points[..., places.tau]
        if design.has_selection:
            alpha = Basis.of(design.selection).coefficients(*by_equation["selection"])
            z = points[..., places.z]
        shapes = np.exp(points[..., places.shapes])
        for k, shape in enumerate(design.family.shapes):
            shapes[..., k] = shape.of_exp(shapes[..., k])
        beta = outcome_coefficients(design, *by_equation["outcome"], sigma)
        return cls(beta, alpha, sigma, np.tanh(z), shapes)

    def errors(self, design: Design) -> dict[str, Floats]:
        """Return those of σ, ρ, λ = ρσ and the shapes that the model has."""
        every = self._asdict() | {"lambda": self.rho * self.sigma}
        every |= {shape.name: self.shapes[..., k] for k, shape in enumerate(design.family.shapes)}
        return {name: every[name] for name in design.error_names}

    def flat(self, design: Design) -> Floats:
        """Return each draw in a row, as `coefficients.parameter_index` labels it."""
        return np.column_stack([self.beta, self.alpha, *self.errors(design).values()])


def standardised(design: Design, points: Floats) -> dict[str, tuple[Floats, Floats]]:
    """Return each equation's intercept and slopes."""
    places = Places.of(design)[0]
    own = zip(design.equations, (RESIDUAL, INDEX), strict=False)
    parts = {name: points[..., places.coefficients(predictor)] for name, predictor in own}
    return {name: (part[..., 0], part[..., 1:]) for name, part in parts.items()}


def coordinates(design: Design) -> dict[str, Any]:
    coords: dict[str, Any] = {"row": np.arange(design.n_rows)}
    for name, equation in design.equations.items():
        basis = Basis.of(equation)
        coords[f"{name}_column"] = basis.names
        if basis.labels:
            coords[f"{name}_basis"] = basis.labels
    return coords
