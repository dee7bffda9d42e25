"""VCF lines that hold only GT, three characters for each sample, converted many at once.

Most files of called genotypes are like that, and htslib takes several times as long over them.
"""

import math
import re

import numpy as np
from numpy.typing import NDArray

from lmlpipe.genotypes.formats.site_flags import NOT_FAILED, number_or_nan
from lmlpipe.genotypes.packing import calls_of_copies
from lmlpipe.genotypes.store import Block, Variant

FIXED_COLUMNS = 9
# What an allele adds to a call's total: 0 or 1 copies, or one of these.
NO_COPY, NOT_PLAIN = 8, 64


def _worths(leads: bytes) -> NDArray[np.uint8]:
    """For each two bytes, the worth of the allele that follows one of `leads`."""
    table = np.full((256, 256), NOT_PLAIN, dtype=np.uint8)
    for worth, alleles in ((0, b"0"), (1, b"1"), (NO_COPY, b".23456789")):
        table[np.ix_(list(alleles), list(leads))] = worth
    return table.ravel()


FIRST, SECOND = _worths(b"\t"), _worths(b"/|")


def plain_block(lines: list[bytes], samples: int, quality: str | None) -> Block | None:
    """The records of these lines, or None unless every one is plain."""
    width, variants = 4 * samples, []
    in_info = re.compile(rf"(?:^|;){quality}=([^;]*)")
    for line in lines:
        cells = line[:-width].decode(errors="replace").split("\t")
        if len(cells) != FIXED_COLUMNS or cells[8] != "GT" or not all(cells):
            return None
        chromosome, position, name, ref, alt, _, verdict, info, _ = cells
        if not position.isdecimal() or len(position) > 15:
            return None
        found = quality and in_info.search(info)
        score = number_or_nan(found[1]) if found else math.nan
        alleles, failed = [ref, *alt.split(",")], verdict not in NOT_FAILED
        variants.append(Variant.of_site(name, chromosome, int(position), alleles, failed, score))
    pairs = np.frombuffer(b"".join([line[-width:] for line in lines]), "<u2")
    total = (FIRST.take(pairs[::2]) + SECOND.take(pairs[1::2])).reshape(len(lines), samples)
    if total.max() >= NOT_PLAIN:
        return None
    total[[variant.excluded is not None for variant in variants]] = 2 * NO_COPY
    return Block(
        variants, calls_of_copies(total, total > 2), int(np.count_nonzero(total & NO_COPY))
    )
