"""How well the default priors choose, beside the paper's and the best that it prints.

python -m validation.prior_study published|unsuited|instrument|small|strong|wide|marginals|speed
"""

import math
import statistics
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

import pymc_heckbvs as hb
from pymc_heckbvs.checks.audit import bridge_one
from validation.benchmark import seconds
from validation.paper_simulations import EQUATIONS, cells
from validation.prior_designs import UNSUITED, strong_neighbours, with_factor
from validation.published import SIMULATIONS
from validation.studies import Runner, in_parallel, main, print_costs, print_table

SEED = 2027  # the priors were tuned on other data
DEFAULT = {"default": "default"}
BOTH = DEFAULT | {"paper": "paper"}
FORMULAS = "y ~ .", "s ~ ."
QUIET = {"random_seed": 1, "progressbar": False}


def mean_and_error(values: pd.Series, places: int = 3) -> str:
    return f"{values.mean():.{places}f} ± {values.astype(float).sem():.{places}f}"


def published(run: Runner) -> None:
    designs = {name: own for k in (1, 2, 3) for name, own in cells(k).items()}
    study, rows, wrong = run(designs, DEFAULT, 200, SEED), [], []
    terms = study.terms.droplevel("method")
    is_right = (terms["chosen"] == (terms["truth"] != 0)).groupby(level=[0, 2, 1]).all()
    for name, design in designs.items():
        rates = SIMULATIONS.loc[(design["scenario"], design["p"]), "true_model_rate"]
        rows.append([design["scenario"], design["p"]])
        for equation in EQUATIONS:
            best = rates.xs(equation, level="equation").max()
            rows[-1] += [mean_and_error(is_right[name, equation]), f"{best:.3f}"]
            wrong.append(1 - best)
    print_table(("Scenario", "p", "Selection", "Best published", "Outcome", "Best published"), rows)
    fewer = 1 - (~is_right).groupby("replicate").mean() / statistics.mean(wrong)
    print(f"The share of wrong models is lower by {mean_and_error(fewer)}.\n")
    print_costs(study)


def unsuited(run: Runner) -> None:
    study = run(UNSUITED, BOTH, 60, SEED)
    squares = (study.terms["pip"] - (study.terms["truth"] != 0)) ** 2
    brier = squares.groupby(["design", "replicate", "method"]).mean().unstack()
    brier["difference"] = brier["default"] - brier["paper"]
    rows = [(name, *(mean_and_error(brier.loc[name, m], 4) for m in brier)) for name in UNSUITED]
    print_table(("Brier score", *brier), rows)
    print_costs(study)


def _kept(run: Runner, designs: dict, methods: dict, count: int, *keys: tuple[str, str]) -> None:
    study = run(designs, methods, count, SEED)
    chosen = study.terms["chosen"].unstack(["method", "equation", "term"])
    columns = [(method, *key) for method in methods for key in keys]
    rows = [(name, *(mean_and_error(chosen.loc[name, c], 2) for c in columns)) for name in designs]
    print_table(("Kept", *(" ".join(column) for column in columns)), rows)
    print_costs(study)


def instrument(run: Runner) -> None:
    _kept(run, cells("exclusion"), DEFAULT, 150, ("outcome", "x3"))


def strong(run: Runner) -> None:
    designs = {f"effects of {size}": partial(strong_neighbours, size) for size in (2, 5, 10)}
    _kept(run, designs, BOTH, 60, ("outcome", "x2"))


def small(run: Runner) -> None:
    designs = {f"n = {n}": {"n": n} for n in (50, 75, 100)}
    study = run(designs, DEFAULT, 40, SEED)
    chosen, is_real = study.terms["chosen"], study.terms["truth"] != 0
    idle, real = (
        (chosen & own).groupby(["design", "replicate"]).sum() for own in (~is_real, is_real)
    )
    rows = [
        (name, mean_and_error(idle[name], 2), mean_and_error(real[name], 1)) for name in designs
    ]
    print_table(("Rows", "Idle terms kept, of 10", "Real terms kept, of 10"), rows)
    print_costs(study)


def _classical_p(data: pd.DataFrame) -> float:
    """The factor's F test on the selected rows, which is valid since it does not select."""
    seen = data.dropna()
    small = np.column_stack([np.ones(len(seen)), seen[["x1", "x2", "x3"]]])
    large = np.column_stack([small, pd.get_dummies(seen["g"], drop_first=True, dtype=float)])
    without, within = (np.linalg.lstsq(x, seen["y"])[1][0] for x in (small, large))
    added, left = large.shape[1] - small.shape[1], len(seen) - large.shape[1]
    return float(stats.f.sf((without - within) / added / (within / left), added, left))


