"""One netCDF file with a JSON description and groups of arrays."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pymc_heckbvs.design.formulas import Reading
from pymc_heckbvs.support.atomic import PathLike, write_atomically
from pymc_heckbvs.support.errors import InputError
from pymc_heckbvs.support.version import __version__

FORMAT_VERSION = 4


def write(
    path: PathLike, kind: str, version: str, description: object, groups: dict[str, xr.Dataset]
) -> None:
    attributes = {
        "format": kind,
        "format_version": FORMAT_VERSION,
        "package_version": version,
        "description": json.dumps(description, default=np.generic.item),
    }
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attributes)} | groups)
    packed = {"zlib": True, "complevel": 1, "fletcher32": True}
    encoding = {
        f"/{name}": {key: packed for key, variable in group.items() if variable.size}
        for name, group in groups.items()
    }
    write_atomically(path, tree.to_netcdf(engine="h5netcdf", encoding=encoding))


def description_of(tree: xr.DataTree) -> tuple[dict[str, Any], Reading]:
    """Return the description, and how its formulas are to be read."""
    about = dict(json.loads(tree.attrs["description"]))
    is_legacy = about.pop("legacy_formulas", tree.attrs["format_version"] <= 3)
    return about, Reading(is_trusted=False, is_legacy=bool(is_legacy))


def read(path: PathLike, builders: Mapping[str, Callable[[xr.DataTree], Any]]) -> Any:
    """Return what the builder for the file's kind makes of it."""
    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    try:
        with xr.open_datatree(content, engine="h5netcdf") as tree:
            if tree.attrs.get("format") not in builders:
                raise InputError(f"{path} is a netCDF file, but not a saved result.")
            if tree.attrs["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {tree.attrs['format_version']}, from pymc_heckbvs "
                    f"{tree.attrs['package_version']}. This is {__version__}; upgrade to open it."
                )
            return builders[tree.attrs["format"]](tree.load())
    except InputError:
        raise
    except (AttributeError, OSError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a saved result, or is damaged.") from error
