"""The t and probit families and the other non-local priors: accuracy, and speed.

    python -m validation.family_study accuracy|families|priors [FOLDER]

The last two time searches. FOLDER may hold ambulatory.csv. For the probit family, an outcome
is cut at its median.
"""

import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import pymc_heckbvs as hb
from pymc_heckbvs.checks.audit import bridge_one
from validation.benchmark import seconds
from validation.paper_applications import AMBULATORY
from validation.studies import print_table

FAMILIES = {name: {"family": name} for name in ("t", "probit")}
PRIORS = {name: {"prior": name} for name in ("emom", "imom")}
VARIANTS = FAMILIES | PRIORS
type Case = tuple[str, str, pd.DataFrame]


def cases(folder: str | None) -> Iterator[tuple[str, Case]]:
    for name, frame in (("RAND", hb.datasets.rand()), ("Mroz", hb.datasets.mroz())):
        yield name, (frame.attrs["outcome"], frame.attrs["selection"], frame)
    if folder:
        formulas = f"lambexp ~ {AMBULATORY}", f"dambexp ~ {AMBULATORY} + income"
        yield "Ambulatory", (*formulas, pd.read_csv(Path(folder, "ambulatory.csv")))
    for name, options in {
        "Scenario 1": {},
        "Scenario 2": {"scenario": 2},
        "n = 100": {"n": 100},
        "ρ = −0.95": {"rho": -0.95},
        "Cauchy errors": {"family": "t", "nu": 1},
    }.items():
        yield name, ("y ~ .", "s ~ .", hb.simulate(**options, random_seed=81))


def search(case: Case, options: dict, seed: int = 1) -> hb.SearchResult:
    *formulas, data = case
    if options.get("family") == "probit":
        y = data.iloc[:, 0]
        data = data.assign(**{y.name: (y > y.median()).where(y.notna()).astype(float)})
    result = hb.HeckmanBVS(*formulas, data, **hb.PAPER | options).search(
        random_seed=seed, progressbar=False
    )
    if result.warnings:
        raise RuntimeError(result.warnings)
    return result


def errors(case: Case, options: dict) -> str:
    """Of the best model, and of that with the next three terms added."""
    result = search(case, options)
    best, pip, found = result.best_model, result.inclusion["pip"], []
    added = pip[~best.record.mask].nlargest(3).index
    larger = hb.Submodel.of(result.model, best.record.mask | pip.index.isin(added))
    for model in (best, larger):
        estimate = bridge_one(model.record, 0.025, None, np.random.default_rng(1))
        found.append(f"{model.log_marginal() - estimate.log_marginal:+.2f}")
    return ", ".join(found)


def accuracy(folder: str | None) -> None:
    rows = ((name, *(errors(case, x) for x in VARIANTS.values())) for name, case in cases(folder))
    print_table(("Data", *VARIANTS), rows)


def speed(variants: dict, folder: str | None) -> None:
    def usual(case: Case, options: dict) -> float:
        return statistics.median(seconds(search, case, options, seed) for seed in (1, 2, 3))

    def row(name: str, case: Case) -> tuple[str, ...]:
        normal = usual(case, {})
        ratios = (f"{usual(case, options) / normal:.1f}" for options in variants.values())
        return name, f"{normal:.2f} s", *ratios

    wide = {
        f"p = 50, seed {seed}": ("y ~ .", "s ~ .", hb.simulate(p=50, random_seed=seed))
        for seed in range(81, 86)
    }
    everything = [*cases(folder), *wide.items()]
    print_table(("Data", "Normal, MOM", *variants), (row(*one) for one in everything))


if __name__ == "__main__":
    timed = {"families": partial(speed, FAMILIES), "priors": partial(speed, PRIORS)}
    ({"accuracy": accuracy} | timed)[sys.argv[1]](sys.argv[2] if sys.argv[2:] else None)