def _one_factor(levels: int, replicate: int) -> dict:
    """Every other replicate's factor is idle. The rest have a classical p near 1e-6."""
    sd = math.sqrt((stats.chi2.isf(1e-8, levels - 1) - levels) / 2300) * (replicate % 2)
    data = with_factor(levels, sd, random_seed=[SEED, levels, replicate])
    with threadpool_limits(1):
        heckman = hb.HeckmanBVS(*FORMULAS, data).search(cores=1, **QUIET).median_model
        linear = hb.LinearBVS("y ~ . - s", data).search(cores=1, **QUIET).median_model
        state = "idle" if sd == 0 else "clear" if _classical_p(data) < 1e-6 else "unclear"
    found = {"outcome": heckman.outcome, "selection": heckman.selection, "linear": linear.outcome}
    return {"levels": levels, "state": state} | {name: "g" in own for name, own in found.items()}


def wide(run: Runner) -> None:
    counts = {10: 60, 50: 40, 100: 20, 200: 12}
    jobs = [(k, r) for k, count in counts.items() for r in range(run.options.replicates or count)]
    rows = []
    for levels, own in pd.DataFrame(in_parallel(_one_factor, jobs)).groupby("levels"):
        clear, idle = (own[own["state"] == state] for state in ("clear", "idle"))
        kept = clear["outcome"], idle["outcome"], own["selection"], clear["linear"], idle["linear"]
        rows.append((levels, *(f"{each.sum()} of {len(each)}" for each in kept)))
    header = "p < 1e-6", "Idle", "Idle in selection", "Linear, p < 1e-6", "Linear, idle"
    print_table(("Levels", *header), rows)


def _cases() -> dict[str, tuple[str, str, pd.DataFrame]]:
    real = {"RAND": hb.datasets.rand(), "Mroz": hb.datasets.mroz()}
    simulated = {
        "Scenario 1": hb.simulate(random_seed=SEED),
        "Scenario 2": hb.simulate(2, random_seed=SEED),
        "ρ = −0.95": hb.simulate(rho=-0.95, random_seed=SEED),
        "n = 100": hb.simulate(n=100, random_seed=SEED),
        "n = 50": hb.simulate(n=50, random_seed=SEED),
        "Effects of 10": strong_neighbours(10, SEED),
        "4 levels, n = 200": with_factor(4, 0.4, SEED, n=200),
        "10 uneven levels": with_factor(10, 0.2, SEED, unevenness=1),
        "50 levels": with_factor(50, 0.2, SEED),
        "100 levels": with_factor(100, 0.3, SEED),
    }
    formulas = {name: (x.attrs["outcome"], x.attrs["selection"], x) for name, x in real.items()}
    return formulas | {name: (*FORMULAS, data) for name, data in simulated.items()}


def _errors(name: str) -> tuple[str, ...]:
    """Of the best model, and of that with the next three terms added."""
    with threadpool_limits(1):
        result = hb.HeckmanBVS(*_cases()[name]).search(cores=1, **QUIET)
        best, pip, cells = result.best_model, result.inclusion["pip"], []
        larger = best.record.mask | pip.index.isin(pip[~best.record.mask].nlargest(3).index)
        for model in (best, hb.Submodel.of(result.model, larger)):
            truth = bridge_one(model.record, 0.015, 1, np.random.default_rng(1))
            cells.append(f"{model.log_marginal() - truth.log_marginal:+.3f} ± {truth.se:.3f}")
    return name, *cells


def marginals(run: Runner) -> None:
    rows = in_parallel(_errors, [(name,) for name in _cases()])
    print_table(("Data", "Best model", "With three more terms"), rows)


def speed(run: Runner) -> None:
    def search(case: tuple, options: dict, seed: int) -> None:
        hb.HeckmanBVS(*case, **options).search(random_seed=seed, progressbar=False)

    rand = _cases()["RAND"]
    search(rand, hb.PAPER, 0)  # loads the compiled code
    jobs = {
        "RAND, `hb.PAPER`": [(rand, hb.PAPER, seed) for seed in range(9)],
        "RAND": [(rand, {}, seed) for seed in range(9)],
    }
    frames = (hb.simulate(n=100, random_seed=[SEED, k]) for k in range(20))
    jobs["20 data sets of n = 100"] = [((*FORMULAS, data), {}, 1) for data in frames]
    times = {name: [seconds(search, *job) for job in own] for name, own in jobs.items()}
    unit = statistics.median(times["RAND, `hb.PAPER`"])
    rows = [
        (name, f"{np.median(own):.2f} s", f"{np.median(own) / unit:.2f}", f"{max(own) / unit:.1f}")
        for name, own in times.items()
    ]
    print_table(("Search", "Median", "Over the first row's", "Slowest, likewise"), rows)


if __name__ == "__main__":
    parts = published, unsuited, instrument, small, strong, wide, marginals, speed
    main(__doc__, {part.__name__: part for part in parts})
