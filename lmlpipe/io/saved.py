"""Dataclasses of arrays, as one job leaves them for the next."""

from pathlib import Path
from typing import Self

import numpy as np


class SavedArrays:
    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:
            return cls(**{name: it if it.ndim else it.item() for name, it in saved.items()})
