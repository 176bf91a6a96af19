"""Arnold and Ly's (2025) tables, and the confidence sets' coverage.

python -m validation.sequential_study [tables] [coverage]
"""

import math
import sys
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

import pymc_heckbvs as hb
from pymc_heckbvs.sequential.e_process import EProcess
from validation.missing_designs import comment_design, linear_design
from validation.studies import in_parallel

ALPHA = 0.1
PUBLISHED = {
    "Crossings of one half": {
        "pip": [1.08, 0.09, 3.82, 2.65, 2.96, 2.46, 0.16, 3.79, 4.35, 3.96],
        "mixed": [0.47, 0.05, 0.88, 0.74, 0.63, 0.82, 0.15, 0.98, 1.29, 0.93],
        "set_based": [0.46, 0.05, 0.8, 0.66, 0.7, 0.75, 0.15, 0.87, 1.02, 0.94],
    },
    "Included at n = 100": {
        "pip": [1, 1, 0.03, 0.01, 0.04, 0.99, 1, 0.02, 0.09, 0.05],
        "mixed": [0.98, 1, 0.04, 0.10, 0.02, 0.97, 1, 0.25, 0.19, 0.10],
        "set_based": [0.86, 1, 0.08, 0.13, 0.02, 0.84, 1, 0.26, 0.20, 0.11],
    },
}
TRUTHS = {
    "comment": ["x1", "x2", "x6", "x7"],
    "ten weak": [f"x{j}" for j in range(1, 11)],
    "five weak": [f"x{j}" for j in range(1, 6)],
}


def data_and_start(design: str, seed: int) -> tuple[pd.DataFrame, int]:
    if design == "comment":
        return comment_design(seed), 19
    return linear_design(seed, n=181, effects=[0.05] * len(TRUTHS[design])), 100


def keeps_the_truth(data: pd.DataFrame, truth: Sequence[str], start: int) -> bool:
    """Follow the true model's e-value alone, looking after every row."""
    first = hb.LinearBVS("y ~ .", data[:start])
    process = EProcess.of(first.engine.design)
    rows, model = process.rows_of(data, data["y"].to_numpy()), first.submodel(truth).record.mask
    looks = range(len(data[:start].dropna()), len(rows) + 1)
    return max(process.log_values(rows[:n], model[None])[0] for n in looks) < -math.log(ALPHA)


def default_run(design: str, seed: int) -> bool:
    data, start = data_and_start(design, seed)
    return keeps_the_truth(data, TRUTHS[design], start)


def heuristic_run(design: str, seed: int, every: int) -> tuple[bool, pd.DataFrame, pd.DataFrame]:
    warnings.simplefilter("ignore", hb.SearchWarning)
    data, start = data_and_start(design, seed)
    analysis = hb.SequentialBVS(
        "y ~ .", alpha=ALPHA, confidence_set="arnold-ly", start=start, cores=1, random_seed=seed
    ).replay(data, every, progressbar=False)
    kept = tuple(TRUTHS[design]) in set(analysis.confidence_set["outcome"])
    return kept, analysis.crossings, analysis.inclusion > 0.5


def tables(runs: int = 100) -> None:
    kept, *found = zip(
        *in_parallel(heuristic_run, [("comment", s, 1) for s in range(runs)]), strict=True
    )
    for (title, published), frames in zip(PUBLISHED.items(), found, strict=True):
        print(f"\n| {title} | {' | '.join(f'x{j}' for j in range(1, 11))} |\n{'|---' * 11}|")
        for name, theirs in published.items():
            ours = np.mean([frame[name] for frame in frames], axis=0)
            cells = (f"{a:.2f} ({b:.2f})" for a, b in zip(ours, theirs, strict=True))
            print(f"| `{name}` | {' | '.join(cells)} |")
    print(f"\nThe heuristic kept the true model in {np.mean(kept):.2f} of {runs} runs.")


def coverage(runs: int = 1000) -> None:
    for design in TRUTHS:
        kept = in_parallel(default_run, [(design, seed) for seed in range(runs)])
        print(
            f"{design}: the default set kept the true model in {np.mean(kept):.3f} of {runs} runs"
        )
    kept = [
        run[0]
        for run in in_parallel(heuristic_run, [("ten weak", s, 81) for s in range(runs // 5)])
    ]
    print(f"ten weak, with two looks: the heuristic did in {np.mean(kept):.3f} of {len(kept)} runs")


if __name__ == "__main__":
    parts = {"tables": tables, "coverage": coverage}
    for part in sys.argv[1:] or parts:
        parts[part]()
