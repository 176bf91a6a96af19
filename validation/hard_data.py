"""Whole analyses of awkward data: `python -m validation.hard_data [CASE ...]`.

Each case gives the slower of two data sets' searches, and the error of the first one's best
model against bridge sampling.
"""

import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

import pymc_heckbvs as hb
from validation.hard_cases import DESIGNS, Design, simulated


def _with_share(share: float, n: int = 1000, levels: int = 0) -> Design:
    """The given share is selected, and a factor with these `levels` shifts both equations."""

    def design(seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        x = pd.DataFrame(rng.normal(size=(n, 10)), columns=[f"x{j}" for j in range(1, 11)])
        errors = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], n)
        if levels:
            group = rng.integers(levels, size=n)
            errors += rng.normal(0, 0.5, (levels, 2))[group]
            x["group"] = [f"g{k}" for k in group]
        index = x[["x1", "x2", "x3"]] @ [0.5, 0.7, 1] + errors[:, 1]
        s = index > index.quantile(1 - share)
        return x.assign(y=(x[["x2", "x3", "x4"]] @ [0.5, 0.7, 1] + errors[:, 0]).where(s), s=s)

    return design


def _outcome(change: Callable[[pd.DataFrame], pd.Series]) -> Design:
    return simulated(lambda data, rng: {"y": change(data).where(data["s"] == 1)}, n=500)


CASES: dict[str, Design] = {
    "30 rows": DESIGNS["n = 30"],
    "2% selected": _with_share(0.02),
    "98% selected": _with_share(0.98),
    "a copy of the indicator": simulated(lambda data, rng: {"x10": data["s"]}, n=500),
    "separation at a threshold": simulated(
        lambda data, rng: {"x10": (2 * data["s"] - 1) * data["x10"].abs()}, n=500
    ),
    "an outlier of 100": _outcome(lambda d: d["y"].mask(d.index == d["s"].idxmax(), 100)),
    "an outlier of 1e9": _outcome(lambda d: d["y"].mask(d.index == d["s"].idxmax(), 1e9)),
    "Cauchy errors": DESIGNS["Cauchy"],
    "a few tied values": _outcome(lambda d: (d["y"] / 3).round()),
    "90% tied": _outcome(lambda d: d["y"].clip(lower=d["y"].quantile(0.9))),
    "no noise": _outcome(lambda d: d["x1"] + 2 * d["x2"]),
    "rounding as the only noise": _outcome(lambda d: (d["x1"] + 2 * d["x2"]).round(3)),
    "rho = 0.999": simulated(n=500, rho=0.999),
    "rho = -0.999": simulated(n=500, rho=-0.999),
    "a dummy with two ones": DESIGNS["rare dummy"],
    "200 levels": _with_share(0.6, n=4000, levels=200),
    "30 rows, 80 terms": simulated(n=30, p=40),
}


def search(data: pd.DataFrame, prior: str) -> tuple[hb.SearchResult, float]:
    began = time.perf_counter()
    model = hb.HeckmanBVS("y ~ .", "s ~ .", data, **hb.PAPER | {"prior": prior})
    return model.search(random_seed=1, progressbar=False), time.perf_counter() - began


def describe(design: Design, prior: str) -> str:
    try:
        results, times = zip(*(search(design(seed), prior) for seed in range(2)), strict=True)
    except hb.InputError:
        return "refused | "
    converged = sum(result.converged for result in results)
    (audited,) = results[0].audit(1, progressbar=False).table.itertuples()
    shortfall = f", {converged} converged" * (converged < len(results))
    return f"{max(times):.1f} s{shortfall} | {abs(audited.search - audited.bridge):.3f}"


def main(*cases: str) -> None:
    warnings.simplefilter("ignore", hb.SearchWarning)
    search(CASES["30 rows"](0), "mom")  # compiles
    print("| Data | Search, MOM | Error | Search, g | Error |\n|---|---|---|---|---|")
    for name in cases or CASES:
        cells = (describe(CASES[name], prior) for prior in ("mom", "g"))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
