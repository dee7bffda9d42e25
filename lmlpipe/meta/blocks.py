"""Read the cohorts' association tables side by side, a stretch of the genome at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lmlpipe.errors import InputError
from lmlpipe.genotypes.chromosomes import LAST_POSITION, in_order
from lmlpipe.io.arrow import text_array, to_numpy
from lmlpipe.meta.cohort import Cohort
from lmlpipe.stats.arrays import Integers

RECORDS_AT_ONCE = 200_000
# Variants that are matched by name are all held at once.
MOST_UNPLACED = 2_000_000
READ_BUFFER = 1 << 16


@dataclass(frozen=True)
class Block:
    """Records of the cohorts, one cohort after another. All those of a site are in one block.

    Attributes:
        cohorts, rows: each record's cohort, and its row in that cohort's table.
        places: chromosome and position as one rising number. The position is 0 if it is unknown.
    """

    records: pa.Table
    cohorts: Integers
    rows: Integers
    places: Integers


class _Reader:
    """One cohort's records that have been read but not yet handed out."""

    def __init__(
        self, cohort: Cohort, schema: pa.Schema, chromosomes: pa.Array | None, size: int
    ) -> None:
        self.cohort, self.schema, self.chromosomes = cohort, schema, chromosomes
        file = pq.ParquetFile(cohort.association, pre_buffer=False, buffer_size=READ_BUFFER)
        self.batches = file.iter_batches(size, columns=schema.names, use_threads=False)
        self.records, self.places = schema.empty_table(), np.zeros(0, np.int64)
        self.start, self.unread = 0, file.metadata.num_rows

    def read(self) -> None:
        batch = pa.table(next(self.batches)).select(self.schema.names).cast(self.schema)
        places = np.zeros(len(batch), np.int64)
        if self.chromosomes is not None:
            ranks = to_numpy(pc.index_in(batch["chromosome"], self.chromosomes)).astype(np.int64)
            places = ranks * (LAST_POSITION + 1) + to_numpy(batch["position"])
        self.records = pa.concat_tables([self.records, batch])
        self.places, self.unread = np.r_[self.places, places], self.unread - len(batch)
        if (np.diff(self.places) < 0).any():
            raise InputError(
                f"{self.cohort.association} is not in map order, or its chromosomes are named in "
                "another way than the other cohorts'."
            )

    def take(self, number: int, before: int) -> Block:
        count = int(np.searchsorted(self.places, before))
        rows = np.arange(self.start, self.start + count)
        block = Block(self.records[:count], np.full(count, number), rows, self.places[:count])
        self.records, self.places = self.records[count:], self.places[count:]
        self.start += count
        return block


def read_blocks(cohorts: Sequence[Cohort], columns: list[str]) -> Iterator[Block]:
    """If any cohort has no map, no position is known."""
    schema = pq.read_schema(cohorts[0].association)
    schema = pa.schema([(name, schema.field(name).type) for name in columns])
    chromosomes = None
    if all(cohort.facts.mapped for cohort in cohorts):
        chromosomes = text_array(in_order(set().union(*map(_chromosomes, cohorts))))
    size = max(RECORDS_AT_ONCE // len(cohorts), 1)
    readers = [_Reader(cohort, schema, chromosomes, size) for cohort in cohorts]
    while any(it.unread or len(it.places) for it in readers):
        for it in readers:
            while it.unread and (len(it.places) < size or it.places[0] == it.places[-1]):
                it.read()
                if sum(len(each.places) for each in readers) > MOST_UNPLACED:
                    raise InputError(
                        f"Over {MOST_UNPLACED:,} variants would have to be matched by name, for "
                        "want of positions. Give every cohort a map."
                    )
        before = min((it.places[-1] for it in readers if it.unread), default=np.iinfo(np.int64).max)
        parts = [it.take(number, before) for number, it in enumerate(readers)]
        yield Block(
            pa.concat_tables(it.records for it in parts).combine_chunks(),
            *(
                np.concatenate(each)
                for each in zip(*((it.cohorts, it.rows, it.places) for it in parts), strict=True)
            ),
        )


def _chromosomes(cohort: Cohort) -> set[str]:
    file = pq.ParquetFile(cohort.association, read_dictionary=["chromosome"], pre_buffer=False)
    batches = file.iter_batches(columns=["chromosome"], use_threads=False)
    return {name for batch in batches for name in batch["chromosome"].unique().to_pylist()}
