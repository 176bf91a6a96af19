"""Reasons not to rely on a search, in words."""

from pymc_heckbvs.search.posterior import Diagnostics

_BUDGETS = {
    "plain scan": "sweeps",
    "joint chain": "max_sweeps",
    "spike-and-slab": "sweeps or max_sweeps",
}


def shortfalls_of(diagnostics: Diagnostics) -> tuple[str, ...]:
    problems = []
    state = (
        f"the largest Monte Carlo error is {diagnostics.largest_mcse:.2g} (target "
        f"{diagnostics.tolerance:g}) and the largest R-hat {diagnostics.largest_rhat:.2f}"
    )
    if diagnostics.status == "interrupted":
        if diagnostics.largest_mcse == float("inf"):
            state = f"they compare only the {diagnostics.models_scored:,} models scored so far"
        problems.append(
            f"The search was interrupted, so these probabilities are provisional: {state}."
        )
    elif diagnostics.status == "budget spent" and diagnostics.effective_imputations:
        problems.append(
            f"The average of Bayes factors rests on an effective "
            f"{diagnostics.effective_imputations:,.1f} imputations, and its Monte Carlo error is "
            f"{diagnostics.largest_mcse:.2g} or more (target {diagnostics.tolerance:g}). Use the "
            "joint estimator, or many more imputations."
        )
    elif diagnostics.status == "budget spent":
        option = _BUDGETS.get(diagnostics.method, "max_sweeps or max_models")
        problems.append(
            f"The search has not converged after {diagnostics.sweeps:,} sweeps: {state}. "
            f"Raise {option}."
        )
    if diagnostics.models_failed:
        problems.append(
            f"{diagnostics.models_failed:,} of {diagnostics.models_scored:,} models could "
            "not be scored and were given probability 0. They are listed in failed_models."
        )
    if diagnostics.rough_share > 0.1:
        problems.append(
            f"For {diagnostics.rough_share:.0%} of the leading models, the posterior is so "
            "far from normal that the log marginal likelihood may be off by 1 or more. The usual "
            "cause is a very skewed outcome, which drives rho to ±1: try its logarithm."
        )
    return tuple(problems)
