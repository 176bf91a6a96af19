"""Choose between enumeration and sampling, run it, and report how it went."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from pymc_heckbvs.evidence.protocol import Evidence
from pymc_heckbvs.search.chains import least_sweeps
from pymc_heckbvs.search.correction_sample import correct_in_order
from pymc_heckbvs.search.posterior import Diagnostics, Findings, ModelPosterior, Status
from pymc_heckbvs.search.precision import Goal
from pymc_heckbvs.search.prior_inclusion import prior_inclusion
from pymc_heckbvs.search.sampler import Sampler
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.space import ModelSpace
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Cluster, Mask, Seed
from pymc_heckbvs.support.cluster import require_cluster
from pymc_heckbvs.support.errors import (
    InputError,
    ScoringError,
    require_between,
    require_choice,
    require_count,
)
from pymc_heckbvs.support.seeds import whole_seed
from pymc_heckbvs.support.workers import Workers

MOST_ENUMERATED = 2**20


@dataclass(frozen=True)
class Settings:
    """The options of `HeckmanBVS.search`, which documents them."""

    method: str = "auto"
    tolerance: float = 0.01
    max_sweeps: int | None = None
    max_models: int = 20_000
    sweeps: int | None = None
    chains: int = 4
    cores: int | None = None
    random_seed: Seed = None
    progressbar: bool = False
    cluster: Cluster = None

    def __post_init__(self) -> None:
        require_choice("method", self.method, ("auto", "enumerate", "gibbs"))
        require_between("tolerance", self.tolerance, high=1)
        require_count("chains", self.chains)
        require_cluster(self.cluster)
        require_count("max_models", self.max_models)
        for name, least in (
            ("max_sweeps", tuning.FEWEST_SWEEPS),
            ("sweeps", tuning.FEWEST_SWEEPS),
            ("cores", 1),
        ):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), least)
        if self.sweeps is not None and (self.method == "enumerate" or self.max_sweeps is not None):
            raise InputError(
                "sweeps fixes the length of a scan, so it cannot go with max_sweeps or enumeration."
            )

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Settings:
        return cls(**{name: x for name, x in arguments.items() if name in cls.__dataclass_fields__})

    def workers(self) -> Workers:
        return Workers(self.cores, self.progressbar, self.cluster)

    def sweep_budget(self, space: ModelSpace) -> int:
        return self.max_sweeps or min(100_000, 10**7 // max(len(space.forced), 1))


def explore(
    space: ModelSpace, evidence: Evidence, settings: Settings, worth_enumerating: int
) -> ModelPosterior:
    """Search the space. Left to choose, enumerate if it has at most `worth_enumerating` models."""
    seed = whole_seed(settings.random_seed)
    everything = _models_to_enumerate(space, settings, worth_enumerating)
    interrupted = False
    with settings.workers() as workers:
        scores = Scores(space, evidence, workers)
        sampler = Sampler(scores, settings.chains, np.random.default_rng(seed))
        require_regular_base(scores)
        try:
            if everything:
                scores.of(everything, "Scoring every model")
                if scores.check():
                    correct_in_order(scores, settings.tolerance)
            elif settings.sweeps:
                sampler.run_plain(Goal(settings.tolerance, settings.sweeps, settings.sweeps))
            else:
                budgets = settings.sweep_budget(space), settings.max_models
                sampler.run(Goal(settings.tolerance, least_sweeps(space), *budgets))
        except KeyboardInterrupt:
            interrupted = True
    findings = sampler.findings() or _renormalised(scores, complete=not interrupted)
    log_marginals = scores.log_marginals.copy()  # after an interrupt, a thread may still add to it
    failed = sorted(key for key, value in log_marginals.items() if math.isnan(value))
    is_rough = scores.are_rough(findings.models)
    diagnostics = diagnose(
        findings,
        settings.tolerance,
        "interrupted" if interrupted else "budget spent" if sampler.is_cut_short else None,
        method="enumeration" if everything else "plain scan" if settings.sweeps else "gibbs",
        chains=0 if everything else settings.chains,
        sweeps=sampler.sweeps,
        models_scored=len(log_marginals),
        models_singular=sum(value == -math.inf for value in log_marginals.values()),
        models_failed=len(failed),
        rough_share=float(
            findings.probabilities[is_rough].sum() / max(findings.probabilities.sum(), 1e-300)
        ),
        random_seed=seed,
    )
    return ModelPosterior(
        findings,
        np.array([log_marginals[model.tobytes()] for model in findings.models])
        + scores.known_corrections(findings.models),
        prior_inclusion(space),
        np.frombuffer(b"".join(failed), dtype=bool).reshape(len(failed), len(space.forced)),
        diagnostics,
    )


def diagnose(findings: Findings, tolerance: float, stop: Status | None, **rest: Any) -> Diagnostics:
    """Unless something put a `stop` to the search, its errors decide its status."""
    mcse, rhat = float(findings.mcse.max(initial=0)), float(findings.rhat.max(initial=1))
    return Diagnostics(
        status=stop
        or ("converged" if mcse <= tolerance and rhat <= tuning.MAX_RHAT else "budget spent"),
        tolerance=tolerance,
        largest_mcse=mcse,
        largest_rhat=rhat,
        weight_efficiency=float(findings.weight_efficiency),
        **rest,
    )


def require_regular_base(scores: Scores) -> None:
    scores(scores.space.forced)  # in this thread, so that Ctrl-C can stop a first compilation
    if scores.log_marginals[scores.space.forced.tobytes()] == -math.inf:
        raise InputError("The forced terms are constant or collinear, so every model is singular.")


def _models_to_enumerate(
    space: ModelSpace, settings: Settings, worth_enumerating: int
) -> list[Mask]:
    """Return every model, or none if the space is to be sampled."""
    if settings.method == "enumerate":
        limit = MOST_ENUMERATED
    else:
        limit = 1 if settings.method == "gibbs" or settings.sweeps else worth_enumerating
    count = sum(1 for _ in itertools.islice(space.models(), limit + 1))
    if count > limit and settings.method == "enumerate":
        raise InputError(
            f"There are more than {limit:,} models, too many to enumerate. Use method "
            "'auto' or 'gibbs'."
        )
    return list(space.models()) if count <= limit else []


def _renormalised(scores: Scores, complete: bool) -> Findings:
    """Weigh the scored models against each other. If some are left, the error is unbounded."""
    models, log_posteriors = scores.with_corrections(*scores.ranked())
    if len(models) == 0:
        raise ScoringError("No model's marginal likelihood could be computed.")
    probabilities, free = softmax(log_posteriors), ~scores.space.forced
    pip = np.where(models.all(axis=0), 1.0, np.einsum("m,mj->j", probabilities, models).clip(0, 1))
    return Findings(
        pip, np.where(free & (not complete), np.inf, 0.0), np.ones(len(free)), models, probabilities
    )
