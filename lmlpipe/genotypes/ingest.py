"""Bring one genotype file of any format into the packed store."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from lmlpipe.genotypes.formats.files import format_of
from lmlpipe.genotypes.store import Part, Source, write_store, write_store_in_place
from lmlpipe.settings.genotypes import GenotypeFiles

if TYPE_CHECKING:
    from lmlpipe.genotypes.formats.tables.grid import Context


def needs_context(path: Path) -> bool:
    """A table is read only beside the sample sheet and the map, which say what its rows are."""
    return format_of(path) == "table"


def ingest(
    path: Path, folder: Path, settings: GenotypeFiles | None = None, context: Context | None = None
) -> Part:
    """Write the store of `path` into a new folder."""
    folder.mkdir(parents=True)
    path = path.absolute()
    if format_of(path) == "bed":
        from lmlpipe.genotypes.formats.plink import read_bed

        return write_store_in_place(folder, path, *read_bed(path))
    return write_store(
        folder, _open(path, settings or GenotypeFiles(), context, folder / "scratch")
    )


def _open(path: Path, settings: GenotypeFiles, context: Context | None, scratch: Path) -> Source:
    """A job imports only the reader that it needs."""
    certainty = settings.certainty
    match format_of(path):
        case "vcf":
            from lmlpipe.genotypes.formats.vcf import read_vcf

            return read_vcf(path, certainty, scratch)
        case "pgen":
            from lmlpipe.genotypes.formats.pgen import read_pgen

            return read_pgen(path, certainty)
        case "bgen":
            from lmlpipe.genotypes.formats.bgen import read_bgen

            return read_bgen(path, certainty)
        case "ped" | "tped" as kind:
            from lmlpipe.genotypes.formats.plink_text import read_ped, read_tped

            return (read_ped if kind == "ped" else read_tped)(path, settings, scratch)
    from lmlpipe.genotypes.formats.tables.reader import read_table

    return read_table(path, settings, context, scratch)
