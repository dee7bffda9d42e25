"""Time whole processes on one thread."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

LMLPIPE = [sys.executable, "-m", "lmlpipe"]
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


@dataclass(frozen=True)
class Timing:
    """Wall and CPU seconds of a process with its children, and the peak memory of the largest."""

    seconds: float
    cpu_seconds: float
    peak_mb: float


def time_process(
    command: Sequence[object], cwd: os.PathLike[str] | None = None, cores: int = 1
) -> Timing:
    """Run the command pinned to its cores, so that no library's thread pool helps either side."""
    chosen = sorted(os.sched_getaffinity(0))[-cores:]
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=cwd,
            env=os.environ | ONE_THREAD,
            stdout=output,
            stderr=output,
            preexec_fn=lambda: os.sched_setaffinity(0, chosen),
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read()[-3000:]}")
    return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def plink_scan(study: Path, scratch: Path) -> Timing:
    tests = ["--model", "--hardy", "--missing", "--threads", 1]
    return time_process(["plink1.9", "--bfile", study / "genotypes", *tests], scratch)


def simulated(data: Path, samples: int, snps: int, *options: object) -> Path:
    """A study of `lmlpipe simulate` that is kept under `data`, brought into the page cache."""
    folder = data / "".join(map(str, (samples, "x", snps, *options)))
    if not (folder / "study.yaml").exists():
        command = [*LMLPIPE, "simulate", folder, "--samples", samples, "--snps", snps, *options]
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    bring_into_cache(folder / "genotypes.bed")
    return folder


def bring_into_cache(path: Path) -> None:
    with path.open("rb") as file:
        while file.read(1 << 24):
            pass
