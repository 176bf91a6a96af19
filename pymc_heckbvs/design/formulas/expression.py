"""A column, or a calculation on columns. Reading one runs none of it."""

import ast
import builtins
import itertools
import keyword
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from pymc_heckbvs.design import limits
from pymc_heckbvs.design.formulas import vocabulary
from pymc_heckbvs.design.formulas.scanning import PIECE, unquoted, unreadable
from pymc_heckbvs.design.formulas.vocabulary import called, module_of
from pymc_heckbvs.support.errors import InputError, nearest, no_such_column, shortened

_OPERATORS = {"False", "None", "True", "and", "else", "for", "if", "in", "is", "not", "or"}
_WITH_OWN_NAMES = (ast.Lambda, ast.DictComp, ast.GeneratorExp, ast.ListComp, ast.SetComp)
_R_SYNTAX = {"as.factor": "C(x)", "%in%": "x.isin([1, 2])"}
_R_POWER = re.compile(r"\s*\(?\s*[-+]?\.?\d")  # after ^, which to Python is exclusive or


@dataclass(frozen=True, eq=False)
class Expression:
    """In `tree`, a column is named as the user wrote it, backticks and dots included."""

    name: str
    tree: ast.expr
    columns: tuple[str, ...]

    @classmethod
    def of_column(cls, name: str) -> Expression:
        return cls(name, ast.Name(f"`{name}`"), (name,))

    @classmethod
    def of_code(cls, code: str, columns: Collection[str], most_depth: float) -> Expression:
        tree = _tree_of(code, columns)
        subject, advice = f"{shortened(code)} has", "Compute it as a column."
        limits.require_at_most(most_depth, _depth(tree), subject, "nested operations", advice)
        return cls.of_tree(tree, columns)

    @classmethod
    def of_tree(cls, tree: ast.expr, columns: Collection[str]) -> Expression:
        named = dict.fromkeys(name for name in names_in(tree) if name in columns)
        return cls(ast.unparse(tree), tree, tuple(named))

    @property
    def is_column(self) -> bool:
        return name_at(self.tree) in self.columns

    @property
    def is_arithmetic(self) -> bool:
        """Whether it must be meant for numbers, having neither labels nor a factor in it."""
        return not self.calls(vocabulary.DECLARE_FACTORS) and not re.search("['\"]", self.name)

    @property
    def reads_blanks(self) -> bool:
        return self.calls(vocabulary.FILL_BLANKS | vocabulary.FIND_BLANKS)

    @property
    def reads_all_rows(self) -> bool:
        return not all(map(vocabulary.is_rowwise, steps(self.tree)))

    def calls(self, functions: Collection[str]) -> bool:
        return any(called(node) in functions for node in ast.walk(self.tree))

    def part(self, node: ast.expr) -> Expression:
        return Expression.of_tree(node, self.columns)

    def require_known_names(self, columns: Collection[str]) -> None:
        nodes = list(ast.walk(self.tree))
        known = {*vocabulary.FUNCTIONS, *vocabulary.MODULES, *vars(builtins), "Q"}
        known |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        known |= {n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
        for node in nodes:
            match node:
                case ast.Call(func=ast.Name(id=name)) if name not in known:
                    raise _no_such_function(name, self.name, columns)
        for name in set(names_in(self.tree)) - known - set(self.columns):
            if name in vocabulary.OUR_SPELLING:
                raise InputError(f"For {name}, write {vocabulary.OUR_SPELLING[name]}.")
            raise no_such_column(name, columns)


def name_at(node: ast.AST) -> str | None:
    """Return the name that a node stands for: x, `a b` or Q('a b')."""
    match node:
        case ast.Name(id=written):
            return unquoted(written)
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))], keywords=[]):
            return name
    return None


def operands(node: ast.AST) -> list[ast.expr]:
    """Return the values that a step works on. A function's name is none: C may be a column too."""
    match node:
        case ast.Call(func=function, args=arguments, keywords=keywords):
            owner = operands(function) if isinstance(function, ast.Attribute) else [function]
            owner = [] if isinstance(function, ast.Name) else owner
            return [*owner, *arguments, *(keyword.value for keyword in keywords)]
    if module_of(node) or isinstance(node, _WITH_OWN_NAMES):
        return []
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def steps(tree: ast.expr) -> list[ast.expr]:
    """Return every step of a calculation, each after its operands."""
    found, waiting = [], [tree]
    while waiting:
        found.append(waiting.pop())
        waiting += operands(found[-1])
    return found[::-1]


def names_in(tree: ast.expr) -> Iterator[str]:
    for step in steps(tree):
        for node in ast.walk(step) if isinstance(step, _WITH_OWN_NAMES) else [step]:
            if (name := name_at(node)) is not None:
                yield name


def _depth(tree: ast.expr) -> int:
    depth, level = 0, list[ast.AST]([tree])
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += 1
    return depth


def _tree_of(code: str, columns: Collection[str]) -> ast.expr:
    """Python parses the code with an alias for each name that it could not read."""
    prefix = next(p for k in itertools.count(1) if (p := "column" + "_" * k) not in code)
    written: dict[str, str] = {}

    def for_python(piece: re.Match[str]) -> str:
        if piece[0] == "^" and _R_POWER.match(code, piece.end()):
            return "**"
        if not (name := _odd_name(piece[0], code[piece.end() : piece.end() + 1], columns)):
            return piece[0].replace("\n", " ")
        written[alias := f"{prefix}{len(written)}"] = name
        return f" {alias} {piece[0].removeprefix(name)}"

    try:
        tree = ast.parse(PIECE.sub(for_python, code).strip(), mode="eval").body
    except RecursionError, MemoryError:
        raise unreadable(code, "it is too long. Compute it as a column.") from None
    except (SyntaxError, ValueError) as error:
        advice = "".join(f" For {r}, write {ours}." for r, ours in _R_SYNTAX.items() if r in code)
        raise unreadable(code, f"{getattr(error, 'msg', error)}.{advice}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = written.get(node.id, node.id)
    return tree


def _odd_name(piece: str, following: str, columns: Collection[str]) -> str:
    """Return the name that begins a piece if Python would misread it: `a b`, fam.inc, yield."""
    if len(piece) > 1 and piece[0] == "`":
        return piece
    if not re.match(r"\w", piece) or re.fullmatch(r"[\d.]+(e\d*)?", piece):
        return ""
    parts = piece.split(".")
    for count in range(len(parts) - (following == "("), 0, -1):  # what is called is no column
        if (name := ".".join(parts[:count])) in columns and name not in _OPERATORS:
            is_plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
            return "" if is_plain else name
    return ""


def _no_such_function(name: str, code: str, columns: Collection[str]) -> InputError:
    if code in columns:
        advice = f" For the column, write `{code}`."
    elif name in vocabulary.OUR_SPELLING:
        advice = f" Write {vocabulary.OUR_SPELLING[name]}."
    else:
        in_numpy = (f"np.{member}" for member in vocabulary.ROWWISE_IN_NUMPY)
        advice = nearest(name, [*vocabulary.FUNCTIONS, *in_numpy])
    return InputError(f"Formulas have no function {name!r}.{advice}")
