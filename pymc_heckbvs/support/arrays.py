"""Names for the types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Graph = Any  # a PyTensor variable
type Cluster = Any  # a Dask client
type Floats = NDArray[np.float64]
type Indices = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Seed = int | np.random.Generator | np.random.SeedSequence | None
