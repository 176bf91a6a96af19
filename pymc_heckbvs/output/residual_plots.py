"""Compare the data with what the fitted model would produce."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.design import Equation
from pymc_heckbvs.estimates.predictions import outcome_errors
from pymc_heckbvs.estimates.sample import Sample
from pymc_heckbvs.output.style import BLUE, GREY, ORANGE, panels
from pymc_heckbvs.sampling.units import Basis

_MOST_ROWS, _REPLICATES, _BINS = 5000, 200, 12


def plot_residuals(sample: Sample, rng: np.random.Generator) -> Figure:
    design = sample.filled
    beta, alpha, sigma, rho = (draws.mean(axis=0) for draws in sample.parameters)

    def some_of(rows: Mask) -> Mask:
        return rows & (rng.random(len(rows)) < _MOST_ROWS / rows.sum())

    def linear(equation: Equation, coefficients: Floats, rows: Mask) -> Floats:
        return equation.coding.of_fitted(Basis.of(equation).names, rows) @ coefficients

    seen, anyone = some_of(design.selected), some_of(np.ones(design.n_rows, dtype=bool))
    mu, index = (
        linear(design.outcome, beta, seen[design.selected] if design.has_selection else seen),
        linear(design.selection, alpha, seen),
    )
    errors = (design.y_by_row[seen] - mu) / sigma
    replicated = outcome_errors(np.tile(index, (_REPLICATES, 1)), rho, True, rng)
    expected = replicated.mean(axis=0)

    count = 1 + len(design.equations)
    figure, (quantiles, means, *rest) = panels(1, count, 3.7 * count, 3.7)
    _quantiles(quantiles, errors, replicated)
    means.plot(mu + sigma * expected, errors - expected, ".", color="0.75", markersize=2.5)
    _binned(means, mu + sigma * expected, errors - expected, replicated.var(axis=0), BLUE)
    means.axhline(0, color=GREY, linewidth=0.8)
    means.set(
        title="Is the mean right?", xlabel="Expected outcome, if selected", ylabel="Residual / σ"
    )
    if not design.has_selection:
        quantiles.set_xlabel("Model's quantiles")
        means.set_xlabel("Expected outcome")
        return figure
    (selection,) = rest
    chance = special.ndtr(linear(design.selection, alpha, anyone))
    _binned(selection, chance, design.selected[anyone].astype(float), chance * (1 - chance), ORANGE)
    selection.axline((0.5, 0.5), slope=1, color=GREY, linewidth=0.8)
    selection.set(
        title="Is selection calibrated?", xlabel="Probability of selection", ylabel="Share selected"
    )
    return figure


def _quantiles(ax: Axes, errors: Floats, replicated: Floats) -> None:
    low, middle, high = np.quantile(np.sort(replicated, axis=1), [0.025, 0.5, 0.975], axis=0)
    ax.fill_between(middle, low, high, color="0.85", linewidth=0, label="95% band")
    ax.plot(middle, middle, color=GREY, linewidth=0.8)
    ax.plot(middle, np.sort(errors), ".", color=BLUE, markersize=3)
    ax.set(
        title="Are the errors normal?", xlabel="Model's quantiles, if selected", ylabel="Error / σ"
    )
    ax.legend(frameon=False)


def _binned(ax: Axes, x: Floats, y: Floats, variance: Floats, colour: str) -> None:
    """Show the mean of y in bins of x, with two of the model's standard errors."""
    edges = np.quantile(x, np.linspace(0, 1, np.clip(len(x) // 20, 1, _BINS) + 1)[1:-1])
    _, bins, counts = np.unique(np.searchsorted(edges, x), return_inverse=True, return_counts=True)
    x_means, y_means, variances = (
        np.bincount(bins, values) / counts for values in (x, y, variance)
    )
    ax.errorbar(
        x_means, y_means, 2 * np.sqrt(variances / counts), fmt="o", color=colour, markersize=4
    )
