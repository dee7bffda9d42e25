"""Read genotypes by their labels, into the order WM, WW, MM."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.stats.arrays import Floats, Integers

if TYPE_CHECKING:
    import pandas as pd

AXIS = ("WM", "WW", "MM")
COPIES = {"0": ("0", "0"), "1": ("0", "1"), "2": ("1", "1")}
NO_CALL = {"-1", "", ".", "./.", ".|.", "--", "NA", "NN", "NAN", "NONE", "<NA>"}
# What `pd.crosstab(margins=True)` calls its totals.
TOTAL = "All"


def genotype_codes(labels: Sequence[Any], counts: Floats, what: str) -> Integers:
    """For each label 0 (WM), 1 (WW), 2 (MM) or -1 (no call), given how many samples have it.

    W is the commoner allele, and on a tie the first in order. The labels WM, WW and MM stand as
    they are.
    """
    texts = [re.sub(r"(?<=\d)\.0+$", "", str(label).strip().upper()) for label in labels]
    called = [text for text in texts if text not in NO_CALL]
    if set(called) <= set(AXIS):
        return np.array([AXIS.index(text) if text in AXIS else -1 for text in texts], np.int64)
    alleles = {text: _alleles(text) for text in called}
    copies: Counter[str] = Counter()
    for text, count in zip(texts, counts, strict=True):
        for allele in alleles.get(text, ()):
            copies[allele] += count
    if len(copies) > 2 or any(len(pair) != 2 for pair in alleles.values()):
        raise InputError(
            f"{what} must be the genotypes of one SNP with two alleles: 0, 1 and 2 copies (-1 or "
            f"NaN for no call), text such as AG or A/G, or WM, WW and MM. Found {examples(labels)}."
        )
    major = min(copies, key=lambda allele: (-copies[allele], allele))
    codes = {text: (2, 0, 1)[pair.count(major)] for text, pair in alleles.items()}
    return np.array([codes.get(text, -1) for text in texts], np.int64)


def crosstab_counts(frame: pd.DataFrame) -> tuple[Floats, Integers, Integers]:
    """The (3, 3) counts, and the code of each of the frame's rows and columns."""
    inner = frame.drop(index=TOTAL, columns=TOTAL, errors="ignore")
    try:
        counts = inner.to_numpy(dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("A table of two SNPs must hold counts, as from pd.crosstab.") from error
    if not (counts >= 0).all():
        raise InputError("A table of two SNPs must hold counts: none negative, and no NaN.")
    rows = genotype_codes(list(inner.index), counts.sum(axis=1), "The table's row labels")
    columns = genotype_codes(list(inner.columns), counts.sum(axis=0), "The table's column labels")
    levels = np.arange(3)[:, None]
    return (rows == levels) @ counts @ (columns == levels).T, rows, columns


def _alleles(text: str) -> tuple[str, ...]:
    if text in COPIES:
        return COPIES[text]
    if re.search("[/|]", text):
        return tuple(re.split("[/|]", text))
    return tuple(text) if text.isalpha() else ()
