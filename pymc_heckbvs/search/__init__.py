"""Explore a space of models, given something that scores them.

Nothing here depends on what kind of model that is.
"""

from pymc_heckbvs.search.explore import Settings, explore
from pymc_heckbvs.search.posterior import Diagnostics, ModelPosterior
from pymc_heckbvs.search.space import ModelSpace

__all__ = ["Diagnostics", "ModelPosterior", "ModelSpace", "Settings", "explore"]
