"""Find the neighbouring columns that hold the two alleles of one genotype."""

import re
from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix
from typing import NamedTuple

from lmlpipe.genotypes.formats.tables.cells import JOINER, LONG_ALLELE, is_no_call
from lmlpipe.genotypes.formats.tables.grid import Table

# As spreadsheets, pandas and R name a column that had no name.
UNNAMED = re.compile(r"|unnamed:? ?\d+|x(\.\d+)?|\.\.\.\d+")
REPEAT = re.compile(r"|[._ -][12]|[._ -]?b")
# The mark of the first allele may end the name or start it.
FIRST_ALLELE = re.compile(
    r"(?P<before>.+?)([._ -]*(allele|al|a)[._ -]*|[._ -]+|(?<=\d)(?=a))(?P<mark>[01a])"
    r"|(allele|a)[._ -]*(?P<lead>1)[._ -]+(?P<after>.+)",
    re.IGNORECASE,
)
ALLELE = re.compile(LONG_ALLELE, re.IGNORECASE)
NEXT_MARK = {"0": "1", "1": "2", "a": "b"}


class Field(NamedTuple):
    """The column of a genotype, or those of its two alleles."""

    name: str
    first: int
    second: int | None = None

    def cell(self, cells: Sequence[str]) -> str:
        own = cells[self.first]
        return own if self.second is None else own + JOINER + cells[self.second]


def named_pairs(table: Table, columns: Sequence[int]) -> list[Field]:
    """The pairs among `columns` that are named as such; none, unless that is the table's way."""
    pairs: list[Field] = []
    free = set(columns)
    for at in columns:
        stem = _stem(*table.names[at : at + 2]) if {at, at + 1} <= free else None
        if stem and _holds_alleles(table.top(at) + table.top(at + 1)):
            pairs.append(Field(stem, at, at + 1))
            free -= {at, at + 1}
    firsts = [cell for pair in pairs for cell in table.top(pair.first)]
    seconds = [cell for pair in pairs for cell in table.top(pair.first + 1)]
    calls = Counter(cell for cell in seconds if not is_no_call(cell))
    if 2 * sum(count for cell, count in calls.items() if len(cell) == 1) <= calls.total():
        return []
    # Beside alleles 1 and 2, 0 is no call and comes in both columns. Counts have it anywhere.
    zeros = Counter((a == "0") + (b == "0") for a, b in zip(firsts, seconds, strict=True))
    if "2" in {*firsts, *calls} and zeros[1] > zeros[2]:
        return []
    unpaired = sum(_holds_alleles(table.top(at)) and bool(table.names[at]) for at in free)
    stems = {pair.name for pair in pairs}
    is_series = any(table.names[at][:-1].rstrip("._ -") in stems for at in free if table.names[at])
    return [] if is_series or unpaired > 2 * len(pairs) + 4 else pairs


def pairs_in_order(table: Table, columns: Sequence[int]) -> list[Field]:
    """Each two neighbours among those `columns` that hold single alleles, whatever their names."""
    pairs: list[Field] = []
    alleles = {at for at in columns if _holds_alleles(table.top(at))}
    for at in sorted(alleles):
        if {at, at + 1} <= alleles:
            names = table.names[at : at + 2]
            shared = commonprefix(names)  # noqa: RUF071
            is_stem = shared[-1:] in tuple("._ -")
            pairs.append(Field(shared[:-1] if is_stem else names[0], at, at + 1))
            alleles -= {at, at + 1}
    return pairs


def _stem(first: str, second: str) -> str | None:
    """The name of the genotype, if these are the names of its alleles."""
    one, two = first.casefold(), second.casefold()
    for own, other in ((first, two), (second, one)):
        if match := FIRST_ALLELE.fullmatch(own):
            at = match.start("mark" if match["mark"] else "lead")
            if other == (own[:at] + NEXT_MARK[own[at].lower()] + own[at + 1 :]).casefold():
                return match["before"] or match["after"]
    if UNNAMED.fullmatch(two) or (two.startswith(one) and REPEAT.fullmatch(two[len(one) :])):
        return first
    return None


def _holds_alleles(cells: Sequence[str]) -> bool:
    calls = [cell for cell in cells if not is_no_call(cell)]
    return 2 * sum(bool(ALLELE.fullmatch(cell)) for cell in calls) >= len(calls)
