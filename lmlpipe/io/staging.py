"""Write under a temporary name, then rename, so that no partial file passes for a result."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from lmlpipe.errors import InputError, examples

WRITTEN = ".lmlpipe-files"


def remove(path: Path) -> None:
    """Delete a file or folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def put_in_place(staged: Path, final: Path) -> None:
    final.parent.mkdir(parents=True, exist_ok=True)
    if staged.is_dir():
        remove(final)
    staged.replace(final)


@contextlib.contextmanager
def staged_folder(out: Path, inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """A folder whose files move into `out` at the end, in place of an earlier command's.

    No other file in `out` is touched, and neither is any of the `inputs`.
    """
    out.mkdir(parents=True, exist_ok=True)
    record = out / WRITTEN
    with tempfile.TemporaryDirectory(prefix=".staged-", dir=out) as scratch:
        yield Path(scratch)
        new = {path.name for path in Path(scratch).iterdir()}
        listed = record.read_text("utf-8").splitlines() if record.exists() else []
        old = {path.name for path in out.iterdir() if path.name in listed}
        old -= {path.name for path in inputs if path.resolve().parent == out.resolve()}
        foreign = sorted(name for name in new - old if (out / name).exists())
        if foreign:
            raise InputError(
                f"The results would replace your own {examples(foreign)} in {out}. "
                "Choose another folder."
            )
        record.write_text("\n".join(sorted(new | old)), "utf-8")
        for name in old:
            remove(out / name)
        for name in new:
            put_in_place(Path(scratch, name), out / name)
        record.write_text("\n".join(sorted(new)), "utf-8")
