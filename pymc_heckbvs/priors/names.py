"""The priors that users may give, by name or as objects."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from pymc_heckbvs.priors.coefficients import GPrior, PopulationGPrior
from pymc_heckbvs.priors.emom import EMOMPrior
from pymc_heckbvs.priors.imom import IMOMPrior
from pymc_heckbvs.priors.models import BetaBinomial, TermProbabilities, UniformModels
from pymc_heckbvs.priors.mom import MOMPrior
from pymc_heckbvs.priors.nuisance import BetaCorrelation, GammaScale, ReferenceScale
from pymc_heckbvs.priors.paired import PairedModels
from pymc_heckbvs.priors.scaled import ScaledPrior
from pymc_heckbvs.priors.tmom import TMOMPrior
from pymc_heckbvs.support.errors import require_choice

if TYPE_CHECKING:
    from pymc_heckbvs.priors import Priors

# By the field of `Priors` that they fill.
_NAMED: dict[str, dict[str, Any]] = {
    "coefficients": {
        "scaled": ScaledPrior(),
        "mom": MOMPrior(),
        "emom": EMOMPrior(),
        "imom": IMOMPrior(),
        "tmom": TMOMPrior(),
        "g": GPrior(),
        "total-effect": PopulationGPrior(total_effects=True),
        "population": PopulationGPrior(),
        "mixture": PopulationGPrior(heavy_tailed=True),
    },
    "models": {
        "beta-binomial": BetaBinomial(),
        "paired": PairedModels(),
        "uniform": UniformModels(),
    },
    "scale": {"gamma": GammaScale(), "reference": ReferenceScale()},
    "rho": {"beta": BetaCorrelation()},
}
_FIELDS = {type(prior): field for field, named in _NAMED.items() for prior in named.values()} | {
    TermProbabilities: "models"
}


def resolve(option: str, field: str, value: object) -> Any:
    """Return the prior for this field that `value` names or is."""
    if field == "models" and isinstance(value, Mapping):
        return TermProbabilities(value)
    if _field_of(value) == field:
        return value
    require_choice(option, value, _NAMED[field])
    return _NAMED[field][str(value)]


def replace_one(priors: Priors, value: object) -> tuple[Priors, Any]:
    """Put the prior that `value` names or is in place of the one of its kind. Return both."""
    if _field_of(value) is None:
        everything = {name: kind for named in _NAMED.values() for name, kind in named.items()}
        require_choice("Each of priors", value, everything)
        value = everything[str(value)]
    change: dict[str, Any] = {str(_field_of(value)): value}
    return replace(priors, **change), value


def name_of(prior: object) -> str | None:
    """Return the name of a coefficient prior that has one."""
    return next((name for name, named in _NAMED["coefficients"].items() if named == prior), None)


def to_record(prior: Any) -> dict[str, Any]:
    """Describe a prior in types that JSON has."""
    record = {"type": type(prior).__name__} | asdict(prior)
    if isinstance(prior, TermProbabilities):
        record["probabilities"] = list(prior.probabilities.items())
    return record


def from_record(record: dict[str, Any]) -> Any:
    fields = dict(record)
    kind = {kind.__name__: kind for kind in _FIELDS}[fields.pop("type")]
    if kind is TermProbabilities:
        pairs = fields["probabilities"]
        fields["probabilities"] = {k if isinstance(k, str) else tuple(k): p for k, p in pairs}
    return kind(**fields)


def _field_of(value: object) -> str | None:
    return next((field for kind, field in _FIELDS.items() if isinstance(value, kind)), None)
