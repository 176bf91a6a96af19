"""Inclusion probabilities against the number of rows."""

import pandas as pd
from matplotlib.figure import Figure

from pymc_heckbvs.output.style import GREY, label, leading, panels

_TITLES = {"pip": "Bayesian", "mixed": "Mixed", "set_based": "Share of the confidence set"}


def plot_trajectory(trajectory: pd.DataFrame, max_terms: int) -> Figure:
    equations = trajectory.index.unique("equation")
    shown = [(e, measure) for e in equations for measure in _TITLES if measure in trajectory]
    latest = trajectory["pip"].xs(trajectory.index[-1][0]).groupby("term", sort=False).max()
    colours = {term: f"C{k}" for k, term in enumerate(leading(latest, max_terms))}
    figure, axes = panels(len(shown), 1, 9, 1 + 2 * len(shown), sharex=True)
    lines = {}
    for ax, (equation, measure) in zip(axes, shown, strict=True):
        paths = trajectory[measure].xs(equation, level="equation").unstack("term")
        style = {"marker": "." if len(paths) < 15 else "", "linewidth": 1.1}
        for term, path in paths.items():
            (lines[term],) = ax.plot(
                path, color=colours.get(term, "0.8"), zorder=2 + (term in colours), **style
            )
        ax.axhline(0.5, color=GREY, linestyle=":")
        ax.set(ylim=(-0.03, 1.03), ylabel="Inclusion probability")
        ax.set_title(
            equation.capitalize() if len(equations) > 1 else _TITLES[measure],
            loc="left",
            fontsize=10,
        )
    axes[-1].set_xlabel("Rows")
    figure.legend(
        [lines[t] for t in colours],
        list(map(label, colours)),
        loc="outside right center",
        frameon=False,
    )
    return figure
