"""One name for each chromosome however it is spelt, their order, and regions on them."""

import re
from typing import NamedTuple

from lmlpipe.errors import InputError
from lmlpipe.io.ordering import natural_key

# PLINK numbers these after the autosomes. XY is the pseudo-autosomal part, diploid in everyone.
AFTER_AUTOSOMES = ("X", "Y", "XY", "MT")
OTHER_SPELLINGS = {"M": "MT", "PAR1": "XY", "PAR2": "XY", "NC_012920.1": "MT", "Z": "Z", "W": "W"}
PREFIX = re.compile(r"^(chromosome|chrom|chr)[_ ]?(?=.)", re.IGNORECASE)
NUMBER = re.compile(r"([0-9]+)(\.0+)?")
HUMAN_ACCESSION = re.compile(r"NC_0000([0-2][0-9])\.[0-9]+")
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
    if match := NUMBER.fullmatch(bare) or HUMAN_ACCESSION.fullmatch(bare):
        past = int(match[1]) - autosomes
        return AFTER_AUTOSOMES[past - 1] if 0 < past <= len(AFTER_AUTOSOMES) else str(int(match[1]))
    if bare.upper() in AFTER_AUTOSOMES:
        return bare.upper()
    return OTHER_SPELLINGS.get(bare.upper(), bare)


def chromosome_key(name: str) -> tuple[int, object]:
    """Sorts normalised names: numbers, then X, Y, XY and MT, then scaffolds."""
    if name in AFTER_AUTOSOMES:
        return 1, AFTER_AUTOSOMES.index(name)
    return 0 if name[:1].isdigit() else 2, natural_key(name)


def check_autosome_count(names: list[str], autosomes: int) -> None:
    """Refuse numbers that run on past PLINK's codes: then those are autosomes as well."""
    numbers = {int(match[1]) for name in names if (match := NUMBER.fullmatch(PREFIX.sub("", name)))}
    last_code = autosomes + len(AFTER_AUTOSOMES)
    if last_code + 1 in numbers and numbers & set(range(autosomes + 1, last_code + 1)):
        raise InputError(
            f"The chromosome numbers run up to {max(numbers)}, but genotypes.autosomes is "
            f"{autosomes}, so {autosomes + 1} would be read as X. "
            "Set it to the species' number of autosomes, such as 29 for cattle."
        )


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
