"""PLINK 2's .pvar, which is parsed by columns."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from lmlpipe.errors import InputError
from lmlpipe.genotypes.dosages import INDEX, Index
from lmlpipe.genotypes.formats.site_flags import has_failed, number_or_nan, quality_key
from lmlpipe.genotypes.store import Variant, check_variant_count
from lmlpipe.io.arrow import text, to_arrow, to_numpy

NEEDED = ("CHROM", "POS", "ID", "REF", "ALT")
# In the place of a cell that a line lacks.
NO_CELL = "\x01"


def read_pvar(path: Path, head: bytes) -> tuple[pa.Table, Index]:
    """The fields of `Variant` for each ALT, and the number of its line and of its allele."""
    key, tables = quality_key(head), []
    try:
        for cells in _cells(path, head):
            tables.append(_variants(cells, key))
            check_variant_count(path, sum(map(len, tables)))
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} is damaged, or is not a .pvar: {error}") from None
    if not tables:
        raise InputError(f"{path} has no variants.")
    variants = pa.concat_tables(tables)
    first, index = ~to_numpy(variants["further"]), np.zeros(len(variants), INDEX)
    index["place"] = first.cumsum() - 1
    index["allele"] = 1 + np.arange(len(index)) - np.flatnonzero(first)[index["place"]]
    return variants, index


def _variants(cells: dict[str, pa.Array], key: str | None) -> pa.Table:
    alts = pc.split_pattern(cells["ALT"], ",")
    failed, quality = np.zeros(len(alts), bool), np.full(len(alts), np.nan, np.float32)
    if "FILTER" in cells:
        failed[:] = _each(has_failed, pc.replace_substring(cells["FILTER"], NO_CELL, ""))
    if key and "INFO" in cells:
        found = pc.extract_regex(cells["INFO"], rf"(?:^|;){key}=(?P<value>[^;,]*)")
        quality[:] = _each(number_or_nan, found.field(0))
    sites = {
        "snp": cells["ID"],
        "chromosome": cells["CHROM"],
        # R writes a position of 100000 as 1e+05.
        "position": cells["POS"].cast(pa.float64()).cast(pa.int64()),
        "allele2": pc.ascii_upper(cells["REF"]),
        "excluded": pa.nulls(len(alts), pa.string()),
        "failed": to_arrow(failed),
        "quality": to_arrow(quality),
    }
    lines = pc.list_parent_indices(alts)
    columns = {name: own.take(lines) for name, own in sites.items()}
    columns["allele1"] = pc.ascii_upper(alts.flatten())
    columns["further"] = to_arrow(np.diff(to_numpy(lines), prepend=-1) == 0)
    variants = pa.table({name: columns[name] for name in Variant._fields})
    variants.validate(full=True)
    return variants


def _cells(path: Path, head: bytes) -> Iterator[dict[str, pa.Array]]:
    """The columns by name, for some lines at a time. With no header it is a .bim."""
    header = re.search(r"(?m)^#(CHROM.*)", head.decode("utf-8-sig", "replace"))
    names = re.sub(r"\sFORMAT\s.*", "", header[1]).split() if header else []
    with pa.input_stream(str(path)) as stream:
        for batch in pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(column_names=["line"], use_threads=False, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter=NO_CELL, quote_char=False),
            pyarrow.csv.ConvertOptions(column_types={"line": pa.string()}, check_utf8=False),
        ):
            lines = pc.ascii_trim_whitespace(batch["line"])
            lines = lines.filter(pc.match_substring_regex(lines, "^[^#]"))
            if not len(lines):
                continue
            if not names:
                centimorgans = ["CM"] * (len(pc.ascii_split_whitespace(lines[:1]).values) > 5)
                names = ["CHROM", "ID", *centimorgans, "POS", "ALT", "REF"]
            padded = pc.binary_join_element_wise(lines, text(f"{NO_CELL} " * len(names)), text(" "))
            split = pc.ascii_split_whitespace(padded, max_splits=len(names))
            starts = to_numpy(split.offsets)[:-1]
            cells = {it: split.values.take(to_arrow(starts + at)) for at, it in enumerate(names)}
            for name in NEEDED:
                if name not in cells or pc.any(pc.equal(cells[name], text(NO_CELL))).as_py():
                    raise InputError(f"{path} is truncated, or some of its lines have no {name}.")
            yield cells


def _each(meaning: Callable[[str], Any], texts: pa.Array) -> NDArray[Any]:
    coded = texts.cast(pa.binary()).dictionary_encode()
    distinct = [meaning(it.decode(errors="replace")) for it in coded.dictionary.to_pylist()]
    return np.array(distinct)[to_numpy(coded.indices)]
