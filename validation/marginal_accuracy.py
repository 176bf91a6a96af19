"""The error of both marginal likelihoods on hard data, against importance sampling.

    python -m validation.marginal_accuracy

It takes about three minutes on two cores.
"""

import itertools
import math
import multiprocessing

import pandas as pd
from threadpoolctl import threadpool_limits

import pymc_heckbvs as hb
from validation.hard_cases import DESIGNS, posterior_of
from validation.importance_sampling import log_marginal

ACTIVE = ["x1", "x2", "x3", "x4", "x5"]
MODELS = [(ACTIVE, ACTIVE), (["x4", "x5"], ["x5"]), ([*ACTIVE, "x8"], [*ACTIVE, "x7"])]


def errors(design: str, prior: str, number: int) -> dict[str, object]:
    data, (outcome, selection) = DESIGNS[design](100 + number), MODELS[number]
    with threadpool_limits(1):
        truth = log_marginal(posterior_of(data, outcome, selection, prior))
    submodel = hb.HeckmanBVS("y ~ .", "s ~ .", data, prior=prior).submodel(outcome, selection)
    row: dict[str, object] = {"design": design, "prior": prior, "se": truth.se}
    for method in ("integrated", "laplace"):
        try:
            row[method] = abs(submodel.log_marginal(method) - truth.log_marginal)
        except hb.ScoringError:
            row[method] = math.inf
    return row


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool() as pool:
        table = pd.DataFrame(
            pool.starmap(errors, itertools.product(DESIGNS, ["mom", "g"], range(len(MODELS))), 1)
        )
    print(
        "| Design | Integrated, MOM | Integrated, g | Single mode, MOM | Single mode, g | "
        "Reference's error |"
    )
    print("|---|---|---|---|---|---|")
    for design, rows in table.groupby("design", sort=False):
        worst = rows.groupby("prior").max(numeric_only=True)
        cells = [
            f"{worst.loc[prior, method]:.3f}"
            for method in ("integrated", "laplace")
            for prior in ("mom", "g")
        ]
        print(f"| {design} | {' | '.join(cells)} | {rows['se'].max():.3f} |")
