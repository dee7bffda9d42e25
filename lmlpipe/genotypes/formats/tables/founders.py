"""Genotypes written in the initials of a cross's two founders: BB, BR and RR, or B, H and R."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from lmlpipe.genotypes.formats.tables.cells import (
    IUPAC_HETEROZYGOTES,
    Kind,
    Reading,
    is_no_call,
    read_cell,
)

INITIALS = re.compile(r"([A-Z])[/|:]?([A-Z])?")
NO_CALL = ("NA", "N", "U", "X", "XX", "UU", "ND", "NC")
# Of the cells that are one or two letters.
MOST = 0.8
RARE = 0.02


class Founders(NamedTuple):
    """The two are read as A and B."""

    first: str
    second: str

    def read_cell(self, cell: str) -> Reading:
        match = INITIALS.fullmatch(cell.upper())
        letters = (match[1], match[2] or match[1]) if match else ()
        if letters == ("H", "H") and "H" not in self:
            return Reading(Kind.PAIR, ("A", "B"))
        if letters and set(letters) <= set(self):
            return Reading(Kind.PAIR, tuple(sorted("AB"[self.index(it)] for it in letters)))
        # R/qtl's C and D say only which homozygote a sample is not.
        if cell.upper() in ("C", "D", "-", "--"):
            return Reading(Kind.MISSING, text=cell)
        reading = read_cell(cell)
        return Reading(Kind.UNREADABLE, text=cell) if reading.alleles else reading


def find_founders(cells: Iterable[str]) -> Founders | None:
    """From a table's first rows, if its letters are not bases."""
    every: Counter[str] = Counter()
    for cell, count in Counter(cells).items():
        every[cell.upper()] += count
    lone: Counter[str] = Counter()
    pairs: Counter[str] = Counter()
    for cell, count in every.items():
        if (match := INITIALS.fullmatch(cell)) and cell not in NO_CALL:
            (pairs if match[2] else lone)["".join(sorted(match.groups("")))] += count
    total = lone.total() + pairs.total()
    if 2 * total <= sum(n for cell, n in every.items() if cell != "-" and not is_no_call(cell)):
        return None
    letters: Counter[str] = Counter()
    for cell, count in pairs.items():
        for letter in cell:
            letters[letter] += count
    two = sorted(letter for letter, _ in letters.most_common(2))
    if len(two) == 2 and pairs["".join(two)] + pairs[two[0] * 2] + pairs[two[1] * 2] > MOST * total:
        # N is no call beside a base, unless the two also make heterozygotes.
        is_usual = set(two) <= set("ACGT") or two in (["A", "B"], ["D", "I"])
        is_failure = "N" in two and set(two) <= set("NACGTB")
        is_failure &= pairs["".join(two)] <= RARE * total
        return None if is_usual or is_failure else Founders(*two)
    two = sorted(it for it, n in (lone - Counter(H=total)).most_common(2) if n > RARE * total)
    # One letter and H are a backcross, if about as many. Otherwise N is the other founder.
    if len(two) == 1 and 2 * every["N"] > (own := lone[two[0]]):
        is_backcross = 2 * own < 3 * lone["H"] < 4.5 * own
        if not is_backcross and two[0] not in "ACGT":
            return Founders(*sorted([*two, "N"]))
    if not two or sum(lone[it] for it in (*two, "H")) <= MOST * total:
        return None
    if lone["H"]:
        # Among bases, H is each SNP's own heterozygote.
        if len(two) == 2 and set(two) <= set("ACGT"):
            return None
        return Founders("A", "B") if set(two) <= set("AB") else Founders(*[*two, "other"][:2])
    bases = [set(IUPAC_HETEROZYGOTES.get(it, it)) for it in two]
    is_one_snp = len(set.union(*bases)) <= 2 and set.union(*bases) <= set("ACGT")
    return None if len(two) < 2 or is_one_snp or two in (["A", "B"], ["D", "I"]) else Founders(*two)
