"""What each job wrote, and from what: the record of which files are ours and which are current.

Snakemake judges by times, which `touch`, a copy or a restored backup change. Here each run of a
job has a revision, and each of the user's files a digest.
"""

import contextlib
import hashlib
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from lmlpipe.errors import InputError, examples
from lmlpipe.io.staging import put_in_place, remove

LEDGER = ".lmlpipe"
WORK = "work"


class Content(msgspec.Struct, frozen=True):
    size: int
    sha256: str


class Entry(msgspec.Struct):
    """The last run of one job. Paths start at the output folder.

    Attributes:
        token: what Snakemake has on record for that run; see `Ledger.token`.
        inputs: the revision of each result that it read.
        reads: each of the user's files, under the path that Snakemake has on record.
        outputs: the files that its rule declares.
        files: those and any others that it wrote; files in a `work` folder have no digest.
    """

    token: str
    revision: str
    inputs: dict[str, str | None]
    reads: list[tuple[str, Content]]
    outputs: list[str]
    files: dict[str, Content | None]


class Ledger:
    def __init__(self, outdir: Path) -> None:
        self.outdir, self.folder = outdir, outdir / LEDGER

    def entry(self, job: str) -> Entry | None:
        found: tuple[str, Entry] | None = self._read("jobs", job, tuple[str, Entry])
        return found[1] if found else None

    def entries(self) -> Iterator[tuple[str, Entry]]:
        for path in sorted((self.folder / "jobs").glob("*.json")):
            yield msgspec.json.decode(path.read_bytes(), type=tuple[str, Entry])

    def record(self, job: str, entry: Entry) -> None:
        self._write("jobs", job, (job, entry))
        for name in entry.outputs:
            self._write("revisions", name, entry.revision)

    def revision(self, name: str) -> str | None:
        revision: str | None = self._read("revisions", name, str)
        return revision

    def token(self, job: str, reads: Sequence[Path], stale: bool = False) -> str:
        """A rule parameter that keeps its recorded value exactly while the job is current."""
        if (entry := self.entry(job)) is None:
            return "new"
        current = (
            not stale
            and all(self.revision(name) == was for name, was in entry.inputs.items())
            and all((self.outdir / name).exists() for name in entry.files.keys() - entry.outputs)
            and len(reads) == len(entry.reads)
            and all(
                self.holds(path, was) for path, (_, was) in zip(reads, entry.reads, strict=True)
            )
        )
        return entry.token if current else f"after {entry.revision}"

    def recorded_paths(self, job: str, reads: Sequence[Path]) -> list[str]:
        """For each of the user's files, where the job last found that content."""
        entry = self.entry(job)
        if entry is None or len(entry.reads) != len(reads):
            return list(map(str, reads))
        pairs = zip(reads, entry.reads, strict=True)
        return [old if self.holds(path, was) else str(path) for path, (old, was) in pairs]

    def holds(self, path: Path, content: Content | None) -> bool:
        if content is None:
            return path.exists()
        same_size = path.is_file() and path.stat().st_size == content.size
        return same_size and self.content(path) == content

    def content(self, path: Path) -> Content:
        """A file is read again only if its size, or either of its times, has changed."""
        status, key = path.stat(), str(path.absolute())
        stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        known = self._read("digests", key, tuple[tuple[int, int, int], Content])
        if known and known[0] == stamp:
            content: Content = known[1]
            return content
        content = content_of(path)
        if self.folder.is_dir():
            with contextlib.suppress(OSError):
                self._write("digests", key, (stamp, content))
        return content

    def publish(self, job: str, entry: Entry, staged: Path) -> None:
        """Move all that a job wrote under `staged` into place, instead of its earlier files."""
        written = [str(path.relative_to(staged)) for path in staged.rglob("*") if path.is_file()]
        extras = [
            name
            for name in sorted(written)
            if not any(Path(name).is_relative_to(output) for output in entry.outputs)
        ]
        entry.files = {
            name: None if is_work(name) else content_of(staged / name)
            for name in (*entry.outputs, *extras)
        }
        old = self.entry(job)
        ours = [name for name, was in (old.files if old else {}).items() if self.is_ours(name, was)]
        at_risk = (name for name in extras if name not in ours and not is_work(name))
        self.refuse_foreign([name for name in at_risk if (self.outdir / name).exists()])
        self.discard([name for name in ours if old and name not in old.outputs])
        self.record(job, entry)
        for name in (*extras, *entry.outputs):
            put_in_place(staged / name, self.outdir / name)

    def is_ours(self, name: str, content: Content | None) -> bool:
        return self.holds(self.outdir / name, content)

    def refuse_foreign(self, names: Sequence[str]) -> None:
        if names:
            raise InputError(
                f"{self.outdir.absolute()} already holds {examples(names)}, which no run in this "
                "folder wrote, or which was edited since, and this one would write over. Move "
                "that away, or choose another outdir."
            )

    def forget(self, job: str) -> None:
        self._path("jobs", job).unlink(missing_ok=True)

    def discard(self, names: Sequence[str]) -> None:
        """Delete these files of ours, and the folders that this leaves empty."""
        for name in names:
            remove(self.outdir / name)
            with contextlib.suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (self.outdir / parent).rmdir()

    def _path(self, kind: str, key: str) -> Path:
        digest = hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()
        return self.folder / kind / f"{digest[:32]}.json"

    def _read(self, kind: str, key: str, of_type: Any) -> Any:
        try:
            return msgspec.json.decode(self._path(kind, key).read_bytes(), type=of_type)
        except FileNotFoundError:
            return None

    def _write(self, kind: str, key: str, value: Any) -> None:
        path = self._path(kind, key)
        path.parent.mkdir(parents=True, exist_ok=True)
        staged = path.with_name(f"{uuid.uuid4().hex}.tmp")
        staged.write_bytes(msgspec.json.encode(value))
        staged.replace(path)


def content_of(path: Path) -> Content:
    with path.open("rb") as file:
        return Content(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


def is_work(name: str) -> bool:
    return WORK in Path(name).parts[:2]
