"""Users' lists of SNPs and of samples."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lmlpipe.io.sheets import Sheet, name_key, read_rows
from lmlpipe.samples.ids import ID_NAMES, Roster
from lmlpipe.stats.arrays import Flags

SNP_NAMES = ("snp", "rsid", "rs", "rs#", "snp_id", "marker", "variant_id", "variant", "id", "name")


def read_snp_list(path: Path) -> list[str]:
    """The names in a column headed `snp` or the like; with no such header, every cell."""
    rows = [cells for _, cells in read_rows(path)]
    column = Sheet(path, rows[0], []).find(*SNP_NAMES) if rows else None
    if column is None:
        names = [name for cells in rows for cell in cells for name in cell.split()]
    else:
        names = [cells[column] for cells in rows[1:] if column < len(cells)]
    return list(dict.fromkeys(filter(None, names)))


def listed_samples(path: Path, roster: Roster, ids: Sequence[str]) -> tuple[Flags, int]:
    """Which samples a list names, and how many of its lines name none.

    A line is an ID, or FID and IID as PLINK takes them. `ids` are the samples' names in the
    results, which may differ from those in the genotype file.
    """
    rows = [cells for _, cells in read_rows(path)]
    known = {*ids, *roster.iids, *roster.joined}
    keys = list(map(name_key, rows[0])) if rows and known.isdisjoint(rows[0]) else []
    columns = [keys.index(key) for key in map(name_key, ID_NAMES) if key in keys]
    width = max(map(len, rows), default=0)
    if columns:
        rows = rows[1:]
    family, own_id = (keys.index("fid"), columns[0]) if columns and "fid" in keys else (0, 1)
    pairs = ["_".join(cells[at] for at in (family, own_id) if at < len(cells)) for cells in rows]
    if not columns:
        # With no header to say which cell is the ID, the reading that finds most samples holds.
        is_plink_list = not set(roster.joined).isdisjoint(pairs) and width > 1
        columns = [1] if is_plink_list else [1, 0, *range(2, min(width, 10))]
    readings = [pairs, [" ".join(cells) for cells in rows]]
    readings += [[cells[min(at, len(cells) - 1)] for cells in rows] for at in columns]
    if len(rows) == 1 and width > 2 and not keys:
        readings.append(rows[0])
    names = max(readings, key=lambda names: sum(name in known for name in names))
    listed = set(names)
    aliases = zip(ids, roster.iids, roster.joined or ids, strict=True)
    found = np.array([not listed.isdisjoint(own) for own in aliases], dtype=bool)
    return found, len(listed - known)
