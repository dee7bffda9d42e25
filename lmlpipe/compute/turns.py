"""Let the processes of one run take turns at a kernel, so that only one of them compiles it."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

# Names the run's folder of locks, which gets a file for each kernel that had to be compiled.
LOCKS_VARIABLE = "LMLPIPE_COMPILING"


@contextlib.contextmanager
def turn_to_compile(kernel: str) -> Iterator[None]:
    with contextlib.ExitStack() as held:
        # With no folder, as outside a run or on another machine, each process compiles for itself.
        with contextlib.suppress(KeyError, OSError):
            fcntl.flock(held.enter_context(_lock(kernel).open("a")), fcntl.LOCK_EX)
        yield


def is_taken(kernel: str) -> bool:
    """Whether some process of the run has begun on the kernel."""
    return LOCKS_VARIABLE in os.environ and _lock(kernel).exists()


def any_taken() -> bool:
    return any(Path(os.environ[LOCKS_VARIABLE]).glob("*.lock"))


def _lock(kernel: str) -> Path:
    return Path(os.environ[LOCKS_VARIABLE], f"{kernel}.lock")
