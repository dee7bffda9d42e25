"""Two-way tables of counts."""

import numpy as np

from lmlpipe.stats.arrays import Counts, Integers


def cross_counts(rows: Counts, columns: Counts, shape: tuple[int, int] | None = None) -> Integers:
    """How often each two codes go together. A negative code is a missing one."""
    height, width = shape or (int(rows.max()) + 1, int(columns.max()) + 1)
    cells = (rows.astype(np.int64) * width + columns)[(rows >= 0) & (columns >= 0)]
    return np.bincount(cells, minlength=height * width).reshape(height, width)
