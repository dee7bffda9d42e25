"""The relatives that recorded parents imply."""

from collections.abc import Sequence

import numpy as np

from lmlpipe.samples.sheet import SampleSheet
from lmlpipe.stats.arrays import Integers
from lmlpipe.structure.relatives import MOST_RELATIVES, Relatives

NO_PARENT = ("", "0", "-9", ".", "NA")


def recorded_parents(sheet: SampleSheet) -> Integers | None:
    """`number_parents` from the columns of a .fam or .psam, if the sheet has them."""
    family, *places = (sheet.header.find(name) for name in ("FID", "IID", "PAT", "MAT"))
    columns = [sheet.column(place).cells for place in places if place is not None]
    if len(columns) < len(places):
        return None
    families = [""] * len(columns[0]) if family is None else sheet.column(family).cells
    return number_parents(families, *columns)


def number_parents(
    families: Sequence[str], names: Sequence[str], fathers: Sequence[str], mothers: Sequence[str]
) -> Integers:
    """(n, 2) each sample's father and mother: -1 if unknown, and n or more if not a sample.

    As in PLINK, a name means someone of the same family. Failing that, it means the only sample
    of that name, since files often give every sample a family of its own.
    """
    numbers = {key: number for number, key in enumerate(zip(families, names, strict=True))}
    by_name: dict[str, int | None] = {}
    for number, name in enumerate(names):
        by_name[name] = None if name in by_name else number
    # Where names repeat between families, as 1, 2 and 3 do, they mean nothing outside one.
    if None in by_name.values():
        by_name = {}
    parents = np.full((len(names), 2), -1)
    for side, recorded in enumerate((fathers, mothers)):
        for child, key in enumerate(zip(families, recorded, strict=True)):
            if key[1] in NO_PARENT:
                continue
            known = numbers.get(key, by_name.get(key[1]))
            fresh = len(names) + len(numbers)
            parents[child, side] = numbers.setdefault(key, fresh) if known is None else known
    return parents


def pedigree_pairs(parents: Integers) -> Relatives:
    """Parents with their children, and siblings, full or half, from `number_parents`."""
    children, sides = ((parents >= 0) & (parents < len(parents))).nonzero()
    lists = [(parents[children, sides], children, np.full(len(children), 0.25))]
    for side in range(2):
        order = np.lexsort((parents[:, 1 - side], parents[:, side]))
        order = order[parents[order, side] >= 0]
        for step in range(1, MOST_RELATIVES + 1):
            same = parents[order[:-step], side] == parents[order[step:], side]
            if not same.any():
                break
            a, b = order[:-step][same], order[step:][same]
            shared = ((parents[a] == parents[b]) & (parents[a] >= 0)).sum(axis=1)
            lists.append((a, b, shared / 8))
    pairs = Relatives.joined([Relatives(a, b, kinship, kinship) for a, b, kinship in lists])
    return pairs.take(pairs.a != pairs.b)
