"""One name for each chromosome however it is spelt, their order, and regions on them."""

import re
from collections.abc import Collection
from typing import NamedTuple

from lmlpipe.errors import InputError
from lmlpipe.io.ordering import natural_key

# PLINK numbers these after the autosomes. XY is the pseudo-autosomal part, diploid in everyone.
AFTER_AUTOSOMES = ("X", "Y", "XY", "MT")
OTHER_SPELLINGS = {
    **{name: name for name in (*AFTER_AUTOSOMES, "Z", "W")},
    **dict.fromkeys(("M", "MITO", "MTDNA", "0M"), "MT"),
    **dict.fromkeys(("PAR", "PAR1", "PAR2", "X_PAR1", "X_PAR2", "YX"), "XY"),
    **dict.fromkeys(("0X", "X_NONPAR", "NONPAR"), "X"),
    "0Y": "Y",
    **dict.fromkeys(("", ".", "NA", "N/A", "NAN", "---"), "0"),
}
# The accession of chromosome 1, and the autosomes that follow it before X and Y.
ASSEMBLIES = (
    ("NC_", 1, 22),  # GRCh37 and GRCh38
    ("CM", 663, 22),
    ("NC_", 60925, 22),  # T2T-CHM13
    ("NC_", 67, 19),  # GRCm38 and GRCm39
    ("CM", 994, 19),
)
ACCESSIONS = {
    f"{prefix}{first + at:06}": name
    for prefix, first, autosomes in ASSEMBLIES
    for at, name in enumerate([*map(str, range(1, autosomes + 1)), "X", "Y"])
} | dict.fromkeys(("NC_012920", "NC_001807", "NC_005089", "J01415"), "MT")
ROMAN = {
    "X" * (number // 10)
    + ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")[number % 10]: number
    for number in range(1, 40)
}
# Higher numbers, such as 99, are labels for unplaced SNPs.
MOST_AUTOSOMES = 60
PREFIX = re.compile(r"^(chromosome|chrom|chr)[_ ]?(?=.)", re.IGNORECASE)
NUMBER = re.compile(r"([0-9]+)(\.0+)?")
REGION = re.compile(r"(.+):([0-9][0-9,]*) *- *([0-9][0-9,]*)")
LAST_POSITION = 2**40 - 1


class Region(NamedTuple):
    """A stretch of a chromosome, both ends included."""

    chromosome: str
    start: int
    end: int


def normalise_chromosome(name: str, autosomes: int = 22) -> str:
    """`chr01` is "1", and with 22 autosomes `23` is "X". Scaffolds keep their names."""
    bare = PREFIX.sub("", name.strip())
    if match := NUMBER.fullmatch(bare):
        past = int(match[1]) - autosomes
        return AFTER_AUTOSOMES[past - 1] if 0 < past <= len(AFTER_AUTOSOMES) else str(int(match[1]))
    upper = bare.upper()
    if upper in ROMAN:
        return upper
    return OTHER_SPELLINGS.get(upper) or ACCESSIONS.get(upper.partition(".")[0], bare)


def is_roman(names: Collection[str]) -> bool:
    """Whether these normalised names are Roman numerals, among which X is ten."""
    has_numbers = any(name.isdigit() and name != "0" for name in names)
    return not has_numbers and any(name in ROMAN and name != "X" for name in names)


def chromosome_key(name: str) -> tuple[int, object]:
    """Sorts normalised names: numbers, then X, Y, XY and MT, then scaffolds."""
    if name in AFTER_AUTOSOMES:
        return 1, AFTER_AUTOSOMES.index(name)
    return 0 if name[:1].isdigit() else 2, natural_key(name)


def in_order(names: Collection[str]) -> list[str]:
    """A study's distinct normalised names, in map order."""
    numerals = ROMAN if is_roman(names) else {}
    return sorted(set(names), key=lambda name: chromosome_key(str(numerals.get(name, name))))


def chromosome_numbers(names: Collection[str], autosomes: int) -> dict[str, int]:
    """The number of each normalised name that has one. X follows the last autosome."""
    numbers = {name: int(name) for name in names if name.isdigit()}
    return numbers | (ROMAN if is_roman(names) else dict.fromkeys(("X", "XY"), autosomes + 1))


def count_autosomes(names: Collection[str], autosomes: int) -> int:
    """`autosomes`, or more if the names show that the numbers after it are not PLINK's codes."""
    found = {name: NUMBER.fullmatch(PREFIX.sub("", name.strip())) for name in names}
    numbers = {int(match[1]) for match in found.values() if match}
    named = {normalise_chromosome(name) for name, match in found.items() if not match}
    codes = {normalise_chromosome(str(number), autosomes) for number in numbers}
    codes &= set(AFTER_AUTOSOMES)
    highest = max((number for number in numbers if number <= MOST_AUTOSOMES), default=0)
    runs_on = bool(codes) and highest > autosomes + len(AFTER_AUTOSOMES)
    if named & codes & {"X", "Y"} or (codes and "Z" in named) or (runs_on and "X" in named):
        return max(highest, autosomes + 1)
    if runs_on:
        raise InputError(
            f"The chromosome numbers run up to {highest}, but genotypes.autosomes is "
            f"{autosomes}, so {autosomes + 1} would be read as X. "
            "Set it to the species' number of autosomes, such as 29 for cattle."
        )
    return autosomes


def parse_region(text: str, autosomes: int) -> Region:
    """Read `6` or `chr6:29,000,000-33,000,000`."""
    if ":" not in text:
        return Region(normalise_chromosome(text, autosomes), 0, LAST_POSITION)
    if match := REGION.fullmatch(text.strip()):
        start, end = (int(number.replace(",", "")) for number in match.group(2, 3))
        if start <= end:
            return Region(normalise_chromosome(match[1], autosomes), start, min(end, LAST_POSITION))
    raise InputError(
        f"qc.regions: {text!r} is not a region. Write a chromosome, or chromosome:start-end "
        "with the start before the end."
    )
