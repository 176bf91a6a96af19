"""Compare the data with what the fitted model would produce."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_heckbvs.design import Design, Equation
from pymc_heckbvs.estimates.expectations import Expectations, Kind
from pymc_heckbvs.output.style import BLUE, GREY, ORANGE, panels
from pymc_heckbvs.sampling.sample import Sample
from pymc_heckbvs.sampling.units import Basis, Parameters
from pymc_heckbvs.support.arrays import Floats, Mask

_MOST_ROWS, _REPLICATES, _BINS = 5000, 200, 12


def plot_residuals(sample: Sample, rng: np.random.Generator) -> Figure:
    design = sample.filled
    typical = Parameters(*(draws.mean(axis=0, keepdims=True) for draws in sample.parameters))

    def some_of(rows: Mask) -> Mask:
        return rows & (rng.random(len(rows)) < _MOST_ROWS / rows.sum())

    def columns(equation: Equation, rows: Mask) -> Floats:
        return np.ascontiguousarray(equation.coding.of_fitted(Basis.of(equation).names, rows))

    def chances(kind: str, x: Floats, w: Floats) -> Floats:
        expectations = Expectations(Kind.checked(design, kind, False), typical, 1)
        return expectations.stack(lambda rows, values: values[0], x, w)[:, 0]

    seen, anyone = some_of(design.selected), some_of(np.ones(design.n_rows, dtype=bool))
    x = columns(design.outcome, seen[design.selected] if design.has_selection else seen)
    y, w = design.y_by_row[seen], np.empty((len(x), 0))
    w = columns(design.selection, seen) if design.has_selection else w
    count = len(design.equations) + (not design.family.is_binary)
    figure, axes = panels(1, count, 3.7 * count, 3.7)
    if design.family.is_binary:
        _calibration(axes[0], chances("selected", x, w), y, BLUE)
        axes[0].set(
            title="Is the outcome calibrated?",
            xlabel="Probability of a one, if selected",
            ylabel="Share of ones",
        )
    else:
        index = np.tile(w @ typical.alpha[0], (_REPLICATES, 1))
        replicated = design.family.draw_errors(index, typical.rho, typical.shapes, True, rng)
        _errors(axes, design, y, x @ typical.beta[0], typical.sigma[0], replicated)
    if design.has_selection:
        w = columns(design.selection, anyone)
        _calibration(
            axes[-1],
            chances("probability", np.empty((len(w), 0)), w),
            design.selected[anyone].astype(float),
            ORANGE,
        )
        axes[-1].set(
            title="Is selection calibrated?",
            xlabel="Probability of selection",
            ylabel="Share selected",
        )
    return figure


def _errors(
    axes: Sequence[Axes], design: Design, y: Floats, mu: Floats, sigma: float, replicated: Floats
) -> None:
    errors, expected, (quantiles, means) = (y - mu) / sigma, replicated.mean(axis=0), axes[:2]
    given = ", if selected" * design.has_selection
    _quantiles(quantiles, errors, replicated)
    quantiles.set(
        title=f"Are the errors {design.family.errors_are}?",
        xlabel=f"Model's quantiles{given}",
        ylabel="Error / σ",
    )
    means.plot(mu + sigma * expected, errors - expected, ".", color="0.75", markersize=2.5)
    _binned(means, mu + sigma * expected, errors - expected, replicated.var(axis=0), BLUE)
    means.axhline(0, color=GREY, linewidth=0.8)
    means.set(title="Is the mean right?", xlabel=f"Expected outcome{given}", ylabel="Residual / σ")


def _calibration(ax: Axes, chance: Floats, happened: Floats, colour: str) -> None:
    _binned(ax, chance, happened, chance * (1 - chance), colour)
    ax.axline((0.5, 0.5), slope=1, color=GREY, linewidth=0.8)


def _quantiles(ax: Axes, errors: Floats, replicated: Floats) -> None:
    low, middle, high = np.quantile(np.sort(replicated, axis=1), [0.025, 0.5, 0.975], axis=0)
    ax.fill_between(middle, low, high, color="0.85", linewidth=0, label="95% band")
    ax.plot(middle, middle, color=GREY, linewidth=0.8)
    ax.plot(middle, np.sort(errors), ".", color=BLUE, markersize=3)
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
