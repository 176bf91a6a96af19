"""The importance sampler, and the check that it makes of a score."""

import numpy as np
import pytest
from conftest import build, xs
from scipy import stats

from pymc_heckbvs.evidence import IntegratedEvidence
from pymc_heckbvs.evidence.importance.correction import Stratum, correction_by
from pymc_heckbvs.evidence.importance.proposal import Proposal
from pymc_heckbvs.evidence.importance.weighted import WeightedDraws


def exponential_from_a_narrower_one(k, count):
    """The weights of Exp(1 − k) against Exp(1) are Pareto, with exactly this k."""
    rng = np.random.default_rng(0)

    def propose(size):
        x = rng.standard_exponential(size)
        return x[:, None], np.log(1 - k) + k * x

    return WeightedDraws(propose, count)


@pytest.mark.parametrize("k", [0.2, 0.5, 0.85])
def test_pareto_k_and_the_error_that_allows_for_it(k):
    drawn = exponential_from_a_narrower_one(k, 200_000)
    assert drawn.pareto_k == pytest.approx(k, abs=0.12)  # three of its standard errors
    assert (drawn.cautious_error > drawn.error) == (k > 0.7)
    assert abs(drawn.log_mean) < 3 * drawn.cautious_error


def test_resampled_draws_follow_the_target():
    drawn = exponential_from_a_narrower_one(0.3, 50_000)
    sample = drawn.resample(2000, np.random.default_rng(1)).ravel()
    assert stats.kstest(sample, stats.expon(scale=1 / 0.7).cdf).pvalue > 0.01


@pytest.mark.parametrize("error", [0.0, 0.1, -1.5])
def test_an_error_is_measured_also_if_the_tails_are_heavier_than_was_thought(error):
    truth = stats.multivariate_t(np.zeros(6), df=6)
    proposal = Proposal(np.zeros(6), np.eye(6), np.zeros(6, dtype=bool))
    found = correction_by(lambda count: [Stratum(1.0, lambda x: truth.logpdf(x) + error, proposal)])
    assert found.value == pytest.approx(error, abs=0.03)
    assert not found.is_rough


def test_a_search_finds_an_error_that_nothing_foretold(data, monkeypatch):
    model, honest = build(data, xs(1, 2, 6), xs(3, 4, 6)), IntegratedEvidence.posterior_of_z

    def overrating(self, mask):
        posterior, error = honest(self, mask), 0.3 * mask.sum()
        nodes = posterior.nodes + np.array([0, error, 0])
        return posterior._replace(log_mass=posterior.log_mass + error, nodes=nodes)

    truth = model.search().inclusion["pip"]
    monkeypatch.setattr(IntegratedEvidence, "posterior_of_z", overrating)
    assert (model.search().inclusion["pip"] - truth).abs().max() < 0.01
