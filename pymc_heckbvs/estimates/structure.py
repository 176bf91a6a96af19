"""What the probable models say about terms together: exclusion restrictions, substitutes, size."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pymc_heckbvs.design import Design, Equation
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import InputError

_UNCERTAIN = 0.02  # a term nearer than this to certainty cannot substitute for much
_FEW_MODELS = 50
_OPPOSED = -0.15  # correlation of inclusion, well beyond the chains' noise


@dataclass(frozen=True, repr=False)
class ExclusionRestrictions:
    """Probabilities that selection depends on a variable on which the outcome does not.

    `by_term` has that for each selection term, and `at_least_one` for any.
    """

    by_term: pd.Series[float]
    at_least_one: float
    errors: str = "normal"

    def __repr__(self) -> str:
        text = (
            "The probability that some variable drives selection but not the outcome (an "
            f"exclusion restriction) is {self.at_least_one:.2f}."
        )
        likely = self.by_term[self.by_term >= 0.1].sort_values(ascending=False).head(8)
        if len(likely):
            text += f" Candidates: {', '.join(f'{t} ({p:.2f})' for t, p in likely.items())}."
        if self.at_least_one < 0.5:
            text += (
                f" Without one, the correction for selection rests on {self.errors} errors alone."
            )
        return text


def exclusion_restrictions(design: Design, models: Mask, weights: Floats) -> ExclusionRestrictions:
    """A selection term counts if it uses a variable that no outcome term of the model uses."""
    variables = pd.Index(design.selection.coding.fitted.columns)

    def uses(equation: Equation) -> Floats:
        rows = [variables.isin(term.variables) for term in equation.terms]
        return np.reshape(rows, (len(rows), len(variables))).astype(float)

    outcome, selection = np.hsplit(models, [len(design.outcome.terms)])
    is_absent = outcome @ uses(design.outcome) == 0
    excluded = selection & (is_absent @ uses(design.selection).T > 0)
    terms = pd.Index([term.name for term in design.selection.terms], name="term")
    by_term = pd.Series((weights @ excluded).clip(0, 1), terms, name="probability")
    at_least_one = min(float(weights @ excluded.any(axis=1)), 1.0)
    return ExclusionRestrictions(by_term, at_least_one, design.family.errors_are)


def require_enough_rows(design: Design, models: Mask, weights: Floats) -> None:
    """Thousands of nearly saturated Heckman models would each need NUTS, to say next to nothing."""
    if not design.has_selection or len(models) < _FEW_MODELS:
        return
    widths = np.array([len(term.values) for term in design.terms])
    share = weights[np.einsum("mj,j->m", models, widths) > 0.8 * design.n_rows].sum()
    if share > 0.1:
        raise InputError(
            f"Models with {share:.0%} of the probability have about as many coefficients as the "
            f"{design.n_rows:,} rows, so averaged estimates would mean little. Estimate "
            "median_model, or search again with max_terms."
        )


def substitutes(design: Design, models: Mask, weights: Floats) -> pd.DataFrame:
    share = weights @ models
    terms = np.flatnonzero(np.minimum(share, 1 - share) > _UNCERTAIN)
    share, both = share[terms], (models[:, terms].T * weights) @ models[:, terms]
    sd = np.sqrt(share * (1 - share))
    correlation = (both - np.outer(share, share)) / np.outer(sd, sd)
    rows = []
    for i, j in np.argwhere(np.triu(correlation < _OPPOSED)):
        one, other = design.terms[terms[i]], design.terms[terms[j]]
        if one.equation == other.equation:
            either = min(share[i] + share[j] - both[i, j], 1.0)
            rows.append((one.equation, one.name, other.name, correlation[i, j], both[i, j], either))
    columns = ["equation", "term", "other", "correlation", "both", "at_least_one"]
    return pd.DataFrame(rows, columns=columns).sort_values("correlation", ignore_index=True)
