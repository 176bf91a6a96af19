"""Errors against `tests/reference`: of the marginals, of bridge sampling and of the search.

    python -m validation.reference_values [FOLDER WITH ambulatory.csv]

It takes about five minutes.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import pymc_heckbvs as hb

REFERENCE = Path(__file__).parents[1] / "tests" / "reference"
SEEDS = 40


def tables() -> dict[str, pd.DataFrame]:
    files = [
        *sorted(REFERENCE.glob("*.csv")),
        *(Path(folder, "ambulatory.csv") for folder in sys.argv[1:]),
    ]
    return {"rand.csv": hb.datasets.rand(), "mroz.csv": hb.datasets.mroz()} | {
        file.name: pd.read_csv(file) for file in files
    }


def cases(file: str, name: str, data: pd.DataFrame) -> list[tuple[dict, hb.HeckmanBVS]]:
    def model(case: dict) -> hb.HeckmanBVS:
        outcome, selection = (
            " + ".join(["1", *case[equation]]) for equation in ("outcome", "selection")
        )
        return hb.HeckmanBVS(
            f"{case['y']} ~ {outcome}",
            f"{case['s']} ~ {selection}",
            data,
            **hb.PAPER | {"prior": case["prior"]},
        )

    return [
        (case, model(case))
        for case in json.loads((REFERENCE / file).read_text())
        if case["data"] == name
    ]


def bridge_error(case: dict, model: hb.HeckmanBVS) -> tuple[float, float]:
    """Return the absolute error, also as a share of three standard errors plus 0.02."""
    submodel = model.submodel(case["outcome"], case["selection"])
    idata = submodel.sample(prior="search", random_seed=1, progressbar=False)
    estimate = hb.bridge_sample(submodel.to_pymc("search"), idata, random_seed=1)
    error = abs(estimate.log_marginal - case["log_marginal"])
    return error, error / (3 * estimate.se + 0.02)


if __name__ == "__main__":
    print("| Data | Log marginal | Bridge | Inclusion, median (worst) | Spread over error |")
    print("|---|---|---|---|---|")
    for name, data in tables().items():
        marginal = max(
            abs(
                model.submodel(case["outcome"], case["selection"]).log_marginal()
                - case["log_marginal"]
            )
            for case, model in cases("marginals.json", name, data)
        )
        bridged = np.max([bridge_error(*pair) for pair in cases("marginals.json", name, data)], 0)
        gaps, ratios = [], []
        for case, model in cases("inclusion.json", name, data):
            runs = np.array(
                [
                    model.search(random_seed=seed, progressbar=False).inclusion
                    for seed in range(SEEDS)
                ]
            )
            pip, mcse = runs[..., 0], runs[..., 1]
            gaps += list(
                np.abs(pip - [case[equation][term] for equation, term in model.terms]).max(axis=1)
            )
            spread = pip.std(axis=0, ddof=1)
            ratios += list(spread[spread > 0.002] / np.sqrt((mcse**2).mean(axis=0))[spread > 0.002])
        honesty = (
            f"{np.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            if ratios
            else "no spread above 0.002"
        )
        print(
            f"| {name} | {marginal:.3f} | {bridged[0]:.3f} ({bridged[1]:.2f}) "
            f"| {np.median(gaps):.3f} ({max(gaps):.3f}) | {honesty} |",
            flush=True,
        )
