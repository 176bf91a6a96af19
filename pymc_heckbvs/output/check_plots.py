"""Figures of an audit and of a sensitivity analysis."""

import itertools

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from pymc_heckbvs.output.style import (
    BLUE,
    GREY,
    ORANGE,
    height_for,
    label,
    leading,
    name_rows,
    note_omitted,
    panels,
)


def plot_audit(table: pd.DataFrame, max_error: float) -> Figure:
    figure, (ax,) = panels(1, 1, 7, 0.5 + height_for(len(table)))
    place = np.arange(len(table))
    ax.axvspan(-max_error, max_error, color="0.93", label=f"within {max_error:g}")
    ax.errorbar(
        0 * table["bridge"],
        place,
        xerr=2 * table["bridge_se"],
        fmt="|",
        color=GREY,
        label="bridge ± 2 se",
    )
    single_mode_error = table["laplace"] - table["bridge"]
    ax.plot(table["error"], place, "o", color=BLUE, label="search")
    ax.plot(single_mode_error, place, "x", color=ORANGE, label="single mode")
    if max(single_mode_error.abs().max(), table["error"].abs().max()) > 10 * max_error:
        ax.set_xscale("symlog", linthresh=max_error)
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    labels = [
        f"{rank} ({row.probability:.3f}){', no bridge' * int(np.isnan(row.bridge))}"
        for rank, row in enumerate(table.itertuples(), start=1)
    ]
    name_rows(ax, labels)
    ax.set(ylabel="Model (probability)", xlabel="Log marginal likelihood minus the bridge estimate")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def plot_sensitivity(inclusion: pd.DataFrame, max_terms: int) -> Figure:
    highest = inclusion.max(axis=1).groupby("term", sort=False).max()
    terms = leading(highest, max_terms)
    figure, axes = panels(1, 2, 9, 0.5 + height_for(len(terms)), sharey=True)
    for ax, equation in zip(axes, ("outcome", "selection"), strict=True):
        pip = inclusion.reindex(pd.MultiIndex.from_product([[equation], terms]))
        place = np.arange(len(terms))
        ax.axvline(0.5, color=GREY, linestyle=":", linewidth=1)
        ax.hlines(place, pip.min(axis=1), pip.max(axis=1), color="0.8")
        for prior, marker in zip(pip, itertools.cycle("os^Dv<>"), strict=False):
            ax.plot(pip[prior], place, marker, fillstyle="none", label=label(prior))
        ax.set(title=equation.capitalize(), xlabel="Inclusion probability", xlim=(-0.04, 1.04))
    name_rows(axes[0], terms)
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    note_omitted(figure, len(terms), len(highest))
    return figure
