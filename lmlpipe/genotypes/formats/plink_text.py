"""PLINK's text formats: .ped with its .map, and .tped with its .tfam."""

from functools import partial
from pathlib import Path

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.files import companions
from lmlpipe.genotypes.formats.plink import after_comments, read_variant_file
from lmlpipe.genotypes.formats.tables.cells import JOINER, Vocabulary, read_plink_cell
from lmlpipe.genotypes.formats.tables.codings import PlinkAlleles
from lmlpipe.genotypes.formats.tables.grid import Context, Grid, Site, stored_rows
from lmlpipe.genotypes.formats.tables.positions import read_positions
from lmlpipe.genotypes.formats.tables.reader import decode_grid
from lmlpipe.genotypes.formats.tables.snp_map import with_positions
from lmlpipe.genotypes.formats.tables.transpose import Transposer
from lmlpipe.genotypes.store import Part, Source, Variant
from lmlpipe.io.cells import Column
from lmlpipe.io.sheets import Row
from lmlpipe.samples.plink_files import FAM_COLUMNS, plink_sheet, read_sample_file
from lmlpipe.settings.genotypes import GenotypeFiles

TPED_COLUMNS = 4


def read_ped(path: Path, settings: GenotypeFiles, scratch: Path) -> Source:
    (map_path,) = companions(path)
    table = read_variant_file(map_path, ["chromosome", "snp", "centimorgans", "position"])
    columns = (table[name].to_pylist() for name in ("snp", "chromosome", "position"))
    sites = [Site(Variant(snp, on, at, "", "")) for snp, on, at in zip(*columns, strict=True)]
    vocabulary, matrix = Vocabulary(read_plink_cell), Transposer(scratch, len(sites))
    rows: list[Row] = []
    for line, fields in after_comments(path):
        cells = _genotypes(path, (line, fields), len(FAM_COLUMNS), len(sites), map_path)
        matrix.add(vocabulary.encode(cells))
        rows.append((line, fields[: len(FAM_COLUMNS)]))
    grid = Grid(plink_sheet(path, FAM_COLUMNS, rows), 1, sites, vocabulary, matrix.blocks)
    return decode_grid(Part(str(path), "ped"), grid, Context(), PlinkAlleles(), settings, scratch)[
        0
    ]


def read_tped(path: Path, settings: GenotypeFiles, scratch: Path) -> Source:
    (tfam,) = companions(path)
    samples = read_sample_file(tfam)
    count, vocabulary, sites = len(list(samples.rows)), Vocabulary(read_plink_cell), []
    positions, lines = [], []
    with scratch.open("wb") as file:
        for line, fields in after_comments(path):
            cells = _genotypes(path, (line, fields), TPED_COLUMNS, count, tfam)
            file.write(vocabulary.encode(cells).data)
            sites.append(Site(Variant(fields[1], fields[0], 0, "", "")))
            positions.append(fields[3])
            lines.append(line)
    sites = with_positions(sites, read_positions(Column(path, "position", positions, lines)))
    grid = Grid(
        samples, samples.index("IID"), sites, vocabulary, partial(stored_rows, scratch, count)
    )
    return decode_grid(Part(str(path), "tped"), grid, Context(), PlinkAlleles(), settings, scratch)[
        0
    ]


def _genotypes(path: Path, row: Row, leading: int, count: int, companion: Path) -> list[str]:
    """A line has two cells for each genotype, or one as in `AG`."""
    line, fields = row
    cells = fields[leading:]
    if len(cells) == 2 * count:
        return list(map(JOINER.join, zip(cells[::2], cells[1::2], strict=True)))
    if len(cells) != count or set(map(len, cells)) != {2}:
        raise InputError(
            f"{path}, line {line}, has {len(fields):,} cells, but the {count:,} lines of "
            f"{companion.name} need {leading + 2 * count:,}. One of the two files is truncated or "
            "belongs to another set."
        )
    return cells
