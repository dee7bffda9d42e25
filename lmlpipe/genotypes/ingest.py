"""Bring one genotype file of any format into the packed store."""

from pathlib import Path

from lmlpipe.genotypes.formats.bgen import read_bgen
from lmlpipe.genotypes.formats.files import format_of
from lmlpipe.genotypes.formats.hapmap import is_hapmap, read_hapmap
from lmlpipe.genotypes.formats.pgen import read_pgen
from lmlpipe.genotypes.formats.plink import read_bed, read_ped
from lmlpipe.genotypes.formats.table import read_table
from lmlpipe.genotypes.formats.vcf import read_vcf
from lmlpipe.genotypes.store import Part, Source, write_store, write_store_in_place
from lmlpipe.io.sheets import stream_sheet
from lmlpipe.settings.genotypes import GenotypeFiles


def ingest(path: Path, folder: Path, settings: GenotypeFiles) -> Part:
    """Write the store of `path` into a new folder."""
    folder.mkdir(parents=True)
    path, certainty = path.absolute(), settings.hard_call_certainty
    if format_of(path) == "bed":
        return write_store_in_place(folder, path, *read_bed(path))
    return write_store(folder, path, _open(path, certainty, folder / "transposed"))


def _open(path: Path, certainty: float, scratch: Path) -> Source:
    kind = format_of(path)
    if read := {"vcf": read_vcf, "pgen": read_pgen, "bgen": read_bgen}.get(kind):
        return read(path, certainty)
    if kind == "ped":
        return read_ped(path, scratch)
    sheet = stream_sheet(path, pad_short_rows=False)
    if kind == "hapmap" or is_hapmap(sheet):
        return read_hapmap(sheet, certainty)
    return read_table(sheet, certainty, scratch)
