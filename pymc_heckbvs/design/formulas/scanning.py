"""Cut a formula's text into names, pieces of code, and the operators between them."""

import keyword
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pymc_heckbvs.support.errors import InputError, shortened

# A name in backticks, text in quotes, a word, an operator, or one other character.
PIECE = re.compile(
    r"""`[^`]*`|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[\w.]+|\*\*|%in%|\s+|.""", re.DOTALL
)
_DEPTH = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


class Token(NamedTuple):
    kind: Literal["name", "code", "operator"]  # the last includes numbers, brackets and spaces
    text: str


class Halves(NamedTuple):
    """A formula's text on each side of its tilde. The left may be empty."""

    left: str
    right: str


def split(formula: str, equation: str) -> Halves:
    if not isinstance(formula, str):
        raise InputError(
            f"The {equation} formula must be text such as 'y ~ a + b', not {formula!r}."
        )
    texts = [token.text for token in tokens_of(formula)]
    if texts.count("~") > 1:
        raise unreadable(formula, "it has more than one ~.")
    if "~" not in texts:
        return Halves("", formula.strip())
    tilde = texts.index("~")
    return Halves("".join(texts[:tilde]).strip(), "".join(texts[tilde + 1 :]).strip())


def tokens_of(formula: str) -> Iterator[Token]:
    pieces, start = PIECE.findall(formula), 0
    while start < len(pieces):
        piece, stop = pieces[start], start + 1
        is_word = bool(re.match(r"[\w.]", piece) and piece.strip("0123456789."))
        if piece == "{" or (is_word and pieces[stop : stop + 1] in (["("], ["["])):
            stop = _end_of_code(formula, pieces, start + is_word)
            yield Token("code", "".join(pieces[start:stop]))
        elif piece == "`":
            raise unreadable(formula, "a backtick is never closed.")
        elif piece[0] in "'\"":
            raise unreadable(formula, "a column's name goes inside backticks, not quotes.")
        else:
            yield Token("name" if is_word or piece[0] == "`" else "operator", piece)
        start = stop


def _end_of_code(formula: str, pieces: list[str], opening: int) -> int:
    """Find where the brackets close and no further call follows, as one does in x.abs().round()."""
    depth = 0
    for k in range(opening, len(pieces)):
        depth += _DEPTH.get(pieces[k], 0)
        goes_on = k + 1 < len(pieces) and pieces[k + 1][0] in "([."
        if depth == 0 and (pieces[k] == "}" or not goes_on):
            return k + 1
    raise unreadable(formula, "a bracket is never closed.")


def quoted(name: str) -> str:
    """Write a column's name as a formula needs it."""
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"


def unquoted(written: str) -> str:
    return written[1:-1] if written.startswith("`") else written


def unreadable(formula: str, cause: str) -> InputError:
    return InputError(f"Cannot read the formula {shortened(formula)!r}: {cause}")
