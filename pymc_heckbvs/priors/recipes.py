"""Named sets of a model's arguments."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

# Iqbal, Ogundimu and Rubio (2025)
PAPER: Mapping[str, Any] = MappingProxyType(
    {"family": "normal", "prior": "mom", "model_prior": "beta-binomial"}
)


def usual_priors(is_linear: bool, as_published: bool = False) -> dict[str, Any]:
    """Return the defaults, or those of the paper or else of Castellanos et al. (2022)."""
    if is_linear:
        prior = "population" if as_published else "total-effect"
        return {"prior": prior, "model_prior": "beta-binomial"}
    defaults = {"prior": "scaled", "model_prior": "paired"}
    return {name: PAPER[name] for name in defaults} if as_published else defaults
