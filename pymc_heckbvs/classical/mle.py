"""The maximum-likelihood fit, with its standard errors and the test of ρ = 0."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pymc_heckbvs.classical.fit import ClassicalFit, RhoTest
from pymc_heckbvs.classical.least_squares import naive_least_squares, summed_products
from pymc_heckbvs.classical.likelihood import Likelihood, Peak
from pymc_heckbvs.design import Design
from pymc_heckbvs.design.table import require_complete
from pymc_heckbvs.posterior.by_row import row_scores
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.sampling.units import Basis, Parameters
from pymc_heckbvs.support.arrays import Floats, Indices
from pymc_heckbvs.support.errors import InputError, SearchWarning, no_such_column, require_count

_FAR_SHAPE = 7.0
_STEP = 1e-5  # of central differences, on the standardised scale


def maximum_likelihood(
    design: Design, problem: Problem, robust: bool, cluster: Any, maximum: int, level: float
) -> ClassicalFit:
    require_count("maximum", maximum, least=0)
    groups = _groups(design, cluster) if cluster is not None else None
    likelihood = Likelihood(design, problem)
    peaks = likelihood.maxima()
    if maximum >= len(peaks):
        raise InputError(f"maximum counts from 0, and the likelihood has only {len(peaks)}.")
    peak, doubts = peaks[maximum], []
    if peak.is_at_bound:
        covariance = np.full_like(peak.curvature, np.nan)
        doubts.append(
            f"The likelihood rises all the way to rho = {np.sign(peak.z):+.0f}, so there are no "
            "standard errors. Use coefficients(), or choose another of the maxima."
        )
        warnings.warn(doubts[0], SearchWarning, stacklevel=3)
    else:
        covariance = np.linalg.inv(peak.curvature)
    for shape, k in zip(design.family.shapes, problem.places.shapes, strict=True):
        if abs(peak.point[k]) <= _FAR_SHAPE:
            continue
        limit = shape.limits[int(peak.point[k] > 0)]
        doubts.append(
            f"The likelihood rises all the way to {shape.name} = {limit}, so the standard errors "
            f"take {shape.name} as known."
        )
        warnings.warn(doubts[-1], SearchWarning, stacklevel=3)
        covariance -= np.outer(covariance[k], covariance[k]) / covariance[k, k]
        covariance[k] = covariance[:, k] = 0.0

    ratio = max(2 * (peak.log_likelihood - likelihood.independent.log_likelihood), 0.0)
    tests, errors = [RhoTest.of("Likelihood-ratio", ratio)], "observed information"
    if robust or groups is not None:
        scores = row_scores(design, problem, peak.point)
        covariance = covariance @ summed_products(scores, groups) @ covariance
        tests.append(RhoTest.of("Wald", peak.z**2 / covariance[-1, -1]))
        errors = "robust" if groups is None else f"robust, in {groups.max() + 1:,} clusters"

    def in_user_units(points: Floats) -> Floats:
        return Parameters.of(design, points).flat(design)

    if design.family.is_binary:
        naive = _naive_probit(design, likelihood.independent, in_user_units)
    else:
        naive = naive_least_squares(design, robust, groups)
    jacobian = _differences(in_user_units, peak.point)
    return ClassicalFit(
        method="maximum likelihood",
        _design=design,
        _estimates=in_user_units(peak.point[None])[0],
        _covariance=jacobian.T @ covariance @ jacobian,
        _naive=naive,
        level=level,
        standard_errors=errors,
        tests=tuple(tests),
        log_likelihood=peak.log_likelihood,
        maxima=_maxima(design, peaks),
        warnings=tuple(doubts),
    )


def _maxima(design: Design, peaks: list[Peak]) -> pd.DataFrame:
    rows = [
        (p.log_likelihood, np.tanh(p.z), float(Parameters.of(design, p.point).sigma), p.is_at_bound)
        for p in peaks
    ]
    columns = ["log_likelihood", "rho", "sigma", "at_bound"]
    return pd.DataFrame(rows, columns=columns).rename_axis("maximum")


def _naive_probit(design: Design, fit: Peak, in_user_units: Callable[[Floats], Floats]) -> Floats:
    """At ρ = 0 the outcome equation is the probit that ignores selection."""
    count = len(Basis.of(design.outcome).names)
    jacobian = _differences(in_user_units, fit.point)[:-1, :count]
    covariance = jacobian.T @ np.linalg.solve(fit.curvature[:-1, :-1], jacobian)
    return np.array([in_user_units(fit.point[None])[0, :count], np.sqrt(np.diag(covariance))])


def _differences(function: Callable[[Floats], Floats], point: Floats) -> Floats:
    """Return the derivatives of a function of points, in one row for each coordinate."""
    steps = _STEP * np.eye(len(point))
    return (function(point + steps) - function(point - steps)) / (2 * _STEP)


def _groups(design: Design, cluster: Any) -> Indices:
    if isinstance(cluster, str):
        if cluster not in design.source:
            raise no_such_column(cluster, design.source.columns)
        cluster = design.source[cluster]
    elif isinstance(cluster, pd.Series) and not cluster.index.equals(design.source.index):
        raise InputError(
            "cluster has another index than the data. Pass an array, in the rows' order."
        )
    if np.shape(cluster) != design.kept.shape:
        raise InputError(
            f"cluster must be a column's name or {len(design.kept):,} labels, one a row."
        )
    labels = pd.Series(cluster, name=getattr(cluster, "name", None) or "cluster")[design.kept]
    require_complete(labels, design.kept, "cluster label")
    groups = pd.factorize(labels)[0]
    if len(np.unique(groups[design.selected])) < 2:
        raise InputError("Clustered standard errors need selected rows in at least two clusters.")
    return np.asarray(groups)
