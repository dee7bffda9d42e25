"""What each job wrote, and from what: the one record of which files are ours and which are current.

Snakemake judges by times and by notes of its own, which a copy, `touch` and many of its options
change. Here each run of a job has a revision, and each of the user's files a digest.
"""

import contextlib
import hashlib
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from lmlpipe.errors import InputError, examples
from lmlpipe.io.staging import put_in_place, remove
from lmlpipe.pipeline.order import Order

LEDGER = ".lmlpipe"
WORK = "work"
STAMPS_KEPT, KEY_DIGITS = 8, 32

# The size and both times. No write leaves all three as they were.
Stamp = tuple[int, int, int]


class Content(msgspec.Struct, frozen=True):
    size: int
    sha256: str


class Entry(msgspec.Struct):
    """The last run of one job. Paths start at the output folder.

    Attributes:
        inputs: the revision of each result that it read.
        outputs: the files that its rule declares.
        files: those and any others that it wrote; files in a `work` folder have no digest.
        recipe: as in `Order`. Entries of formats 1 and 2 have none, and so are never current.
        sources: the content of each of the user's files that it read.
    """

    revision: str
    inputs: dict[str, str | None]
    outputs: list[str]
    files: dict[str, Content | None] = {}
    recipe: dict[str, str] = {}
    sources: list[Content] = []


class Written(msgspec.Struct):
    """What an `Entry` says of one file, kept under the file's name."""

    revision: str
    content: Content | None


