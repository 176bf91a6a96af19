"""How often the model-averaged 95% intervals cover the truth in scenario 1 (n = 500, p = 10).

    python -m validation.coverage [REPLICATES]

The default 500 replicates take about three minutes on two cores.
"""

import multiprocessing
import sys

import pandas as pd
from threadpoolctl import threadpool_limits

import pymc_heckbvs as hb

OTHERS = {("errors", "sigma"): 1.0, ("errors", "rho"): 0.5, ("population", "mean"): 0.5}


def replicate(seed: int) -> pd.DataFrame:
    data = hb.simulate(random_seed=seed)
    truth = {(e, term): x for e in ("outcome", "selection") for term, x in data.attrs[e].items()}
    with threadpool_limits(1):
        model = hb.HeckmanBVS("y ~ .", "s ~ .", data)
        result = model.search(random_seed=seed, cores=1, progressbar=False)
        table = result.coefficients()
        table.loc[("population", "mean"), :] = result.population_mean().loc["corrected"]
    truth = pd.Series(truth | OTHERS)
    table = table.loc[truth.index]
    covered = (table["lower"] <= truth) & (truth <= table["upper"])
    return pd.DataFrame({"truth": truth, "mean": table["mean"], "covered": covered})


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 500
    with multiprocessing.get_context("spawn").Pool() as pool:
        runs = pd.concat(pool.map(replicate, range(count), 10))
    print("| Parameter | Truth | Average estimate | Coverage |\n|---|---|---|---|")
    for key, row in runs.groupby(level=[0, 1], sort=False).mean().iterrows():
        print(
            f"| {' '.join(key)} | {row['truth']:.3f} | {row['mean']:.3f} | {row['covered']:.1%} |"
        )
