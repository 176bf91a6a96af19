"""A search's findings in words and small tables."""

import math
from typing import TYPE_CHECKING, cast

import numpy as np

from pymc_heckbvs.display import Summary, Table
from pymc_heckbvs.estimates.rho_shape import describe_rho
from pymc_heckbvs.search import Diagnostics

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from pymc_heckbvs.model import HeckmanBVS
    from pymc_heckbvs.result import SearchResult
    from pymc_heckbvs.submodel import Submodel

_MOST_TERMS_SHOWN = 60
_MODELS_FOR_RHO = 6
_SAFELY_EXCLUDED = 0.9
_BUDGETS = {
    "plain scan": "sweeps",
    "joint chain": "max_sweeps",
    "spike-and-slab": "sweeps or max_sweeps",
}
_KINDS_OF_CHAIN = {"plain scan": "plain Gibbs", "joint chain": "joint"}
_MARGINALS = {
    "integrated": "integrated over all modes",
    "laplace": "Laplace's method at a single mode",
}


def summarise(result: SearchResult) -> Summary:
    tables = [_inclusion_table(result), *[model_table(result)] * result._HAS_PROBABILITIES]
    return Summary(result.warnings, result._facts(), tables, result.notes)


def facts_of(result: SearchResult) -> dict[str, str]:
    facts = result._description()
    if result.model._design.has_selection and result.marginal in _MARGINALS:
        facts["Marginal likelihood"] = _MARGINALS[result.marginal]
    if len((pairing := result.model._space.pairing).pairs) and result.marginal:
        facts["Pairing"] = _describe_pairing(pairing.mean_tied(*result._weighted_models()))
    if (effective := result.diagnostics.effective_imputations) is not None:
        facts["Imputations"] = f"Bayes factors averaged over an effective {effective:,.1f}"
    return facts | {"Search": _describe_search(result.diagnostics)}


def _describe_pairing(tied: float) -> str:
    finding = (
        "a term tends to act in both equations or in neither"
        if tied > 0.25
        else "a term tends to act in one equation only"
        if tied < -0.25
        else "the data show little tie between the two equations' terms"
    )
    return f"{finding}; on a scale from -1 (never in both) to 1, the tie is about {tied:z.2f}"


def problems_of(diagnostics: Diagnostics) -> tuple[str, ...]:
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


def remarks_on(result: SearchResult) -> list[str]:
    """Say what a reader of the inclusion probabilities alone would miss."""
    if not result.model._design.has_selection:
        return []
    model, (models, weights) = cast("HeckmanBVS", result.model), result._weighted_models()
    evidence, z, masses = model._typical_evidence(models[0]), [np.zeros(1)], [np.full(1, 1e-300)]
    for k in range(min(len(models), int(np.clip(200_000 // model.n_rows, 1, _MODELS_FOR_RHO)))):
        posterior = evidence.posterior_of_z(models[k])
        if math.isfinite(posterior.log_marginal):
            z.append(posterior.z)
            masses.append(weights[k] * np.exp(posterior.log_mass - posterior.log_marginal))
    remarks = [describe_rho(np.concatenate(z), np.concatenate(masses))]
    restrictions = result.exclusion_restrictions()
    if result._HAS_PROBABILITIES and restrictions.at_least_one < _SAFELY_EXCLUDED:
        remarks.append(repr(restrictions))
    return [remark for remark in remarks if remark] + remarks_on_tails(result)


def remarks_on_tails(result: SearchResult) -> list[str]:
    """An interrupted search is not followed by another."""
    is_due = result.model._design.family.has_shape and result.diagnostics.status != "interrupted"
    return [repr(result._tails)] if is_due else []


def _describe_search(diagnostics: Diagnostics) -> str:
    if diagnostics.method == "enumeration":
        return f"enumeration of {diagnostics.models_scored:,} models"
    return (
        f"{diagnostics.status}; {diagnostics.chains} "
        f"{_KINDS_OF_CHAIN.get(diagnostics.method, 'Gibbs')} chains "
        f"of {diagnostics.sweeps:,} sweeps, seed {diagnostics.random_seed}; largest error "
        f"{diagnostics.largest_mcse:.4f}, largest R-hat {diagnostics.largest_rhat:.3f}"
    )


def _inclusion_table(result: SearchResult) -> Table:
    """One row for each term, with the equations side by side."""
    inclusion = result.inclusion
    median = result.median_model
    equations = result.model._design.equations
    is_exact = not result.diagnostics.chains and not inclusion["mcse"].any()
    cells, highest = {}, dict[str, float]()
    for (equation, term), pip, mcse in inclusion[["pip", "mcse"]].itertuples(name=None):
        error = "" if is_exact else f" ({mcse:.3f})"
        cells[equation, term] = f"{pip:.3f}{error}{' *' * (term in getattr(median, equation))}"
        highest[term] = max(pip, highest.get(term, 0.0))
    ranked = sorted(highest, key=highest.__getitem__, reverse=True)
    shown = set(ranked[:_MOST_TERMS_SHOWN]) | {term for term in ranked if highest[term] >= 0.1}
    rows = [
        (term, *(cells.get((equation, term), "-") for equation in equations))
        for term in highest
        if term in shown
    ]
    if hidden := len(highest) - len(shown):
        rows.append((f"{hidden:,} others", *["below 0.1"] * len(equations)))
    errors = "" if is_exact else " (Monte Carlo error)"
    title = f"Posterior inclusion probability{errors}; * marks the median model"
    title = title if result._HAS_PROBABILITIES else "The terms that are kept (1) and dropped (0)"
    return Table(title, ("term", *equations), rows, "<" * (1 + len(equations)))


def model_table(result: SearchResult) -> Table:
    models, median = result.top_models(5), result.median_model
    places = {"probability": 3} | (
        {"log_marginal": 2} if models["log_marginal"].notna().all() else {}
    )
    rows = [
        (*(f"{model[name]:.{digits}f}" for name, digits in places.items()), changes(model, median))
        for model in models.to_dict("records")
    ]
    header = [*(name.replace("_", " ") for name in places), "change from the median model"]
    return Table("Most probable models", header, rows, ">" * len(places) + "<")


def changes(terms: Mapping[str, Sequence[str]], base: Submodel) -> str:
    """Describe a model, given as each equation's terms, by how it differs from `base`."""
    parts = []
    for equation in base.model._design.equations:
        own, usual = terms[equation], getattr(base, equation)
        marked = [f"+{term}" for term in own if term not in usual] + [
            f"-{term}" for term in usual if term not in own
        ]
        parts += [f"{equation} {' '.join(marked)}"] if marked else []
    return "; ".join(parts) or "none"
