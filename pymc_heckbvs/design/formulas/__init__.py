"""From a formula's text to its terms, and from each term's expressions to values.

formulaic multiplies the terms out and codes contrasts and splines. It is given only symbols and
finished values, never the user's names or code.
"""

from pymc_heckbvs.design.formulas.calculator import Calculator
from pymc_heckbvs.design.formulas.expression import Expression
from pymc_heckbvs.design.formulas.parsing import Formula, Product, parse, parse_list
from pymc_heckbvs.design.formulas.reading import TYPED, Reading
from pymc_heckbvs.design.formulas.scanning import quoted, split

__all__ = [
    "TYPED",
    "Calculator",
    "Expression",
    "Formula",
    "Product",
    "Reading",
    "parse",
    "parse_list",
    "quoted",
    "split",
]
