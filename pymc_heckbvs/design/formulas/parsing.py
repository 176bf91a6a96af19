"""Multiply one side of a formula out into its terms."""

import itertools
import math
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import formulaic
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Term

from pymc_heckbvs.design import limits
from pymc_heckbvs.design.formulas.expression import Expression, name_at
from pymc_heckbvs.design.formulas.reading import Reading
from pymc_heckbvs.design.formulas.safety import require_safe
from pymc_heckbvs.design.formulas.scanning import Token, tokens_of, unquoted, unreadable
from pymc_heckbvs.support.errors import InputError, first_line, no_such_column, shortened

_SYMBOL = re.compile("\0[0-9]+\0")
_MOST_PRODUCTS = 50_000  # that the parser may try; most of those in (a + b)**3 are repeats
_ADVICE = {
    "Missing operator": " Put + between terms, and a name with spaces inside backticks.",
    "Unknown operator": " Put a calculation inside I(), and a name with symbols inside backticks.",
    "Numeric literals": " Put a name that is a number inside backticks.",
}


class Product(NamedTuple):
    """A term as the formula gives it: one expression, or an interaction of several."""

    name: str
    parts: tuple[Expression, ...]
    symbolic: Term  # as formulaic knows it

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.parts for name in part.columns))


class Formula(NamedTuple):
    """One side of a formula. formulaic knows each expression by a symbol."""

    symbolic: tuple[Term, ...]  # the intercept included
    expressions: Mapping[str, Expression]  # by symbol
    spelled_out: frozenset[str]  # the names that stand in its text, rather than under a dot

    @property
    def terms(self) -> list[Product]:
        return [
            Product(
                self.in_words(":".join(factor.expr for factor in term.factors)),
                tuple(self.expressions[f.expr] for f in term.factors if f.expr in self.expressions),
                term,
            )
            for term in self.symbolic
            if term.degree
        ]

    @property
    def has_intercept(self) -> bool:
        return any(term.degree == 0 for term in self.symbolic)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for x in self.expressions.values() for name in x.columns))

    def in_words(self, text: str) -> str:
        return _SYMBOL.sub(
            lambda found: getattr(self.expressions.get(found[0]), "name", found[0]), text
        )


def parse(
    side: str, columns: Collection[str], reading: Reading, reserved: Collection[str] = ()
) -> Formula:
    """A dot stands for the columns that are not reserved."""
    return _parse(side, list(tokens_of(side)), columns, reading, reserved)


def parse_list(items: Iterable[str], columns: Collection[str], reading: Reading) -> Formula:
    """Each item is a column's name, whatever that looks like, or else a term."""
    tokens = [Token("operator", "1")]
    for item in items:
        if not isinstance(item, str):
            raise InputError(f"A column's name must be text, not {item!r}.")
        own = [Token("name", f"`{item}`")] if item in columns else tokens_of(item)
        tokens += [Token("operator", " + "), *own]
    return _parse("".join(token.text for token in tokens), tokens, columns, reading, ())


def _parse(
    side: str,
    tokens: list[Token],
    columns: Collection[str],
    reading: Reading,
    reserved: Collection[str],
) -> Formula:
    _refuse_bare_powers(tokens)
    symbols = _Symbols()
    text = "".join(
        token.text
        if token.kind == "operator"
        else f"`{symbols.of(_expression(token, columns, reading))}`"
        for token in tokens
    )
    spelled_out = frozenset(expression.name for expression in symbols.expressions.values())
    has_dot = Token("operator", ".") in tokens
    free = [name for name in columns if name not in reserved] if has_dot else []
    under_dot = [symbols.of(Expression.of_column(name)) for name in free]
    named = Formula((), symbols.expressions, spelled_out)
    try:
        _require_short_expansion(side, text, len(spelled_out), len(under_dot))
        parsed = formulaic.Formula(text, _context={"__formulaic_variables_available__": under_dot})
    except (FormulaicError, StopIteration, SyntaxError, TypeError) as error:
        cause = named.in_words(first_line(error))
        advice = "".join(advice for sign, advice in _ADVICE.items() if sign in cause)
        raise unreadable(side, cause + advice) from None
    if not isinstance(parsed, formulaic.SimpleFormula):
        raise unreadable(side, "it has more than one part.")
    used = {factor.expr for term in parsed for factor in term.factors}
    expressions = {symbol: x for symbol, x in symbols.expressions.items() if symbol in used}
    for expression in expressions.values():
        if expression.is_column and expression.columns[0] not in columns:
            raise no_such_column(expression.columns[0], columns)
    return _with_distinct_terms(Formula(tuple(parsed), expressions, spelled_out))


class _Symbols:
    def __init__(self) -> None:
        self.expressions: dict[str, Expression] = {}
        self._by_meaning: dict[tuple[str, str | None], str] = {}

    def of(self, expression: Expression) -> str:
        meaning = expression.name, name_at(expression.tree)
        symbol = self._by_meaning.setdefault(meaning, f"\0{len(self._by_meaning)}\0")
        self.expressions.setdefault(symbol, expression)
        return symbol


def _expression(token: Token, columns: Collection[str], reading: Reading) -> Expression:
    if token.kind == "name":
        return Expression.of_column(unquoted(token.text))
    code = token.text[1:-1] if token.text.startswith("{") else token.text
    most_depth = math.inf if reading.is_legacy else limits.MAX_DEPTH
    expression = Expression.of_code(code, columns, most_depth)
    if not reading.is_trusted:
        require_safe(expression)
    expression.require_known_names(columns)
    return expression


def _refuse_bare_powers(tokens: list[Token]) -> None:
    solid = [token for token in tokens if not token.text.isspace()]
    for base, sign in itertools.pairwise(solid):
        if base.kind != "operator" and sign.text in ("**", "^"):
            raise InputError(
                f"In a formula, {base.text}{sign.text}2 means {base.text} itself. "
                f"For a power write I({base.text}**2)."
            )


def _with_distinct_terms(formula: Formula) -> Formula:
    names: set[str] = set()
    for term in formula.terms:
        if term.name in names:
            raise InputError(
                f"{term.name!r} is both a column and a calculation. Rename the column."
            )
        names.add(term.name)
    return formula


def _require_short_expansion(side: str, text: str, n_named: int, n_under_dot: int) -> None:
    """Bound the terms from the formula's syntax tree, since a*b*...*z alone has 67 million."""
    nodes = [DefaultFormulaParser().get_ast(text)]
    for node in nodes:  # it grows as it goes; a long sum is too deep for recursion
        nodes += node.args if isinstance(node, ASTNode) else ()
    counts: dict[int, float] = {}
    for node in reversed(nodes):
        counts[id(node)] = _most_terms(node, counts, n_under_dot)
    if max(counts.values()) > _MOST_PRODUCTS or n_named > limits.MAX_TERMS:
        raise InputError(
            f"The formula {shortened(side)!r} expands to too many terms; the limit is "
            f"{limits.MAX_TERMS:,}. Use fewer variables or interactions."
        )


def _most_terms(node: Any, counts: dict[int, float], n_under_dot: int) -> float:
    if not isinstance(node, ASTNode):
        return 1
    parts = [min(counts[id(part)], 1e6) for part in node.args]
    match node.operator.symbol:
        case ".":
            return n_under_dot
        case ":":
            return math.prod(parts)
        case "*":
            return math.prod(parts) + sum(parts)
        case "**" | "^" if str(node.args[1]).isdecimal():
            return float(max(parts[0], 2) ** min(float(str(node.args[1])), 30))
    return sum(parts)
