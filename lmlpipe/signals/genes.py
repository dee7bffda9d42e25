"""Read genes from GFF3, GTF or BED, and find those at a place."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.chromosomes import LAST_POSITION, normalise_chromosome
from lmlpipe.io.sheets import read_rows
from lmlpipe.io.text import open_text

# Positions start at 1, and both ends are included.
GENE_COLUMNS = {
    "chromosome": "str",
    "start": "int64",
    "end": "int64",
    "strand": "str",
    "gene": "str",
}
Gene = tuple[str, int, int, str, str]

# A file is read at the first of these levels that it has. UCSC's GTF files, for one, have no genes.
FEATURE_LEVELS = (
    re.compile(r"(\w+_)?(pseudo)?gene", re.IGNORECASE),
    re.compile(r"transcript|mRNA", re.IGNORECASE),
    re.compile(r"exon|CDS", re.IGNORECASE),
)
GENE_NAMES = ("gene_name", "Name", "gene", "gene_id", "ID")
PART_NAMES = ("gene_name", "gene", "gene_id", "Parent", "Name", "ID")
GFF_FIELDS = 9
GFF3_ATTRIBUTES = re.compile(r"[^\s=;]+=")
# R writes 100000 as 1e+05, and pandas may add ".0". A spreadsheet's 1.2E+07 has lost its digits.
POSITION = re.compile(r"[0-9]+(\.0|(\.[0-9]+)?e\+[0-9]+)?")
BED_PREAMBLE = re.compile(r"#|(track|browser)(\s|$)")
# Features of one name that lie further apart than this are copies, not parts of one gene.
LONGEST_INTRON = 1_200_000


def read_genes(path: Path, chromosomes: Collection[str], autosomes: int = 22) -> pd.DataFrame:
    """The `GENE_COLUMNS` of the genes on these chromosomes, whose names are normalised."""
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if suffixes & {".gff", ".gff3", ".gtf"}:
        found = _gff_genes(path)
    elif ".bed" in suffixes:
        found = list(_bed_genes(path))
    else:
        raise InputError(
            f"annotation.genes: the name of {path} does not say what it holds. It must end in "
            ".gff3, .gff, .gtf or .bed, with or without .gz."
        )
    if not found:
        raise InputError(f"annotation.genes: {path} holds no gene, transcript or exon.")
    genes = pd.DataFrame(found, columns=list(GENE_COLUMNS)).astype(GENE_COLUMNS)
    names = {name: normalise_chromosome(name, autosomes) for name in genes["chromosome"].unique()}
    if set(names.values()).isdisjoint(chromosomes):
        raise InputError(
            f"annotation.genes: {path} has the chromosomes {examples(names)}, and the genotypes "
            f"have {examples(chromosomes)}. Use a file with the genotypes' names and genome build."
        )
    genes["chromosome"] = genes["chromosome"].map(names)
    genes["strand"] = genes["strand"].where(genes["strand"].isin(["+", "-"]), "")
    return _joined(genes[genes["chromosome"].isin(chromosomes)])


def no_genes() -> pd.DataFrame:
    return pd.DataFrame(columns=list(GENE_COLUMNS)).astype(GENE_COLUMNS)


def nearest_gene(genes: pd.DataFrame, chromosome: str, position: int) -> tuple[str, float]:
    """The name, or the equally near ones joined by commas, and the distance: 0 inside a gene."""
    own = genes[genes["chromosome"] == chromosome]
    if own.empty or position <= 0:
        return "", np.nan
    distances = np.maximum(np.maximum(own["start"] - position, position - own["end"]), 0)
    return ",".join(own["gene"][distances == distances.min()].unique()), float(distances.min())


def genes_within(genes: pd.DataFrame, chromosome: str, start: int, end: int) -> pd.DataFrame:
    overlap = (genes["start"] <= end) & (genes["end"] >= start)
    return genes[overlap & (genes["chromosome"] == chromosome)]


def _gff_genes(path: Path) -> list[Gene]:
    level = len(FEATURE_LEVELS)
    lines: list[tuple[int, str]] = []
    levels: dict[str, int] = {}
    aliases: dict[str, str] = {}
    with open_text(path) as text:
        for number, line in enumerate(text, 1):
            if line.startswith(("##FASTA", ">")):
                break
            if BED_PREAMBLE.match(line.lstrip()) or not line.strip():
                continue
            fields = line.rstrip("\r\n").split("\t")
            if len(fields) < GFF_FIELDS:
                raise InputError(
                    f"annotation.genes: {path}, line {number}, does not have the nine fields of "
                    "GFF3 and GTF, separated by tabs. Use the file as it was published."
                )
            kind = fields[2].strip()
            if kind not in levels:
                fits = [at for at, known in enumerate(FEATURE_LEVELS) if known.fullmatch(kind)]
                levels[kind] = fits[0] if fits else len(FEATURE_LEVELS) + 1
            if levels[kind] < level:
                level, lines = levels[kind], []
            if levels[kind] == level:
                lines.append((number, line))
            elif kind == "region" and "genome=chromosome" in fields[8]:
                # RefSeq names a sequence by its accession, and says here which chromosome it is.
                aliases[fields[0]] = _attribute(fields, ["chromosome"]) or fields[0]
    genes = []
    for number, line in lines:
        fields = [field.strip() for field in line.split("\t")]
        start, end = _span(path, number, fields[3], fields[4], 0)
        name = _attribute(fields, PART_NAMES if level else GENE_NAMES)
        chromosome = aliases.get(fields[0], fields[0])
        genes.append((chromosome, start, end, fields[6], name or f"{chromosome}:{start}-{end}"))
    return genes


def _attribute(fields: list[str], keys: Collection[str]) -> str:
    """The value of the first of these attributes that a feature has."""
    from gffutils import constants, feature  # Slow to import, and only this format needs it.

    # Left to guess, gffutils takes a "; " inside a GFF3 description for the separator.
    dialect = constants.dialect if GFF3_ATTRIBUTES.match(fields[8]) else None
    line = "\t".join(["."] * 8 + [fields[8].strip()])
    given = feature.feature_from_line(line, dialect=dialect).attributes
    attributes = {key.strip(): values for key, values in given.items()}
    values = [attributes[key][0].strip() for key in keys if attributes.get(key)]
    return next(filter(None, values), "").removeprefix("gene:")


def _bed_genes(path: Path) -> Iterator[Gene]:
    rows = [row for row in read_rows(path) if not BED_PREAMBLE.match(row[1][0])]
    if rows and not any(character.isdigit() for character in "".join(rows[0][1][1:3])):
        rows = rows[1:]
    for number, cells in rows:
        chromosome, first, last, name, _, strand = [*cells, *[""] * 5][:6]
        start, end = _span(path, number, first, last, 1)
        yield chromosome, start, end, strand, name.strip(".") or f"{chromosome}:{start}-{end}"


def _span(path: Path, line: int, first: str, last: str, offset: int) -> tuple[int, int]:
    """`offset` is 1 for a format that counts from 0 and leaves its end out."""
    start, end = (float(text) if POSITION.fullmatch(text) else -1.0 for text in (first, last))
    if not (start.is_integer() and end.is_integer() and 0 <= start <= end <= LAST_POSITION):
        raise InputError(
            f"annotation.genes: {path}, line {line}: {first!r} to {last!r} is not a start and an "
            "end. Write them as plain whole numbers, the smaller first."
        )
    return int(start) + offset, max(int(end), int(start) + offset)


def _joined(features: pd.DataFrame) -> pd.DataFrame:
    """One row for the transcripts or exons of one gene."""
    same = ["chromosome", "gene", "strand"]
    features = features.sort_values([*same, "start"])
    reached = features.assign(end=features.groupby(same)["end"].cummax()).groupby(same)["end"]
    copy = (~(features["start"] - reached.shift() <= LONGEST_INTRON)).cumsum()
    genes = features.groupby(copy).agg(
        dict.fromkeys(same, "first") | {"start": "min", "end": "max"}
    )
    return genes[list(GENE_COLUMNS)].sort_values(["chromosome", "start", "gene"], ignore_index=True)
