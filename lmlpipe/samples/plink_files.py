"""PLINK's files of samples: .fam, .tfam and .psam."""

from collections.abc import Iterator
from pathlib import Path

from lmlpipe.errors import InputError
from lmlpipe.io.sheets import Row, Sheet
from lmlpipe.io.text import open_text
from lmlpipe.samples.ids import check_sample_count

FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
SAMPLE_FILES = (".fam", ".psam", ".tfam")


def read_sample_file(path: Path) -> Sheet:
    """A .fam, or a .psam with or without its header."""
    names = FAM_COLUMNS
    rows: list[Row] = []
    for line, fields in split_lines(path):
        if fields[0].upper() in ("#FID", "#IID") or (not rows and fields[:2] == ["FID", "IID"]):
            names = [fields[0].lstrip("#").upper(), *fields[1:]]
        # An ID such as #12 is no comment.
        elif rows or not fields[0].startswith("#") or fields[4:5] in (["0"], ["1"], ["2"]):
            rows.append((line, fields))
    if names is FAM_COLUMNS and rows:
        # GEMMA and others keep more phenotypes after the sixth column.
        width = max(len(rows[0][1]), 5)
        names = [*names, *(f"PHENO{number}" for number in range(2, width - 4))][:width]
    first_trait = 2 if names[0] == "FID" else 1
    for line, fields in rows:
        if len(fields) != len(names):
            raise InputError(
                f"{path}, line {line}, has {len(fields)} cells where {len(names)} are expected: "
                f"{' '.join(names[:8])}. The file is truncated, or an ID holds a space."
            )
        # PLINK 2 writes a missing category as NONE.
        fields[first_trait:] = ["" if cell == "NONE" else cell for cell in fields[first_trait:]]
    return plink_sheet(path, names, rows)


def plink_sheet(path: Path, names: list[str], rows: list[Row]) -> Sheet:
    check_sample_count(path, len(rows))
    sheet = Sheet(path, names, rows, plink_coding=True)
    if (sex := sheet.find("SEX")) is not None:
        for _, cells in rows:
            cells[sex] = "" if cells[sex] == "0" else cells[sex]
    return sheet


def split_lines(path: Path) -> Iterator[Row]:
    with open_text(path) as lines:
        for line, content in enumerate(lines, 1):
            if fields := content.split():
                yield line, fields
