"""Find terms by the names that users give them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pymc_heckbvs.support.arrays import Mask
from pymc_heckbvs.support.errors import InputError, nearest, require_choice

type TermKey = tuple[str, str]
type TermName = str | TermKey
type TermNames = str | Iterable[TermName] | Mapping[str, str | Iterable[str]]


def find_terms(names: TermNames, terms: Sequence[TermKey]) -> Mask:
    """Mark the named terms. A bare name means that term in each equation that has it."""
    found = np.zeros(len(terms), dtype=bool)
    spellings = [_spelling(name) for _, name in terms]
    for wanted in listed_names(names):
        equation, name = (None, wanted) if isinstance(wanted, str) else wanted
        if equation is not None:
            require_choice("An equation", equation, ("outcome", "selection"))
        candidates = [j for j, key in enumerate(terms) if equation in (None, key[0])]
        spelling = _spelling(name)
        matches = [j for j in candidates if terms[j][1] == name] or [
            j for j in candidates if spellings[j] == spelling
        ]
        if not matches:
            where = f"the {equation} formula" if equation else "either formula"
            raise InputError(
                f"{name!r} is not a term of "
                f"{where}.{nearest(name, (terms[j][1] for j in candidates))}"
            )
        found[matches] = True
    return found


def listed_names(names: TermNames) -> list[TermName]:
    if isinstance(names, Mapping):
        return [
            (equation, str(name))
            for equation, listed in names.items()
            for name in listed_names(listed)
        ]
    return [names] if isinstance(names, str) else list(names)


def pairs_among(terms: Sequence[TermKey]) -> list[tuple[int, int]]:
    """Return the places of each term that both equations have."""
    places = {(e, *_spelling(name)): j for j, (e, name) in enumerate(terms)}
    return [
        (j, places["selection", *spelling])
        for (equation, *spelling), j in places.items()
        if equation == "outcome" and ("selection", *spelling) in places
    ]


def is_same_list(these: Sequence[TermKey], those: Sequence[TermKey]) -> bool:
    return [(e, _spelling(name)) for e, name in these] == [
        (e, _spelling(name)) for e, name in those
    ]


def _spelling(name: str) -> list[str]:
    """Ignore what parsing rewrites: spaces, quotes, R's ^ and the order in an interaction."""
    return sorted(name.translate(str.maketrans({" ": "", "`": "", '"': "'", "^": "**"})).split(":"))
