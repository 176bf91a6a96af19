"""Figures, drawn from the tables that users also see."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#666666"  # apart also for the colour-blind


def plot_audit(table: pd.DataFrame, max_error: float, ax: Axes | None) -> Axes:
    if ax is None:
        ax = plt.subplots(figsize=(7, 2 + 0.25 * len(table)), layout="constrained")[1]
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
    ax.set_yticks(place, labels)
    ax.set(
        ylim=(len(table) - 0.5, -0.5),
        ylabel="Model (probability)",
        xlabel="Log marginal likelihood minus the bridge estimate",
    )
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
    return ax
