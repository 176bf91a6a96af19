"""Names for the array types used throughout."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Seed = int | np.random.Generator | np.random.SeedSequence | None
