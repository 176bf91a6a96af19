"""From a table and formulas to standardised columns, grouped into terms."""

from pymc_heckbvs.design import formulas
from pymc_heckbvs.design.equation import Equation, Term
from pymc_heckbvs.design.heckman import Design, build_design

__all__ = ["Design", "Equation", "Term", "build_design", "formulas"]
