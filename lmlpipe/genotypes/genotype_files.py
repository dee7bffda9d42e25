"""Open the stores of a study's genotype files, and read its tables into stores of their own."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.tables.grid import Context
from lmlpipe.genotypes.formats.tables.snp_map import SnpMap
from lmlpipe.genotypes.ingest import ingest, needs_context
from lmlpipe.genotypes.store import Part, check_variant_count, read_store
from lmlpipe.genotypes.variants import Variants
from lmlpipe.io.arrow import to_arrow
from lmlpipe.samples.ids import Roster
from lmlpipe.samples.sheet import SampleSheet
from lmlpipe.samples.sheet_files import possible_ids
from lmlpipe.settings.config import Config

# Files that were cut by position may share a few records at their ends.
MOST_SHARED = 0.1


class GenotypeFile(NamedTuple):
    part: Part
    store: Path
    roster: Roster
    sheet: SampleSheet
    variants: pa.Table


def open_files(
    stores: Sequence[Path],
    paths: Sequence[Path],
    config: Config,
    used: Sequence[str],
    scratch: Path,
) -> list[GenotypeFile]:
    """`paths` is where the stores' files are now. A table's store is made in `scratch`."""
    context = _context(paths, config, used) if any(map(needs_context, paths)) else Context()
    files, count = [], 0
    for index, (store, path) in enumerate(zip(stores, map(Path.absolute, paths), strict=True)):
        if needs_context(path):
            store = scratch / str(index)
            ingest(path, store, config.genotypes, replace(context, chromosome=str(index + 1)))
        part, own, table = read_store(store)
        part.path = str(path)
        check_variant_count(path, count := count + len(table))
        sheet = SampleSheet.of(own)
        roster = Roster.of(sheet, own.index("IID") if part.id_column is None else part.id_column)
        table = table.append_column("part", to_arrow(np.full(len(table), index, dtype=np.int32)))
        table = table.append_column("record", to_arrow(np.arange(len(table))))
        files.append(GenotypeFile(part, store, roster, sheet, table))
    if not count:
        raise InputError(f"{files[0].part.path} has no variants.")
    return files


def refuse_batches(files: Sequence[GenotypeFile], variants: Variants) -> None:
    """Files of the same SNPs in different samples would give each SNP twice, in few samples."""
    if len(files) == 1:
        return
    for (first, second), shared in variants.shared_by_files().items():
        one, other = files[first], files[second]
        ours, theirs = set(one.roster.ids), set(other.roster.ids)
        is_much = shared > MOST_SHARED * min(one.part.variants, other.part.variants)
        are_alike = theirs in (ours, set(one.roster.joined)) or ours == set(other.roster.joined)
        if is_much and not are_alike:
            raise InputError(
                f"{one.part.path} and {other.part.path} have {shared:,} SNPs in common, but "
                f"different samples: {len(ours & theirs):,} of {len(ours | theirs):,} are in both. "
                "Several files must hold different SNPs of the same samples, so merge these first, "
                "as with bcftools merge or plink --bmerge."
            )


def _context(paths: Sequence[Path], config: Config, used: Sequence[str]) -> Context:
    chosen, map_path = config.phenotype, config.genotypes.map
    return Context(
        possible_ids(chosen.path, chosen.id) if chosen.path else frozenset(),
        chosen.id,
        [*used, *filter(None, [chosen.sex])],
        len(paths) == 1 and not (chosen.path or chosen.covariates_path),
        SnpMap(map_path) if map_path else None,
    )
