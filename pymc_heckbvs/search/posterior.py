"""What a search finds, as plain arrays."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from pymc_heckbvs.support.arrays import Floats, Mask

type Status = Literal["converged", "budget spent", "interrupted"]


@dataclass(frozen=True)
class Diagnostics:
    """How a search went.

    Attributes
    ----------
    method
        "enumeration", "gibbs", "plain scan" for a fixed number of sweeps, "joint chain"
        over the models and the blank cells, "spike-and-slab" or "adaptive lasso".
    status
        "converged" if the largest error is within `tolerance` and the chains agree;
        otherwise "budget spent" or "interrupted".
    sweeps
        Of each chain. The first tenth are discarded.
    weight_efficiency
        The share of the draws' information left after weighting them from approximate
        to exact scores; 1 if the chains followed exact scores.
    models_scored
        Models whose marginal likelihood was computed from the data, or attempted.
    models_singular, models_failed
        Those of them with collinear columns, and those whose computation failed. Both
        get probability zero.
    rough_share
        The share of the leading models' probability that rests on scores of less than
        the usual accuracy.
    random_seed
        Repeats the search, also if none was given.
    effective_imputations
        For an average of Bayes factors, how many equally weighted imputations it is worth.
    """

    method: str
    status: Status
    tolerance: float = 0.0
    largest_mcse: float = 0.0
    largest_rhat: float = 1.0
    chains: int = 0
    sweeps: int = 0
    weight_efficiency: float = 1.0
    models_scored: int = 0
    models_singular: int = 0
    models_failed: int = 0
    rough_share: float = 0.0
    random_seed: int = 0
    effective_imputations: float | None = None

    @property
    def converged(self) -> bool:
        return self.status == "converged"


class Trace(NamedTuple):
    """The kept draws, by chain and sweep."""

    models: Mask
    scores: Floats
    weights: Floats


class Findings(NamedTuple):
    """Inclusion probabilities, and the most probable models in order."""

    pip: Floats
    mcse: Floats
    rhat: Floats
    models: Mask
    probabilities: Floats
    trace: Trace | None = None
    weight_efficiency: float = 1.0


class ModelPosterior(NamedTuple):
    findings: Findings
    log_marginals: Floats  # of `findings.models`
    prior_inclusion: Floats
    failed_models: Mask
    diagnostics: Diagnostics
