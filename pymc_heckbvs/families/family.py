"""What the rest of the package asks of a family of errors. Nothing here imports PyTensor."""

import collections
import hashlib
import secrets
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pymc_heckbvs.support.arrays import Floats, Graph
from pymc_heckbvs.support.errors import InputError

type Tag = Any  # stands for a family in compiled code, which is specialised on its type

FAMILIES: dict[str, Family] = {}
_namedtuple: Any = collections.namedtuple


class Shape(NamedTuple):
    """A parameter besides σ and ρ. Densities take `standard_<name>`, whose prior is N(0, 1)."""

    name: str
    of_exp: Callable[[Any], Any]  # from exp(standard_<name>) to its value, by arithmetic alone
    bounds: tuple[float, float | None]
    prior: str
    meaning: str
    limits: tuple[str, str]  # what the model becomes at each bound


class Family(ABC):
    """Defining a subclass makes it a choice of `family`.

    `densities` and `means` are dotted names, which are looked up only when Numba has to compile.
    The first has the graphs `selected` and `unselected`, which take any of `argument_names`. The
    second has one for each of `predictions`, which takes any of mu, index, sigma, rho and the
    shapes' names.
    """

    name: ClassVar[str]
    description: ClassVar[str]
    errors_are: ClassVar[str]  # as in "normal errors"
    densities: ClassVar[str]
    means: ClassVar[str]
    # Each linear predictor's name in the graphs, and its equation. A third has no intercept.
    predictors: ClassVar[dict[str, str]] = {"index": "selection", "residual": "outcome"}
    shapes: ClassVar[tuple[Shape, ...]] = ()
    predictions: ClassVar[tuple[str, ...]] = (
        *("unconditional", "selected", "unselected", "observed", "probability", "mills"),
    )
    features: ClassVar[frozenset[str]] = frozenset()  # that not every family has
    tails_rival: ClassVar[str | None] = None  # the family that `heavy_tails` weighs it against
    has_heavy_tails: ClassVar[bool] = False
    resists_outliers: ClassVar[bool] = True

    is_binary: ClassVar[bool] = False
    has_scale: ClassVar[bool] = True  # σ
    is_scale_mixture: ClassVar[bool] = False  # with the graphs `selected_part`, `unselected_part`
    skews_one_way: ClassVar[bool] = False  # if a row is quadratic but for its chance of selection

    sigma_is: ClassVar[str] = "scale"
    index_is: ClassVar[str]  # the scale of the selection coefficients
    mean_is: ClassVar[tuple[str, str]] = "mean outcome", "mean"

    TagType: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        # The name is part of each cached function's key, so editing a family renews its code.
        file = Path(getattr(sys.modules[cls.__module__], "__file__", ""))
        text = file.read_bytes() if file.is_file() else secrets.token_bytes()  # as in a notebook
        source = hashlib.sha256(text).hexdigest()[:8]
        tag = _namedtuple(f"{cls.__name__}_{source}", "unused", module=cls.__module__)
        tag.__qualname__, tag.family = f"{cls.__qualname__}.TagType", cls()
        cls.TagType, FAMILIES[cls.name] = tag, tag.family

    @abstractmethod
    def draw_errors(
        self, index: Floats, rho: Floats, shapes: Floats, selected: bool, rng: np.random.Generator
    ) -> Floats:
        """Draw standardised outcome errors, given whether rows with these indices are selected."""

    def from_normal(
        self, errors: Floats, shapes: Mapping[str, float], rng: np.random.Generator
    ) -> Floats:
        """Turn normal errors, selection's over the outcome's, into this family's."""
        raise InputError(f"family={self.name!r} cannot be simulated.")

    def distribution(self, name: str, *parameters: Graph, **options: Any) -> Graph:
        """Add the outcome to a PyMC model, given mu, the index, any σ, ρ and the shapes."""
        raise InputError(f"family={self.name!r} has no PyMC distribution.")

    @property
    def tag(self) -> Tag:
        return self.TagType(0)

    @property
    def errors(self) -> tuple[str, ...]:
        """The parameters to report besides the coefficients."""
        usual = ("sigma", "rho", "lambda") if self.has_scale else ("rho",)
        return (*usual, *(shape.name for shape in self.shapes))

    def location_and_scale(self, y: Floats) -> tuple[float, float]:
        """Return what standardises the outcome."""
        return float(y.mean()), float(y.std(ddof=1))

    def observed(self, latent: Floats) -> Floats:
        return latent

    def require(self, feature: str) -> None:
        if feature not in self.features:
            able = " or ".join(repr(name) for name, f in FAMILIES.items() if feature in f.features)
            raise InputError(f"{feature} needs family={able}, and this model's is {self.name!r}.")

    def describe(self) -> dict[str, str]:
        return {"Family": f"{self.name}: {self.description}"}

    def describe_units(self, has_selection: bool) -> str:
        text = (
            "Outcome coefficients are in the outcome's units, and sigma is its error's "
            f"{self.sigma_is}."
        )
        text += has_selection * (
            f" Selection coefficients are on the {self.index_is} scale; rho is the errors' "
            "correlation, and lambda is rho times sigma."
        )
        return " ".join([text, *(shape.meaning for shape in self.shapes)])

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.TagType, "family")
