"""Is there selection bias, and what would the estimates be at a known ρ?"""

import contextlib
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pymc_heckbvs.design import Design
from pymc_heckbvs.estimates.coefficients import parameter_table
from pymc_heckbvs.estimates.predictions import corrected_means
from pymc_heckbvs.estimates.request import Request
from pymc_heckbvs.estimates.rho_shape import NEAR_ONE, describe_rho
from pymc_heckbvs.estimates.summaries import in_order, summarise
from pymc_heckbvs.posterior.density import density_of
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.sampling.guide import guide
from pymc_heckbvs.sampling.sample import Sample
from pymc_heckbvs.sampling.units import Parameters
from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.errors import InputError, ScoringError

FIXED_RHOS = tuple(k / 10 for k in range(-9, 10))
# Kass and Raftery (1995), by the Bayes factor at which each begins.
_STRENGTHS = ((150, "very strong"), (20, "strong"), (3, "positive"))


@dataclass(frozen=True, repr=False)
class SelectionBias:
    """The posterior of ρ, and the Bayes factor for ρ ≠ 0 against ρ = 0."""

    mean: float
    sd: float
    lower: float
    upper: float
    level: float
    probability_positive: float
    probability_near_one: float  # that |ρ| is above 0.95
    log_bayes_factor: float
    remark: str  # if the posterior piles up near ±1 or has several modes

    @classmethod
    def of(cls, sample: Sample, level: float) -> SelectionBias:
        rho = sample.parameters.rho
        mean, sd, lower, upper = summarise(rho[None].copy(), level)[0].tolist()
        positive, near_one = float((rho > 0).mean()), float((np.abs(rho) > NEAR_ONE).mean())
        remark = describe_rho(np.arctanh(rho.clip(-1 + 1e-9, 1 - 1e-9)), np.ones(len(rho)))
        return cls(
            mean, sd, lower, upper, level, positive, near_one, sample.log_bayes_factor, remark
        )

    @property
    def bayes_factor(self) -> float:
        return math.exp(self.log_bayes_factor) if self.log_bayes_factor < 700 else math.inf

    def __repr__(self) -> str:
        size = abs(self.log_bayes_factor)
        strength = next((word for least, word in _STRENGTHS if size >= math.log(least)), None)
        side = "for" if self.log_bayes_factor > 0 else "against"
        odds = f"{math.exp(size):,.{int(size < 2.3)}f}" if size < math.log(1000) else "over 1,000"
        finding = (
            f"There is {strength} evidence {side} selection bias (Bayes factor {odds})."
            if strength
            else f"The data say little about selection bias (Bayes factor {odds} {side} it)."
        )
        digits = 3 if self.sd < 0.03 else 2
        text = (
            f"{finding} The errors' correlation rho is {self.mean:.{digits}f} "
            f"({100 * self.level:g}% interval {self.lower:.{digits}f} to {self.upper:.{digits}f})."
        )
        return f"{text} {self.remark}".rstrip()


def _draws_at(
    design: Design, problem: Problem, rho: ArrayLike, count: int, rng: np.random.Generator
) -> dict[float, Parameters]:
    """Draw from the matched normal posterior at each ρ, with the same noise for a smooth curve."""
    values = np.unique(np.asarray(rho, dtype=float))
    if len(values) == 0 or not (np.abs(values) <= 0.9999).all():
        raise InputError("rho must be one or more numbers between -0.9999 and 0.9999.")
    model = np.ones(len(design.terms), dtype=bool)
    expansions = guide(problem, model, model, exactly_at=np.arctanh(values))
    transport, _ = expansions.transport(density_of(problem, model))
    noise = rng.standard_normal((count // 2, problem.places.z))
    draws = {}
    for value, z in zip(values.tolist(), np.arctanh(values), strict=True):
        if z not in transport.z:
            raise ScoringError(f"The posterior at rho = {value:g} could not be computed.")
        k = np.searchsorted(transport.z, z)
        points: Floats = transport.mean[k] + np.vstack([noise, -noise]) @ transport.root[k].T
        draws[value] = Parameters.of(design, np.column_stack([points, np.full(len(points), z)]))
    return draws


def rho_curve(
    design: Design, problem: Problem, rho: ArrayLike, level: float, request: Request
) -> pd.DataFrame:
    tables, draws = {}, _draws_at(design, problem, rho, request.draws, request.stream(0))
    for value, parameters in draws.items():
        table = parameter_table(design, parameters.flat(design), level)
        tables[value] = table.drop(("errors", "rho"))
    with contextlib.suppress(InputError):
        together = Parameters(*map(np.concatenate, zip(*draws.values(), strict=True)))
        noise = np.tile(request.stream(2).standard_normal(len(parameters.rho)), len(draws))
        means = corrected_means(design, together, False, noise, None).reshape(len(draws), -1)
        for table, summary in zip(tables.values(), summarise(means, level), strict=True):
            table.loc[("population", "mean"), :] = summary
    curve = pd.concat(tables, names=["rho"])
    return curve.set_axis(in_order(curve.index, curve.index.names))
