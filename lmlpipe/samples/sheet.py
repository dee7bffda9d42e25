"""Sample sheets held compactly, and kept for later steps to choose from."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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
        lines, name = self.lines.to_pylist(), header.names[position]
        return Column(
            header.path, name, cells, lines, header.delimiter, plink_coding=header.plink_coding
        )

    def only(self, position: int) -> SampleSheet:
        header = replace(self.header, names=[self.header.names[position]])
        return SampleSheet(header, self.lines, [self.texts[position]])

    def at(self, rows: Integers) -> SampleSheet:
        """These rows, in this order; a row of -1 is empty."""
        taken = pc.if_else(to_arrow(rows >= 0), to_arrow(rows), pa.nulls(len(rows), pa.int64()))
        return SampleSheet(self.header, self.lines.take(taken), [t.take(taken) for t in self.texts])


@dataclass(frozen=True)
class SampleSheets:
    """Sheets whose rows are the same samples. The last is the genotype file's own."""

    sheets: list[SampleSheet]

    @property
    def own(self) -> SampleSheet:
        return self.sheets[-1]

    def __contains__(self, name: str) -> bool:
        return any(sheet.header.find(name) is not None for sheet in self.sheets)

    def at(self, rows: Integers) -> SampleSheets:
        return SampleSheets([sheet.at(rows) for sheet in self.sheets])

    def column(self, name: str, main_only: bool = False) -> Column:
        """From the first sheet that has it."""
        sheets = self.sheets[:1] if main_only else self.sheets
        sheet = next((it for it in sheets if it.header.find(name) is not None), sheets[0])
        headers = [it.header for it in sheets if it.header.names != ["IID"]]
        if headers[1:] and sheet.header.find(name) is None:
            listed = "; ".join(f"{it.path} has {examples(it.names, 12)}" for it in headers)
            raise InputError(f"There is no column {name!r}: {listed}.")
        return sheet.column(sheet.header.index(name))

    def variable(
        self, name: str, cuts: Sequence[float] | None = None
    ) -> tuple[str, pd.Categorical]:
        """A column's own name, and each sample's level; numbers are cut at `cuts`."""
        from lmlpipe.table_files import column_levels

        if name not in self:
            known = dict.fromkeys(name for sheet in self.sheets for name in sheet.header.names)
            raise InputError(
                f"The samples have no column {name!r}; they have {examples(known, 12)}."
            )
        column = self.column(name)
        return column.name, column_levels(column, cuts)

    def table(self) -> pa.Table:
        """Side by side: each sheet's line numbers, then its columns."""
        arrays = [array for sheet in self.sheets for array in (sheet.lines, *sheet.texts)]
        headers = [
            (str(it.header.path), it.header.names, it.header.delimiter, it.header.plink_coding)
            for it in self.sheets
        ]
        names = list(map(str, range(len(arrays))))
        return pa.table(arrays, names, metadata={"headers": json.dumps(headers)})

    @staticmethod
    def from_table(table: pa.Table) -> SampleSheets:
        arrays = iter(table.columns)
        return SampleSheets(
            [
                SampleSheet(
                    Sheet(Path(path), names, [], *about),
                    next(arrays),
                    list(islice(arrays, len(names))),
                )
                for path, names, *about in json.loads(table.schema.metadata[b"headers"])
            ]
        )