class Ledger:
    def __init__(self, outdir: Path) -> None:
        self.outdir, self.folder = outdir, outdir / LEDGER
        self._unsaved: dict[str, Written] = {}

    def entry(self, job: str) -> Entry | None:
        found: tuple[str, Entry] | None = _read(self._path("jobs", job), tuple[str, Entry])
        return found[1] if found else None

    def entries(self) -> Iterator[tuple[str, Entry]]:
        paths = sorted((self.folder / "jobs").glob("[0-9a-f]" * KEY_DIGITS + ".json"))
        return filter(None, (_read(path, tuple[str, Entry]) for path in paths))

    def record(self, job: str, entry: Entry) -> None:
        for name, content in entry.files.items():
            self._write("files", name, Written(entry.revision, content))
        self._write("jobs", job, (job, entry))

    def adopt(self, entries: Iterable[Entry], dry: bool) -> None:
        """Take the entries' word for files that have no record, as in a folder of format 2."""
        for entry in entries:
            for name, content in entry.files.items():
                if not self._written(name):
                    self._unsaved[name] = written = Written(entry.revision, content)
                    if not dry:
                        self._write("files", name, written)

    def revision(self, name: str) -> str | None:
        written = self._written(name)
        return written.revision if written else None

    def why_due(self, order: Order) -> str | None:
        """Why the job must run, even if no job before it does."""
        entry = self.entry(order.name)
        if entry is None or entry.outputs != list(order.outputs.values()):
            return "it has not run yet"
        if not entry.recipe:
            return "an earlier lmlpipe ran it"
        for name in entry.files:
            if not (self.outdir / name).exists() or self.revision(name) != entry.revision:
                return f"{name} is missing"
        for key in order.recipe | entry.recipe:
            if order.recipe.get(key) != entry.recipe.get(key):
                return f"{key} has changed"
        same_files = len(order.reads) == len(entry.sources)
        if order.stale or not same_files or set(order.input_names) != set(entry.inputs):
            return "it has other inputs now"
        for path, content in zip(order.reads, entry.sources, strict=True):
            if not self._holds(Path(path), content):
                return f"{path} has changed"
        for name, revision in entry.inputs.items():
            if self.revision(name) != revision:
                return f"{name} was made again"
        return None

    def content(self, path: Path) -> Content:
        """A file is read again only if its stamp has changed."""
        stamp, known = stamp_of(path), self._digests(path)
        if stamp not in known:
            known[stamp] = content_of(path)
            if self.folder.is_dir() and stamp_of(path) == stamp:
                with contextlib.suppress(OSError):
                    latest = list(known.items())[-STAMPS_KEPT:]
                    self._write("digests", str(path.absolute()), latest)
        return known[stamp]

    def pin(self, paths: Iterable[Path]) -> None:
        """Note the user's files as they are when a run is planned."""
        stamps = {str(path): stamp_of(path) for path in paths if path.exists()}
        self._write("pinned", "", stamps)

    @contextlib.contextmanager
    def unchanged(self, paths: Iterable[Path]) -> Iterator[None]:
        """Refuse work that used any of these files with other content than the run was planned for.

        That explains any other error in the work, too.
        """
        pinned = _read(self._path("pinned", ""), dict[str, Stamp]) or {}
        stamps = {path: stamp_of(path) for path in paths}
        _refuse_changed(
            path
            for path, stamp in stamps.items()
            if (planned := pinned.get(str(path), stamp)) != stamp
            and not self._holds(path, self._digests(path).get(planned))
        )
        try:
            yield
        finally:
            _refuse_changed(path for path, stamp in stamps.items() if stamp_of(path) != stamp)

    def publish(self, job: str, entry: Entry, staged: Path) -> None:
        """Move all that a job wrote under `staged` into place, instead of its earlier files."""
        written = [str(path.relative_to(staged)) for path in staged.rglob("*") if path.is_file()]
        extras = [
            name
            for name in sorted(written)
            if not any(Path(name).is_relative_to(output) for output in entry.outputs)
        ]
        names = [*extras, *entry.outputs]
        entry.files = {it: None if is_work(it) else content_of(staged / it) for it in names}
        # `work` may be on another disk. All copying ends before anything is replaced.
        beside = {it: (self.outdir / it).with_name(f".{Path(it).name}.new") for it in names}
        try:
            for name, path in beside.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                remove(path)
                shutil.move(staged / name, path)
            self.refuse_foreign(names)
            # Old files go first: stopped at any point, the job then lacks a file, and so is due.
            self.discard([*names, *self.files_of(job)])
            self.record(job, entry)
            for name, path in beside.items():
                put_in_place(path, self.outdir / name)
        finally:
            for path in beside.values():
                remove(path)

    def files_of(self, job: str) -> list[str]:
        """What the job last wrote, and no other has written since."""
        entry = self.entry(job)
        return [it for it in entry.files if self.revision(it) == entry.revision] if entry else []

    def is_foreign(self, name: str) -> bool:
        """Whether there is a file of this name that is not as a job wrote it."""
        if is_work(name) or not (self.outdir / name).exists():
            return False
        written = self._written(name)
        return not (written and self._holds(self.outdir / name, written.content))

    def refuse_foreign(self, names: Iterable[str]) -> None:
        if foreign := sorted(set(filter(self.is_foreign, names))):
            raise in_the_way(self.outdir, foreign)

    def discard(self, names: Iterable[str]) -> None:
        """Delete those of these files that are ours, and the folders that this leaves empty."""
        for name in names:
            if not self.is_foreign(name):
                remove(self.outdir / name)
                with contextlib.suppress(OSError):
                    for parent in Path(name).parents[:-1]:
                        (self.outdir / parent).rmdir()

    def forget(self, job: str) -> None:
        self._path("jobs", job).unlink(missing_ok=True)

    def _holds(self, path: Path, content: Content | None) -> bool:
        if content is None or not path.is_file():
            return False
        return path.stat().st_size == content.size and self.content(path) == content

    def _written(self, name: str) -> Written | None:
        return _read(self._path("files", name), Written) or self._unsaved.get(name)

    def _digests(self, path: Path) -> dict[Stamp | None, Content]:
        known = _read(self._path("digests", str(path.absolute())), list[tuple[Stamp, Content]])
        return dict(known or [])

    def _path(self, kind: str, key: str) -> Path:
        digest = hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()
        return self.folder / kind / f"{digest[:KEY_DIGITS]}.json"

    def _write(self, kind: str, key: str, value: Any) -> None:
        path = self._path(kind, key)
        path.parent.mkdir(parents=True, exist_ok=True)
        staged = path.with_name(f"{uuid.uuid4().hex}.tmp")
        staged.write_bytes(msgspec.json.encode(value))
        staged.replace(path)


def _read(path: Path, kind: Any) -> Any:
    """None for a record that is absent, or that a crash of the machine has left unreadable."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def content_of(path: Path) -> Content:
    with path.open("rb") as file:
        return Content(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


def stamp_of(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_work(name: str) -> bool:
    return WORK in Path(name).parts[:2]


def in_the_way(outdir: Path, names: Sequence[str]) -> InputError:
    return InputError(
        f"{outdir.absolute()} already holds {examples(names)}, which no run in this folder wrote, "
        "or which was edited since, and this one would write over. Move that away, or choose "
        "another outdir."
    )


def _refuse_changed(paths: Iterable[Path]) -> None:
    for path in paths:
        raise InputError(f"{path} has changed since this run began. Run the study again.")
