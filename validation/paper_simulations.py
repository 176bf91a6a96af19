"""The simulations of Iqbal, Ogundimu and Rubio (2025), sections 6 and 8.

python -m validation.paper_simulations table1|table2|table3|larger-n|scenario0|exclusion|scale-prior
"""

from collections.abc import Callable, Mapping
from functools import partial

import pandas as pd

import pymc_heckbvs as hb
from pymc_heckbvs.studies.findings import Study
from pymc_heckbvs.studies.metrics import METRICS
from validation.published import SIMULATIONS
from validation.studies import Runner, main, print_costs, print_table

SEED, REPLICATES, SIZES = 2025, 300, (10, 25, 50)
EQUATIONS = ("selection", "outcome")
METHODS = {
    "non-local": "non-local",
    "local": "local",
    # 10,000 iterations in all. Running to the default tolerance takes up to twenty times as many.
    "spike-and-slab": hb.Method("spike_and_slab", options={"sweeps": 2500, "tolerance": 0.05}),
    "adaptive-lasso": "adaptive-lasso",
    "integrated": "paper",
}


def cells(scenario: int | str, sizes: tuple[int, ...] = SIZES, n: int = 500) -> dict[str, dict]:
    return {
        f"scenario {scenario}, n = {n}, p = {p}": {"scenario": scenario, "n": n, "p": p}
        for p in sizes
    }


def print_rates(study: Study, designs: Mapping, label: Callable[[dict], object]) -> None:
    """The published figures, where there are any, are in brackets."""
    table, rows = study.table, []
    for design, method in table.index.droplevel("equation").unique():
        own, row = designs[design], [label(designs[design]), method]
        for equation in EQUATIONS:
            key = own["scenario"], own["p"], method, equation
            printed = own["n"] == 500 and key in SIMULATIONS.index
            for metric in METRICS:
                theirs = f" ({SIMULATIONS.loc[key, metric]:.3f})" if printed else ""
                row.append(f"{table.loc[(design, method, equation), metric]:.3f}{theirs}")
        rows.append(row)
    names = ("TMR", "Sens", "Spec", "MCC")
    print_table(
        ("Design", "Method", "Selection TMR", *names[1:], "α₁", "Outcome TMR", *names[1:], "β₁"),
        rows,
    )
    largest = ", ".join(f"{m} {table[f'{m}_mcse'].max():.3f}" for m in METRICS)
    print(f"The largest Monte Carlo errors: {largest}.\n")
    print_costs(study)


def table(scenario: int, run: Runner) -> None:
    designs = cells(scenario)
    print_rates(run(designs, METHODS, REPLICATES, SEED), designs, lambda own: f"p = {own['p']}")


def larger_n(run: Runner) -> None:
    designs = {k: v for s in (1, 2) for n in (1000, 2000) for k, v in cells(s, (25,), n).items()}
    study = run(designs, METHODS, 100, SEED)
    print_rates(study, designs, lambda own: f"{own['scenario']}, n = {own['n']:,}")


def exclusion(run: Runner) -> None:
    designs = cells("exclusion", (25,)) | cells("outcome-only", (25,))
    study = run(designs, METHODS, 100, SEED)
    print_rates(study, designs, lambda own: own["scenario"])
    rates = study.inclusion["rate"]
    rows = [
        (own["scenario"], *(f"{rates[design, method, equation, 'x3']:.2f}" for method in METHODS))
        for (design, own), equation in zip(designs.items(), ("outcome", "selection"), strict=True)
    ]
    print_table(("x3 wrongly included", *METHODS), rows)


def ignoring_selection(data: pd.DataFrame, seed: int) -> hb.SearchResult:
    model = hb.LinearBVS("y ~ .", data.drop(columns="s").dropna(), prior="mom")
    return model.search(random_seed=seed, cores=1, progressbar=False)


def scenario_0(run: Runner) -> None:
    designs = {k: v for n in (5000, 10_000, 20_000) for k, v in cells(0, (10,), n).items()}
    methods = {"ignoring selection": ignoring_selection, "integrated": "paper"}
    study = run(designs, methods, 200, SEED)
    rates, rows = study.inclusion, []
    for design, own in designs.items():
        x8 = (rates.loc[design, method, "outcome", "x8"] for method in methods)
        rows.append((f"{own['n']:,}", *(f"{one['rate']:.3f} ± {one['mcse']:.3f}" for one in x8)))
    print_table(("x8 in the outcome, at n", *methods), rows)
    print_costs(study)


def scale_prior(run: Runner) -> None:
    """Enumeration is out of reach, so both searches run to a tenth of the usual variance."""
    options = {"marginal": "laplace", "tolerance": 0.003}
    methods = {
        name: hb.Method(model=hb.PAPER | {"scale_prior": name}, options=options)
        for name in ("gamma", "reference")
    }
    study = run(cells(1, (10,)), methods, 200, SEED)
    terms = study.terms.unstack("method")
    gaps = (terms["pip", "gamma"] - terms["pip", "reference"]).abs().groupby("replicate").max()
    same = (terms["chosen", "gamma"] == terms["chosen", "reference"]).groupby("replicate").all()
    print(
        f"The largest difference in an inclusion probability is {gaps.median():.3f} in the median "
        f"replicate and {gaps.max():.3f} at worst. The median models agree in {same.sum()} of "
        f"{len(same)}.\n"
    )
    print_costs(study)


if __name__ == "__main__":
    tables = {f"table{k}": partial(table, k) for k in (1, 2, 3)}
    others = {"larger-n": larger_n, "scenario0": scenario_0, "exclusion": exclusion}
    main(__doc__, tables | others | {"scale-prior": scale_prior})
