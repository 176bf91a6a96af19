"""A result as one HTML page, for a reader who has no Python."""

import base64
import html
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from pymc_heckbvs.estimates.request import DRAWS
from pymc_heckbvs.estimates.searched import Search
from pymc_heckbvs.output.plots import Plots
from pymc_heckbvs.output.summary import model_table
from pymc_heckbvs.output.tables import as_text
from pymc_heckbvs.support.display import Table, html_table, to_precision
from pymc_heckbvs.support.errors import EstimateWarning, InputError, ScoringError, listed
from pymc_heckbvs.support.version import __version__

_MOST_ROWS, _MOST_NAMED = 60, 15
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
  max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc }
h4 { margin-bottom: .3rem } h4:empty { display: none }
img { max-width: 100%; height: auto; margin: .5rem 0 }
.table { overflow-x: auto; margin-bottom: 1rem }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .7rem; vertical-align: top; overflow-wrap: normal }
th { border-bottom: 1px solid #555 } tbody tr:nth-child(even) { background: #f4f4f4 }
li { margin-bottom: .4rem }
.warning { border-left: 4px solid #D55E00; background: #fff3ea; padding: .5rem 1rem }
@media print { img, tr { break-inside: avoid } h2, h4 { break-after: avoid } }
"""


def page(search: Search, facts: Mapping[str, str], remarks: Sequence[str]) -> str:
    """`facts` describe the model and the search, and `remarks` join the findings."""
    design = search.design
    title = html.escape(
        f"What drives {design.response}" + ", and who is observed" * design.has_selection
    )
    sections: dict[str, Callable[[Search], list[str]]] = {
        "Findings": partial(_findings, remarks),
        "The data": _data,
        "Which terms matter": _terms,
        "Coefficients": _coefficients,
        "Selection bias": _bias,
        "Does the model fit?": _fit,
        "The search": _search,
        "Specification": partial(_specification, facts),
    }
    if not design.has_selection:
        del sections["Selection bias"]
    body = [
        f'<p class="warning"><strong>Warning.</strong> {html.escape(w)}</p>'
        for w in search.warnings
    ]
    for heading, section in sections.items():
        content = _attempt(partial(_written, section, search), "This is left out.", _paragraph)
        body += [f"<h2>{heading}</h2>", content]
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<h1>{title}</h1>",
            *body,
            "</body>\n</html>\n",
        ]
    )


def _written(section: Callable[[Search], list[str]], search: Search) -> str:
    return "\n".join(section(search))


def _findings(remarks: Sequence[str], search: Search) -> list[str]:
    design, has_selection = search.design, search.design.has_selection
    allowance = (
        "Heckman model allows for those rows being unlike the others"
        if has_selection
        else "linear model is fitted to those rows"
    )
    basis = (
        "average over its possible sets of terms"
        if search.has_probabilities
        else "take the adaptive LASSO's terms as certain: a probability of 1 or 0 below only says "
        "whether a term was kept"
    )
    sentences = [
        f"The outcome is observed in {design.n_selected:,} of {design.n_rows:,} rows. "
        f"A {allowance}, and these findings {basis}.",
        _drivers(search, "outcome", "The outcome"),
        *(_on_selection(search) if has_selection else ()),
        *remarks,
        *(
            f"In the {pair.equation} equation, {pair.term} and {pair.other} stand in for "
            "each other: "
            f"the probability of at least one is {pair.at_least_one:.2f}, and of both "
            f"{pair.both:.2f}."
            for pair in search.substitutes().query("correlation < -0.3").head(3).itertuples()
        ),
        *search.preparation.notes,
    ]
    return ["<ul>", *(f"<li>{html.escape(sentence)}</li>" for sentence in sentences), "</ul>"]


def _on_selection(search: Search) -> list[str]:
    return [
        _drivers(search, "selection", "Being observed"),
        _attempt(lambda: repr(search.selection_bias()), "Selection bias cannot be estimated."),
        _attempt(lambda: _population_mean(search), "The population's mean cannot be estimated."),
        repr(search.exclusion_restrictions()),
    ]


def _drivers(search: Search, equation: str, subject: str) -> str:
    table = search.inclusion
    table = table[table.index.get_level_values("equation") == equation].droplevel("equation")
    forced = table["prior"] == 1
    pip = table["pip"][~forced].sort_values(ascending=False, kind="stable")
    if not search.has_probabilities:
        kept = table.index[table["pip"] == 1]
        return f"The {equation} equation keeps {_listed(kept) if len(kept) else 'no term'}."
    likely, sure = pip[(pip > 0.5) & (pip <= 0.95)], pip[pip > 0.95]
    sentences = []
    if len(sure):
        sentences.append(
            f"{subject} almost certainly (probability above 0.95) depends on {_listed(sure.index)}."
        )
    if len(likely):
        names = _listed(pd.Index([f"{term} ({p:.2f})" for term, p in likely.items()]))
        sentences.append(
            f"{'It' if len(sure) else subject} probably{' also' * bool(len(sure))} depends "
            f"on {names}."
        )
    if not sentences:
        sentences.append(f"{subject} has no candidate term with a probability above one half.")
    if forced.any():
        sentences.append(f"Kept in every model: {_listed(table.index[forced])}.")
    return " ".join(sentences)


def _listed(names: pd.Index) -> str:
    more = len(names) - _MOST_NAMED
    *first, last = [*names[:_MOST_NAMED], f"{more} more"] if more > 0 else names
    return f"{', '.join(first)} and {last}" if first else last


def _population_mean(search: Search) -> str:
    table = search.population_mean()
    corrected, sd = table.loc["corrected"], table.loc["corrected", "sd"]
    mean, lower, upper, naive = (
        to_precision(x, sd)
        for x in (*corrected[["mean", "lower", "upper"]], table.loc["naive", "mean"])
    )
    subject, noun = search.design.family.mean_is
    return (
        f"The {subject} is {naive} in the observed rows. Corrected for selection, the whole "
        f"population's {noun} is {mean} (95% interval {lower} to {upper})."
    )


def _data(search: Search) -> list[str]:
    preparation = search.preparation
    summary, rows = preparation.summary(), preparation.dropped["row"].tolist()
    facts = dict(summary.facts)
    if rows:
        facts["Dropped"] += f", at positions {listed(rows, 20)}"
    return [
        _table(Table("", (), list(facts.items()), "<<")),
        _paragraph(
            "Each term is standardised, so units and reference levels do not affect its "
            "probability."
            + " The outcome equation is coded from the selected rows, and the selection equation "
            "from all." * search.design.has_selection
        ),
        *map(_table, summary.tables),
        *map(_paragraph, summary.notes or ["No term is constant or collinear, or separates."]),
    ]


def _terms(search: Search) -> list[str]:
    return [
        _paragraph(
            "A term's inclusion probability (pip) is the posterior probability that it belongs in "
            "the equation. The median model has the terms above one half."
        ),
        _figure(Plots(search).inclusion(), "Inclusion probabilities"),
        _figure(Plots(search).models(), "The terms of the most probable models"),
        _table(model_table(search)),
        _figure(Plots(search).size(), "The number of terms in each equation"),
    ]


def _coefficients(search: Search) -> list[str]:
    table, has_selection = search.coefficients(), search.design.has_selection
    is_leading = table["pip"].rank(ascending=False, method="first") <= _MOST_ROWS
    shown = table[is_leading | (table["pip"] >= 0.1)]
    left_out = len(table) - len(shown)
    hidden = f"; {left_out:,} with pip below 0.1 are left out" if left_out else ""

    def effects() -> str:
        with warnings.catch_warnings(action="ignore", category=EstimateWarning):  # the notes say it
            everything = search.marginal_effects()
        clearest = (everything["mean"] / everything["sd"]).abs().fillna(0)
        kept = everything[clearest.rank(ascending=False, method="first") <= _MOST_ROWS]
        title = "Average effects on an observed row's outcome"
        title += ", through both equations" * has_selection
        title += f"; the {len(kept)} clearest" * (len(kept) < len(everything))
        return _table(as_text(kept, title=title))

    return [
        _paragraph(
            "These are averaged over models, with a coefficient counted as zero where its term is "
            f"out. {search.design.family.describe_units(has_selection)}"
        ),
        _figure(Plots(search).coefficients(), "Coefficients with 95% intervals"),
        _table(as_text(shown, title=f"Posterior means and 95% intervals{hidden}")),
        _attempt(effects, "Marginal effects cannot be computed.", _paragraph),
    ]


def _bias(search: Search) -> list[str]:
    return [
        _paragraph(
            "If rho is zero, the observed rows are as good as random given the covariates. "
            "If it is positive, rows with unexpectedly high outcomes are likelier to be observed."
        ),
        _figure(Plots(search).rho(), "The posterior of rho"),
        _paragraph(
            "The data often say little about rho. These are the median model's estimates "
            "if it were known."
        ),
        _attempt(
            lambda: _figure(Plots(search).rho_curve(), "Estimates against a fixed rho"),
            "They cannot be computed.",
            _paragraph,
        ),
    ]


def _fit(search: Search) -> list[str]:
    design = search.design
    look = (
        "most bars reach the line"
        if design.family.is_binary
        else "the points on the left stay near the band, and most bars in the rest reach the line"
    )
    errors = design.family.errors_are
    return [
        _paragraph(
            f"If the model fits, {look}."
            + f" The correction for selection leans on {errors} errors." * design.has_selection
        ),
        _figure(Plots(search).residuals(), "Residual checks"),
    ]


def _search(search: Search) -> list[str]:
    diagnostics = search.diagnostics
    facts = {
        "Method": diagnostics.method,
        "Status": diagnostics.status,
        "Largest Monte Carlo error": f"{diagnostics.largest_mcse:.4f} (target "
        f"{diagnostics.tolerance:g})",
        "Largest R-hat": f"{diagnostics.largest_rhat:.3f}",
        "Models scored": f"{diagnostics.models_scored:,}, of which {diagnostics.models_singular:,} "
        f"were singular and {diagnostics.models_failed:,} failed",
    }
    parts = [_table(Table("", (), list(facts.items()), "<<"))]
    if diagnostics.sweeps:
        hint = "lines of one colour come from different chains, and should end close together"
        parts.append(_paragraph(f"In the lower panel, {hint}."))
        parts.append(_figure(Plots(search).convergence(), "Convergence of the chains"))
    return parts


def _specification(facts: Mapping[str, str], search: Search) -> list[str]:
    has_selection = search.design.has_selection
    others = "N(0, 1) on log(1/sigma) and atanh(rho)" if has_selection else "1/sigma"
    others = others if search.design.family.has_scale else "N(0, 1) on atanh(rho)"
    is_legacy = search.design.reading.is_legacy
    weak = "N(0, 100) on standardised coefficients" if is_legacy else "a g-prior with g = 100"
    own = search.priors_named("weak").coefficients
    if wide := [term.name for term in search.design.terms if own.for_term(len(term.values))]:
        weak += f" (but random effects for {', '.join(dict.fromkeys(wide))})"
    facts = {**facts} | {
        "Estimates": f"{DRAWS:,} draws. The search weighs the models; within each, the priors are "
        f"{weak} and {others}.",
        "Seed": str(search.diagnostics.random_seed),
        "Software": f"pymc_heckbvs {search.version}"
        + f" (search) and {__version__}" * (search.version != __version__),
        "Method": "Iqbal, Ogundimu and Rubio (2025), doi:10.1214/25-BA1567"
        if has_selection
        else "García-Donato et al. (2025), doi:10.1214/25-BA1531",
    }
    return [_table(Table("", (), list(facts.items()), "<<"))]


def _attempt(part: Callable[[], str], excuse: str, wrap: Callable[[str], str] = str) -> str:
    """Say why a part is missing, instead of losing the whole page."""
    try:
        return part()
    except (InputError, ScoringError) as error:
        return wrap(f"{excuse} {error}")


def _paragraph(text: str) -> str:
    return f"<p>{html.escape(text)}</p>"


def _table(table: Table) -> str:
    return f'<div class="table">{html_table(table)}</div>'


def _figure(figure: Figure, description: str) -> str:
    image = io.BytesIO()
    try:
        figure.savefig(image, format="png", dpi=140)
    finally:
        plt.close(figure)
    encoded, width = base64.b64encode(image.getvalue()).decode(), round(96 * figure.get_figwidth())
    return f'<img alt="{description}" width="{width}" src="data:image/png;base64,{encoded}">'
