"""What the figures share."""

import threading
from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_heckbvs.support.errors import require_count

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#666666"  # apart also for the colour-blind
COLOURS = {"outcome": BLUE, "selection": ORANGE}
_LONGEST_LABEL = 36


def panels(
    rows: int, columns: int, width: float, height: float, **options: Any
) -> tuple[Figure, Any]:
    # pyplot shows a figure in a notebook or a window, but is safe in the main thread alone.
    make = plt.figure if threading.current_thread() is threading.main_thread() else Figure
    figure = make(figsize=(width, height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes.ravel()


def height_for(rows: int) -> float:
    return 1.5 + 0.24 * max(rows, 3)


def label(name: str, longest: int = _LONGEST_LABEL) -> str:
    """Shorten a name in its middle, and keep matplotlib from reading it as mathematics."""
    half = longest // 2
    short = name if len(name) <= longest else f"{name[: half - 1]}…{name[-half:]}"
    return " ".join(short.split()).replace("$", r"\$")


def name_rows(ax: Axes, names: Iterable[str]) -> None:
    names = list(names)
    for longest in range(_LONGEST_LABEL, 2 * _LONGEST_LABEL, 6):  # until they can be told apart
        labels = [label(name, longest) for name in names]
        if len(set(labels)) == len(set(names)):
            break
    ax.set_yticks(range(len(labels)), labels, fontsize=9)
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def leading(scores: pd.Series[float], most: int) -> pd.Index:
    """Return the labels of the highest scores, highest first."""
    require_count("max_terms", most)
    return scores.index[np.argsort(-scores.to_numpy().round(3), kind="stable")[:most]]


def note_omitted(figure: Figure, shown: int, total: int) -> None:
    if shown < total:
        figure.suptitle(
            f"The {shown} likeliest of {total:,}", x=0.99, ha="right", fontsize=9, color=GREY
        )
