"""Progress through a long loop: told to the run's one display, or else shown as a bar."""

import contextlib
import os
import socket
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from operator import length_hint
from pathlib import Path
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")

# Names the folder in which a run's jobs say how far they are, a file for each job.
FOLDER_VARIABLE = "LMLPIPE_PROGRESS"
SECONDS_BETWEEN_UPDATES = 0.5
_outermost_loop = threading.Lock()


class Loop(NamedTuple):
    """`total` is 0 if it is not known."""

    label: str
    done: int
    total: int


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Yield the items. Outside a run, a bar appears on standard error after a few seconds."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        file = Path(folder, f"{socket.gethostname()}.{os.getpid()}")
        return _told(items, label, total or length_hint(items), file)
    from tqdm import tqdm

    interval = SECONDS_BETWEEN_UPDATES if sys.stderr.isatty() else 15
    bar: Iterable[Item] = tqdm(items, label, total, leave=False, delay=3, mininterval=interval)
    return bar


def loops_under_way(folder: Path) -> list[Loop]:
    loops = []
    for file in sorted(folder.glob("*")):
        # A job may be writing its file, or have just removed it.
        with contextlib.suppress(OSError, ValueError):
            label, done, total, _ = file.read_text("utf-8").split("\n")
            loops.append(Loop(label, int(done), int(total)))
    return loops


def _told(items: Iterable[Item], label: str, total: int, file: Path) -> Iterator[Item]:
    if not _outermost_loop.acquire(blocking=False):
        yield from items
        return
    last = time.monotonic()
    try:
        for done, item in enumerate(items):
            if (now := time.monotonic()) - last >= SECONDS_BETWEEN_UPDATES:
                last = now
                with contextlib.suppress(OSError):
                    file.write_text(f"{label}\n{done}\n{total}\n", "utf-8")
            yield item
    finally:
        _outermost_loop.release()
        with contextlib.suppress(OSError):
            file.unlink()
