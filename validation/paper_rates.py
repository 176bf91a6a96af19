"""Proposition 1 of Iqbal, Ogundimu and Rubio (2025): how fast Bayes factors grow with n.

python -m validation.paper_rates
"""

import numpy as np
import pandas as pd
from scipy import stats

import pymc_heckbvs as hb
from validation.studies import print_table

SIZES, REPLICATES = (2000, 8000, 32_000, 128_000), 10
TRUE = ["x1", "x2", "x3", "x4", "x5"]
# Each model, and its number of spurious terms. The last lacks a true one.
MODELS = {
    "x7 in the outcome": (([*TRUE, "x7"], TRUE), 1),
    "x7 in selection": ((TRUE, [*TRUE, "x7"]), 1),
    "x7 in both": (([*TRUE, "x7"], [*TRUE, "x7"]), 2),
    "no x3 in the outcome": ((["x1", "x2", "x4", "x5"], TRUE), 0),
}
PER_TERM = {"mom": -1.5, "g": -0.5}


def log_bayes_factors(n: int, replicate: int) -> list[tuple]:
    data, rows = hb.simulate(n=n, p=7, random_seed=np.random.SeedSequence([n, replicate])), []
    for prior in PER_TERM:
        model = hb.HeckmanBVS("y ~ .", "s ~ .", data, prior=prior)
        for marginal in ("laplace", "integrated"):
            true = model.submodel(TRUE, TRUE).log_marginal(marginal)
            for name, (terms, _) in MODELS.items():
                value = model.submodel(*terms).log_marginal(marginal) - true
                rows.append((name, prior, marginal, n, value))
    return rows


if __name__ == "__main__":
    found = pd.DataFrame(
        [row for n in SIZES for k in range(REPLICATES) for row in log_bayes_factors(n, k)],
        columns=["model", "prior", "marginal", "n", "log_b"],
    )
    rows = []
    for (name, prior), own in found.groupby(["model", "prior"], sort=False):
        spurious, slopes = MODELS[name][1], []
        for _, part in own.groupby("marginal", sort=False):
            fit = stats.linregress(
                np.log(part["n"]), part["log_b"] if spurious else np.log(-part["log_b"])
            )
            slopes.append(f"{fit.slope:.2f} ± {fit.stderr:.2f}")
        theory = spurious * PER_TERM[prior] or 1
        rows.append((name, "log B" if spurious else "log(−log B)", prior, theory, *slopes))
    print_table(("Model", "Slope of", "Prior", "Proposition 1", "Single mode", "Integrated"), rows)
