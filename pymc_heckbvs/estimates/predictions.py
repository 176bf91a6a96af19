"""Predictions for rows, the population's mean, and draws of the unobserved outcomes."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from pymc_heckbvs.design import Design
from pymc_heckbvs.design.estimability import estimable_columns
from pymc_heckbvs.estimates.expectations import Expectations, Kind, require_natural_logarithm
from pymc_heckbvs.estimates.summaries import SUMMARIES, summarise, summary_table
from pymc_heckbvs.sampling.sample import Sample
from pymc_heckbvs.sampling.units import Basis, Parameters
from pymc_heckbvs.support.arrays import Floats, Mask

_CELLS = 8_000_000  # of the design matrices at a time


def matrices(design: Design, kind: Kind, table: pd.DataFrame, rows: Mask) -> list[Floats]:
    """Return each equation's own columns on these rows; none if the kind does not use it."""
    return [
        estimable_columns(equation, Basis.of(equation).names, table, rows)
        if kind.uses(name)
        else np.empty((int(rows.sum()), 0))
        for name, equation in design.equations.items()
    ]


def _in_parts(design: Design, kind: Kind, table: pd.DataFrame) -> Iterator[list[Floats]]:
    step = _CELLS // sum(len(equation.coding.names) for equation in design.equations.values())
    for start in range(0, len(table), step):
        rows = np.zeros(len(table), dtype=bool)
        rows[start : start + step] = True
        yield matrices(design, kind, table, rows)


def predict(
    sample: Sample, table: pd.DataFrame, kind: Kind, level: float, cores: int | None
) -> pd.DataFrame:
    expectations, summaries = Expectations(kind, sample.parameters, cores), []
    for part in _in_parts(sample.design, kind, table):
        summaries.append(
            expectations.stack(lambda rows, values: summarise(values[0], level), *part)
        )
    return pd.DataFrame(np.vstack(summaries), table.index, SUMMARIES)


def corrected_means(
    design: Design,
    parameters: Parameters,
    natural_scale: bool,
    noise: Floats,
    cores: int | None,
) -> Floats:
    """Draw the population's mean outcome, allowing for the rows being a sample of it."""
    kind, n = Kind.checked(design, "unconditional", natural_scale), design.n_rows
    if natural_scale or design.family.is_binary:
        mean, variance = _moments_by_row(design, kind, parameters, cores)
    else:
        mean, variance = _linear_moments(design, kind, parameters.beta)
    return mean + np.sqrt(np.maximum(variance, 0) / n) * noise


def _moments_by_row(
    design: Design, kind: Kind, parameters: Parameters, cores: int | None
) -> tuple[Floats, Floats]:
    """Return each draw's mean and variance of the predictions over the rows."""

    def add_up(rows: slice, values: Floats) -> Floats:
        return np.array([values[0].sum(axis=0), np.einsum("ij,ij->j", values[0], values[0])])

    expectations = Expectations(kind, parameters, cores)
    sums = [expectations.total(add_up, *part) for part in _in_parts(design, kind, design.table)]
    mean, mean_square = np.sum(sums, axis=0) / design.n_rows
    return mean, mean_square - mean**2


def _linear_moments(design: Design, kind: Kind, beta: Floats) -> tuple[Floats, Floats]:
    """Those of xᵀβ follow from the columns' own, without a pass over the rows for each draw."""
    origin, total, products = np.zeros(0), np.zeros(beta.shape[1]), np.zeros((beta.shape[1],) * 2)
    for x, *_ in _in_parts(design, kind, design.table):
        origin = origin if len(origin) else x.mean(axis=0)  # near the mean, against rounding
        total, products = total + (x - origin).sum(axis=0), products + (x - origin).T @ (x - origin)
    shift = total / design.n_rows
    covariance = products / design.n_rows - np.outer(shift, shift)
    return beta @ (origin + shift), (beta @ covariance * beta).sum(axis=1)


def population_mean(
    sample: Sample, natural_scale: bool, level: float, rng: np.random.Generator, cores: int | None
) -> pd.DataFrame:
    design = sample.filled
    noise = rng.standard_normal(len(sample.models))
    draws = corrected_means(design, sample.parameters, natural_scale, noise, cores)
    y = np.exp(design.y) if natural_scale else design.y
    se = y.std(ddof=1) / math.sqrt(len(y))
    margin = se * special.stdtrit(len(y) - 1, (1 + level) / 2)
    table = summary_table(draws[None], pd.Index(["corrected"]), level)
    table.loc["naive"] = y.mean(), se, y.mean() - margin, y.mean() + margin
    return table


def impute(
    sample: Sample, count: int, natural_scale: bool, rng: np.random.Generator
) -> pd.DataFrame:
    design = sample.design
    if natural_scale and design.family.is_binary:
        design.family.require("natural_scale")
    if natural_scale:  # a single draw of exp(y) needs no mean, so any continuous family will do
        require_natural_logarithm(design)
    kind = Kind.checked(design, "unselected", False)
    x, w = matrices(design, kind, design.table, ~design.selected)
    beta, alpha, sigma, rho, shapes = (draws[:count] for draws in sample.parameters)
    drawn = x @ beta.T + sigma * design.family.draw_errors(w @ alpha.T, rho, shapes, False, rng)
    completed = np.repeat(design.y_by_row[:, None], count, axis=1)
    completed[~design.selected] = design.family.observed(drawn)
    columns = pd.RangeIndex(1, count + 1, name="imputation")
    return pd.DataFrame(
        np.exp(completed) if natural_scale else completed, design.table.index, columns
    )
