"""The array types that annotations use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
Counts = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
# Rows of a structured array.
Records = NDArray[np.void]
# Packed genotypes, or masks of samples.
Words = NDArray[np.uint64]
