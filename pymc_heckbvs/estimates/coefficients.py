"""Tables of coefficients."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pymc_heckbvs.design import Design
from pymc_heckbvs.design.estimability import inestimable_coefficients
from pymc_heckbvs.estimates.summaries import SUMMARIES, summarise, summary_table
from pymc_heckbvs.sampling.sample import Sample
from pymc_heckbvs.sampling.units import Basis
from pymc_heckbvs.support.arrays import Floats, Indices, Mask

_FEWEST_SHARE = 0.1  # of the draws that must have a term, or it gets draws of its own


def parameter_index(design: Design) -> pd.MultiIndex:
    """Label the entries of `Sample.flat`."""
    labels = [
        (equation, name)
        for equation, own in design.equations.items()
        for name in Basis.of(own).names
    ]
    labels += [("errors", name) for name in design.error_names]
    return pd.MultiIndex.from_tuples(labels, names=["equation", "term"])


def is_estimable(design: Design) -> Mask:
    """Mark the parameters that the data can tell apart from the others."""
    unknown = {name: inestimable_coefficients(one) for name, one in design.equations.items()}
    return np.array([name not in unknown.get(e, ()) for e, name in parameter_index(design)])


def parameter_table(design: Design, draws: Floats, level: float) -> pd.DataFrame:
    """Summarise draws that are laid out as `Sample.flat`."""
    table = summary_table(draws.T, parameter_index(design), level)
    table[~is_estimable(design)] = np.nan
    return table


def owners(design: Design) -> Indices:
    """Return the term that each parameter belongs to; -1 if it is in every model."""
    position = {term.key: j for j, term in enumerate(design.terms)}
    return np.array(
        [
            position.get((e, design.equations[e].coding.term_of(name)), -1) if e != "errors" else -1
            for e, name in parameter_index(design)
        ]
    )


def averaged(sample: Sample, pip: Floats, level: float) -> pd.DataFrame:
    table = parameter_table(sample.design, sample.flat, level)
    return table.assign(pip=np.append(pip, 1.0)[owners(sample.design)])


def fewest_draws(sample: Sample) -> int:
    return round(_FEWEST_SHARE * len(sample.models))


def rare_terms(sample: Sample) -> list[int]:
    is_rare = sample.models.sum(axis=0) < fewest_draws(sample)
    return np.intersect1d(np.flatnonzero(is_rare), owners(sample.design)).tolist()


def given_inclusion(
    sample: Sample, pip: Floats, level: float, of_rare: Mapping[int, Sample | None]
) -> pd.DataFrame:
    """`of_rare` has draws from the models with each rare term, if there are any."""
    table, owner = averaged(sample, pip, level), owners(sample.design)
    for term in np.unique(owner[owner >= 0]):
        own = of_rare.get(term, sample)
        table.loc[owner == term, SUMMARIES] = np.nan
        if own is not None:
            draws = own.flat[np.ix_(own.models[:, term], owner == term)]
            table.loc[owner == term, SUMMARIES] = summarise(np.array(draws.T, order="C"), level)
    table.loc[~is_estimable(sample.design), SUMMARIES] = np.nan
    return table
