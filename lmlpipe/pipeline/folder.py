"""Keep the output folder sound: one run at a time, nothing stale, none of the user's files lost.

All paths are relative to the output folder, which is the workflow's working directory.
"""

import fcntl
import json
import os
import shutil
import socket
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lmlpipe.errors import InputError, examples
from lmlpipe.io.staging import remove

RUN_RECORD = Path(".lmlpipe.json")
RUN_VARIABLE = "LMLPIPE_RUN"
LOCK = Path(".lmlpipe.lock")
SNAKEMAKE_LOCKS = Path(".snakemake/locks")
SCRATCH = Path("work/tmp")
FAILURES = SCRATCH / "failures"
REPORT, SUMMARY = Path("report.html"), Path("work/summary.txt")
UNFINISHED = Path("UNFINISHED.txt")
UNFINISHED_TEXT = """\
The last run in this folder has not reached its end. Each file here is whole, but some may come
from earlier settings or inputs. Run the study again; this note goes once the report is written.
"""


def last_run(folder: Path = Path()) -> dict[str, Any]:
    """The id, study file, config and results of the latest run; empty in a new folder."""
    path = folder / RUN_RECORD
    return dict(json.loads(path.read_bytes())) if path.exists() else {}


def lock(study_file: str, unlocking: bool) -> None:
    """Hold the folder until this process ends, and clear what a killed run left behind."""
    descriptor = os.open(LOCK, os.O_RDWR | os.O_CREAT, 0o666)
    host = socket.gethostname().encode()
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Some cluster file systems lock within one machine only.
        surely_dead = os.read(descriptor, 1024) == host
    except BlockingIOError:
        raise InputError(f"Another run is using {Path.cwd()}. Wait until it has ended.") from None
    except OSError:
        surely_dead = False
    if surely_dead:
        remove(SNAKEMAKE_LOCKS)
    elif any(SNAKEMAKE_LOCKS.glob("*")) and not unlocking:
        raise InputError(
            f"{Path.cwd()} is locked by a run that may still be going on another machine. "
            f"If that run has ended, free the folder with `lmlpipe run {study_file} --unlock`."
        )
    os.ftruncate(descriptor, 0)
    os.pwrite(descriptor, host, 0)
    if UNFINISHED.exists():
        # Killed after its last job, a run would leave nothing to do, and so the note for ever.
        SUMMARY.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[str], input_files: Iterable[str]) -> None:
    """Refuse to run where an output would replace one of the user's files."""
    names = _top_level(outputs)
    ours = last_run().get("results", [])
    for file in input_files:
        if any(Path(file).resolve().is_relative_to(Path(name).resolve()) for name in names + ours):
            raise InputError(
                f"{file} is an input, but the run would write over it. "
                "Copy it elsewhere, or choose another outdir."
            )
    foreign = [name for name in names if name not in ours and Path(name).exists()]
    if foreign:
        raise InputError(
            f"{Path.cwd()} already holds {examples(foreign)}, which no run in this folder wrote "
            "and this one would write over. Move that away, or choose another outdir."
        )


def check_owner(study_file: Path) -> None:
    """For a study that names no outdir: refuse the default folder if another study has it."""
    owner = Path(last_run().get("study", study_file))
    if owner.name != study_file.name and study_file.with_name(owner.name).exists():
        raise InputError(
            f"{Path.cwd()} holds the results of {owner.name}. Give {study_file.name} an outdir."
        )


def begin_run(study_file: Path, config: dict[str, Any], outputs: Iterable[str]) -> None:
    """Record the run, which disowns any job left from an earlier one, and drop stale results."""
    results = _top_level(outputs)
    UNFINISHED.write_text(UNFINISHED_TEXT)
    for name in set(last_run().get("results", [])) - set(results):
        remove(Path(Path(name).name))
    os.environ[RUN_VARIABLE] = uuid.uuid4().hex
    record: dict[str, Any] = {"id": os.environ[RUN_VARIABLE], "study": str(study_file)}
    record |= {"config": config, "results": results}
    staged = RUN_RECORD.with_suffix(".new")
    staged.write_text(json.dumps(record))
    staged.replace(RUN_RECORD)
    shutil.rmtree(SCRATCH, ignore_errors=True)


def end_run(outputs: Iterable[str], current: Iterable[str]) -> str:
    """What to tell the user when no job failed, and the `current` outputs are up to date."""
    shutil.rmtree(SCRATCH, ignore_errors=True)
    if not set(outputs) <= set(current):
        return f"The files you asked for are in {Path.cwd()}."
    UNFINISHED.unlink(missing_ok=True)
    return f"{SUMMARY.read_text('utf-8')}\nReport: {REPORT.absolute()}"


def failure_message() -> str:
    """Why the run stopped, as its jobs told it."""
    reasons = dict.fromkeys(path.read_text("utf-8") for path in sorted(FAILURES.glob("*")))
    return "\n".join(f"Error: {reason}" for reason in reasons) or (
        "Error: a job was stopped from outside, perhaps cancelled or out of memory or time. "
        "Run the study again to go on from there."
    )


def _top_level(outputs: Iterable[str]) -> list[str]:
    return sorted({Path(file).parts[0] for file in outputs} - {".snakemake"})
