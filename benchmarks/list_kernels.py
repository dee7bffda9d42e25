"""Rewrite the list of kernels that a first run compiles ahead: python -m benchmarks.list_kernels.

It runs the bundled study with an empty cache, and reads what that has left there.
"""

import os
import pickle
import tempfile
from pathlib import Path

from benchmarks.whole_run import run
from lmlpipe.bundle import EXAMPLE_CONFIG
from lmlpipe.compute.ahead import USUAL_KERNELS, write_line


def write_list(cache: Path) -> None:
    lines = []
    for path in sorted(cache.rglob("*.nbc"), key=lambda it: it.stat().st_mtime_ns):
        # After the checksum comes numba's own record, whose second part describes the function.
        function = pickle.loads(path.read_bytes()[32:])[1]
        lines.append(write_line(f"{function.modname}.{function.qualname}", function.argtypes))
    USUAL_KERNELS.write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NUMBA_CACHE_DIR"] = f"{scratch}/cache"
        run(Path(scratch), EXAMPLE_CONFIG)
        write_list(Path(scratch, "cache"))
