"""A search result's figures."""

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pymc_heckbvs.estimates.searched import Search
from pymc_heckbvs.output.residual_plots import plot_residuals
from pymc_heckbvs.output.style import (
    BLUE,
    COLOURS,
    GREY,
    height_for,
    label,
    leading,
    name_rows,
    note_omitted,
    panels,
)
from pymc_heckbvs.support.errors import require_count


class Plots:
    """Each method returns a matplotlib figure. `max_terms` keeps just the likeliest terms."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._colours = {name: COLOURS[name] for name in search.design.equations}

    def inclusion(self, max_terms: int = 40) -> Figure:
        """Inclusion probabilities in each equation, with their prior probabilities."""
        table = self._search.inclusion
        highest = table["pip"].groupby("term", sort=False).max()
        terms = leading(highest, max_terms)
        figure, axes = panels(1, len(self._colours), 9, height_for(len(terms)), sharey=True)
        for ax, (equation, colour) in zip(axes, self._colours.items(), strict=True):
            own = table.reindex(pd.MultiIndex.from_product([[equation], terms]))
            place, errors = np.arange(len(terms)), (2 * own["mcse"]).clip(upper=1)
            ax.barh(place, own["pip"], 0.7, xerr=errors, color=colour, error_kw={"linewidth": 0.8})
            ax.plot(own["prior"], place, "k|", markersize=7)
            for row in place[own["pip"].isna()]:
                ax.text(0.01, row, "not a candidate", va="center", fontsize=8, color=GREY)
            ax.set(
                title=equation.capitalize(),
                xlabel="Inclusion probability (tick: prior)",
                xlim=(0, 1.01),
            )
            ax.tick_params(axis="y", length=0)
        name_rows(axes[0], terms)
        note_omitted(figure, len(terms), len(highest))
        return figure

    def models(self, count: int = 30, max_terms: int = 40) -> Figure:
        """The terms of the `count` most probable models, each as wide as its probability."""
        require_count("count", count)
        findings, pip = self._search.findings, self._search.inclusion["pip"]
        models, edges = findings.models[:count], np.r_[0, findings.probabilities[:count].cumsum()]
        used = pip[models.any(axis=0)]
        shown = leading(used, max_terms)
        parts = {e: [key for key in shown if key[0] == e] for e in self._colours}
        ratios = [max(len(keys), 1) for keys in parts.values()]
        figure, axes = panels(
            len(parts), 1, 9, height_for(sum(ratios) + 1), sharex=True, height_ratios=ratios
        )
        for ax, (equation, keys) in zip(axes, parts.items(), strict=True):
            if keys:
                ax.pcolormesh(
                    edges,
                    np.arange(len(keys) + 1) - 0.5,
                    models[:, pip.index.get_indexer(keys)].T,
                    cmap=ListedColormap(["0.95", COLOURS[equation]]),
                    vmin=0,
                    vmax=1,
                    edgecolor="white",
                    linewidth=0.4,
                )
            name_rows(ax, [term for _, term in keys])
            ax.set_title(equation.capitalize(), loc="left", fontsize=10)
        axes[-1].set(
            xlabel=f"Cumulative probability of the {len(models)} best models", xlim=(0, edges[-1])
        )
        note_omitted(figure, len(shown), len(used))
        return figure

    def size(self) -> Figure:
        """The posterior of the number of terms in each equation."""
        models, weights = self._search.weighted
        figure, axes = panels(1, len(self._colours), 8, 3, sharey=True)
        for ax, (equation, colour) in zip(axes, self._colours.items(), strict=True):
            own = [key[0] == equation for key in self._search.design.keys]
            mass = np.bincount(models[:, np.array(own, dtype=bool)].sum(axis=1), weights)
            sizes = np.flatnonzero(mass > 0.0005)
            ax.bar(sizes, mass[sizes], color=colour)
            ax.set(title=equation.capitalize(), xlabel=f"Number of terms, of {sum(own)}")
            ax.set_xlim(sizes[0] - 1, sizes[-1] + 1)
            ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes[0].set_ylabel("Posterior probability")
        return figure

    def coefficients(self, max_terms: int = 40, per_sd: bool = True) -> Figure:
        """Model-averaged means and 95% intervals; with `per_sd`, for one sd of each column."""
        table, design = self._search.coefficients(), self._search.design
        parts = {equation: table.loc[equation].iloc[1:] for equation in self._colours}
        rows = min(max(map(len, parts.values())), max_terms)
        figure, axes = panels(1, len(parts), 3 + 4 * len(parts), height_for(rows))
        for ax, (equation, own) in zip(axes, parts.items(), strict=True):
            shown = own.loc[own.index.isin(leading(own["pip"], max_terms))]
            coding, place = getattr(design, equation).coding, np.arange(len(shown))
            scale = coding.spreads(list(shown.index)) if per_sd else 1.0
            ax.axvline(0, color=GREY, linewidth=0.8)
            ax.hlines(
                place, shown["lower"] * scale, shown["upper"] * scale, color=COLOURS[equation]
            )
            faces = np.where(shown["pip"] > 0.5, COLOURS[equation], "white")
            ax.scatter(
                shown["mean"] * scale, place, 24, faces, edgecolors=COLOURS[equation], zorder=3
            )
            name_rows(ax, shown.index)
            omitted = f", the {len(shown)} likeliest of {len(own):,}" * (len(shown) < len(own))
            ax.set(
                title=equation.capitalize() + omitted,
                xlabel="Coefficient" + " × its column's sd" * per_sd,
            )
        figure.supxlabel("Hollow: inclusion probability at most 0.5", fontsize=9, color=GREY)
        return figure

    def rho(self) -> Figure:
        """The posterior of the errors' correlation."""
        bias = self._search.selection_bias()
        rho = self._search.sample(self._search.request()).parameters.rho
        figure, (ax,) = panels(1, 1, 7, 3)
        bins = np.linspace(-1, 1, int(np.clip(8 / bias.sd, 40, 200)) + 1)
        ax.hist(rho, bins.tolist(), density=True, color=BLUE)
        ax.axvspan(bias.lower, bias.upper, color="0.92", zorder=0, label="95% interval")
        ax.axvline(0, color=GREY, linestyle=":", label="No selection bias")
        ax.set(xlim=(-1, 1), xlabel="Correlation of the errors, ρ", ylabel="Posterior density")
        figure.legend(loc="outside upper center", ncols=2, frameon=False)
        return figure

    def rho_curve(self, max_terms: int = 8) -> Figure:
        """The population mean and the median model's outcome coefficients, against a fixed ρ."""
        require_count("max_terms", max_terms)
        curve, bias = self._search.rho_curve(), self._search.selection_bias()
        keys = curve.droplevel("rho").index.unique()
        outcome = [key for key in keys if key[0] == "outcome"]
        shown = [key for key in keys if key[0] == "population"]
        shown += (outcome[1:] or outcome)[:max_terms]
        columns = min(len(shown), 3)
        rows = -(-len(shown) // columns)
        figure, axes = panels(rows, columns, max(3.1 * columns, 5), 0.6 + 2 * rows)
        for ax, key in zip(axes, shown, strict=False):
            own = curve.xs(key, level=("equation", "term"))
            ax.axvspan(bias.lower, bias.upper, color="0.92")
            ax.fill_between(
                own.index, own["lower"], own["upper"], color=BLUE, alpha=0.25, linewidth=0
            )
            ax.plot(own.index, own["mean"], color=BLUE)
            ax.set_title("Population mean" if key[0] == "population" else label(key[1]), fontsize=9)
            ax.set_xlim(-1, 1)
        for ax in axes[len(shown) :]:
            ax.remove()
        figure.supxlabel("Fixed ρ (grey: its 95% posterior interval)", fontsize=10)
        return figure

    def convergence(self, max_terms: int = 6) -> Figure:
        """Each chain's model size, and running inclusion frequencies of the least certain terms."""
        trace, pip = self._search.findings.trace, self._search.inclusion["pip"]
        if trace is None:
            figure, (ax,) = panels(1, 1, 7, 1)
            ax.text(0.5, 0.5, "Models were scored one by one; there are no chains.", ha="center")
            ax.set_axis_off()
            return figure
        figure, (sizes, running) = panels(2, 1, 9, 5.5, sharex=True, height_ratios=[1, 2])
        sweeps = np.arange(1, trace.models.shape[1] + 1)
        kept = slice(None, None, len(sweeps) // 500 + 1)
        sizes.plot(sweeps[kept], trace.models[:, kept].sum(axis=2).T, linewidth=0.5, alpha=0.7)
        sizes.set_ylabel("Terms")
        sizes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        for k, (equation, term) in enumerate(leading(pip * (1 - pip), max_terms)):
            shares = trace.models[..., pip.index.get_loc((equation, term))].cumsum(axis=1) / sweeps
            lines = running.plot(sweeps[kept], shares[:, kept].T, color=f"C{k}", linewidth=0.9)
            lines[0].set_label(f"{equation}: {label(term)}")
        running.set(xlabel="Sweep", ylabel="Inclusion frequency, by chain", ylim=(0, 1))
        running.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8)
        return figure

    def residuals(self) -> Figure:
        """Check the errors' distribution, the outcome's mean and the probability of selection."""
        request = self._search.request()
        return plot_residuals(self._search.sample(request), request.stream(4))
