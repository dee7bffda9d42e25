"""Genotypes written as text: `AG`, `A/G`, IUPAC letters, 0/1/2 and dosages.

Each distinct cell is read once. What `0` or `A` means depends on the SNP's other cells, so cells
are first encoded as tokens and then decoded a SNP at a time.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmlpipe.genotypes.formats.hard_calls import call_dosages
from lmlpipe.genotypes.packing import HET, HOM_ALLELE1, HOM_ALLELE2, MISSING_CALL
from lmlpipe.genotypes.store import MULTI_ALLELIC, UNKNOWN_ALLELE, Block, Variant
from lmlpipe.io.cells import MISSING

NOT_A_GENOTYPE = "a cell is not a genotype"
NULL_ALLELES = frozenset("0N.?-")
PED_NULL_ALLELES = frozenset("0N.")
NO_CALL = re.compile(r"N|NA|-{3,}|NO ?CALL|UNDETERMINED|FAIL(ED)?|MISSING")
ALLELE = r"[ACGTIDBN0-4.?*+-]"
LONG_ALLELE = rf"[ACGT]+|INS|DEL|{ALLELE}"
PAIR = re.compile(rf"({ALLELE})({ALLELE})|({LONG_ALLELE}) *[/|: ] *({LONG_ALLELE})")
DOSAGE = re.compile(r"[012]([.,][0-9]+)?(E-[0-9]+)?|[3-9](\.[0-9]+)?E-[0-9]+")
IUPAC_HETEROZYGOTES = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
# The labels of a SNP given as counts: 0 is AA and 2 is BB.
COUNTED_ALLELE, OTHER_ALLELE = "B", "A"
MOST_REMEMBERED_CELLS = 500_000


class Reading(NamedTuple):
    """A cell alone. `kind` is missing, pair, letter, number, uncertain or unreadable."""

    kind: str
    alleles: tuple[str, ...] = ()
    call: int = MISSING_CALL


class Snp(NamedTuple):
    """One SNP's cells decoded. `style` is letters, iupac, digits, numbers, empty or none."""

    calls: NDArray[np.uint8]
    allele1: str
    allele2: str
    excluded: str | None
    style: str
    not_diploid: int
    uncertain: int

    def block(self, variant: Variant) -> Block:
        return Block([variant], self.calls[None], self.not_diploid, self.uncertain)


def read_genotype_cell(cell: str, certainty: float) -> Reading:
    text = cell.upper()
    if MISSING.fullmatch(cell) or NO_CALL.fullmatch(text):
        return Reading("missing")
    if DOSAGE.fullmatch(text) and (dosage := float(text.replace(",", "."))) <= 2:
        calls, uncertain = call_dosages(np.array([dosage]), certainty)
        return Reading("uncertain") if uncertain[0] else Reading("number", call=int(calls[0]))
    # -1 is a missing call to some programs and a homozygote to others, but never two alleles.
    if text != "-1" and (match := PAIR.fullmatch(text)):
        return Reading("pair", tuple(sorted(filter(None, match.groups()))))
    if text in IUPAC_HETEROZYGOTES:
        return Reading("letter", tuple(IUPAC_HETEROZYGOTES[text]))
    if len(text) == 1 and text in "ACGT+-":
        return Reading("letter", (text, text))
    return Reading("unreadable")


def read_allele_pair(cell: str) -> Reading:
    """A genotype of a .ped, where an allele can be any text."""
    alleles = cell.upper().split() if " " in cell else list(cell.upper())
    return Reading("pair", tuple(sorted(alleles)))


