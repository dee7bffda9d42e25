"""Read genes from GFF3, GTF or BED, and find those at a place."""

import re
from bisect import bisect
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.builds import Build, conflict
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
# These, and the ID that the parts of one transcript share.
Gene = tuple[str, int, int, str, str, str]

# Each place is read at the first of these levels that it has. UCSC's GTF files have no genes.
FEATURE_LEVELS = (
    re.compile(r"(\w+_)?(pseudo)?gene(_segment)?", re.IGNORECASE),
    re.compile(r"transcript|mRNA", re.IGNORECASE),
    re.compile(r"exon|CDS", re.IGNORECASE),
)
GENE_NAMES = ("gene_name", "Name", "gene", "gene_id", "ID")
PART_NAMES = ("gene_name", "gene", "gene_id", "Parent", "Name", "ID")
GFF_FIELDS = 9
GFF3_ATTRIBUTES = re.compile(r"[^\s=;]+=")
# R writes 100000 as 1e+05, and pandas may add ".0". A spreadsheet's 1.2E+07 has lost its digits.
POSITION = re.compile(r"[0-9]+(\.0|(\.[0-9]+)?e\+[0-9]+)?")
BED_PREAMBLE = re.compile(r'"?(#|(track|browser)(\s|$))')
SEQUENCE_REGION = re.compile(r"##sequence-region\s+(\S+)\s+1\s+([0-9]+)")
# Parts of one ID that lie further apart than this are copies, not parts of one transcript.
LONGEST_INTRON = 1_200_000


class _Feature(NamedTuple):
    level: int
    sequence: str
    start: int
    end: int
    number: int
    line: str

    def covers(self, other: "_Feature") -> bool:
        overlaps = self.start <= other.end and other.start <= self.end
        return self.level < other.level and self.sequence == other.sequence and overlaps


def read_genes(
    path: Path, last_snps: Mapping[str, int], autosomes: int = 22, builds: Sequence[Build] = ()
) -> pd.DataFrame:
    """The `GENE_COLUMNS` of the genes on the genotypes' chromosomes.

    `last_snps` is the highest position on each of these, and `builds` what their headers say.
    """
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if suffixes & {".gff", ".gff3", ".gtf"}:
        found, aliases, build = _read_gff(path)
    elif ".bed" in suffixes:
        found, aliases, build = list(_bed_genes(path)), {}, Build()
    else:
        raise InputError(
            f"annotation.genes: the name of {path} does not say what it holds. It must end in "
            ".gff3, .gff, .gtf or .bed, with or without .gz."
        )
    if not found:
        raise InputError(f"annotation.genes: {path} holds no gene, transcript or exon.")
    genes = pd.DataFrame(found, columns=[*GENE_COLUMNS, "whole"]).astype(GENE_COLUMNS)
    # The pseudo-autosomal SNPs have their positions on X.
    wanted = {*last_snps, *["X"] * ("XY" in last_snps)}

    def as_in_genotypes(name: str) -> str:
        own = [normalise_chromosome(it, autosomes) for it in (name, *aliases.get(name, ()))]
        return next((it for it in own if it in wanted), own[0])

    names = {name: as_in_genotypes(name) for name in genes["chromosome"].unique()}
    if wanted.isdisjoint(names.values()):
        raise InputError(
            f"annotation.genes: {path} has the chromosomes {examples(names)}, and the genotypes "
            f"have {examples(last_snps)}. Use a file with the genotypes' names and genome build."
        )
    build.lengths = {as_in_genotypes(name): length for name, length in build.lengths.items()}
    for own in builds or [Build()]:
        if cause := conflict(own, build, last_snps, autosomes):
            raise InputError(
                f"annotation.genes: {path} is of another genome build than the genotypes: {cause}. "
                "Use a file of the genotypes' build."
            )
    genes["chromosome"] = genes["chromosome"].map(names)
    genes["strand"] = genes["strand"].where(genes["strand"].isin(["+", "-"]), "")
    genes = pd.concat([genes, genes[genes["chromosome"] == "X"].assign(chromosome="XY")])
    genes = genes[genes["chromosome"].isin(list(last_snps))].reset_index(drop=True)
    # Genes that only share a name stay apart, unless they overlap.
    genes = _joined(_joined(genes, ["whole"], LONGEST_INTRON), [], 0)
    return genes[list(GENE_COLUMNS)].sort_values(["chromosome", "start", "gene"], ignore_index=True)


def no_genes() -> pd.DataFrame:
    return pd.DataFrame(columns=list(GENE_COLUMNS)).astype(GENE_COLUMNS)


def nearest_gene(genes: pd.DataFrame, chromosome: str, position: int) -> tuple[str, float]:
    """The name, or the equally near ones joined by commas, and the distance: 0 inside a gene."""
    own = genes[genes["chromosome"] == chromosome]
    if own.empty or position <= 0:
        return "", np.nan
    distances = np.maximum(np.maximum(own["start"] - position, position - own["end"]), 0)
    return ",".join(own["gene"][distances == distances.min()].unique()), float(distances.min())


