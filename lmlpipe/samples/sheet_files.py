"""Open a sample sheet, which may be one of PLINK's files with no header."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from lmlpipe.io.cells import MISSING, PLAIN_NUMBER
from lmlpipe.io.sheets import (
    Sheet,
    first_rows,
    name_key,
    read_rows,
    stream_headerless,
    stream_sheet,
    transposed,
    without_footer,
)
from lmlpipe.samples.ids import ID_NAMES, PEDIGREE_NAMES, Roster
from lmlpipe.samples.plink_files import SAMPLE_FILES, read_sample_file
from lmlpipe.samples.sheet import SampleSheet

HEADINGS = set(map(name_key, ["", "FID", *ID_NAMES]))
COMMENT = re.compile(r"#($|[#\s]|eigvals)")
COMPONENTS = re.compile(r"evec|eigenvec|(?<![a-z])pc[as]?(?![a-z])")
YEAR = re.compile(r"(19|20)[0-9]{2}")


def open_sheet(
    path: Path, id_name: str | None, main: bool, known: Collection[str]
) -> tuple[SampleSheet, Roster]:
    """The `main` sheet holds the phenotype. `known` are the IDs of the genotyped samples."""
    sheet = SampleSheet.of(_stream(path, id_name, "PHENO" if main else "COVAR", known))
    return sheet, Roster.of(sheet, _id_column(sheet, id_name, main))


def covariate_columns(sheet: SampleSheet, id_name: str | None) -> list[str]:
    """All the columns of a covariate file but those that name the samples or their parents."""
    names, ids = sheet.header.names, _id_column(sheet, id_name, False)
    others = {"", *PEDIGREE_NAMES, *map(name_key, ID_NAMES)} - {"sex"}
    return [name for at, name in enumerate(names) if at != ids and name_key(name) not in others]


def possible_ids(path: Path, id_name: str | None) -> frozenset[str]:
    """The names by which a genotype file may know the sheet's samples."""
    sheet, roster = open_sheet(path, id_name, False, ())
    names = {*roster.iids, *roster.joined}
    header = sheet.header
    if header.find(*filter(None, [id_name, *ID_NAMES])) is None:
        # With no header, the first line is a sample, and the IID may follow a FID.
        # In a wide sheet, the whole line may be samples.
        names.update(header.names[: None if len(header.names) > len(roster.iids) else 2])
        if header.names[2:] and (any(map(str.isdigit, header.names[1]))):
            names.update(sheet.column(1).cells)
    return frozenset(names | {f"{first}_{name}" for name in roster.iids for first in ("0", name)})


def _stream(path: Path, id_name: str | None, stem: str, known: Collection[str]) -> Sheet:
    if path.suffix.lower() in SAMPLE_FILES:
        return read_sample_file(path)
    rows = [cells for _, cells in first_rows(path) if not COMMENT.match(cells[0])]
    if _has_sample_columns(rows, id_name, known):
        return transposed(Sheet(path, (whole := read_rows(path, COMMENT))[0][1], whole[1:]))
    if ids := _bare_id_columns(rows, id_name, known):
        stem = "PC" if COMPONENTS.search(path.name.lower()) else stem
        values = [f"{stem}{number + 1}" for number in range(len(rows[0]) - len(ids))]
        return replace(stream_headerless(path, ids + values), plink_coding=len(ids) == 2)
    sheet = without_footer(stream_sheet(path))
    # The second line of a .sample gives the type of each column.
    return replace(sheet, rows=islice(sheet.rows, int(path.suffix.lower() == ".sample"), None))


def _has_sample_columns(
    rows: Sequence[list[str]], id_name: str | None, known: Collection[str]
) -> bool:
    """As in R/qtl's rotated phenotypes, whose IDs may be in any row."""
    if len(set(map(len, rows))) != 1 or len(rows[0]) <= len(rows):
        return False
    headings = set(map(name_key, filter(None, [id_name, *ID_NAMES])))
    # A header below a title is followed by IDs, and R/qtl's row of IDs by nothing.
    if name_key(rows[-1][0]) in headings and headings.isdisjoint(map(name_key, rows[0])):
        return True
    named = next((cells for cells in rows if name_key(cells[0]) in headings), rows[0])
    across, down = sum(it in known for it in named), sum(cells[0] in known for cells in rows)
    return not down and 2 * across > len(named)


def _bare_id_columns(
    rows: Sequence[list[str]], id_name: str | None, known: Collection[str]
) -> list[str]:
    """The names of the ID columns if the first row is a sample, else none."""
    if len(rows) < 2 or HEADINGS & set(map(name_key, rows[0])) or id_name in rows[0]:
        return []
    if len(set(map(len, rows))) > 1:
        return []
    first, second = (
        {cells[at] for cells in rows if cells[at] in known} for at in (0, len(rows[0]) > 2)
    )
    # Several families may number their members alike, but then the families repeat as well.
    is_pair = len(second) >= len(first) or len({cells[0] for cells in rows}) < len(rows)
    names = ["FID", "IID"] if rows[0][2:] and second and is_pair else ["IID"]
    name, *values = rows[0][len(names) - 1 :]
    # The first sample may not have been genotyped, but a header may hold years.
    are_values = all(
        (PLAIN_NUMBER.fullmatch(cell) or MISSING.fullmatch(cell)) and not YEAR.fullmatch(cell)
        for cell in values
    )
    is_sample = name in known or ((first or second) and are_values and any(map(str.isdigit, name)))
    return names if values and is_sample else []


def _id_column(sheet: SampleSheet, id_name: str | None, main: bool) -> int:
    """By name, or else the first that is not R's or pandas' unnamed numbering of the rows."""
    if id_name and (main or sheet.header.find(id_name) is not None):
        return sheet.header.index(id_name)
    if (found := sheet.header.find(*ID_NAMES)) is not None:
        return found
    for position, name in enumerate(sheet.header.names):
        if name or sheet.column(position).words():
            return position
    return 0
