"""VCF lines that hold only GT, three characters for each sample, converted many at once.

Most files of called genotypes are like that, and htslib takes several times as long over them.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from lmlpipe.genotypes.formats.site_flags import has_failed
from lmlpipe.genotypes.packing import calls_of_copies
from lmlpipe.genotypes.store import Block, Variant

FIXED_COLUMNS = 9
# What an allele adds to a call's total: 0 or 1 copies, or one of these.
NO_COPY, NOT_PLAIN = 8, 64
# What a bar before it adds.
PHASED = 32
DIGITS = b"0123456789"


def _worths(leads: bytes) -> NDArray[np.uint8]:
    """For each two bytes, the worth of the allele that follows one of `leads`."""
    table = np.full((256, 256), NOT_PLAIN, dtype=np.uint8)
    for worth, alleles in ((0, b"0"), (1, b"1"), (NO_COPY, b".23456789")):
        table[np.ix_(list(alleles), list(leads))] = worth
    table[:, ord("|")] |= PHASED
    return table.ravel()


FIRST, SECOND = _worths(b"\t"), _worths(b"/|")


@cache
def _against_the_rest(allele: int, alleles: int) -> bytes:
    """A translation that makes this allele 1, and the others 0."""
    return bytes.maketrans(DIGITS[:alleles], b"0" * allele + b"1" + b"0" * (alleles - allele - 1))


def plain_block(
    lines: list[bytes], samples: int, quality_in: Callable[[str], float]
) -> Block | None:
    """The records of these lines, or None unless every one is plain."""
    width, variants, calls = 4 * samples, [], []
    for line in lines:
        cells = line[:-width].decode(errors="replace").split("\t")
        if len(cells) != FIXED_COLUMNS or cells[8] != "GT" or not all(cells):
            return None
        chromosome, position, name, ref, alt, _, verdict, info, _ = cells
        alleles = [ref, *alt.split(",")]
        if not position.isdecimal() or len(position) > 15 or len(alleles) > len(DIGITS):
            return None
        marks = has_failed(verdict), quality_in(info)
        variants += Variant.of_site(name, chromosome, int(position), alleles, *marks)
        if (count := len(alleles)) == 2:
            calls.append(line[-width:])
        else:
            calls += [
                line[-width:].translate(_against_the_rest(at, count)) for at in range(1, count)
            ]
    pairs = np.frombuffer(b"".join(calls), "<u2")
    first, second = (
        it.reshape(-1, samples) for it in (FIRST.take(pairs[::2]), SECOND.take(pairs[1::2]))
    )
    total = first + second
    if (highest := total.max()) >= NOT_PLAIN:
        return None
    phases = None
    if highest >= PHASED:
        phased_heterozygous = total == PHASED + 1
        phases = np.stack([phased_heterozygous & (first == copy) for copy in (1, 0)], axis=1)
        total &= PHASED - 1
    half_missing = int(np.count_nonzero(total & NO_COPY))
    return Block(variants, calls_of_copies(total, total > 2), half_missing, phases=phases)
