"""The errors' distributions. Each has a folder with its class, and its graphs beside that."""

from pymc_heckbvs.families.family import FAMILIES, Family, Tag
from pymc_heckbvs.families.normal import NORMAL
from pymc_heckbvs.families.probit import PROBIT
from pymc_heckbvs.families.t import T

__all__ = ["FAMILIES", "NORMAL", "PROBIT", "Family", "T", "Tag"]
