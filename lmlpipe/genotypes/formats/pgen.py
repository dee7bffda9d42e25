"""PLINK 2's pgen/pvar/psam."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.errors import InputError
from lmlpipe.genotypes.dosages import INDEX, Form, dosage_block_length
from lmlpipe.genotypes.formats.files import companions
from lmlpipe.genotypes.formats.pgen_dosages import PgenReader
from lmlpipe.genotypes.formats.pvar import read_pvar
from lmlpipe.genotypes.formats.site_flags import described_part, read_head
from lmlpipe.genotypes.probabilities import likeliest
from lmlpipe.genotypes.store import Block, Source
from lmlpipe.samples.plink_files import read_sample_file

RECORDS_PROBED = 200


def read_pgen(path: Path, certainty: float | None) -> Source:
    pvar, psam = companions(path)
    sheet = read_sample_file(psam)
    samples = len(list(sheet.rows))
    with pa.input_stream(str(pvar)) as stream:
        head = read_head(stream)
    variants, index = read_pvar(pvar, head)

    def blocks() -> Iterator[Block]:
        try:
            read = PgenReader(path, samples, index["place"])
            index["form"] = _form(read) if certainty is None else Form.DOSAGE
            for block in shard_chunks(len(index), dosage_block_length(samples)):
                called = likeliest(read(own := index[block]), certainty)
                places = np.array([own["place"], own["allele"]])
                yield Block(variants[block], called.calls, imputed=called, places=places)
        except RuntimeError as error:
            (cause,) = error.args
            words = (cause.decode(errors="replace") if isinstance(cause, bytes) else cause).split()
            raise InputError(
                f"{path} is truncated, or does not agree with {pvar.name} and {psam.name}: "
                f"{' '.join(words)}"
            ) from None

    return Source(described_part(path, "pgen", head), sheet, blocks(), len(index))


def _form(read: PgenReader) -> Form:
    """Whether the file has a dosage for each haplotype, which takes longer to read."""
    count = read.library.get_variant_ct()
    for place in range(
        0, count * read.library.hardcall_phase_present(), 1 + count // RECORDS_PROBED
    ):
        dosages = read(np.array([(place, 1, Form.HAPLOTYPES)], INDEX))
        if likeliest(dosages, None).forms[0] == Form.HAPLOTYPES:
            return Form.HAPLOTYPES
    return Form.DOSAGE
