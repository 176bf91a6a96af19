"""The simulation designs of Iqbal, Ogundimu and Rubio (2025), section 6."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pymc_heckbvs.families import FAMILIES
from pymc_heckbvs.support.arrays import Floats, Seed
from pymc_heckbvs.support.errors import InputError, require_between, require_choice, require_count

_BETA = (0.25, 0.5, 0.5, 1.0, 1.0)
_ALPHA = tuple(effect / math.sqrt(2) for effect in (0.5, 1.0, 1.0, 1.5, 1.5))
_EFFECTS = {
    "0": (_BETA, (*_ALPHA, 0.0, 0.0, 1.5 / math.sqrt(2))),
    "1": (_BETA, _ALPHA),
    "2": (_BETA, _ALPHA),
    "3": (_BETA, _ALPHA),
    "exclusion": ((*_BETA[:2], 0.0, *_BETA[3:]), _ALPHA),
    "outcome-only": (_BETA, (*_ALPHA[:2], 0.0, *_ALPHA[3:])),
}


def simulate(
    scenario: int | str = 1,
    *,
    n: int = 500,
    p: int = 10,
    rho: float = 0.5,
    sigma: float = 1.0,
    beta: Sequence[float] | None = None,
    alpha: Sequence[float] | None = None,
    family: str = "normal",
    nu: float = 4.0,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """Simulate an outcome `y`, blank where the indicator `s` is 0, and covariates `x1` to `xp`.

    The covariates are standard normal with correlation 0.5^|i - j|. The intercepts are
    0.5 (outcome) and 1.5 (selection). The frame's `attrs["outcome"]` and
    `attrs["selection"]` map its active covariates to their true coefficients.

    Parameters
    ----------
    scenario
        1: normal errors, with `x1` to `x5` active in both equations.
        2: a tenth of the rows have ten times the errors' covariance.
        3: `x3` is active but left out of the frame.
        0: `x8` drives selection as well.
        "exclusion": `x3` drives selection only.
        "outcome-only": `x3` drives the outcome only.
    beta, alpha
        The first outcome and selection coefficients, in place of the scenario's.
    family
        "t" gives the errors `nu` degrees of freedom. "probit" keeps only whether `y` is positive.
    """
    require_choice("scenario", str(scenario), _EFFECTS)
    require_count("n", n)
    require_count("p", p, least=3 if str(scenario) == "3" else 1)
    require_between("rho", rho, -1, 1)
    require_between("sigma", sigma)
    require_between("nu", nu)
    require_choice("family", family, FAMILIES)
    usual_beta, usual_alpha = _EFFECTS[str(scenario)]
    outcome = _padded(usual_beta if beta is None else beta, p)
    selection = _padded(usual_alpha if alpha is None else alpha, p)

    rng = np.random.default_rng(random_seed)
    x = rng.standard_normal((p, n))
    for j in range(1, p):
        x[j] = 0.5 * x[j - 1] + math.sqrt(0.75) * x[j]
    selection_error, independent = rng.standard_normal((2, n))
    normal = np.array(
        [selection_error, rho * selection_error + math.sqrt(1 - rho**2) * independent]
    )
    spread = np.where(rng.random(n) < 0.1, math.sqrt(10), 1.0) if str(scenario) == "2" else 1.0
    selection_error, outcome_error = FAMILIES[family].from_normal(normal, {"nu": nu}, rng)
    selected = 1.5 + selection @ x + spread * selection_error > 0
    y = 0.5 + outcome @ x + spread * (sigma * outcome_error)
    y = np.where(selected, FAMILIES[family].observed(y), np.nan)

    shown = {f"x{j + 1}": j for j in range(p) if (str(scenario), j) != ("3", 2)}
    frame = pd.DataFrame(
        {"y": y, "s": selected.astype(int)} | {name: x[j] for name, j in shown.items()}
    )
    for equation, effects in (("outcome", outcome), ("selection", selection)):
        frame.attrs[equation] = {name: float(effects[j]) for name, j in shown.items() if effects[j]}
    return frame


def _padded(effects: Sequence[float], p: int) -> Floats:
    if len(effects) > p:
        raise InputError(f"p must be at least {len(effects)}, the number of coefficients, not {p}.")
    return np.pad(np.asarray(effects, dtype=float), (0, p - len(effects)))
