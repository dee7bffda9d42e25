"""Users' text files, plain or gzip, in UTF-8, UTF-16 or Windows-1252."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import from_bytes

from lmlpipe.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# A genotype table may be too large to hold, so its start names the encoding.
BYTES_EXAMINED = 2**24


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a text file. A failure to read it is an InputError."""
    if not path.is_file():
        raise InputError(f"{path} does not exist, or is not a file.")
    opener: Any = gzip.open if path.suffix.lower() in (".gz", ".bgz") else open
    try:
        with opener(path, "rb") as file:
            found = from_bytes(
                file.read(BYTES_EXAMINED), cp_isolation=ENCODINGS, threshold=1
            ).best()
        if found is None:
            raise UnicodeError
        with opener(path, "rt", encoding=found.encoding.replace("utf_8", "utf_8_sig")) as text:
            yield text
    except UnicodeError:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as 'CSV UTF-8' or as "
            ".xlsx; the name of a gzip file must end in .gz."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is truncated or damaged ({error}). Copy it again.") from None


def text_lines(path: Path) -> Iterator[str]:
    """Each line, ended by a line break even if it is the last."""
    with open_text(path) as text:
        yield from (line if line.endswith("\n") else line + "\n" for line in text)
