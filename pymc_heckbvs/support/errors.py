"""What the package raises and warns with."""

import difflib
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral, Real


class InputError(ValueError):
    """The data, a formula or an option cannot be used. The message says why."""


class CellError(InputError):
    """A column is not numeric because of `cell`. The command can tell which option would help."""

    def __init__(self, message: str, cell: str = "") -> None:
        super().__init__(message)
        self.cell = cell


class ScoringError(ArithmeticError):
    """A marginal likelihood could not be computed."""


class SearchWarning(UserWarning):
    """A search or a score ended short of its accuracy, or some models could not be scored."""


class EstimateWarning(UserWarning):
    """The data cannot estimate some rows of a table, which are left blank."""


class SamplingWarning(UserWarning):
    """NUTS did not converge."""


def nearest(name: str, known: Iterable[object]) -> str:
    """Return a sentence that suggests the known name most like `name`, if there is one."""
    by_lower_case = {str(other).lower(): other for other in known}
    matches = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[matches[0]]!r}?" if matches else ""


def no_such_column(name: str, columns: Iterable[str]) -> InputError:
    columns = list(columns)
    advice = nearest(name, columns) or f" They have {listed(columns, 8)}."
    if name.startswith("i.") and name[2:] in columns:
        advice = f" For a factor, write C({name[2:]})."
    return InputError(f"The data have no column {name!r}.{advice}")


def shortened(text: str) -> str:
    return text[:60] + "..." * (len(text) > 60)


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def listed(items: Sequence[object], most: int = 12) -> str:
    more = f" and {len(items) - most:,} more" * (len(items) > most)
    return ", ".join(map(repr, items[:most])) + more


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def require_between(option: str, value: float, low: float = 0, high: float = float("inf")) -> None:
    if not (isinstance(value, Real) and low < value < high):
        bounds = f"above {low:g}" if high == float("inf") else f"between {low:g} and {high:g}"
        raise InputError(f"{option} must be a number {bounds}, not {value!r}.")


def require_count(option: str, value: int, least: int = 1) -> None:
    if not (isinstance(value, Integral) and value >= least):
        raise InputError(f"{option} must be a whole number of at least {least}, not {value!r}.")
