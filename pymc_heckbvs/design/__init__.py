"""From a table and formulas to standardised columns, grouped into terms."""

from pymc_heckbvs.design.build import build_design
from pymc_heckbvs.design.design import Design
from pymc_heckbvs.design.equation import Equation, Term

__all__ = ["Design", "Equation", "Term", "build_design"]
