"""A classical fit, with labels."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pymc_heckbvs.design import Design
from pymc_heckbvs.design.estimability import describe_gaps
from pymc_heckbvs.estimates.coefficients import is_estimable, parameter_index
from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.display import Summarised, Summary, Table, to_precision
from pymc_heckbvs.support.errors import require_between


class RhoTest(NamedTuple):
    """A test of ρ = 0, against chi-squared with one degree of freedom."""

    name: str
    statistic: float
    p_value: float

    @classmethod
    def of(cls, name: str, statistic: float) -> RhoTest:
        return cls(name, float(statistic), float(special.chdtrc(1, statistic)))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ClassicalFit(Summarised):
    """Estimates of β, α, and the family's σ, ρ, λ = ρσ and ν, in the user's units.

    Attributes
    ----------
    tests
        Of ρ = 0. Maximum likelihood has the likelihood-ratio test, and with robust errors
        also the Wald test, which is then the valid one. The two-step fit has a Wald test.
    log_likelihood, maxima
        For maximum likelihood: this fit's value, and every local maximum, highest first.
    """

    method: str
    standard_errors: str
    level: float
    tests: tuple[RhoTest, ...]
    warnings: tuple[str, ...]
    log_likelihood: float | None = None
    maxima: pd.DataFrame | None = None
    _design: Design
    _estimates: Floats
    _covariance: Floats
    _naive: Floats

    def __post_init__(self) -> None:
        require_between("level", self.level, high=1)

    @property
    def sigma(self) -> float:
        """1 for a binary outcome."""
        return self._errors.get("sigma", 1.0)

    @property
    def rho(self) -> float:
        return self._errors["rho"]

    @property
    def nu(self) -> float:
        """The degrees of freedom; infinite for normal errors."""
        return self._errors.get("nu", math.inf)

    @property
    def _errors(self) -> dict[str, float]:
        names = self._design.error_names
        return dict(zip(names, self._estimates[-len(names) :].tolist(), strict=True))

    @property
    def _naive_name(self) -> str:
        return "probit" if self._design.family.is_binary else "ols"

    @property
    def covariance(self) -> pd.DataFrame:
        index = parameter_index(self._design)
        return pd.DataFrame(self._covariance, index, index, copy=True)

    @property
    def table(self) -> pd.DataFrame:
        """Estimates, tests and intervals, beside the OLS or probit fit that ignores selection.

        The intervals of σ, ρ and ν are symmetric in log σ, atanh ρ and log ν.
        """
        estimate, se = self._estimates, np.sqrt(np.diag(self._covariance))
        se = np.where(se > 0, se, np.nan)
        margins = np.outer([-1, 1], se) * special.ndtri((1 + self.level) / 2)
        bounds, z = estimate + margins, estimate / se
        for j, (name, value) in enumerate(self._errors.items(), start=-len(self._errors)):
            if name == "rho" and math.isfinite(se[j]):
                bounds[:, j] = np.tanh(math.atanh(value) + margins[:, j] / (1 - value**2))
            elif name not in ("rho", "lambda"):
                bounds[:, j] = value * np.exp(np.minimum(margins[:, j] / value, 700))
            z[j] = z[j] if name == "lambda" else np.nan  # `tests` is the place for ρ
        naive = np.pad(
            self._naive, [(0, 0), (0, len(se) - self._naive.shape[1])], constant_values=np.nan
        )
        columns = [estimate, se, z, 2 * special.ndtr(-np.abs(z)), *bounds, *naive]
        names = ["estimate", "se", "z", "p_value", "lower", "upper"]
        names += [self._naive_name, f"{self._naive_name}_se"]
        cells = np.where(is_estimable(self._design)[:, None], np.column_stack(columns), np.nan)
        return pd.DataFrame(cells, parameter_index(self._design), names)

    def summary(self) -> Summary:
        """Return the fit as text that also displays as HTML in a notebook."""
        design = self._design
        facts = {
            "Heckman model": f"{self.method}, for {design.response}",
            **design.family.describe(),
            "Rows": f"{design.n_rows:,}, of which {design.n_selected:,} are selected",
            "Standard errors": self.standard_errors,
        }
        if self.log_likelihood is not None:
            facts["Log-likelihood"] = f"{self.log_likelihood:.3f}"
        for test in self.tests:
            facts[f"{test.name} test"] = (
                f"of rho = 0: chi-squared(1) = {test.statistic:.2f}, p = {test.p_value:.3g}"
            )
        tables = [self._estimates_table()]
        if self.maxima is not None and len(self.maxima) > 1:
            rows = [
                (str(k), f"{value:.3f}", f"{rho:.4f}{' (bound)' * at_bound}", f"{sigma:.5g}")
                for k, value, rho, sigma, at_bound in self.maxima.itertuples()
            ]
            tables.append(
                Table("Local maxima", ("maximum", "log-likelihood", "rho", "sigma"), rows, ">>>>")
            )
        return Summary(self.warnings, facts, tables, describe_gaps(design.equations.values()))

    def _estimates_table(self) -> Table:
        rows = [
            (
                *row.Index,
                *(to_precision(x, row.se, 3) for x in (row.estimate, row.se)),
                "" if math.isnan(row.p_value) else f"{row.p_value:.3f}",
                *(to_precision(x, row.se, 3) for x in (row.lower, row.upper)),
                *(to_precision(x, row[-1], 3) for x in row[-2:]),
            )
            for row in self.table.itertuples()
        ]
        naive = self._naive_name.replace("ols", "OLS")
        header = ("equation", "term", "estimate", "se", "p", "lower", "upper", naive, f"{naive} se")
        return Table(f"Estimates, with {100 * self.level:g}% intervals", header, rows, "<<>>>>>>>")