class Vocabulary(dict[str, int]):
    """The token of each cell met so far; a token indexes `readings`."""

    def __init__(self, read: Callable[[str], Reading]) -> None:
        self._read = read
        self._tokens: dict[Reading, int] = {}
        self.readings: list[Reading] = []

    def __missing__(self, cell: str) -> int:
        reading = self._read(cell)
        if reading not in self._tokens:
            self._tokens[reading] = len(self.readings)
            self.readings.append(reading)
        if len(self) >= MOST_REMEMBERED_CELLS:
            self.clear()
        self[cell] = self._tokens[reading]
        return self[cell]

    def encode(self, cells: Sequence[str]) -> NDArray[np.uint32]:
        return np.fromiter(map(self.__getitem__, cells), np.uint32, len(cells))

    def decode(self, tokens: NDArray[np.uint32], null_alleles: frozenset[str]) -> Snp:
        """Decode one SNP's (samples,) tokens. A null allele stands for no call."""
        counts = np.bincount(tokens)
        present = counts.nonzero()[0]
        plan = _plan(tuple(self.readings[token] for token in present.tolist()), null_alleles)
        totals = dict.fromkeys(("called", "missing", "not diploid", "uncertain", "unreadable"), 0)
        for outcome, count in zip(plan.outcomes, counts[present].tolist(), strict=True):
            totals[outcome] += count
        lookup = np.zeros(len(counts), dtype=np.uint8)
        lookup[present] = plan.calls
        readable = totals["called"] + totals["uncertain"]
        style = "none" if totals["unreadable"] > readable else plan.style
        excluded = NOT_A_GENOTYPE if totals["unreadable"] else None
        if len(plan.alleles) > 2:
            excluded = MULTI_ALLELIC
        return Snp(
            lookup.take(tokens),
            ",".join(plan.alleles[1:]) or UNKNOWN_ALLELE,
            plan.alleles[0] if plan.alleles else UNKNOWN_ALLELE,
            excluded,
            style,
            0 if excluded else totals["not diploid"],
            0 if excluded else totals["uncertain"],
        )


class _Plan(NamedTuple):
    style: str
    alleles: list[str]
    calls: list[int]
    outcomes: list[str]


@lru_cache(maxsize=65_536)
def _plan(readings: tuple[Reading, ...], null_alleles: frozenset[str]) -> _Plan:
    """What each of the readings means in a SNP that has just these."""
    kinds = {reading.kind for reading in readings if set(reading.alleles) - null_alleles}
    if not kinds:
        return _plan_numbers(readings)
    # Sequenom writes A, AG and G. Only beside AA or GG is a lone letter a haploid call.
    doubled = any(
        kind == "pair" and alleles[0] == alleles[1] and alleles[0] not in null_alleles
        for kind, alleles, _ in readings
    )
    outcomes = [_outcome(reading, null_alleles, doubled) for reading in readings]
    called = [
        reading for reading, outcome in zip(readings, outcomes, strict=True) if outcome == "called"
    ]
    alleles = sorted({allele for reading in called for allele in reading.alleles})
    by_copies = (HOM_ALLELE1, HET, HOM_ALLELE2)
    calls = [
        by_copies[reading.alleles.count(alleles[0])] if reading in called else MISSING_CALL
        for reading in readings
    ]
    style = "digits" if "".join(alleles).isdigit() else "letters" if "pair" in kinds else "iupac"
    return _Plan(style, alleles, calls, outcomes)


def _outcome(reading: Reading, null_alleles: frozenset[str], doubled: bool) -> str:
    if not reading.alleles:
        # A spreadsheet turns 00 into 0.
        is_zero = reading == Reading("number", call=HOM_ALLELE2)
        return "missing" if reading.kind == "missing" or is_zero else "unreadable"
    known = sum(allele not in null_alleles for allele in reading.alleles)
    haploid = doubled and reading.kind == "letter" and len(set(reading.alleles)) == 1
    return "missing" if known == 0 else "not diploid" if known == 1 or haploid else "called"


def _plan_numbers(readings: tuple[Reading, ...]) -> _Plan:
    meanings = {"number": "called", "uncertain": "uncertain", "unreadable": "unreadable"}
    outcomes = [meanings.get(reading.kind, "missing") for reading in readings]
    calls = [reading.call for reading in readings]
    if set(outcomes) == {"missing"}:
        return _Plan("empty", [], calls, outcomes)
    return _Plan("numbers", [OTHER_ALLELE, COUNTED_ALLELE], calls, outcomes)
