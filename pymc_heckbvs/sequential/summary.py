"""A sequential analysis in words and one table."""

from pymc_heckbvs.sequential.history import History
from pymc_heckbvs.support.display import Summary, Table


def summarise(history: History) -> Summary:
    plan, looks = history.plan, history.looks_table
    facts = {"Outcome": plan.outcome} | ({"Selection": plan.selection} if plan.selection else {})
    facts["Rows"] = f"{history.n_rows:,}"
    if looks.empty:
        return Summary((), facts | {"Looks": f"none until there are {plan.start:,} rows"}, (), ())
    facts["Looks"] = f"{len(looks):,}, from {looks.index[0]:,} rows on; seed {plan.random_seed}"
    facts["Priors"] = f"{plan.prior}; {plan.model_prior}"
    notes = []
    if plan.confidence_set:
        size, rows = looks.iloc[-1][["set_size", "set_rows"]]
        facts["Confidence set"] = f"{size:,} of {len(history.highest):,} models, from {rows:,} rows"
        facts["In all of them"] = ", ".join(history.certain_terms) or "no term"
        notes.append(
            f"The set has held the true model at every look with probability at least "
            f"{1 - plan.alpha:g}, if that model is among the candidates, its errors are "
            "normal, and "
            "being complete does not depend on a row's outcome. The probabilities have no "
            "such guarantee."
            if plan.confidence_set == "e-process"
            else f"The set is Arnold and Ly's heuristic (lambda = {plan.rate:g}, alpha = "
            f"{plan.alpha:g}). It can lose the true model far more often than alpha suggests."
        )
    return Summary(history.warnings, facts, [_table(history)], notes)


def _table(history: History) -> Table:
    crossings, latest = history.crossings, history.inclusion
    rows = [
        (*key, *(f"{latest.at[key, name]:.3f} ({crossings.at[key, name]})" for name in crossings))
        for key in latest.index
    ]
    header = ["equation", "term", *crossings]
    title = "Inclusion probabilities now (how often each has crossed one half)"
    return Table(title, header, rows, "<" * len(header))
