"""The kinds of study that can be simulated, apart so that the command line loads no numpy."""

from enum import StrEnum


class Kind(StrEnum):
    """Each kind comes in the files that its users have."""

    ARRAY = "array"
    IMPUTED = "imputed"
    CROSS = "cross"
    CANDIDATES = "candidates"


# Where a kind's defaults differ from those of `Design`.
USUAL = {
    Kind.CROSS: {"samples": 500, "snps": 1100, "groups": 1, "graphs": 0},
    Kind.CANDIDATES: {"snps": 100},
}
