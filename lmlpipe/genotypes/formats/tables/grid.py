"""What every layout is given, and what it makes of a table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.tables.cells import Reading, Tokens, Vocabulary, read_cell
from lmlpipe.genotypes.formats.tables.founders import Founders, find_founders
from lmlpipe.genotypes.packing import block_length
from lmlpipe.genotypes.store import Variant
from lmlpipe.io.sheets import Row, Sheet, name_key, without_footer
from lmlpipe.samples.ids import ID_NAMES
from lmlpipe.samples.variables import SEX_NAMES

if TYPE_CHECKING:
    from lmlpipe.genotypes.formats.tables.snp_map import SnpMap

CELLS_LOOKED_AT = 200_000


@dataclass(frozen=True)
class Context:
    """What the rest of a study says of a table.

    Attributes:
        ids: the names by which the sample sheet knows its samples.
        id_name: phenotype.id.
        used: the columns that settings name, which are no SNPs.
        alone: nothing is matched to the table, so it needs no IDs.
        chromosome: where its SNPs lie if nothing places them.
    """

    ids: frozenset[str] = frozenset()
    id_name: str | None = None
    used: Sequence[str] = ()
    alone: bool = False
    snp_map: "SnpMap | None" = None
    chromosome: str = "1"


class Table:
    """A sheet that is read once, with its first rows to look at."""

    def __init__(self, sheet: Sheet, context: Context) -> None:
        self.sheet, self.context = sheet, context
        self.path, self.names = sheet.path, sheet.names
        self._rows = iter(sheet.rows)
        self.top_rows = list(islice(self._rows, min(200, 8 + CELLS_LOOKED_AT // len(self.names))))
        if not self.top_rows:
            raise InputError(f"{self.path} has a header but no rows.")
        # How many of the first rows belong to the header.
        self.skipped = 0

    @cached_property
    def founders(self) -> Founders | None:
        others = {*map(name_key, [*ID_NAMES, *SEX_NAMES, *self.context.used])}
        columns = [at for at, key in enumerate(self.keys) if key not in others]
        return find_founders(cells[at] for _, cells in self.top_rows for at in columns)

    @property
    def read_cell(self) -> Callable[[str], Reading]:
        return self.founders.read_cell if self.founders else read_cell

    @cached_property
    def keys(self) -> list[str]:
        return list(map(name_key, self.names))

    def find(self, *names: str) -> int | None:
        """The first column of the first of these names that the table has."""
        keys = map(name_key, names)
        return next((self.keys.index(key) for key in keys if key in self.keys), None)

    def top(self, column: int) -> list[str]:
        return [cells[column] for _, cells in self.top_rows]

    def rows(self) -> Iterator[Row]:
        """All of them but closing totals and footnotes."""
        rows = chain(self.top_rows[self.skipped :], self._rows)
        return iter(without_footer(replace(self.sheet, rows=rows)).rows)


class Site(NamedTuple):
    """A SNP before its cells are decoded.

    `ref` and `alt` name the alleles of numbers, and `declared` those that letters may hold.
    """

    variant: Variant
    ref: str = ""
    alt: str = ""
    declared: frozenset[str] = frozenset()

    @staticmethod
    def named(name: str) -> "Site":
        return Site(Variant(name, "", 0, "", ""))


@dataclass
class Grid:
    """A table's cells, SNP by SNP.

    Attributes:
        samples: what it says of them; the IDs are in `id_column`.
        tokens: gives (some SNPs, samples) blocks in the order of `sites`, as often as asked.
        unit: that of the places which the table gave the sites, or "".
        unheld: its columns that no trait can be read from, as they were split.
    """

    samples: Sheet
    id_column: int
    sites: list[Site]
    vocabulary: Vocabulary
    tokens: Callable[[], Iterator[Tokens]]
    unit: str = ""
    unheld: list[str] = field(default_factory=list)


class Layout:
    """One arrangement of samples and SNPs. `coding` is the one that its format prescribes."""

    name: str
    meaning: str
    coding = "auto"

    def recognises(self, table: Table) -> bool:
        raise NotImplementedError

    def read(self, table: Table, scratch: Path) -> Grid:
        raise NotImplementedError


def stored_rows(path: Path, samples: int) -> Iterator[Tokens]:
    """The blocks of a scratch file that holds tokens SNP by SNP."""
    with path.open("rb") as file:
        while len(block := np.fromfile(file, np.uint32, block_length(samples) * samples)):
            yield block.reshape(-1, samples)
