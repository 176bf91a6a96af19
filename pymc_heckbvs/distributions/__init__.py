"""The package's likelihood and priors as parts for PyMC models."""

from pymc_heckbvs.distributions.heckman import Heckman, HeckmanProbit, HeckmanT
from pymc_heckbvs.distributions.mom import MOM, GroupedMOM
from pymc_heckbvs.distributions.non_local import non_local
from pymc_heckbvs.distributions.zellner import g_prior

__all__ = ["MOM", "GroupedMOM", "Heckman", "HeckmanProbit", "HeckmanT", "g_prior", "non_local"]
