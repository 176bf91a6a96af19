"""Which kind of model an engine belongs to."""

from pymc_heckbvs.api.model import VariableSelection
from pymc_heckbvs.engines.engine import Engine
from pymc_heckbvs.models.heckman import HeckmanBVS
from pymc_heckbvs.models.linear import LinearBVS


def model_around(engine: Engine) -> VariableSelection:
    return (HeckmanBVS if engine.design.has_selection else LinearBVS).around(engine)
