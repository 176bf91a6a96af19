"""A search's findings in words and small tables."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pymc_heckbvs.design import Design
from pymc_heckbvs.engines.selection import SelectionEngine
from pymc_heckbvs.estimates.rho_shape import describe_rho
from pymc_heckbvs.estimates.searched import Search
from pymc_heckbvs.output.description import describe
from pymc_heckbvs.search import Diagnostics
from pymc_heckbvs.support.arrays import Mask
from pymc_heckbvs.support.display import Summary, Table

_MOST_TERMS_SHOWN = 60
_MODELS_FOR_RHO = 6
_SAFELY_EXCLUDED = 0.9
_KINDS_OF_CHAIN = {"plain scan": "plain Gibbs", "joint chain": "joint"}
_MARGINALS = {
    "integrated": "integrated over all modes",
    "laplace": "Laplace's method at a single mode",
}


def summarise(search: Search, facts: Mapping[str, str], notes: Sequence[str]) -> Summary:
    tables = [_inclusion_table(search), *[model_table(search)] * search.has_probabilities]
    return Summary(search.warnings, facts, tables, notes)


def facts_of(search: Search) -> dict[str, str]:
    return describe(search.engine) | search_facts(search)


def search_facts(search: Search) -> dict[str, str]:
    facts = {}
    if search.design.has_selection and search.marginal in _MARGINALS:
        facts["Marginal likelihood"] = _MARGINALS[search.marginal]
    if len((pairing := search.engine.space.pairing).pairs) and search.marginal:
        facts["Pairing"] = _describe_pairing(pairing.mean_tied(*search.weighted))
    if (effective := search.diagnostics.effective_imputations) is not None:
        facts["Imputations"] = f"Bayes factors averaged over an effective {effective:,.1f}"
    return facts | {"Search": _describe_search(search.diagnostics)}


def _describe_pairing(tied: float) -> str:
    finding = (
        "a term tends to act in both equations or in neither"
        if tied > 0.25
        else "a term tends to act in one equation only"
        if tied < -0.25
        else "the data show little tie between the two equations' terms"
    )
    return f"{finding}; on a scale from -1 (never in both) to 1, the tie is about {tied:z.2f}"


def remarks_on(search: Search) -> list[str]:
    """Say what a reader of the inclusion probabilities alone would miss."""
    if not isinstance(search.engine, SelectionEngine):
        return []
    (models, weights), z, masses = search.weighted, [np.zeros(1)], [np.full(1, 1e-300)]
    evidence = search.engine.typical_evidence(models[0])
    affordable = int(np.clip(200_000 // search.design.n_rows, 1, _MODELS_FOR_RHO))
    for k in range(min(len(models), affordable)):
        posterior = evidence.posterior_of_z(models[k])
        if math.isfinite(posterior.log_marginal):
            z.append(posterior.z)
            masses.append(weights[k] * np.exp(posterior.log_mass - posterior.log_marginal))
    remarks = [describe_rho(np.concatenate(z), np.concatenate(masses))]
    restrictions = search.exclusion_restrictions()
    if search.has_probabilities and restrictions.at_least_one < _SAFELY_EXCLUDED:
        remarks.append(repr(restrictions))
    return [remark for remark in remarks if remark]


def _describe_search(diagnostics: Diagnostics) -> str:
    if diagnostics.method == "enumeration":
        return f"enumeration of {diagnostics.models_scored:,} models"
    return (
        f"{diagnostics.status}; {diagnostics.chains} "
        f"{_KINDS_OF_CHAIN.get(diagnostics.method, 'Gibbs')} chains "
        f"of {diagnostics.sweeps:,} sweeps, seed {diagnostics.random_seed}; largest error "
        f"{diagnostics.largest_mcse:.4f}, largest R-hat {diagnostics.largest_rhat:.3f}"
    )


def _inclusion_table(search: Search) -> Table:
    """One row for each term, with the equations side by side."""
    inclusion = search.inclusion
    median, equations = search.design.names_in(search.median), search.design.equations
    is_exact = not search.diagnostics.chains and not inclusion["mcse"].any()
    cells, highest = {}, dict[str, float]()
    for (equation, term), pip, mcse in inclusion[["pip", "mcse"]].itertuples(name=None):
        error = "" if is_exact else f" ({mcse:.3f})"
        cells[equation, term] = f"{pip:.3f}{error}{' *' * (term in median[equation])}"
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
    title = title if search.has_probabilities else "The terms that are kept (1) and dropped (0)"
    return Table(title, ("term", *equations), rows, "<" * (1 + len(equations)))


def model_table(search: Search) -> Table:
    models, design, median = search.top_models(5), search.design, search.median
    places = {"probability": 3} | (
        {"log_marginal": 2} if models["log_marginal"].notna().all() else {}
    )
    rows = [
        (
            *(f"{model[name]:.{digits}f}" for name, digits in places.items()),
            changes(design, mask, median),
        )
        for model, mask in zip(models.to_dict("records"), search.findings.models, strict=False)
    ]
    header = [*(name.replace("_", " ") for name in places), "change from the median model"]
    return Table("Most probable models", header, rows, ">" * len(places) + "<")


def changes(design: Design, model: Mask, base: Mask) -> str:
    """Describe a model by how it differs from `base`."""
    parts, added, removed = [], design.names_in(model & ~base), design.names_in(base & ~model)
    for equation in design.equations:
        marked = [f"+{term}" for term in added[equation]] + [f"-{t}" for t in removed[equation]]
        parts += [f"{equation} {' '.join(marked)}"] if marked else []
    return "; ".join(parts) or "none"
