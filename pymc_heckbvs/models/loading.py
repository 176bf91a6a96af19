"""Open a saved file as the object that was saved."""

import warnings
from typing import Any

from pymc_heckbvs.api.search_result import SearchResult
from pymc_heckbvs.comparators.results import KINDS
from pymc_heckbvs.models.kinds import model_around
from pymc_heckbvs.models.sequential import SequentialBVS
from pymc_heckbvs.storage import container, results, sequences
from pymc_heckbvs.support.atomic import PathLike
from pymc_heckbvs.support.errors import SearchWarning


def load(path: PathLike) -> Any:
    """Open what a `SearchResult` or a `SequentialBVS` saved. No code in the file is run.

    If a search ended with a `SearchWarning`, it is issued again.
    """

    def result(tree: Any) -> Any:
        search = results.rebuild(tree)
        kind = SearchResult if search.own is None else KINDS[search.diagnostics.method]
        return kind(model_around(search.engine), search)

    def sequence(tree: Any) -> SequentialBVS:
        return SequentialBVS.around(sequences.rebuild(tree))

    loaded = container.read(path, {results.KIND: result, sequences.KIND: sequence})
    for problem in loaded.warnings:
        warnings.warn(problem, SearchWarning, stacklevel=2)
    return loaded
