"""The error of both marginal likelihoods, against bridge sampling.

    python -m validation.bridge_study [grid] [searches]

`grid` scores fixed models and draws docs/marginal_errors.png; `searches` audits the
leading models of whole searches. Together they take about twenty minutes on two cores.
"""

import itertools
import math
import multiprocessing
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import pymc_heckbvs as hb
from pymc_heckbvs.checks.audit import bridge_one
from pymc_heckbvs.output.style import BLUE, ORANGE
from validation.hard_cases import DESIGNS

ROWS, RHOS, SPURIOUS = (50, 200, 1000, 5000), (0.0, 0.5, 0.9, 0.99), (0, 2, 6, 12)
PRIORS, REPLICATES, TARGET_SE = {"mom": "MOM", "g": "g"}, 2, 0.02
FIGURE = Path(__file__).parents[1] / "docs" / "marginal_errors.png"


def one_model(n: int, rho: float, prior: str, spurious: int, replicate: int) -> dict:
    """Score scenario 1's true model with half of the spurious terms added to each equation."""
    rng = np.random.default_rng([n, round(100 * rho), spurious, replicate])
    data = hb.simulate(n=n, p=11, rho=rho, random_seed=rng)
    terms = [f"x{j + 1}" for j in range(5 + spurious // 2)]
    submodel = hb.HeckmanBVS("y ~ .", "s ~ .", data, prior=prior).submodel(terms, terms)
    row = {"n": n, "rho": rho, "prior": prior, "spurious": spurious}
    with threadpool_limits(1):
        try:
            truth = bridge_one(submodel.record, TARGET_SE, 1, rng)
        except hb.ScoringError:
            return row | {"se": math.nan}
        for method in ("integrated", "laplace"):
            try:
                row[method] = abs(submodel.log_marginal(method) - truth.log_marginal)
            except hb.ScoringError:
                row[method] = math.inf
    return row | {"se": truth.se}


def grid() -> None:
    cases = itertools.product(ROWS, RHOS, PRIORS, SPURIOUS, range(REPLICATES))
    with multiprocessing.get_context("spawn").Pool() as pool:
        table = pd.DataFrame(pool.starmap(one_model, cases, 1))
    print("| | Integrated, MOM | Integrated, g | Single mode, MOM | Single mode, g |")
    print("|---|---|---|---|---|")
    for factor, label in {"n": "n = {:,}", "rho": "ρ = {:g}", "spurious": "{} spurious"}.items():
        for level, rows in table.groupby(factor):
            errors = [
                rows[m][rows["prior"] == p] for m in ("integrated", "laplace") for p in PRIORS
            ]
            cells = [f"{error.median():.3f} ({error.max():.2f})" for error in errors]
            print(f"| {label.format(level)} | {' | '.join(cells)} |")
    print(
        f"\n{len(table)} models; the bridge failed on {table['se'].isna().sum()}. Its standard "
        f"error: median {table['se'].median():.3f}, largest {table['se'].max():.3f}.\n"
    )
    print(table[~(table["integrated"] <= 0.05)].round(3).to_string(index=False))
    draw(table)


def draw(table: pd.DataFrame) -> None:
    figure, axes = plt.subplots(
        2, 4, figsize=(10, 5.5), sharex=True, sharey=True, layout="constrained"
    )
    methods = (("integrated", "Integrated", BLUE, -0.17), ("laplace", "Single mode", ORANGE, 0.17))
    for ax, (prior, n) in zip(axes.flat, itertools.product(PRIORS, ROWS), strict=True):
        ax.axhspan(0, 2 * TARGET_SE, color="0.92", label="Within the bridge's error")
        for (method, name, colour, side), (k, rho) in itertools.product(methods, enumerate(RHOS)):
            rows = table[(table["prior"] == prior) & (table["n"] == n) & (table["rho"] == rho)]
            place = rows["spurious"].map(SPURIOUS.index) + side + 0.07 * (k - 1.5)
            style = {"color": colour, "markersize": 4.5, "markerfacecolor": "none"}
            error = rows[method].clip(lower=0.003)
            ax.semilogy(place, error, "os^D"[k], label=f"{name}, ρ = {rho:g}", **style)
        ax.set_xticks(range(len(SPURIOUS)), map(str, SPURIOUS))
        ax.set_title(f"{PRIORS[prior]} prior, n = {n:,}", fontsize=10)
        ax.yaxis.set_major_formatter("{x:g}")
    axes[0, 0].set_ylim(bottom=0.0025)
    figure.supxlabel("Spurious terms")
    figure.supylabel("Absolute error in the log marginal likelihood")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(FIGURE, dpi=110)


def model_for(name: str, prior: str) -> hb.HeckmanBVS:
    if name in DESIGNS:
        return hb.HeckmanBVS("y ~ .", "s ~ .", DESIGNS[name](200), **hb.PAPER | {"prior": prior})
    data = hb.datasets.mroz() if name == "Mroz" else hb.datasets.rand()
    outcome = data.attrs["outcome"]
    if name == "RAND, unlogged":
        outcome = outcome.replace("lnmeddol", "np.exp(lnmeddol)")
    return hb.HeckmanBVS(outcome, data.attrs["selection"], data, **hb.PAPER | {"prior": prior})


def one_search(name: str, prior: str) -> str:
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=hb.SearchWarning):
        result = model_for(name, prior).search(random_seed=1, cores=1, progressbar=False)
        audit = result.audit(5, progressbar=False)
    table, change = audit.table, audit.inclusion["change"]
    cells = [
        f"{table['probability'].sum():.0%}",
        f"{table['error'].abs().max():.3f}",
        f"{(table['laplace'] - table['bridge']).abs().max():.2f}",
        f"{change.abs().max():.3f}",
        audit.status + ", with a warning" * bool(result.warnings),
    ]
    return f"| {name} | {PRIORS[prior]} | {' | '.join(cells)} |"


def searches() -> None:
    print(
        "| Data | Prior | Probability audited | Integrated | Single mode | Largest move | Verdict |"
    )
    print("|---|---|---|---|---|---|---|")
    cases = itertools.product(["RAND", "Mroz", "RAND, unlogged", *DESIGNS], ["mom"])
    with multiprocessing.get_context("spawn").Pool() as pool:
        for job in [pool.apply_async(one_search, case) for case in cases]:
            print(job.get(), flush=True)


if __name__ == "__main__":
    parts = {"grid": grid, "searches": searches}
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()
