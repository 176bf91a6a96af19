"""Read the table that the command is given."""

import re
import warnings
from pathlib import Path

import pandas as pd

from pymc_heckbvs.errors import InputError

# pandas also reads "None" and "null" as blank, but they are often a factor's level.
_BLANKS = ["", ".", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL"]
_LAYOUT = "The names must be on the first line, separated by commas; decimals need a point."


def read_table(path: str, for_prediction: bool = False) -> pd.DataFrame:
    """Read a CSV file. Rows and columns with nothing in them are left out.

    One to predict from may have a single column, and its index counts blank lines too.
    """
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            table = pd.read_csv(
                Path(path),
                na_values=_BLANKS,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=not for_prediction,
                index_col=False,
                low_memory=False,
            )
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except pd.errors.EmptyDataError:
        raise InputError(f"{path} is empty.") from None
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise InputError(
            f"{path} has rows with more cells than its first line. {_LAYOUT} ({str(error).strip()})"
        ) from None
    table = table.rename(columns=str.strip).dropna(how="all")
    unnamed = table.columns.str.fullmatch(r"Unnamed: \d+")
    is_one_name = for_prediction and not re.search("[;\t]", table.columns[0])
    if (~unnamed).sum() < (1 if is_one_name else 2):
        raise InputError(
            f"The first line of {path} has fewer than two names: {table.columns[0][:60]!r}. "
            f"{_LAYOUT}"
        )
    for name in table.columns[table.columns.str.fullmatch(r".+\.1")]:
        if name[:-2] in table.columns:  # pandas renames a repeat; so does R, when it writes one
            raise InputError(
                f"{path} has two columns named {name[:-2]!r}, or one named {name!r}. Rename "
                "the second."
            )
    # A column without a name holds row labels, as R and pandas write them, or nothing.
    return table.loc[:, ~unnamed]
