"""Heavier-tailed priors and t errors, against the best method of the paper's Tables 1 to 3.

    python -m validation.prior_study choose|report|t-errors|mixed|paired

`choose` picked the default epsilon of the prior that the others try, on seeds of its own.
"""

import math

import pymc_heckbvs as hb
from validation.paper_simulations import EQUATIONS, SEED, cells
from validation.published import SIMULATIONS
from validation.studies import Runner, main, print_costs, print_table

CHOOSING_SEED = 1
CANDIDATES = {
    f"{kind.TITLE}, {epsilon}": hb.Method(model={"prior": kind(epsilon=epsilon)})
    for kind, epsilon in [
        (hb.IMOMPrior, 0.05),
        (hb.IMOMPrior, 0.005),
        (hb.TMOMPrior, 0.05),
        (hb.TMOMPrior, 0.02),
        (hb.TMOMPrior, 0.005),
    ]
}
HEAVY = {"prior": "tmom"}
MIXED = {
    "beta": (0.2, -0.35, 0, 0.6, 0, -2.0),
    "alpha": (0, -0.3, 0.45, 0, 1.6, 0, 0, -0.8),
}


def best_published(design: dict, equation: str) -> float:
    rates = SIMULATIONS.loc[(design["scenario"], design["p"]), "true_model_rate"]
    return rates.xs(equation, level="equation").max()


def rate(row: dict) -> str:
    return f"{row['true_model_rate']:.3f} ± {row['true_model_rate_mcse']:.3f}"


def choose(run: Runner) -> None:
    designs = {name: own for k in (1, 2, 3) for name, own in cells(k, (10, 50)).items()}
    study = run(designs, CANDIDATES, 30, CHOOSING_SEED)
    rates, rows = study.table["true_model_rate"], []
    for method in CANDIDATES:
        gaps = {p: [] for p in (10, 50)}
        for name, design in designs.items():
            gaps[design["p"]] += [
                rates[name, method, e] - best_published(design, e) for e in EQUATIONS
            ]
        rows.append((method, *(f"{math.fsum(own) / len(own):+.3f}" for own in gaps.values())))
    print_table(("Mean gain in true-model rate", "p = 10", "p = 50"), rows)
    print_costs(study)


def against_published(run: Runner, scenarios: tuple[int, ...], methods: dict) -> None:
    designs = {name: own for k in scenarios for name, own in cells(k).items()}
    study = run(designs, methods, 200, SEED)
    table, rows = study.table, []
    for name, design in designs.items():
        for equation in EQUATIONS:
            best = best_published(design, equation)
            own = [table.loc[name, method, equation] for method in methods]
            fewer = 1 - (1 - own[-1]["true_model_rate"]) / (1 - best)
            rows.append(
                (
                    design["scenario"],
                    design["p"],
                    equation,
                    f"{best:.3f}",
                    *map(rate, own),
                    f"{fewer:+.0%}",
                )
            )
    print_table(("Scenario", "p", "Equation", "Best published", *methods, "Fewer wrong"), rows)
    print_costs(study)


def report(run: Runner) -> None:
    against_published(run, (1, 2, 3), {"tMOM": hb.Method(model=HEAVY)})


def t_errors(run: Runner) -> None:
    against_published(run, (2,), {"tMOM, t errors": hb.Method(model=HEAVY | {"family": "t"})})


def mixed(run: Runner) -> None:
    designs = {f"mixed signs, p = {p}": MIXED | {"p": p, "rho": -0.4} for p in (10, 25)}
    methods = {
        "default": "default",
        "g": hb.Method(model={"prior": "g"}),
        "tMOM": hb.Method(model=HEAVY),
    }
    study = run(designs, methods, 200, SEED)
    rows = [
        (own["p"], e, *(rate(study.table.loc[name, method, e]) for method in methods))
        for name, own in designs.items()
        for e in EQUATIONS
    ]
    print_table(("p", "Equation", *methods), rows)
    print_costs(study)


def paired(run: Runner) -> None:
    method = hb.Method(model=HEAVY | {"model_prior": "paired"})
    against_published(run, (1, 2, 3), {"tMOM, paired": method})
    designs, methods = cells("exclusion", (10, 25)), {"default": "default", "tMOM, paired": method}
    drawn_in = run(designs, methods, 200, SEED).inclusion.xs(("outcome", "x3"), level=[2, 3])
    rows = [
        (own["p"], *("{rate:.2f} ± {mcse:.2f}".format(**drawn_in.loc[name, m]) for m in methods))
        for name, own in designs.items()
    ]
    print_table(("p", *methods), rows)


if __name__ == "__main__":
    main(
        __doc__,
        {
            "choose": choose,
            "report": report,
            "t-errors": t_errors,
            "mixed": mixed,
            "paired": paired,
        },
    )
