"""PLINK 2's pgen/pvar/psam, through pgenlib."""

import math
import os
import re
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.files import companions, import_extra
from lmlpipe.genotypes.formats.hard_calls import call_dosages
from lmlpipe.genotypes.formats.plink import read_sample_file
from lmlpipe.genotypes.formats.site_flags import (
    HEAD_BYTES,
    NOT_FAILED,
    declared_autosomes,
    number_or_nan,
    quality_key,
)
from lmlpipe.genotypes.store import Block, Part, Source, Variant, block_length


def read_pgen(path: Path, certainty: float) -> Source:
    pgenlib = import_extra("pgenlib", "pgen", path)
    pvar, psam = companions(path)
    sheet = read_sample_file(psam)
    samples = len(list(sheet.rows))
    with pa.input_stream(str(pvar)) as stream:
        head = stream.read(HEAD_BYTES)
    part = Part(str(path), "pgen", autosomes=declared_autosomes(head))

    def blocks() -> Iterator[Block]:
        try:
            with (
                pgenlib.PvarReader(os.fsencode(pvar)) as sites,
                pgenlib.PgenReader(os.fsencode(path), samples, pvar=sites) as file,
            ):
                count, length = sites.get_variant_ct(), block_length(samples)
                flags = _flags(pvar, head)
                for start in range(0, count, length):
                    records = range(start, min(start + length, count))
                    dosages = np.empty((len(records), samples), dtype=np.float32)
                    file.read_dosages_range(records.start, records.stop, dosages)
                    calls, uncertain = call_dosages(dosages, certainty)
                    variants = [_variant(sites, record, *next(flags)) for record in records]
                    yield Block(variants, calls, uncertain=int(np.count_nonzero(uncertain)))
        except RuntimeError as error:
            raise InputError(
                f"{path} is truncated, or does not agree with {pvar.name} and {psam.name}: "
                f"{' '.join(str(error).split())}"
            ) from None

    return Source(part, sheet, blocks())


def _flags(pvar: Path, head: bytes) -> Iterator[tuple[bool, float]]:
    """Whether each record failed its FILTER, and its imputation quality."""
    header = re.search(rb"(?m)^#CHROM.*", head)
    names = header[0].decode().split() if header else []
    key = quality_key(head) if "INFO" in names else None
    if "FILTER" in names or key:
        with TextIOWrapper(pa.input_stream(str(pvar)), "utf-8", "replace") as lines:
            for line in lines:
                if not line.startswith("#"):
                    cells = dict(zip(names, line.split(), strict=False))
                    found = re.search(rf"(?:^|;){key}=([^;]*)", cells.get("INFO", ""))
                    failed = cells.get("FILTER") not in NOT_FAILED
                    yield failed, number_or_nan(found and found[1])
    yield from repeat((False, math.nan))


def _variant(sites: Any, record: int, failed: bool, quality: float) -> Variant:
    alleles = [sites.get_allele_code(record, index) for index in range(sites.get_allele_ct(record))]
    return Variant.of_site(
        sites.get_variant_id(record).decode(),
        sites.get_variant_chrom(record).decode(),
        sites.get_variant_pos(record),
        [allele.decode() for allele in alleles],
        failed,
        quality,
    )
