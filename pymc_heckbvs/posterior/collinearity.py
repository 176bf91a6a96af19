"""Name the terms that make models singular."""

from collections.abc import Sequence

import numpy as np

from pymc_heckbvs.design.names import TermKey
from pymc_heckbvs.posterior.column_prior import COLLINEAR, ColumnPrior
from pymc_heckbvs.support.errors import listed

_ROWS = {"outcome": "the selected rows", "selection": "all rows"}


def describe_collinearity(
    prior: ColumnPrior, terms: Sequence[TermKey], has_selection: bool
) -> tuple[str, ...]:
    if not prior.has_collinear_columns:
        return ()
    notes = []
    for equation, rows in (_ROWS if has_selection else {"outcome": "these rows"}).items():
        own = np.array([j >= 0 and terms[j][0] == equation for j in prior.term])
        varies = np.diag(prior.mean_products) > 0
        for j in prior.term[own & ~varies]:
            notes.append(
                f"The {equation} term {terms[j][1]!r} adds nothing on {rows}, so it gets "
                "probability 0."
            )
        columns = np.flatnonzero(own & varies)
        values, vectors = np.linalg.eigh(prior.mean_products[np.ix_(columns, columns)])
        involved = np.unique(
            prior.term[columns[np.abs(vectors[:, values < COLLINEAR]).sum(axis=1) > 1e-4]]
        )
        if len(involved):
            names = listed([terms[j][1] for j in involved])
            notes.append(
                f"The {equation} terms {names} are collinear on {rows}; singular "
                "models get probability 0."
            )
    return tuple(notes)
