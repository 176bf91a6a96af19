"""The package's likelihood and priors as parts for PyMC models."""

from pymc_heckbvs.distributions.heckman import Heckman
from pymc_heckbvs.distributions.moment import MOM, GroupedMOM
from pymc_heckbvs.distributions.zellner import g_prior

__all__ = ["MOM", "GroupedMOM", "Heckman", "g_prior"]
