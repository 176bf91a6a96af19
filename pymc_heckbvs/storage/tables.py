"""A table as arrays of numbers. Text and factors become codes, with their levels as JSON."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pandas.api import types


def encode(table: pd.DataFrame) -> xr.Dataset:
    labels = [table.index.get_level_values(k) for k in range(table.index.nlevels)]
    variables = {f"index_{k}": _encode(pd.Series(level)) for k, level in enumerate(labels)}
    variables |= {f"column_{j}": _encode(table[name]) for j, name in enumerate(table)}
    return xr.Dataset(variables, attrs={"index_levels": len(labels)})


def decode(stored: xr.Dataset) -> pd.DataFrame:
    levels = int(stored.attrs["index_levels"])
    labels = [_decode(stored[f"index_{k}"]) for k in range(levels)]
    columns = [_decode(stored[f"column_{j}"]) for j in range(len(stored) - levels)]
    index = pd.MultiIndex.from_arrays(labels) if levels > 1 else pd.Index(labels[0])
    return pd.concat(columns, axis=1).set_axis(index)


def _encode(column: pd.Series[Any]) -> tuple[str, Any, dict[str, str]]:
    about: dict[str, Any] = {"name": _plain(column.name)}
    if types.is_numeric_dtype(column) and not (types.is_bool_dtype(column) and column.hasnans):
        values = column.to_numpy(float, na_value=np.nan) if column.hasnans else np.asarray(column)
    else:
        about["is_factor"] = column.dtype == "category"
        if about["is_factor"]:
            values, levels = column.cat.codes.to_numpy(), column.cat.categories
            about["ordered"] = bool(column.cat.ordered)
        else:
            values, levels = pd.factorize(column)
        about["levels"] = [_plain(level) for level in levels]
    return "row", values, {"about": json.dumps(about)}


def _decode(stored: xr.DataArray) -> pd.Series[Any]:
    about, values = json.loads(stored.attrs["about"]), stored.to_numpy()
    if "levels" not in about:
        return pd.Series(values, name=about["name"])
    if about["is_factor"]:
        factor = pd.Categorical.from_codes(values, about["levels"], about["ordered"])
        return pd.Series(factor, name=about["name"])
    cells = np.array([*about["levels"], None], dtype=object)[values]  # a blank's code is -1
    return pd.Series(cells, name=about["name"]).infer_objects()


def _plain(value: Any) -> Any:
    """Keep what JSON has. Anything else, such as a date or an interval, becomes its text."""
    if isinstance(value, np.number | np.bool_):
        return value.item()
    return value if value is None or isinstance(value, str | int | float) else str(value)
