"""What a VCF or .pvar says besides genotypes: its autosomes, and its records' quality."""

import math
import re

# As Minimac, Beagle, IMPUTE and GLIMPSE name the imputation's quality.
QUALITY_KEY = re.compile(rb"(?:##INFO=<ID=|[\t;])(R2|DR2|INFO|IMPINFO|RSQ|Rsq|AR2)[,=]")
CHROMOSOME_SET = re.compile(rb"##chrSet=<[^>\n]*autosomePairCt=([0-9]+)")
CONTIG = re.compile(rb"##contig=<ID=(?:[Cc]hr)?([0-9]{1,2}|X)[,>]")
# R writes a missing FILTER as NA.
NOT_FAILED = (None, ".", "PASS", "NA")
HEAD_BYTES = 2**20
HUMAN_X = 23


def declared_autosomes(head: bytes) -> int | None:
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


def number_or_nan(value: object) -> float:
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return math.nan
