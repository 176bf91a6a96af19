"""Predictions for rows, the population's mean, and draws of the unobserved outcomes."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.design import Design
from pymc_heckbvs.estimates.expectations import Expectations, Kind
from pymc_heckbvs.estimates.sample import SUMMARIES, Sample, summarise, summary_table
from pymc_heckbvs.sampling.units import Basis, Parameters

_CELLS = 8_000_000  # of the design matrices at a time


def matrices(design: Design, kind: Kind, table: pd.DataFrame, rows: Mask) -> tuple[Floats, Floats]:
    """Return each equation's own columns on these rows; none if the kind does not use it."""
    x, w = (
        equation.coding.apply(Basis.of(equation).names, table, rows)
        if kind.uses(equation.coding.equation)
        else np.empty((int(rows.sum()), 0))
        for equation in (design.outcome, design.selection)
    )
    return x, w


def _in_parts(design: Design, kind: Kind, table: pd.DataFrame) -> Iterator[tuple[Floats, Floats]]:
    step = _CELLS // (len(design.outcome.coding.names) + len(design.selection.coding.names))
    for start in range(0, len(table), step):
        rows = np.zeros(len(table), dtype=bool)
        rows[start : start + step] = True
        yield matrices(design, kind, table, rows)


def predict(
    sample: Sample, table: pd.DataFrame, kind: Kind, level: float, cores: int | None
) -> pd.DataFrame:
    expectations, summaries = Expectations(kind, sample.parameters, cores), []
    for x, w in _in_parts(sample.design, kind, table):
        summaries.append(expectations.stack(lambda rows, values: summarise(values[0], level), x, w))
    return pd.DataFrame(np.vstack(summaries), table.index, SUMMARIES)


def corrected_means(
    design: Design,
    parameters: Parameters,
    natural_scale: bool,
    rng: np.random.Generator,
    cores: int | None,
) -> Floats:
    """Draw the population's mean outcome, allowing for the rows being a sample of it."""
    kind, n = Kind.checked(design, "unconditional", natural_scale), design.n_rows
    expectations, centre = (
        Expectations(kind, parameters, cores),
        0.0 if natural_scale else design.y_mean,
    )
    sums = np.zeros((2, len(parameters.rho)))

    def add_up(rows: slice, values: Floats) -> Floats:
        centred = values[0] - centre
        return np.array([centred.sum(axis=0), np.einsum("ij,ij->j", centred, centred)])

    for x, w in _in_parts(design, kind, design.table):
        sums += expectations.total(add_up, x, w)
    mean, mean_square = sums / n
    error = np.sqrt(np.maximum(mean_square - mean**2, 0) / n)
    return centre + mean + error * rng.standard_normal(len(mean))


def population_mean(
    sample: Sample, natural_scale: bool, level: float, rng: np.random.Generator, cores: int | None
) -> pd.DataFrame:
    design = sample.filled
    draws = corrected_means(design, sample.parameters, natural_scale, rng, cores)
    y = np.exp(design.y) if natural_scale else design.y
    se = y.std(ddof=1) / math.sqrt(len(y))
    margin = se * special.stdtrit(len(y) - 1, (1 + level) / 2)
    table = summary_table(draws[None], pd.Index(["corrected"]), level)
    table.loc["naive"] = y.mean(), se, y.mean() - margin, y.mean() + margin
    return table


def outcome_errors(index: Floats, rho: Floats, selected: bool, rng: np.random.Generator) -> Floats:
    """Draw standardised outcome errors, given whether rows with these indices are selected."""
    side = 1.0 if selected else -1.0
    log_uniform = -rng.standard_exponential(index.shape)
    selection_error = -side * special.ndtri_exp(log_uniform + special.log_ndtr(side * index))
    return rho * selection_error + np.sqrt(1 - rho**2) * rng.standard_normal(index.shape)


def impute(
    sample: Sample, count: int, natural_scale: bool, rng: np.random.Generator
) -> pd.DataFrame:
    design = sample.design
    kind = Kind.checked(design, "unselected", natural_scale)
    x, w = matrices(design, kind, design.table, ~design.selected)
    beta, alpha, sigma, rho = (draws[:count] for draws in sample.parameters)
    completed = np.repeat(design.y_by_row[:, None], count, axis=1)
    completed[~design.selected] = x @ beta.T + sigma * outcome_errors(w @ alpha.T, rho, False, rng)
    columns = pd.RangeIndex(1, count + 1, name="imputation")
    return pd.DataFrame(
        np.exp(completed) if natural_scale else completed, design.table.index, columns
    )
