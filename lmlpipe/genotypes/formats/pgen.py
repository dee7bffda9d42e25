"""PLINK 2's pgen/pvar/psam, through pgenlib."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.files import companions, import_extra
from lmlpipe.genotypes.formats.hard_calls import call_dosages
from lmlpipe.genotypes.formats.plink import read_sample_file
from lmlpipe.genotypes.store import Block, Source, Variant, block_length


def read_pgen(path: Path, certainty: float) -> Source:
    pgenlib = import_extra("pgenlib", "pgen", path)
    pvar, psam = companions(path)
    sheet = read_sample_file(psam)
    samples = len(list(sheet.rows))

    def blocks() -> Iterator[Block]:
        try:
            with (
                pgenlib.PvarReader(os.fsencode(pvar)) as sites,
                pgenlib.PgenReader(os.fsencode(path), samples, pvar=sites) as file,
            ):
                count, length = sites.get_variant_ct(), block_length(samples)
                for start in range(0, count, length):
                    records = range(start, min(start + length, count))
                    dosages = np.empty((len(records), samples), dtype=np.float32)
                    file.read_dosages_range(records.start, records.stop, dosages)
                    calls, uncertain = call_dosages(dosages, certainty)
                    variants = [_variant(sites, record) for record in records]
                    yield Block(variants, calls, uncertain=int(np.count_nonzero(uncertain)))
        except RuntimeError as error:
            raise InputError(
                f"{path} is truncated, or does not agree with {pvar.name} and {psam.name}: "
                f"{' '.join(str(error).split())}"
            ) from None

    return Source("pgen", sheet, blocks())


def _variant(sites: Any, record: int) -> Variant:
    alleles = [sites.get_allele_code(record, index) for index in range(sites.get_allele_ct(record))]
    return Variant.of_site(
        sites.get_variant_id(record).decode(),
        sites.get_variant_chrom(record).decode(),
        sites.get_variant_pos(record),
        [allele.decode() for allele in alleles],
    )
