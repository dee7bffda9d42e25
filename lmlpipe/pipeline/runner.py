"""Run one job of the workflow, and give its outputs their names only when all are whole."""

import atexit
import contextlib
import errno
import gc
import json
import logging
import os
import resource
import shutil
import sys
import time
import uuid
import warnings
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from lmlpipe.errors import InputError
from lmlpipe.pipeline.folder import RUN_VARIABLE, SCRATCH, WARNINGS, Folder
from lmlpipe.pipeline.ledger import Entry
from lmlpipe.pipeline.order import Order
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.settings.config import from_plain

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)

log = logging.getLogger("lmlpipe")


class _Disowned(Exception):
    """A newer run has taken over the output folder."""


def use_one_blas_thread() -> None:
    # BLAS adds up in another order on more threads; steps thread over fixed chunks instead.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"


@cache
def keep_freed_memory() -> None:
    # Once glibc has freed a block this large it keeps smaller ones. Otherwise it hands each chunk's
    # buffers back to the system, and the page faults take up to a third of a job.
    bytes(30_000_000)


def run_job(text: str, log_name: str) -> int:
    """`text` is an `Order`, as JSON. Returns the exit status."""
    use_one_blas_thread()
    keep_freed_memory()
    order, log_file = Order(**json.loads(text)), Path(log_name)
    folder = Folder(Path(order.outdir))
    scratch = folder.path / SCRATCH / f"{order.file_name}.{os.getpid()}"
    try:
        folder.failure(order).unlink(missing_ok=True)
        in_run = RUN_VARIABLE in os.environ
        _start_log(log_file, folder.path / WARNINGS / order.file_name if in_run else None, order)
        # An earlier job of this process must not have used up a warning.
        with warnings.catch_warnings():
            _run(order, folder, scratch)
    except _Disowned:
        return 1
    except Exception as error:
        reason = _reason(error, order, log_file)
        log.info("Error: %s", reason, exc_info=not isinstance(error, InputError))
        # On a full disk, this makes room for the reason.
        shutil.rmtree(scratch, ignore_errors=True)
        _report(order.whose + reason, folder.failure(order))
        return 1
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return 0


def _run(order: Order, folder: Folder, scratch: Path) -> None:
    started, cpu_before, ledger = time.perf_counter(), time.process_time(), folder.ledger
    run_id = os.environ.get(RUN_VARIABLE) or folder.last_run().get("id")
    outputs, config = list(order.outputs.values()), from_plain(order.config)
    ledger.refuse_foreign([*outputs, *ledger.files_of(order.name)])
    for name in outputs:
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
    revisions = {name: ledger.revision(name) for name in order.input_names}
    reads = list(map(Path, order.reads))
    # The dataset reads genotype files in place.
    with ledger.unchanged([*reads, *(config.genotypes.path if "samples" in order.inputs else ())]):
        sources = list(map(ledger.content, reads))
        job = Job(
            {key: [folder.path / it for it in names] for key, names in order.inputs.items()},
            {key: scratch / name for key, name in order.outputs.items()},
            config.only(order.keys),
            order.values,
            order.wildcards,
            order.threads,
            config.genotypes.path,
            dict(zip(reads, sources, strict=True)),
        )
        if order.checks:
            _load("lmlpipe.pipeline.checks").check_later_stages(replace(job, config=config))
        _load(f"lmlpipe.pipeline.steps.{order.step}").run(job)
    # A job outlives a Snakemake that was killed, and must not write into the next run.
    if folder.last_run().get("id") != run_id:
        raise _Disowned
    entry = Entry(uuid.uuid4().hex, revisions, outputs, recipe=order.recipe, sources=sources)
    ledger.publish(order.name, entry, scratch)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (
        20 if sys.platform == "darwin" else 10
    )
    seconds = time.perf_counter() - started, time.process_time() - cpu_before
    log.info("Done in %.1f s, %.2f s of CPU, %d MB", *seconds, peak)


def _load(name: str) -> Any:
    # Searching the libraries for garbage, as they load and at exit, is a fifth of a small job.
    gc.disable()
    module = import_module(name)
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    atexit.register(gc.freeze)
    return module


def _reason(error: Exception, order: Order, log_file: Path) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return (
            f"there is no room for the results in {Path(order.outdir).absolute()} "
            f"({os.strerror(error.errno)}). Make room, and run the study again."
        )
    cause = str(error) or type(error).__name__
    return f"{order.step} failed: {cause}. See {log_file.absolute()}."


def _report(reason: str, path: Path) -> None:
    """To the run, which prints it last; a module of another workflow has only the terminal."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(reason, "utf-8")
        if RUN_VARIABLE in os.environ:
            return
    print(f"Error: {reason}", file=sys.stderr)


def _start_log(path: Path, warned: Path | None, order: Order) -> None:
    """Warnings also go to a file that the run prints at its end, or else to the terminal."""
    # On a full disk, each line would print a traceback.
    logging.raiseExceptions = False
    to_file = logging.FileHandler(path, "w", "utf-8")
    to_terminal: logging.StreamHandler[Any] = logging.StreamHandler()
    if warned:
        warned.parent.mkdir(parents=True, exist_ok=True)
        to_terminal = logging.FileHandler(warned, "w", "utf-8", delay=True)
        to_terminal.terminator = "\0"
    whose = {"whose": order.whose}
    to_terminal.setFormatter(logging.Formatter("%(whose)s%(message)s", defaults=whose))
    to_terminal.setLevel(logging.WARNING)
    logging.basicConfig(format="%(message)s", handlers=[to_file, to_terminal], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
