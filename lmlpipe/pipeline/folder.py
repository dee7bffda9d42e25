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
from lmlpipe.pipeline.ledger import WORK, Ledger, is_work

# Of the files in the output folder. Raise it when a reader of the old ones would go wrong.
FORMAT_VERSION = 2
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
        record = self.path / RUN_RECORD
        return dict(json.loads(record.read_bytes())) if record.exists() else {}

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
        record = self.last_run()
        if record.get("format", 1) > FORMAT_VERSION:
            raise InputError(f"A newer lmlpipe wrote {self.path.absolute()}. Upgrade this one.")
        taken_over = {}
        if record and "format" not in record:
            taken_over = format1.entries(self.path, record, not (self.path / UNFINISHED).exists())
        entries = [*taken_over.values(), *(entry for _, entry in self.ledger.entries())]
        written: dict[str, list[Any]] = {}
        for name, content in (item for entry in entries for item in entry.files.items()):
            written.setdefault(name, []).append(content)

        places = {(self.path / name).resolve() for name in (*outputs, *written)}
        for file in input_files:
            resolved = file.resolve()
            if not places.isdisjoint([resolved, *resolved.parents]):
                raise InputError(
                    f"{file} is an input, but the run would write over it. "
                    "Copy it elsewhere, or choose another outdir."
                )
        foreign = [
            name
            for name in outputs
            if not is_work(name)
            and (self.path / name).exists()
            and not any(self.ledger.is_ours(name, content) for content in written.get(name, ()))
        ]
        if not record and not self.ledger.folder.exists() and (self.path / WORK).exists():
            foreign.append(WORK)
        self.ledger.refuse_foreign(foreign)
        if not dry:
            self.ledger.folder.mkdir(parents=True, exist_ok=True)
            for job, entry in taken_over.items():
                self.ledger.record(job, entry)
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
        if (self.path / UNFINISHED).exists():
            # Killed after its last job, a run would leave nothing to do, and so the note for ever.
            (self.path / SUMMARY).unlink(missing_ok=True)

    def begin_run(self, study_file: Path, traits: Any, outputs: Collection[str]) -> None:
        """Record the run, which disowns any job of an earlier one, and drop stale results."""
        (self.path / UNFINISHED).write_text(UNFINISHED_TEXT)
        os.environ[RUN_VARIABLE] = run_id = uuid.uuid4().hex
        self._write_record({"id": run_id, "study": str(study_file), "traits": traits})
        shutil.rmtree(self.path / SCRATCH, ignore_errors=True)
        for job, entry in list(self.ledger.entries()):
            is_gone = not any(name in outputs for name in entry.outputs)
            self.ledger.discard(
                [
                    name
                    for name, content in entry.files.items()
                    if name not in outputs
                    and (is_gone or name in entry.outputs)
                    and self.ledger.is_ours(name, content)
                ]
            )
            if is_gone:
                self.ledger.forget(job)

    def end_run(self, whole: bool) -> None:
        """After a run in which no job failed; it is `whole` if it had no earlier target."""
        shutil.rmtree(self.path / SCRATCH, ignore_errors=True)
        if whole:
            (self.path / UNFINISHED).unlink(missing_ok=True)

    def failures(self) -> list[str]:
        """Why the run stopped, as its jobs told it."""
        files = sorted((self.path / FAILURES).glob("*"))
        return list(dict.fromkeys(path.read_text("utf-8") for path in files))

    def warnings(self) -> list[str]:
        """What this run's jobs warned of, earliest job first."""
        files = sorted((self.path / WARNINGS).glob("*"), key=lambda it: it.stat().st_mtime_ns)
        texts = (path.read_text("utf-8", "replace") for path in files)
        return [warning for text in texts for warning in text.split("\0") if warning]

    def _write_record(self, record: dict[str, Any]) -> None:
        staged = self.path / f"{RUN_RECORD}.new"
        staged.write_text(json.dumps({"format": FORMAT_VERSION} | record))
        staged.replace(self.path / RUN_RECORD)
