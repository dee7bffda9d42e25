"""PLINK 2's pgen/pvar/psam, through pgenlib."""

import math
import os
import re
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lmlpipe.errors import InputError
from lmlpipe.genotypes.dosages import INDEX, Form
from lmlpipe.genotypes.formats.files import companions, import_extra
from lmlpipe.genotypes.formats.pgen_dosages import read_pgen_dosages
from lmlpipe.genotypes.formats.site_flags import (
    described_part,
    has_failed,
    quality_key,
    quality_reader,
    read_head,
)
from lmlpipe.genotypes.packing import block_length
from lmlpipe.genotypes.probabilities import likeliest
from lmlpipe.genotypes.store import Block, Source, Variant
from lmlpipe.samples.plink_files import read_sample_file

RECORDS_PROBED = 200


def read_pgen(path: Path, certainty: float | None) -> Source:
    pgenlib = import_extra("pgenlib", "pgen", path)
    pvar, psam = companions(path)
    sheet = read_sample_file(psam)
    samples = len(list(sheet.rows))
    with pa.input_stream(str(pvar)) as stream:
        head = read_head(stream)
    part = described_part(path, "pgen", head)

    def blocks() -> Iterator[Block]:
        try:
            with (
                pgenlib.PvarReader(os.fsencode(pvar)) as sites,
                pgenlib.PgenReader(os.fsencode(path), samples, pvar=sites) as file,
            ):
                form = _form(file, samples) if certainty is None else Form.DOSAGE
                records = _records(sites, pvar, head)
                while batch := list(islice(records, block_length(samples))):
                    places = [place for _, place in batch]
                    index = np.array([(*place, form) for place in places], INDEX)
                    called = likeliest(read_pgen_dosages(file, index, samples), certainty)
                    variants = [variant for variant, _ in batch]
                    yield Block(variants, called.calls, imputed=called, places=places)
        except RuntimeError as error:
            raise InputError(
                f"{path} is truncated, or does not agree with {pvar.name} and {psam.name}: "
                f"{' '.join(str(error).split())}"
            ) from None

    return Source(part, sheet, blocks())


def _form(file: Any, samples: int) -> Form:
    """Whether the file has a dosage for each haplotype, which takes far longer to read."""
    count = file.get_variant_ct()
    for place in range(0, count * file.hardcall_phase_present(), 1 + count // RECORDS_PROBED):
        dosages = read_pgen_dosages(file, np.array([(place, 1, Form.HAPLOTYPES)], INDEX), samples)
        if likeliest(dosages, None).forms[0] == Form.HAPLOTYPES:
            return Form.HAPLOTYPES
    return Form.DOSAGE


def _records(sites: Any, pvar: Path, head: bytes) -> Iterator[tuple[Variant, tuple[int, int]]]:
    """For each ALT: its variant, the number of its site, and which allele it is."""
    flags = _flags(pvar, head)
    for place in range(sites.get_variant_ct()):
        count = sites.get_allele_ct(place)
        variants = Variant.of_site(
            sites.get_variant_id(place).decode(),
            sites.get_variant_chrom(place).decode(),
            sites.get_variant_pos(place),
            [sites.get_allele_code(place, allele).decode() for allele in range(count)],
            *next(flags, (False, math.nan)),
        )
        for allele, variant in enumerate(variants, 1):
            yield variant, (place, allele)


def _flags(pvar: Path, head: bytes) -> Iterator[tuple[bool, float]]:
    """Whether each record failed its FILTER, and its imputation quality; or nothing."""
    header = re.search(rb"(?m)^#CHROM.*", head)
    names = header[0].decode().split() if header else []
    key = quality_key(head) if "INFO" in names else None
    if "FILTER" in names or key:
        quality_in = quality_reader(key)
        verdict, info = (names.index(it) if it in names else None for it in ("FILTER", "INFO"))
        with TextIOWrapper(pa.input_stream(str(pvar)), "utf-8", "replace") as lines:
            for line in lines:
                if not line.startswith("#"):
                    cells = line.split() + [""] * len(names)
                    failed = verdict is not None and has_failed(cells[verdict])
                    yield failed, math.nan if info is None else quality_in(cells[info])
