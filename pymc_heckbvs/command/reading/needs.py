"""What a model asks of a file. Formulas are only scanned here, and never evaluated."""

import dataclasses
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from pymc_heckbvs.design.formulas import split
from pymc_heckbvs.design.formulas.scanning import PIECE, unquoted
from pymc_heckbvs.design.table import Column
from pymc_heckbvs.design.text import looks_numeric
from pymc_heckbvs.support.errors import InputError


@dataclass(frozen=True)
class Needs:
    names: frozenset[str]  # that the formulas mention; some may not be columns
    factors: frozenset[str]  # those under C()
    has_dot: bool
    left_out: frozenset[str]  # mentioned only to be taken from every dot
    responses: frozenset[str]  # only left of a tilde, so a prediction does without them
    outcomes: frozenset[str]  # read only on the rows that an indicator selects
    texts: frozenset[str]  # in quotes, as in I(grade == '1')
    saved: pd.DataFrame = field(default_factory=pd.DataFrame)  # the rows of an earlier file

    def uses(self, name: str) -> bool:
        return (self.has_dot or name in self.names) and name not in self.left_out

    def like(self, saved: pd.DataFrame) -> Needs:
        """Ask for the columns that an earlier file gave, read as they were then."""
        names = frozenset(filter(self.uses, saved.columns))
        return dataclasses.replace(self, names=names, has_dot=False, saved=saved)

    def earlier(self, name: str) -> Column:
        """Return a column's saved values, without blanks."""
        return self.saved[name].dropna() if name in self.saved else pd.Series()

    @property
    def saved_levels(self) -> set[str]:
        labelled = filter(self.had_labels, self.saved.columns)
        return {level for name in labelled for level in self.earlier(name).unique()}

    def had_labels(self, name: str) -> bool:
        earlier = self.earlier(name)
        if is_numeric_dtype(earlier) or infer_dtype(earlier.unique().tolist()) != "string":
            return False
        return name not in self.outcomes or not looks_numeric(earlier)

    def had_numbers(self, name: str) -> bool:
        return not (self.earlier(name).empty or self.had_labels(name))

    def count_in(self, cells: Iterable[str]) -> int:
        """Count the names that these cells hold."""
        return len(set(map(_folded, cells)).intersection(map(_folded, self.names)))

    def spelled(self, header: Sequence[str]) -> list[str]:
        """Give the header the formulas' spelling where only case or spacing differs."""
        absent = {_folded(name): name for name in sorted(self.names.difference(header))}
        names = [name if name in self.names else absent.get(_folded(name), name) for name in header]
        for name in filter(self.uses, pd.Index(names)[pd.Index(names).duplicated()]):
            if name:
                raise InputError(f"it has two columns named {name!r}. Rename one.")
        return names


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class _Mention(NamedTuple):
    name: str
    is_factor: bool = False
    is_removed: bool = False


def needs_of(outcome: str, selection: str | None, auxiliary: Sequence[str] = ()) -> Needs:
    """The formulas cannot be parsed yet, since that needs the columns' names."""
    sides = (*split(outcome, "outcome"), *split(selection or "", "selection"))
    y, x, s, w = (list(_mentions(side)) for side in sides)
    extras = [*map(_Mention, auxiliary), *_mentions(" + ".join(auxiliary))]
    everything = y + x + s + w + extras
    dotted = [_names(side) for side in (x, w) if _Mention(".") in side]
    kept = _names(one for one in everything if not one.is_removed)
    pieces = PIECE.findall(" ".join(sides))
    return Needs(
        names=_names(everything),
        factors=_names(one for one in everything if one.is_factor),
        has_dot=bool(dotted),
        left_out=_names(everything).intersection(*dotted) - kept,
        responses=_names(y + s) - _names(x + w + extras),
        outcomes=_names(y) - _names(x + s + w + extras) if s else frozenset(),
        texts=frozenset(piece[1:-1] for piece in pieces if piece[0] in "'\""),
    )


def _names(mentions: Iterable[_Mention]) -> frozenset[str]:
    return frozenset(one.name for one in mentions) - {"."}


def _mentions(formula: str) -> Iterator[_Mention]:
    formula = re.sub(r"""\bQ\(\s*(['"])(.*?)\1\s*\)""", r"`\2`", formula)
    pieces = ["", "", *(piece for piece in PIECE.findall(formula) if not piece.isspace()), "", ""]
    depth = 0
    for k in range(2, len(pieces) - 2):
        function, before, text, after, further = pieces[k - 2 : k + 3]
        depth += (text in "([{") - (text in ")]}")
        is_factor = function in ("C", "factor") and before == "(" and after in (",", ")")
        is_removed = depth == 0 and before == "-" and after in ("", "+", "-")
        is_keyword = after == "=" != further
        if text[0] == "`":
            yield _Mention(unquoted(text), is_factor, is_removed)
        elif re.match(r"[\w.]", text) and not (is_keyword or re.fullmatch(r"\.?\d[\d.e]*", text)):
            if after != "(":
                yield _Mention(text, is_factor, is_removed)
            # Whether fam.inc.values is a name or has a name at its head, only the file can say.
            heads = (text[: dot.start()] for dot in re.finditer(r"\.", text))
            yield from (_Mention(head) for head in heads if head not in ("", "np"))
