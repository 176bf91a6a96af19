"""Choose the engine that suits a design and its priors."""

import dataclasses

from pymc_heckbvs.design import Design
from pymc_heckbvs.design.levels import with_exchangeable_levels
from pymc_heckbvs.design.names import TermNames, find_terms
from pymc_heckbvs.engines.blanks.engines import LinearWithBlanks, SelectionWithBlanks
from pymc_heckbvs.engines.engine import Engine
from pymc_heckbvs.engines.linear.engine import LinearEngine
from pymc_heckbvs.engines.linear.problem import uses_every_row
from pymc_heckbvs.engines.selection import SelectionEngine
from pymc_heckbvs.families import Family
from pymc_heckbvs.priors import MANY_COLUMNS, Priors, ShrinkingGPrior
from pymc_heckbvs.search import ModelSpace
from pymc_heckbvs.support.arrays import Mask
from pymc_heckbvs.support.errors import require_count


def engine_for(
    design: Design, priors: Priors, force: TermNames = (), max_terms: int | None = None
) -> Engine:
    forced = find_terms(force, design.keys)
    if max_terms is not None:
        require_count("max_terms", max_terms, least=0)
    return _assembled(design, priors, forced, max_terms)


def with_priors(engine: Engine, priors: Priors) -> Engine:
    other = _assembled(engine.design, priors, engine.space.forced, engine.space.max_size)
    if other.design is engine.design:
        other.share_data_of(engine)
    return other


def with_family(engine: Engine, family: Family) -> Engine:
    design = dataclasses.replace(engine.design, family=family)
    return _assembled(design, engine.priors, engine.space.forced, engine.space.max_size)


def _assembled(design: Design, priors: Priors, forced: Mask, max_terms: int | None) -> Engine:
    if isinstance(priors.coefficients, ShrinkingGPrior):
        design = with_exchangeable_levels(design, MANY_COLUMNS)
    parts = design, priors, ModelSpace.of(design.terms, forced, priors.models, max_terms)
    if design.has_selection:
        return SelectionWithBlanks(*parts) if design.cells else SelectionEngine(*parts)
    if design.cells and uses_every_row(design, priors.coefficients):
        return LinearWithBlanks(*parts)
    return LinearEngine(*parts)
