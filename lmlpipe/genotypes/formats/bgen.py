"""BGEN 1.1 to 1.3."""

import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import deflate
import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.genotypes.dosages import Dosages, dosage_block_length
from lmlpipe.genotypes.formats.bgen_blocks import Header
from lmlpipe.genotypes.formats.files import companions
from lmlpipe.genotypes.packing import MISSING_CALL
from lmlpipe.genotypes.probabilities import likeliest
from lmlpipe.genotypes.store import Block, Part, Source, Variant, sample_sheet
from lmlpipe.io.sheets import Sheet, read_rows
from lmlpipe.samples.ids import check_sample_count

SIGNS_OF_DAMAGE = (ValueError, IndexError, OSError, MemoryError, struct.error, deflate.DeflateError)


def read_bgen(path: Path, certainty: float | None) -> Source:
    """The sample IDs come from the .sample beside the file if there is one, else from the file."""
    with path.open("rb") as file:
        try:
            header = Header.read(file)
            file.seek(header.ids_at + 8)
            ids = [_text(file, 2) for _ in range(header.samples if header.ids_at else 0)]
        except SIGNS_OF_DAMAGE as error:
            raise _damaged(path, error) from None
    check_sample_count(path, header.samples)
    if beside := companions(path):
        samples = _read_sample_file(beside[0], header.samples)
    elif ids:
        samples = sample_sheet(path, ids)
    else:
        raise InputError(f"{path} holds no sample IDs. Put {path.stem}.sample beside it.")

    def blocks() -> Iterator[Block]:
        with path.open("rb") as file:
            records = _records(file, header)
            try:
                while batch := list(islice(records, dosage_block_length(header.samples))):
                    yield _block(batch, header, certainty)
            except SIGNS_OF_DAMAGE as error:
                raise _damaged(path, error) from None

    return Source(Part(str(path), "bgen"), samples, blocks(), header.variants)


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is truncated, or is not a BGEN file ({error}). Copy it again.")


def _text(file: BinaryIO, length_bytes: int) -> str:
    (length,) = struct.unpack("<H" if length_bytes == 2 else "<I", file.read(length_bytes))
    return file.read(length).decode()


def _records(file: BinaryIO, header: Header) -> Iterator[tuple[Variant, int, int, bytes]]:
    """For each ALT: its variant, the place of its block, which allele it is, and the block."""
    file.seek(header.first_variant)
    for _ in range(header.variants):
        file.read(4 * (header.layout == 1))
        other_name, name, chromosome = _text(file, 2), _text(file, 2), _text(file, 2)
        (position,) = struct.unpack("<I", file.read(4))
        (count,) = (2,) if header.layout == 1 else struct.unpack("<H", file.read(2))
        alleles = [_text(file, 4) for _ in range(count)]
        name = other_name if name in ("", ".") else name
        place, block = file.tell(), header.block(file)
        for allele, variant in enumerate(Variant.of_site(name, chromosome, position, alleles), 1):
            yield variant, place, min(allele, count - 1), block


def _block(
    batch: list[tuple[Variant, int, int, bytes]], header: Header, certainty: float | None
) -> Block:
    dosages = Dosages.empty(len(batch), header.samples)
    haploid, polyploid = None, 0
    for row, (_, _, allele, block) in enumerate(batch):
        dosages.forms[row], ploidy = header.decode(block, allele, dosages.values[row])
        if ploidy is not None:
            haploid = np.zeros((len(batch), header.samples), bool) if haploid is None else haploid
            haploid[row] = ploidy == 1
            polyploid += int(np.count_nonzero(ploidy > 2))
    called = likeliest(dosages, certainty)
    return Block(
        [variant for variant, *_ in batch],
        called.calls,
        not_diploid=polyploid,
        haploid=None if haploid is None else haploid & (called.calls != MISSING_CALL),
        imputed=called,
        places=np.array([(place, allele) for _, place, allele, _ in batch]).T,
    )


def _read_sample_file(path: Path, count: int) -> Sheet:
    rows = read_rows(path)
    # The second line gives the type of each column.
    if len(rows) != count + 2:
        raise InputError(
            f"{path} must have two header lines and then a full line for each of the "
            f"{count:,} samples; it has {len(rows):,} lines."
        )
    names = rows[0][1]
    for line, cells in rows:
        if len(cells) != len(names):
            raise InputError(
                f"{path}, line {line}, has {len(cells)} cells but the header has {len(names)}. "
                "The file is truncated, or a name holds a space."
            )
    ids = ["FID", "IID"] if "".join(names[1:2]).upper() in ("ID_2", "ID2", "IID") else ["IID"]
    return Sheet(path, ids + names[len(ids) :], rows[2:])
