"""Users' text files, plain or gzip, in UTF-8, UTF-16 or Windows-1252."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from bs4.dammit import UnicodeDammit

from lmlpipe.errors import InputError

# What may be found, and the codec that reads it past any byte-order mark.
CODECS = {"utf-8": "utf-8-sig", "cp1252": "cp1252", "utf-16le": "utf-16", "utf-16be": "utf-16"}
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
            start = file.read(BYTES_EXAMINED) + file.readline(BYTES_EXAMINED)
        found = UnicodeDammit(start, user_encodings=["utf-8", "cp1252"]).original_encoding
        if start and (found not in CODECS or (b"\0" in start and "16" not in found)):
            raise UnicodeError
        with opener(path, "rt", encoding=CODECS.get(found or "", "utf-8")) as text:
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
