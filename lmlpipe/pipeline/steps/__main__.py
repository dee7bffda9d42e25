"""Run one job of the workflow, and give its outputs their names only when all are whole."""

import atexit
import contextlib
import gc
import json
import logging
import os
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from lmlpipe.errors import InputError
from lmlpipe.io.staging import put_in_place, remove
from lmlpipe.pipeline import folder
from lmlpipe.pipeline.steps.job import Job

log = logging.getLogger("lmlpipe")


def main(step: dict[str, Any], job: dict[str, Any], log_file: Path) -> int:
    # BLAS adds up in another order on more threads; steps thread over fixed chunks instead.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    _start_log(log_file)
    failure = folder.FAILURES / log_file.stem
    failure.unlink(missing_ok=True)
    try:
        _run(step, job, folder.SCRATCH / f"{log_file.stem}.{os.getpid()}")
    except Exception as error:
        if isinstance(error, InputError):
            reason = str(error)
        else:
            cause = str(error) or type(error).__name__
            reason = f"{step['name']} failed: {cause}. See {log_file.absolute()}."
        log.info("Error: %s", reason, exc_info=not isinstance(error, InputError))
        try:
            failure.parent.mkdir(parents=True, exist_ok=True)
            failure.write_text(reason, "utf-8")
        except OSError:
            log.error("Error: %s", reason)
        return 1
    return 0


def _run(step: dict[str, Any], job: dict[str, Any], scratch: Path) -> None:
    started = time.perf_counter()
    run_id = os.environ.get(folder.RUN_VARIABLE) or folder.last_run().get("id")
    staged = {name: scratch / name / Path(path).name for name, path in job["outputs"].items()}
    for path in staged.values():
        path.parent.mkdir(parents=True, exist_ok=True)
    inputs = {name: [Path(path) for path in paths] for name, paths in job["inputs"].items()}
    log.info("Settings: %s", json.dumps(step["settings"]))
    try:
        run = _load(step["name"])
        run(Job(inputs, staged, step["settings"], job["wildcards"], job["threads"]))
        # A job outlives a Snakemake that was killed, and must not write into the next run.
        if folder.last_run().get("id") != run_id:
            sys.exit("A newer run has taken over the output folder.")
        for name, path in staged.items():
            put_in_place(path, Path(job["outputs"][name]))
    finally:
        with contextlib.suppress(OSError):
            remove(scratch)
    log.info("Done in %.1f s", time.perf_counter() - started)


def _load(step: str) -> Callable[[Job], None]:
    # Searching the libraries for garbage, as they load and at exit, is a fifth of a small job.
    gc.disable()
    run: Callable[[Job], None] = import_module(f"lmlpipe.pipeline.steps.{step}").run
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    return run


def _start_log(path: Path) -> None:
    to_file = logging.FileHandler(path, "w", "utf-8")
    to_terminal = logging.StreamHandler()
    to_terminal.setLevel(logging.WARNING)
    logging.basicConfig(format="%(message)s", handlers=[to_file, to_terminal])
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1]), json.loads(sys.argv[2]), Path(sys.argv[3])))
