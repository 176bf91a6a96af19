"""The plain average of Bayes factors over imputations, of Castellanos et al. (2022).

Its imputations ignore the outcome, so a few of them tend to carry all the weight.
"""

import dataclasses
from collections.abc import Iterable

import numpy as np
from scipy.special import softmax

from pymc_heckbvs.design import Design
from pymc_heckbvs.design.equation import term_of_column
from pymc_heckbvs.design.table import Data, describe_rows
from pymc_heckbvs.engines.linear.evidence import LinearEvidence
from pymc_heckbvs.engines.linear.problem import columns_of, sums_of
from pymc_heckbvs.engines.linear.regression import log_bayes_factors
from pymc_heckbvs.search import ModelPosterior
from pymc_heckbvs.search.weighted import weighted_models
from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.errors import InputError

_MOST_MODELS = 2000
_FEWEST_EFFECTIVE = 20  # below which the weights cannot show their own error


def sums_of_imputations(design: Design, tables: Iterable[Data]) -> Floats:
    """Code completed tables that were made elsewhere."""
    names, rows = design.outcome.coding.names, np.ones(design.n_rows, dtype=bool)
    recipe, stand_ins = np.vstack([term.recipe for term in design.terms]), columns_of(design)
    by_term = [design.table[list(term.variables)].notna().all(axis=1) for term in design.terms]
    known = np.array(by_term)[term_of_column(design.terms)]
    sums = []
    for number, given in enumerate(tables, start=1):
        try:
            table = design.rows_to_predict(given)
            if len(table) != design.n_rows:
                raise InputError(f"It has {len(table):,} rows, and the data {design.n_rows:,}.")
            columns = recipe @ design.outcome.coding.apply(names, table, rows).T
            if (differs := (known & (np.abs(columns - stand_ins) > 1e-3)).any(axis=0)).any():
                raise InputError(f"It differs from the observed cells in {describe_rows(differs)}.")
        except InputError as error:
            raise InputError(f"Cannot use imputation {number}. {error}") from None
        sums.append(sums_of(design, columns))
    if len(sums) < 2:
        raise InputError(
            "imputations must be a number, or a list of at least two completed tables."
        )
    return np.array(sums)


def with_imputation_error(posterior: ModelPosterior, evidence: LinearEvidence) -> ModelPosterior:
    """The average is importance sampling, each imputation weighted by its marginal likelihood."""
    findings, diagnostics = posterior.findings, posterior.diagnostics
    models, weights = weighted_models(findings)
    models, weights = models[:_MOST_MODELS].copy(), weights[:_MOST_MODELS]
    joint = weights * softmax(log_bayes_factors(evidence.regression, evidence.sums, models), axis=0)
    shares = joint.sum(axis=1) / joint.sum()
    pips = joint @ models / np.maximum(joint.sum(axis=1, keepdims=True), 1e-300)
    effective = float(1 / (shares @ shares))
    variance = np.maximum(
        shares**2 @ (pips - shares @ pips) ** 2, pips[shares > 0].var(axis=0) / effective
    )
    mcse = np.sqrt(findings.mcse**2 + variance)
    is_precise = mcse.max(initial=0) <= diagnostics.tolerance and effective >= _FEWEST_EFFECTIVE
    diagnostics = dataclasses.replace(
        diagnostics,
        status="budget spent" if diagnostics.converged and not is_precise else diagnostics.status,
        largest_mcse=float(mcse.max(initial=0)),
        effective_imputations=effective,
    )
    return posterior._replace(findings=findings._replace(mcse=mcse), diagnostics=diagnostics)
