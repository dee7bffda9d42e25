"""Check the recorded sexes against X, since 1 is male in some sheets and female in others."""

import numpy as np
from numpy.typing import NDArray

from lmlpipe.errors import InputError
from lmlpipe.genotypes.file_rows import FileRows
from lmlpipe.genotypes.packing import HET, MISSING_CALL
from lmlpipe.genotypes.sex_linked import Sexes, frequencies
from lmlpipe.stats.arrays import Integers

MOST_RECORDS = 500
# Pseudo-autosomal SNPs, or an autosome numbered 23, make the sexes alike but never this unlike.
LEAST_RATIO = 2
LEAST_Z = 4
FEWEST_HETEROZYGOUS = 5
MOST_MIXED_UP = 0.15


def refuse_swapped_sexes(sexes: Sexes, part: int, records: Integers) -> None:
    """`records` are the part's on X."""
    file, path = sexes.rows[part], sexes.parts[part].path
    females, males = (sexes.positions(part, sex) for sex in (sexes.female, sexes.male))
    if not (len(records) and len(females) and len(males)):
        return
    shares = (_probed(file, records, np.r_[females, males]) == HET).mean(axis=0)
    female, male = np.split(shares, [len(females)])
    spread = shares.std() * np.sqrt(1 / len(female) + 1 / len(male))
    excess = male.mean() - female.mean()
    if male.mean() > LEAST_RATIO * female.mean() and excess > LEAST_Z * spread:
        name, two, one = ("Z", "males", "females") if sexes.zw else ("X", "females", "males")
        raise InputError(
            f"The sexes seem to be swapped: on {name} in {path}, the recorded {one} are "
            f"heterozygous at {male.mean():.0%} of SNPs and the {two} at {female.mean():.0%}. "
            "A sex of 1 is read as male and 2 as female, as in PLINK; write M and F instead."
            + " If the sexes are right and this is a Z, as in birds, name it Z."
            * (not sexes.zw)
        )


def many_are_female(file: FileRows, records: Integers, males: Integers) -> bool:
    """Whether more of these recorded males are female on X than mix-ups could explain."""
    if not (len(records) and len(males)):
        return False
    calls = _probed(file, records, males)
    frequency = frequencies(calls)
    expected = 2 * frequency * (1 - frequency) @ (calls != MISSING_CALL)
    female = (calls == HET).sum(axis=0) >= np.maximum(expected / 2, FEWEST_HETEROZYGOUS)
    return bool(female.mean() > MOST_MIXED_UP)


def _probed(file: FileRows, records: Integers, samples: Integers) -> NDArray[np.uint8]:
    probes = records[:: -(-len(records) // MOST_RECORDS)]
    return np.vstack([file.calls(own, samples) for own in file.blocks(probes)])
