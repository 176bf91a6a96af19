"""How near each way of handling blanks comes to the answer on the complete data.

python -m validation.missing_study [slides] [heckman] [errors]
"""

import itertools
import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import pymc_heckbvs as hb
from pymc_heckbvs.engines.blanks.linear import imputed_sums
from pymc_heckbvs.engines.linear.regression import log_bayes_factors
from validation.missing_designs import linear_design, lost_at_random, with_blank_cells
from validation.studies import in_parallel

EXPERIMENTS = {"E1": (0.3, 0), "E2": (0, 0), "E3": (0, 0.3)}
CORRELATIONS, SHARES = (0, 0.4, 0.7, 0.9), (0.05, 0.15, 0.4, 0.6, 0.75)


def pips(model: hb.LinearBVS | hb.HeckmanBVS, tolerance: float) -> np.ndarray:
    warnings.simplefilter("ignore", hb.SearchWarning)
    result = model.search(tolerance=tolerance, cores=1, random_seed=0, progressbar=False)
    return result.inclusion["pip"].to_numpy()


def one_experiment(name: str, correlation: float, seed: int) -> list[dict]:
    """Castellanos et al. (2022): does x1 explain y? Here its blanks are logistic in x2."""
    full = linear_design(seed, 100, 2, EXPERIMENTS[name], correlation, 1)
    rng = np.random.default_rng([seed, 3])
    (oracle,), rows = pips(hb.LinearBVS("y ~ x1", full), 0.01), []
    for share in SHARES:
        lost = lost_at_random(full["x2"], share, rng)
        lost[full["x2"].argmax()] = True  # so that there is always one
        data = full.assign(x1=full["x1"].mask(lost))
        model = hb.LinearBVS("y ~ x1", data, auxiliary="x2")
        sums = imputed_sums(model.engine.design, 200, rng)
        answers = {
            "integrating": pips(model, 0.02)[0],
            "dropping rows": pips(hb.LinearBVS("y ~ x1", data, missing="drop"), 0.01)[0],
            "averaging probabilities": expit(
                log_bayes_factors(model.engine.regression, sums, np.ones((1, 1), bool))
            ).mean(),
        }
        rows += [
            {"name": name, "share": share, "way": way, "error": p - oracle}
            for way, p in answers.items()
        ]
    return rows


def slides(runs: int = 100) -> None:
    jobs = list(itertools.product(EXPERIMENTS, CORRELATIONS, range(runs)))
    table = pd.DataFrame(itertools.chain(*in_parallel(one_experiment, jobs)))
    errors = table.groupby(["name", "way", "share"], sort=False)["error"].agg(
        lambda e: np.sqrt((e**2).mean())
    )
    print(hb.to_markdown(errors.unstack("share")))


def one_heckman(share: float, seed: int) -> dict:
    full = hb.simulate(n=500, p=8, random_seed=seed)
    data = with_blank_cells(full, share, seed)
    oracle = pips(hb.HeckmanBVS("y ~ .", "s ~ .", full, **hb.PAPER), 0.01)
    answers = {
        way: pips(hb.HeckmanBVS("y ~ .", "s ~ .", data, missing=way, **hb.PAPER), 0.02)
        for way in ("integrate", "drop")
    }
    return {"share": share} | {way: np.mean((p - oracle) ** 2) for way, p in answers.items()}


def heckman(runs: int = 30) -> None:
    table = pd.DataFrame(
        in_parallel(one_heckman, list(itertools.product((0.05, 0.15), range(runs))))
    )
    errors = np.sqrt(table.groupby("share").mean())
    print(
        hb.to_markdown(
            errors.assign(
                closer=(table["integrate"] < table["drop"]).groupby(table["share"]).mean()
            )
        )
    )


def one_search(name: str, seed: int) -> pd.DataFrame:
    if name == "Mroz":
        mroz = hb.datasets.mroz()
        data = with_blank_cells(mroz, 0.05, 0, ["wage", "lfp"])
        model = hb.HeckmanBVS(
            mroz.attrs["outcome"], mroz.attrs["selection"], data, **hb.PAPER | {"prior": "g"}
        )
    else:
        data = with_blank_cells(hb.simulate(n=150, p=5, random_seed=1), 0.15, 0)
        model = hb.HeckmanBVS("y ~ x1 + x2 + x4", "s ~ x1 + x2 + x5", data, **hb.PAPER)
    return model.search(cores=1, random_seed=seed, progressbar=False).inclusion


def errors(runs: int = 24) -> None:
    """Compare the Heckman chain's spread over seeds with the error that it reports."""
    for name in ("Simulated", "Mroz"):
        tables = in_parallel(one_search, [(name, seed) for seed in range(runs)])
        spread = np.std([table["pip"] for table in tables], axis=0, ddof=1)
        visible = spread > 0.001
        reported = np.sqrt(np.mean([table["mcse"] ** 2 for table in tables], axis=0))
        print(
            name,
            (spread[visible] / reported[visible]).round(2),
            f"largest spread {spread.max():.4f}",
        )


if __name__ == "__main__":
    parts = {"slides": slides, "heckman": heckman, "errors": errors}
    for part in sys.argv[1:] or parts:
        parts[part]()
