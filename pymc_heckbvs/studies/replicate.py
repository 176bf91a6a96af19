"""One method on one simulated data set."""

import hashlib
import time
import warnings
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from pymc_heckbvs.api.result import Result
from pymc_heckbvs.api.submodel import Submodel
from pymc_heckbvs.studies.methods import Selector
from pymc_heckbvs.support.errors import InputError, SearchWarning

type Simulator = Callable[..., pd.DataFrame]


class Key(NamedTuple):
    design: str
    method: str
    replicate: int

    def seed(self, study_seed: int) -> int:
        """All methods see the same data, whatever else the study holds."""
        name = int.from_bytes(hashlib.sha256(self.design.encode()).digest()[:8])
        state = np.random.SeedSequence([study_seed, name, self.replicate]).generate_state(2)
        return int(state.view(np.uint64)[0] >> 11)  # JSON and floats keep 53 bits


class Verdict(NamedTuple):
    equation: str
    term: str
    truth: float  # the true coefficient
    pip: float
    chosen: bool


class Replicate(NamedTuple):
    """A replicate with an `error` has failed, and has no verdicts."""

    verdicts: list[Verdict]
    seconds: float = 0.0
    warning: str = ""
    error: str = ""


def simulated(design: Simulator, seed: int) -> pd.DataFrame:
    data = design(random_seed=seed)
    if not isinstance(data, pd.DataFrame) or not isinstance(data.attrs.get("outcome"), Mapping):
        raise InputError(
            "A design must return a pandas frame whose attrs['outcome'] and attrs['selection'] "
            "map the active terms to their coefficients, as simulate does."
        )
    return data


def run_replicate(design: Simulator, method: Selector, seed: int) -> Replicate:
    data, began = simulated(design, seed), time.perf_counter()
    truth = dict(data.attrs)
    try:
        with warnings.catch_warnings(action="ignore", category=SearchWarning):
            found = method(data, seed)
    except Exception as error:  # whatever a method raises is a finding about that method
        return Replicate([], time.perf_counter() - began, error=f"{type(error).__name__}: {error}")
    seconds = time.perf_counter() - began
    if isinstance(found, Submodel):
        return Replicate(_verdicts(found, found.record.mask.astype(float).tolist(), truth), seconds)
    if not isinstance(found, Result):
        raise InputError(f"A method must return a result or a Submodel, not {found!r}.")
    if found.diagnostics.status == "interrupted":
        raise KeyboardInterrupt
    verdicts = _verdicts(found.median_model, found.record.pip.tolist(), truth)
    return Replicate(verdicts, seconds, " ".join(found.warnings))


def _verdicts(
    chosen: Submodel, pips: list[float], truth: dict[str, Mapping[str, float]]
) -> list[Verdict]:
    """An active term that the method never considered counts as missed."""
    found = dict(zip(chosen.model.terms, pips, strict=True))
    active = [(e, term) for e in chosen.record.design.equations for term in truth.get(e, ())]
    return [
        Verdict(
            equation,
            term,
            float(truth.get(equation, {}).get(term, 0.0)),
            found.get((equation, term), 0.0),
            term in getattr(chosen, equation),
        )
        for equation, term in dict.fromkeys([*found, *active])
    ]
