"""The priors on the coefficients, as parts for PyMC models."""

from pymc_heckbvs.distributions.mom import MOM, GroupedMOM
from pymc_heckbvs.distributions.non_local import non_local
from pymc_heckbvs.distributions.zellner import g_prior

__all__ = ["MOM", "GroupedMOM", "g_prior", "non_local"]
