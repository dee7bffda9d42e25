"""What a VCF or .pvar says besides genotypes: its autosomes, and its records' quality."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import asdict

from lmlpipe.genotypes.builds import Build
from lmlpipe.genotypes.store import Part

# As Minimac, Beagle, IMPUTE and GLIMPSE name the imputation's quality.
QUALITY_KEY = re.compile(rb"(?:##INFO=<ID=|[\t;])(R2|DR2|INFO|IMPINFO|RSQ|Rsq|AR2)[,=]")
CHROMOSOME_SET = re.compile(rb"##chrSet=<[^>\n]*autosomePairCt=([0-9]+)")
CONTIG = re.compile(rb"##contig=<ID=(?:[Cc]hr)?([0-9]{1,2}|X)[,>]")
# R writes a missing FILTER as NA, and Minimac3 marks its typed SNPs there.
NOT_FAILED = frozenset(
    ("", ".", "PASS", "NA", "GENOTYPED", "GENOTYPED_ONLY", "TYPED", "TYPED_ONLY", "IMPUTED")
)
HEAD_BYTES = 2**20
HUMAN_X = 23


def read_head(stream: BinaryIO) -> bytes:
    """The whole header, of any length, and the first records."""
    pieces = [stream.read(HEAD_BYTES)]
    while b"\n##" in pieces[-1] or (len(pieces) > 1 and b"\n##" in pieces[-2]):
        pieces.append(stream.read(HEAD_BYTES))
    return b"".join(pieces)


def has_failed(verdict: str | None) -> bool:
    """From a record's FILTER."""
    return not NOT_FAILED.issuperset((verdict or "").split(";"))


def described_part(path: Path, kind: str, head: bytes) -> Part:
    """With what the header says of the genome."""
    build = asdict(Build.of_header(head.decode(errors="replace")))
    return Part(str(path), kind, autosomes=_declared_autosomes(head), build=build)


def _declared_autosomes(head: bytes) -> int | None:
    """From PLINK 2's `##chrSet`, or from contigs that hold both a 23 and an X."""
    if match := CHROMOSOME_SET.search(head):
        return int(match[1])
    contigs = set(CONTIG.findall(head))
    numbers = {int(name) for name in contigs - {b"X"}}
    return max(numbers) if b"X" in contigs and HUMAN_X in numbers else None


def quality_key(head: bytes) -> str | None:
    found = QUALITY_KEY.findall(head)
    # Beagle 4 gives AR2 beside DR2, which is the one for dosages.
    return min(found, key=lambda key: key == b"AR2").decode() if found else None


def quality_reader(key: str | None) -> Callable[[str], float]:
    """Takes a record's imputation quality from the text of its INFO."""
    search = re.compile(rf"(?:^|;){key}=([^;,]*)").search
    return lambda info: number_or_nan(found[1]) if key and (found := search(info)) else math.nan


def number_or_nan(value: object) -> float:
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return math.nan
