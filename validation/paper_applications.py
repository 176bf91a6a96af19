"""The applications of Iqbal, Ogundimu and Rubio (2025): Tables 4 and 5, and section 7.3.

    python -m validation.paper_applications table5
    python -m validation.paper_applications table4 --ambulatory ambulatory.csv
    python -m validation.paper_applications sensitivity [--ambulatory ambulatory.csv]

The ambulatory data are `MEPS2001` in the R package ssmrob.
"""

import argparse

import pandas as pd

import pymc_heckbvs as hb
from pymc_heckbvs.output.summary import changes
from validation.published import APPLICATIONS
from validation.studies import print_table

SEARCH = {"random_seed": 1, "tolerance": 0.005, "progressbar": False}
AMBULATORY = "educ + age + female + totchr + blhisp + ins"


def model_of(name: str, path: str | None, prior: str = "mom") -> hb.HeckmanBVS:
    options = hb.PAPER | {"prior": prior}
    if name == "rand":
        rand = hb.datasets.rand()
        return hb.HeckmanBVS(rand.attrs["outcome"], rand.attrs["selection"], rand, **options)
    formulas = f"lambexp ~ {AMBULATORY}", f"dambexp ~ {AMBULATORY} + income"
    return hb.HeckmanBVS(*formulas, pd.read_csv(path), **options)


def table(name: str, path: str | None) -> None:
    model, printed = model_of(name, path), APPLICATIONS.loc[name]
    results = {
        "non-local": model.search(marginal="laplace", **SEARCH),
        "local": model_of(name, path, "g").search(marginal="laplace", **SEARCH),
        "spike-and-slab": model.spike_and_slab(**SEARCH),
        "adaptive-lasso": model.adaptive_lasso(),
        "integrated": model.search(**SEARCH),
    }
    ours = pd.DataFrame({method: result.inclusion["pip"] for method, result in results.items()})
    printed = printed.loc[ours.index]
    certain = (ours.min(axis=1) >= 0.99) & (printed.min(axis=1) >= 0.99)

    def cell(key: tuple[str, str], method: str) -> str:
        places = 0 if method == "adaptive-lasso" else 3
        theirs = f" ({printed.loc[key, method]:.{places}f})" if method in printed else ""
        return f"{ours.loc[key, method]:.{places}f}{theirs}"

    rows = [(*key, *(cell(key, method) for method in ours)) for key in ours.index[~certain]]
    print_table(("Equation", "Term", *ours), rows)
    print(f"The other {certain.sum()} terms are at 0.99 or more in every column, ours and theirs.")
    for method in printed:
        differs = ours.index[(ours[method] > 0.5) != (printed[method] > 0.5)].tolist()
        gap = (ours[method] - printed[method]).abs().max()
        print(f"{method}: largest difference {gap:.3f}; median models differ in {differs}")


def sensitivity(name: str, path: str | None) -> None:
    result = model_of(name, path).search(marginal="laplace", **SEARCH)
    varied = result.sensitivity(epsilon=[0.04, 0.02], priors=[], progressbar=False)
    (first, *others), pip, rows = varied.inclusion, varied.inclusion, []
    for label in others:
        moves, median = pip[label] - pip[first], varied.median_models[label]
        largest = moves[moves.abs().nlargest(4).index]
        described = ", ".join(f"{term} ({e}) {move:+.3f}" for (e, term), move in largest.items())
        change, loo = changes(vars(median), result.median_model), ""
        if change != "none":
            models = {"first": result.median_model, "other": median}
            options = {"prior": "paper", "random_seed": 1, "progressbar": False}
            compared = hb.compare({key: own.sample(**options) for key, own in models.items()})
            gain = compared.loc["other", "elpd"] - compared.loc["first", "elpd"]
            loo = f"{gain:+.1f} ± {compared['dse'].max():.1f}"
        rows.append((name, label, described, change, loo))
    print_table(("Data", "Prior", "Largest moves", "Change of median model", "In elpd"), rows)
    if name == "rand":
        print((pip[others[-1]] - pip[first])["outcome"][["xage", "child"]].round(3).to_dict())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["table4", "table5", "sensitivity"])
    parser.add_argument("--ambulatory", metavar="CSV")
    options = parser.parse_args()
    if options.part == "table4" and not options.ambulatory:
        parser.error("table4 needs --ambulatory")
    if options.part == "sensitivity":
        for data in ["ambulatory"] * bool(options.ambulatory) + ["rand"]:
            sensitivity(data, options.ambulatory)
    else:
        table("ambulatory" if options.part == "table4" else "rand", options.ambulatory)
