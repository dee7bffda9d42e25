"""Turn a matrix that arrives sample by sample into one read SNP by SNP, through a scratch file."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lmlpipe.genotypes.packing import block_length

CELLS_IN_MEMORY = 2**24


class Transposer:
    """Add every row, or all the columns, then read the columns."""

    def __init__(self, scratch: Path, width: int) -> None:
        self._scratch = scratch
        self._width = width
        self._waiting: list[NDArray[np.uint32]] = []
        self._heights: list[int] = []

    def add(self, row: NDArray[np.uint32]) -> None:
        self._waiting.append(row)
        if len(self._waiting) * self._width >= CELLS_IN_MEMORY:
            self._spill()

    def add_columns(self, columns: Iterable[NDArray[np.uint32]]) -> None:
        with self._scratch.open("ab") as file:
            written = sum(file.write(column.data) for column in columns)
        self._heights.append(written // (4 * self._width))

    @property
    def height(self) -> int:
        return sum(self._heights) + len(self._waiting)

    def blocks(self) -> Iterator[NDArray[np.uint32]]:
        """(some columns, rows), in order."""
        self._spill()
        step, length = max(1, CELLS_IN_MEMORY // self.height), block_length(self.height)
        for start in range(0, self._width, step):
            count = min(step, self._width - start)
            pieces, rows_before = [], 0
            for height in self._heights:
                offset = 4 * (rows_before * self._width + start * height)
                piece = np.fromfile(self._scratch, np.uint32, count * height, offset=offset)
                pieces.append(piece.reshape(count, height))
                rows_before += height
            yield from np.split(np.hstack(pieces), range(length, count, length))

    def _spill(self) -> None:
        if self._waiting:
            with self._scratch.open("ab") as file:
                file.write(np.ascontiguousarray(np.stack(self._waiting).T).data)
            self._heights.append(len(self._waiting))
            self._waiting = []
