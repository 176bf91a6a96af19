"""A linear model's marginal likelihood, in the form that a search asks for."""

import math

import numpy as np

from pymc_heckbvs.compiled.lanes import WIDTH
from pymc_heckbvs.engines.linear.mom_factors import NormalPart, as_stratum, tilt
from pymc_heckbvs.engines.linear.regression import log_bayes_factors
from pymc_heckbvs.engines.linear.sums import Regression
from pymc_heckbvs.evidence.importance.correction import Correction, correction_by
from pymc_heckbvs.evidence.protocol import Evidence
from pymc_heckbvs.evidence.surrogate import Surrogate, anchored
from pymc_heckbvs.support.arrays import Floats, Mask


class LinearEvidence(Evidence):
    """With several completed data sets as `sums`, it averages their Bayes factors."""

    def __init__(self, regression: Regression, log_null: float, sums: Floats | None = None) -> None:
        self.regression, self.log_null = regression, log_null
        self.sums = regression.sums[None] if sums is None else sums

    def quick_log_marginal(self, model: Mask) -> float:
        prior = self.regression.prior
        if prior.is_singular(model):
            return -math.inf
        by_imputation = log_bayes_factors(self.regression, self.sums, model[None].copy())[:, 0]
        value = self.log_null + float(np.logaddexp.reduce(by_imputation)) - math.log(len(self.sums))
        if not (self.regression.has_moment_factors and model.any()):
            return value
        return value + tilt(prior, self._normal_part(model)).log_mean

    def correction(self, model: Mask) -> Correction:
        if not (self.regression.has_moment_factors and model.any()):
            return Correction()  # all else is in closed form
        stratum = as_stratum(self.regression.prior, self._normal_part(model))
        return correction_by(lambda count: [stratum])

    def surrogate_around(self, model: Mask) -> Surrogate | None:
        """The lanes are values of τ. Given τ and G, the log posterior is exactly quadratic."""
        log_marginal, prior = self.quick_log_marginal(model), self.regression.prior
        if not math.isfinite(log_marginal):
            return None
        best = log_bayes_factors(self.regression, self.sums, model[None].copy()).argmax()
        sums, part = self.sums[best, 0], self._normal_part(model, int(best))
        nodes, weights = np.polynomial.hermite_e.hermegauss(WIDTH)
        taus = np.sqrt(part.shape / part.rate) * np.exp(nodes / (2 * math.sqrt(part.shape)))
        curvature = sums[:-1, :-1] + prior.precision
        expansions = [np.vstack([curvature, tau * sums[-1, :-1]]) for tau in taus]
        return anchored(prior, model, expansions, log_marginal + np.log(weights / weights.sum()))

    def _normal_part(self, model: Mask, imputation: int = 0) -> NormalPart:
        regression = self.regression._replace(sums=self.sums[imputation])
        spread = regression.g * (regression.degrees if regression.mixing else 1)
        return NormalPart.of(regression, model, spread)