def _read_gff(path: Path) -> tuple[list[Gene], dict[str, list[str]], Build]:
    """The features, the other names that the file gives each sequence, and the build."""
    features: list[_Feature] = []
    levels: dict[str, int | None] = {}
    aliases: dict[str, list[str]] = {}
    header, lengths = [], {}
    with open_text(path) as text:
        for number, line in enumerate(text, 1):
            if line.startswith(("##FASTA", ">")):
                break
            if BED_PREAMBLE.match(line.lstrip()) or not line.strip():
                if region := SEQUENCE_REGION.match(line):
                    lengths[region[1]] = int(region[2])
                elif not levels:
                    header.append(line)
                continue
            fields = line.rstrip("\r\n").split("\t")
            if len(fields) < GFF_FIELDS:
                raise InputError(
                    f"annotation.genes: {path}, line {number}, does not have the nine fields of "
                    "GFF3 and GTF, separated by tabs. Use the file as it was published."
                )
            kind = fields[2].strip()
            if kind not in levels:
                fits = (at for at, known in enumerate(FEATURE_LEVELS) if known.fullmatch(kind))
                levels[kind] = next(fits, None)
            # Ensembl's older files give a gene the type of its product.
            if (level := 0 if fields[8].startswith("ID=gene:") else levels[kind]) is not None:
                span = _span(path, number, fields[3].strip(), fields[4].strip(), 0)
                own = _Feature(level, fields[0].strip(), *span, number, line)
                # Most lines are parts of the gene before them, and need not be held.
                if not (features and features[-1].covers(own)):
                    features.append(own)
            elif kind in ("region", "chromosome") and fields[3] == "1":
                # RefSeq says here which chromosome an accession is, and Ensembl the reverse.
                given = _attributes(fields)
                is_chromosome = given.get("genome") == ["chromosome"]
                names = [*given.get("Alias", []), *given.get("chromosome", []) * is_chromosome]
                aliases.setdefault(fields[0], []).extend(names)
                if (is_chromosome or kind == "chromosome") and fields[4].isdecimal():
                    lengths.setdefault(fields[0], int(fields[4]))
    genes = []
    for level, _, start, end, number, line in _uncovered(features):
        fields = [field.strip() for field in line.split("\t")]
        given = _attributes(fields)
        name = _first(given, PART_NAMES if level else GENE_NAMES) or f"{fields[0]}:{start}-{end}"
        whole = _first(given, ("transcript_id", "Parent")) if level == 2 else f"line {number}"
        genes.append((fields[0], start, end, fields[6], name, whole))
        # Some programs give as a sequence only the stretch that their features cover.
        if lengths.get(fields[0]) == end:
            del lengths[fields[0]]
    return genes, aliases, Build(Build.of_header("".join(header)).name, lengths)


def _uncovered(features: list[_Feature]) -> list[_Feature]:
    """Those that overlap none of an earlier level."""
    kept: list[_Feature] = []
    for level in range(len(FEATURE_LEVELS)):
        starts = sorted((it.sequence, it.start, it.end) for it in kept)
        reached = [("", 0), *accumulate(((name, end) for name, _, end in starts), max)]
        kept += [
            it
            for it in features
            if it.level == level
            and reached[bisect(starts, (it.sequence, it.end + 1))] < (it.sequence, it.start)
        ]
    return kept


def _attributes(fields: list[str]) -> dict[str, list[str]]:
    from gffutils import constants, feature  # Slow to import, and only this format needs it.

    # Left to guess, gffutils takes a "; " inside a GFF3 description for the separator.
    dialect = constants.dialect if GFF3_ATTRIBUTES.match(fields[8]) else None
    line = "\t".join(["."] * 8 + [fields[8].strip()])
    given = feature.feature_from_line(line, dialect=dialect).attributes
    return {key.strip(): list(values) for key, values in given.items()}


def _first(attributes: Mapping[str, list[str]], keys: Collection[str]) -> str:
    """The value of the first of these attributes that a feature has."""
    values = [attributes[key][0].strip() for key in keys if attributes.get(key)]
    return next(filter(None, values), "").removeprefix("gene:")


def _bed_genes(path: Path) -> Iterator[Gene]:
    rows = read_rows(path, BED_PREAMBLE)
    if rows and not any(character.isdigit() for character in "".join(rows[0][1][1:3])):
        rows = rows[1:]
    for number, cells in rows:
        chromosome, first, last, name, _, strand = [*cells, *[""] * 5][:6]
        start, end = _span(path, number, first, last, 1)
        name = name.strip(".") or f"{chromosome}:{start}-{end}"
        yield chromosome, start, end, strand, name, f"line {number}"


def _span(path: Path, line: int, first: str, last: str, offset: int) -> tuple[int, int]:
    """`offset` is 1 for a format that counts from 0 and leaves its end out."""
    start, end = (float(text) if POSITION.fullmatch(text) else -1.0 for text in (first, last))
    if not (start.is_integer() and end.is_integer() and 0 <= start <= end <= LAST_POSITION):
        raise InputError(
            f"annotation.genes: {path}, line {line}: {first!r} to {last!r} is not a start and an "
            "end. Write them as plain whole numbers, the smaller first."
        )
    return int(start) + offset, max(int(end), int(start) + offset)


def _joined(features: pd.DataFrame, keys: list[str], widest_gap: int) -> pd.DataFrame:
    """One row for each run of features that share a name, a strand and the `keys`."""
    same = ["chromosome", "gene", "strand", *keys]
    features = features.sort_values([*same, "start"])
    reached = features.assign(end=features.groupby(same)["end"].cummax()).groupby(same)["end"]
    run = (~(features["start"] - reached.shift() <= widest_gap)).cumsum().to_numpy()
    return features.groupby(run).agg(dict.fromkeys(same, "first") | {"start": "min", "end": "max"})
