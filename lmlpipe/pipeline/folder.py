"""Keep the output folder sound: one run at a time, nothing stale, none of the user's files lost."""

import fcntl
import json
import os
import shutil
import socket
import uuid
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from lmlpipe.errors import InputError
from lmlpipe.io.staging import remove
from lmlpipe.pipeline import format1
from lmlpipe.pipeline.ledger import LEDGER, WORK, Ledger, in_the_way
from lmlpipe.pipeline.order import Order

# Of the files in the output folder. Raise it when a reader of the old ones would go wrong.
FORMAT_VERSION = 3
RUN_RECORD = ".lmlpipe.json"
RUN_VARIABLE = "LMLPIPE_RUN"
LOCK = ".lmlpipe.lock"
SNAKEMAKE_LOCKS = ".snakemake/locks"
SCRATCH = "work/tmp"
FAILURES = "work/tmp/failures"
WARNINGS = "work/tmp/warnings"
PROGRESS = "work/tmp/progress"
SUMMARY = "work/summary.json"
UNFINISHED = "UNFINISHED.txt"
UNFINISHED_TEXT = """\
The last run in this folder has not reached its end. Each file here is whole, but some may come
from earlier settings or inputs. Run the study again; this note goes once the report is written.
"""


class Folder:
    """A study's `outdir`. File names start there."""

    def __init__(self, path: Path) -> None:
        self.path, self.ledger = path, Ledger(path)

    def last_run(self) -> dict[str, Any]:
        """The format, id, study file and settings of the latest run; empty in a new folder."""
        try:
            return dict(json.loads((self.path / RUN_RECORD).read_bytes()))
        except (FileNotFoundError, ValueError):
            return {}

    def check_owner(self, study_file: Path) -> None:
        """For a study that names no outdir: refuse the default folder if another study has it."""
        owner = Path(self.last_run().get("study", study_file))
        if owner.name != study_file.name and study_file.with_name(owner.name).exists():
            raise InputError(
                f"{self.path.absolute()} holds the results of {owner.name}. "
                f"Give {study_file.name} an outdir."
            )

    def claim(self, outputs: Collection[str], input_files: Iterable[Path], dry: bool) -> None:
        """Refuse to run where an output would replace one of the user's files."""
        record, ledger = self.last_run(), self.ledger
        if record.get("format", 1) > FORMAT_VERSION:
            raise InputError(f"A newer lmlpipe wrote {self.path.absolute()}. Upgrade this one.")
        if not record and not ledger.folder.exists() and any((self.path / WORK).glob("*")):
            raise in_the_way(self.path, [WORK])
        taken_over = {}
        if record and "format" not in record:
            taken_over = format1.entries(self.path, record, not (self.path / UNFINISHED).exists())
        entries = [*(entry for _, entry in ledger.entries()), *taken_over.values()]

        names = {*outputs, *(name for entry in entries for name in entry.files)}
        places = {(self.path / name).resolve() for name in names}
        for file in input_files:
            resolved = file.resolve()
            if not places.isdisjoint([resolved, *resolved.parents]):
                raise InputError(
                    f"{file} is an input, but the run would write over it. "
                    "Copy it elsewhere, or choose another outdir."
                )
        ledger.adopt(entries, dry)
        ledger.refuse_foreign(outputs)
        if not dry:
            ledger.folder.mkdir(parents=True, exist_ok=True)
            for job, entry in taken_over.items():
                ledger.record(job, entry)
            if taken_over:
                self._write_record({"study": record["study"]})

    def lock(self, study_file: str, unlocking: bool) -> None:
        """Hold the folder until this process ends, and clear what a killed run left behind."""
        descriptor = os.open(self.path / LOCK, os.O_RDWR | os.O_CREAT, 0o666)
        host, shown = socket.gethostname().encode(), self.path.absolute()
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Some cluster file systems lock within one machine only.
            surely_dead = os.read(descriptor, 1024) == host
        except BlockingIOError:
            raise InputError(f"Another run is using {shown}. Wait until it has ended.") from None
        except OSError:
            surely_dead = False
        if surely_dead:
            remove(self.path / SNAKEMAKE_LOCKS)
        elif any((self.path / SNAKEMAKE_LOCKS).glob("*")) and not unlocking:
            raise InputError(
                f"{shown} is locked by a run that may still be going on another machine. "
                f"If that run has ended, free the folder with `lmlpipe run {study_file} --unlock`."
            )
        os.ftruncate(descriptor, 0)
        os.pwrite(descriptor, host, 0)

    def begin_run(self, study_file: Path, traits: Any, outputs: Collection[str]) -> None:
        """Record the run, which disowns any earlier job, and drop the results that it lacks."""
        self.mark(finished=False)
        os.environ[RUN_VARIABLE] = run_id = uuid.uuid4().hex
        self._write_record({"id": run_id, "study": str(study_file), "traits": traits})
        shutil.rmtree(self.path / SCRATCH, ignore_errors=True)
        for job, entry in list(self.ledger.entries()):
            if not all(name in outputs for name in entry.outputs):
                self.ledger.discard(it for it in self.ledger.files_of(job) if it not in outputs)
                self.ledger.forget(job)

    def end_run(self) -> None:
        shutil.rmtree(self.path / SCRATCH, ignore_errors=True)

    def mark(self, finished: bool) -> None:
        """Say whether every result in the folder is current."""
        if finished:
            (self.path / UNFINISHED).unlink(missing_ok=True)
        else:
            (self.path / UNFINISHED).write_text(UNFINISHED_TEXT)

    def clear(self) -> None:
        """Remove all that runs have left here."""
        for job, _ in list(self.ledger.entries()):
            self.ledger.discard(self.ledger.files_of(job))
        # One level is kept, as `work` may be a link to another disk.
        self.ledger.discard([f"{WORK}/{path.name}" for path in (self.path / WORK).glob("*")])
        for name in (LEDGER, RUN_RECORD, UNFINISHED, LOCK):
            remove(self.path / name)

    def failure(self, order: Order) -> Path:
        """Where a job says why it failed."""
        return self.path / FAILURES / order.file_name

    def warnings(self) -> list[str]:
        """What this run's jobs warned of, earliest job first."""
        files = sorted((self.path / WARNINGS).glob("[!.]*"), key=lambda it: it.stat().st_mtime_ns)
        texts = (path.read_text("utf-8", "replace") for path in files)
        return [warning for text in texts for warning in text.split("\0") if warning]

    def _write_record(self, record: dict[str, Any]) -> None:
        staged = self.path / f"{RUN_RECORD}.new"
        staged.write_text(json.dumps({"format": FORMAT_VERSION} | record))
        staged.replace(self.path / RUN_RECORD)
