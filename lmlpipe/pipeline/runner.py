"""Run one job of the workflow, and give its outputs their names only when all are whole."""

import atexit
import contextlib
import gc
import json
import logging
import os
import resource
import shutil
import sys
import time
import uuid
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from lmlpipe.errors import InputError
from lmlpipe.pipeline.folder import FAILURES, RUN_VARIABLE, SCRATCH, WARNINGS, Folder
from lmlpipe.pipeline.ledger import Entry
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.settings.config import from_plain

log = logging.getLogger("lmlpipe")


class _Disowned(Exception):
    """A newer run has taken over the output folder."""


def use_one_blas_thread() -> None:
    # BLAS adds up in another order on more threads; steps thread over fixed chunks instead.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"


def keep_freed_memory() -> None:
    # Once glibc has freed a block this large it keeps smaller ones. Otherwise it hands each chunk's
    # buffers back to the system, and the page faults take up to a third of a job.
    bytes(30_000_000)


def run_job(text: str, token: str, log_name: str) -> int:
    """`text` is the job as `Study.step` describes it. Returns the exit status."""
    use_one_blas_thread()
    keep_freed_memory()
    given, log_file = json.loads(text), Path(log_name)
    folder, name = Folder(Path(given["outdir"])), given["name"].replace("/", ".")
    warnings = folder.path / WARNINGS / name if RUN_VARIABLE in os.environ else None
    _start_log(log_file, warnings, given["wildcards"].get("trait"))
    failure, scratch = (
        folder.path / FAILURES / name,
        folder.path / SCRATCH / f"{name}.{os.getpid()}",
    )
    failure.unlink(missing_ok=True)
    try:
        _run(given, token, folder, scratch)
    except _Disowned:
        return 1
    except Exception as error:
        if isinstance(error, InputError):
            reason = str(error)
        else:
            cause = str(error) or type(error).__name__
            reason = f"{given['step']} failed: {cause}. See {log_file.absolute()}."
        log.info("Error: %s", reason, exc_info=not isinstance(error, InputError))
        _report(reason, failure)
        return 1
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return 0


def _run(given: dict[str, Any], token: str, folder: Folder, scratch: Path) -> None:
    started, ledger = time.perf_counter(), folder.ledger
    run_id = os.environ.get(RUN_VARIABLE) or folder.last_run().get("id")
    outputs = {key: os.path.relpath(path, folder.path) for key, path in given["outputs"].items()}
    for name in outputs.values():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
    inputs = {key: list(map(Path, paths)) for key, paths in given["inputs"].items()}
    names = [os.path.relpath(path, folder.path) for paths in inputs.values() for path in paths]
    reads = {Path(path): ledger.content(Path(path)) for _, path in given["reads"]}
    entry = Entry(
        token,
        uuid.uuid4().hex,
        {name: ledger.revision(name) for name in names},
        [(recorded, reads[Path(path)]) for recorded, path in given["reads"]],
        list(outputs.values()),
        {},
    )
    config = from_plain(given["config"])
    job = Job(
        inputs,
        {key: scratch / name for key, name in outputs.items()},
        config.only(given["keys"]),
        given["values"],
        given["wildcards"],
        given["threads"],
        config.genotypes.path,
        reads,
    )
    if given["checks"]:
        _load("lmlpipe.pipeline.checks").check_later_stages(replace(job, config=config))
    _load(f"lmlpipe.pipeline.steps.{given['step']}").run(job)
    # A job outlives a Snakemake that was killed, and must not write into the next run.
    if folder.last_run().get("id") != run_id:
        raise _Disowned
    ledger.publish(given["name"], entry, scratch)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    peak = usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    seconds = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    log.info("Done in %.1f s, %.2f s of CPU, %d MB", *seconds, peak)


def _load(name: str) -> Any:
    # Searching the libraries for garbage, as they load and at exit, is a fifth of a small job.
    gc.disable()
    module = import_module(name)
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    return module


def _report(reason: str, path: Path) -> None:
    """To the run, which prints it last; a module of another workflow has only the terminal."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(reason, "utf-8")
        if RUN_VARIABLE in os.environ:
            return
    print(f"Error: {reason}", file=sys.stderr)


def _start_log(path: Path, warnings: Path | None, trait: str | None) -> None:
    """Warnings also go to a file that the run prints at its end, or else to the terminal."""
    to_file = logging.FileHandler(path, "w", "utf-8")
    to_terminal: logging.StreamHandler[Any] = logging.StreamHandler()
    if warnings:
        warnings.parent.mkdir(parents=True, exist_ok=True)
        to_terminal = logging.FileHandler(warnings, "w", "utf-8", delay=True)
        to_terminal.terminator = "\0"
    whose = {"whose": f"{trait}: " if trait else ""}
    to_terminal.setFormatter(logging.Formatter("%(whose)s%(message)s", defaults=whose))
    to_terminal.setLevel(logging.WARNING)
    logging.basicConfig(format="%(message)s", handlers=[to_file, to_terminal])
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
