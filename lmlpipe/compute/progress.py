"""Progress bars that appear only when a step turns out to be long."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Yield the items, showing progress on standard error after the first few seconds."""
    interval = 0.5 if sys.stderr.isatty() else 15
    bar: Iterable[Item] = tqdm(items, label, total, leave=False, delay=3, mininterval=interval)
    return bar
