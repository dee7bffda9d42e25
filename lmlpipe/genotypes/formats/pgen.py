"""PLINK 2's pgen/pvar/psam, through pgenlib."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.errors import InputError
from lmlpipe.genotypes.dosages import INDEX, Form, Index
from lmlpipe.genotypes.formats.files import companions, import_extra
from lmlpipe.genotypes.formats.pgen_dosages import PgenReader
from lmlpipe.genotypes.formats.site_flags import (
    described_part,
    has_failed,
    number_or_nan,
    quality_key,
    read_head,
)
from lmlpipe.genotypes.packing import block_length
from lmlpipe.genotypes.probabilities import likeliest
from lmlpipe.genotypes.store import Block, Source, Variant
from lmlpipe.io.arrow import text, to_arrow, to_numpy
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
                read = PgenReader(path, file)
                form = _form(file, read) if certainty is None else Form.DOSAGE
                for variants, index in _records(pvar, head):
                    index["form"] = form
                    for block in shard_chunks(len(index), block_length(samples)):
                        called = likeliest(read(own := index[block]), certainty)
                        places = np.array([own["place"], own["allele"]])
                        yield Block(variants[block], called.calls, imputed=called, places=places)
        except (RuntimeError, pa.ArrowInvalid) as error:
            raise InputError(
                f"{path} is truncated, or does not agree with {pvar.name} and {psam.name}: "
                f"{' '.join(str(error).split())}"
            ) from None

    with path.open("rb") as file:
        return Source(part, sheet, blocks(), int.from_bytes(file.read(7)[3:], "little"))


def _form(file: Any, read: PgenReader) -> Form:
    """Whether the file has a dosage for each haplotype, which takes far longer to read."""
    count = file.get_variant_ct()
    for place in range(0, count * file.hardcall_phase_present(), 1 + count // RECORDS_PROBED):
        dosages = read(np.array([(place, 1, Form.HAPLOTYPES)], INDEX))
        if likeliest(dosages, None).forms[0] == Form.HAPLOTYPES:
            return Form.HAPLOTYPES
    return Form.DOSAGE


def _records(pvar: Path, head: bytes) -> Iterator[tuple[pa.Table, Index]]:
    """The fields of `Variant` for each ALT of some lines, and their entries of the index."""
    key, count = quality_key(head), 0
    for cells in _cells(pvar, head):
        alts = pc.split_pattern(cells["ALT"], ",")
        lines = to_numpy(pc.list_parent_indices(alts))
        index = np.zeros(len(lines), INDEX)
        index["place"] = count + lines
        index["allele"] = 1 + np.arange(len(lines)) - to_numpy(alts.offsets)[lines]
        failed, quality = np.zeros(len(alts), bool), np.full(len(alts), np.nan, np.float32)
        if "FILTER" in cells:
            failed[:] = _each(has_failed, cells["FILTER"])
        if key and "INFO" in cells:
            found = pc.extract_regex(cells["INFO"], rf"(?:^|;){key}=(?P<value>[^;,]*)")
            quality[:] = _each(number_or_nan, found.field(0))
        sites = {
            "snp": cells["ID"],
            "chromosome": cells["CHROM"],
            "position": cells["POS"].cast(pa.int64()),
            "allele2": pc.ascii_upper(cells["REF"]),
            "excluded": pa.nulls(len(alts), pa.string()),
            "failed": to_arrow(failed),
            "quality": to_arrow(quality),
        }
        columns = {name: own.take(to_arrow(lines)) for name, own in sites.items()}
        columns["allele1"] = pc.ascii_upper(alts.flatten())
        columns["further"] = to_arrow(index["allele"] > 1)
        variants = pa.table({name: columns[name] for name in Variant._fields})
        variants.validate(full=True)
        count += len(alts)
        yield variants, index


def _cells(pvar: Path, head: bytes) -> Iterator[dict[str, pa.Array]]:
    """The columns by name, for some lines at a time. With no header it is a .bim."""
    header = re.search(rb"(?m)^#(CHROM.*)", head)
    names = header[1].decode(errors="replace").split() if header else []
    with pa.input_stream(str(pvar)) as stream:
        for batch in pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(column_names=["line"], use_threads=False, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter="\x01", quote_char=False),
            pyarrow.csv.ConvertOptions(column_types={"line": pa.string()}, check_utf8=False),
        ):
            lines = pc.ascii_ltrim_whitespace(batch["line"])
            lines = lines.filter(pc.match_substring_regex(lines, "^[^#]"))
            if not len(lines):
                continue
            if not names:
                centimorgans = ["CM"] * (len(lines[0].as_py().split()) > 5)
                names = ["CHROM", "ID", *centimorgans, "POS", "ALT", "REF"]
            # A line may end before its FILTER and INFO.
            padded = pc.binary_join_element_wise(lines, text(". " * len(names)), text(" "))
            cells = pc.ascii_split_whitespace(padded, max_splits=len(names))
            starts = to_numpy(cells.offsets)[:-1]
            yield {name: cells.values.take(to_arrow(starts + at)) for at, name in enumerate(names)}


def _each(meaning: Callable[[str], Any], texts: pa.Array) -> NDArray[Any]:
    coded = texts.cast(pa.binary()).dictionary_encode()
    distinct = [meaning(it.decode(errors="replace")) for it in coded.dictionary.to_pylist()]
    return np.array(distinct)[to_numpy(coded.indices)]
