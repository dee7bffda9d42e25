"""Sample sheets held compactly, and kept with the cohort for later steps to choose from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lmlpipe.errors import InputError, examples
from lmlpipe.io.arrow import text_array, to_arrow
from lmlpipe.io.cells import Column
from lmlpipe.io.sheets import Sheet
from lmlpipe.stats.arrays import Integers

if TYPE_CHECKING:
    import pandas as pd

CELLS_AT_ONCE = 200_000


@dataclass(frozen=True)
class SampleSheet:
    """A sheet by columns, at a fifth of the memory of Python's strings. `header` has no rows."""

    header: Sheet
    lines: pa.Array
    texts: list[pa.ChunkedArray]

    @classmethod
    def of(cls, sheet: Sheet) -> SampleSheet:
        rows = iter(sheet.rows)
        lines: list[int] = []
        pieces: list[list[pa.Array]] = [[] for _ in sheet.names]
        while batch := list(islice(rows, 1 + CELLS_AT_ONCE // (1 + len(pieces)))):
            numbers, cells = zip(*batch, strict=True)
            lines += numbers
            for own, column in zip(pieces, zip(*cells, strict=True), strict=True):
                own.append(text_array(column))
        texts = [pa.chunked_array(own, pa.string()) for own in pieces]
        return cls(replace(sheet, rows=[]), to_arrow(np.array(lines, dtype=np.int64)), texts)

    def column(self, position: int) -> Column:
        cells = [cell or "" for cell in self.texts[position].to_pylist()]
        header = self.header
        return Column(
            header.path, header.names[position], cells, self.lines.to_pylist(), header.delimiter
        )

    def only(self, position: int) -> SampleSheet:
        header = replace(self.header, names=[self.header.names[position]])
        return SampleSheet(header, self.lines, [self.texts[position]])

    def at(self, rows: Integers) -> SampleSheet:
        """These rows, in this order; a row of -1 is empty."""
        taken = pc.if_else(to_arrow(rows >= 0), to_arrow(rows), pa.nulls(len(rows), pa.int64()))
        return SampleSheet(self.header, self.lines.take(taken), [t.take(taken) for t in self.texts])


def sheet_table(sheets: Sequence[SampleSheet]) -> pa.Table:
    """Sheets of the same samples side by side, as `sheet_variable` reads them."""
    fields, arrays = [], []
    for number, sheet in enumerate(sheets):
        fields.append(pa.field(f"line_{number}", pa.int64()))
        header = sheet.header
        about = {"path": str(header.path), "delimiter": header.delimiter, "lines": fields[-1].name}
        for at, name in enumerate(header.names):
            fields.append(
                pa.field(f"text_{number}_{at}", pa.string(), metadata=about | {"name": name})
            )
        arrays += [sheet.lines, *sheet.texts]
    return pa.table(arrays, schema=pa.schema(fields))


def sheet_variable(
    cohort_folder: Path, name: str, cuts: Sequence[float] | None = None
) -> tuple[str, pd.Categorical]:
    """A column's own name, and its level for each analysed sample; numbers are cut at `cuts`."""
    from lmlpipe.table_files import column_levels

    file = pq.ParquetFile(cohort_folder / "sheet.parquet")
    fields = {
        field.name: {key.decode(): value.decode() for key, value in field.metadata.items()}
        for field in file.schema_arrow
        if field.name.startswith("text_")
    }
    for lines in dict.fromkeys(about["lines"] for about in fields.values()):
        keys = [key for key, about in fields.items() if about["lines"] == lines]
        path, delimiter = Path(fields[keys[0]]["path"]), fields[keys[0]]["delimiter"]
        names = [fields[key]["name"] for key in keys]
        if (at := Sheet(path, names, []).find(name)) is not None:
            read = file.read([keys[at], lines])
            sheet = SampleSheet(
                Sheet(path, [names[at]], [], delimiter), read[lines], [read[keys[at]]]
            )
            return names[at], column_levels(sheet.column(0), cuts)
    known = dict.fromkeys(about["name"] for about in fields.values())
    raise InputError(f"The samples have no column {name!r}; they have {examples(known, 12)}.")
