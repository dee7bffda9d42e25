"""What a cell of a genotype table may mean, before the table's coding is known.

Each distinct cell is read once, and the table is then held as tokens.
"""

import re
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmlpipe.io.cells import MISSING, PLAIN_NUMBER

Tokens = NDArray[np.uint32]

NO_CALL = re.compile(
    r"[N.?X]([/|: ]?[N.?X])?|NA([/|: ]NA)?|-{3,}|/+|\?+|NC|ND|NTC|UU?|FAIL(ED)?|MISSING|INVALID"
    r"|NO[ _]?(CALL|AMP|RESULT|DATA|ALLELES?)|UN(DETERMINED|DET|CALLABLE|CALLED|KNOWN|USED)"
    r"|BAD|DUPE|OVER|SHORT|EMPTY|BLANK|NONE|NEGATIVE CONTROL.*"
    # R/qtl's "not BB" says only which homozygote a sample is not.
    r"|NOT[ .][A-Z]{2}"
)
ALLELE = r"[ACGTIDBN0-4.?*+-]"
LONG_ALLELE = rf"[ACGT]+|INS|DEL|{ALLELE}"
PAIR = re.compile(rf"({ALLELE})({ALLELE})|({LONG_ALLELE}) *[/|:_ ] *({LONG_ALLELE})")
# GenomeStudio's matrix report can follow each call with its score.
SCORE = re.compile(r"(?<=^..)\|([01][.,][0-9]+|NAN)$")
IUPAC_HETEROZYGOTES = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
CODES_FOR_NO_CALL = (99, -99, 999, -999, 9999, -9999)
# Joins the cells of a SNP's two allele columns.
JOINER = "\t"
MOST_REMEMBERED_CELLS = 500_000
MOST_QUOTED_CELLS = 50_000


class Kind(IntEnum):
    MISSING = 0
    NUMBER = 1
    PAIR = 2
    LETTER = 3
    UNREADABLE = 4


class Reading(NamedTuple):
    """A cell alone. `text` is kept where a message may have to show it."""

    kind: Kind
    alleles: tuple[str, ...] = ()
    value: float = 0
    text: str = ""


def is_no_call(cell: str) -> bool:
    return bool(MISSING.fullmatch(cell) or NO_CALL.fullmatch(cell.upper()))


def read_cell(cell: str) -> Reading:
    if JOINER in cell:
        return _read_allele_cells(*cell.split(JOINER, 1))
    text = SCORE.sub("", cell.upper().replace("\u2212", "-"))
    if is_no_call(cell) or is_no_call(text):
        return Reading(Kind.MISSING, text=cell)
    # 12 is two alleles, but neither -1 nor 1. is.
    if not re.fullmatch(r"[-+][0-9]|[0-9]\.|\.[0-9]", text) and (match := PAIR.fullmatch(text)):
        alleles = tuple(sorted(filter(None, match.groups())))
        return Reading(Kind.PAIR, alleles, text=cell if alleles == ("-", "-") else "")
    if PLAIN_NUMBER.fullmatch(number := text.replace(",", ".")):
        value = round(float(number), 4)
        if -1 <= value <= 2 or value in range(-9, 10) or value in CODES_FOR_NO_CALL:
            return Reading(Kind.NUMBER, value=value)
    if text in IUPAC_HETEROZYGOTES:
        return Reading(Kind.LETTER, tuple(IUPAC_HETEROZYGOTES[text]))
    if len(text) == 1 and text in "ACGTBHID+-":
        return Reading(Kind.LETTER, (text, text))
    if text in ("INS", "DEL"):
        return Reading(Kind.LETTER, (text, text))
    # Sequenom parts the two alleles of an indel by a full stop.
    if re.fullmatch(r"[ACGT]+\.DEL|DEL\.[ACGT]+", text):
        return Reading(Kind.PAIR, tuple(sorted(text.split("."))))
    return Reading(Kind.UNREADABLE, text=cell)


def _read_allele_cells(first: str, second: str) -> Reading:
    if not (first and second):
        return read_cell("?" if (lone := first or second).isdigit() else lone)
    alleles = ["?" if is_no_call(cell) else cell for cell in (first, second)]
    return read_cell("/".join(alleles))


def read_plink_cell(cell: str) -> Reading:
    """A genotype of a .ped or .tped, where an allele can be any text."""
    alleles = cell.upper().split(JOINER) if JOINER in cell else list(cell.upper())
    return Reading(Kind.PAIR, tuple(sorted("0" if it in ("-9", "NA") else it for it in alleles)))


class Vocabulary(dict[str, int]):
    """The token of each cell met so far. A token indexes `readings` and an example in `cells`."""

    def __init__(self, read: Callable[[str], Reading] = read_cell) -> None:
        self._read = read
        self._tokens: dict[Reading, int] = {Reading(Kind.MISSING): 0}
        self.readings = list(self._tokens)
        self.cells = [""]

    def __missing__(self, cell: str) -> int:
        reading = self._read(cell)
        if reading not in self._tokens and len(self.readings) >= MOST_QUOTED_CELLS:
            reading = reading._replace(text="")
        if reading not in self._tokens:
            self._tokens[reading] = len(self.readings)
            self.readings.append(reading)
            self.cells.append(cell.replace(JOINER, " "))
        if len(self) >= MOST_REMEMBERED_CELLS:
            self.clear()
        self[cell] = self._tokens[reading]
        return self[cell]

    def encode(self, cells: Sequence[str]) -> Tokens:
        return np.fromiter(map(self.__getitem__, cells), np.uint32, len(cells))
