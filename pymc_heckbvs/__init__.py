"""Bayesian variable selection in Heckman sample-selection models."""

from typing import Any

import lazy_loader

from pymc_heckbvs.support import host
from pymc_heckbvs.support.version import __version__ as __version__

# __init__.pyi lists the names. Importing each on first use keeps `heckbvs --help` instant.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    with host.undisturbed():
        globals()[name] = _load(name)
    return globals()[name]


host.give_pytensor_a_folder()
