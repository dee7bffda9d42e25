"""Join the scan's records to the variants, and settle each SNP's p-value."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.association import thresholds
from lmlpipe.association.models import Note, empty_results
from lmlpipe.association.records import Exclusion, record_type, take_records
from lmlpipe.association.selection import chosen_tests, cutoff
from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.io.arrow import text_array, to_arrow, to_numpy
from lmlpipe.limits import MARGIN, SMALL_STUDY
from lmlpipe.model.description import Adjustment
from lmlpipe.model.null import NullModel
from lmlpipe.settings.selection import Selection
from lmlpipe.stats.arrays import Floats, Integers, Records

MOST_ROWS_A_BLOCK = 65_536
BYTES_A_BLOCK = 1 << 25
REFITS_A_TASK = 16


class Block(NamedTuple):
    """Consecutive variants with their `records`, and the records of those `tested`."""

    variants: pa.Table
    records: Records
    tested: Records

    @property
    def tested_variants(self) -> pa.Table:
        return self.variants.filter(to_arrow(self.records["exclusion"] == Exclusion.TESTED))


class Scan:
    """The finished scan. Rows are numbered over the tested SNPs, in map order.

    `read` gives the records of all variants, in blocks of the sizes that it is asked for.
    """

    def __init__(
        self,
        null: NullModel,
        read: Callable[[Iterable[int]], Iterator[Records]],
        model: str,
    ) -> None:
        self.genotypes, self.null, self.read, self.model = null.genotypes, null, read, model
        said = null.description
        adjusted = said.adjustment is not Adjustment.NONE or said.heterozygosity
        self._plain = null.trait.outcomes == 1 and len(null.basis) == 1 and not adjusted
        self._rows, self._refitted = np.zeros(0, np.int64), empty_results(0, null.effects)

    def blocks(self) -> Iterator[Block]:
        size = min(MOST_ROWS_A_BLOCK, BYTES_A_BLOCK // record_type(self.null.effects).itemsize)
        variants = self.genotypes.variants
        batches = [variants[chunk] for chunk in shard_chunks(len(variants), size)]
        first = 0
        for batch, records in zip(batches, self.read(map(len, batches)), strict=True):
            tested = take_records(records, records["exclusion"] == Exclusion.TESTED)
            here = slice(*np.searchsorted(self._rows, [first, first + len(tested)]))
            results, rows = tested["results"], self._rows[here] - first
            notes = results["notes"][rows] & np.uint8(Note.TWO_GENOTYPES)
            results[rows] = self._refitted[here]
            results["notes"][rows] |= notes
            first += len(tested)
            yield Block(batch.combine_chunks(), records, tested)

    def choose(self, records: Records) -> tuple[Integers, Floats]:
        """Each SNP's selecting model, and its -log10 p."""
        counts, males = records["counts"], records["males"]
        counts = counts + np.insert(males, 1, 0, axis=1)
        plain = self._plain & (males[:, 0] + males[:, 1] == 0)
        return chosen_tests(records["results"]["neg_log10_p"], counts, self.model, plain)

    def settle(
        self,
        tested: int,
        fisher: bool = True,
        listed: Iterable[str] = (),
        selection: Selection | None = None,
        threads: int = 1,
    ) -> None:
        """Apply the tail's rule to a small study, the `listed` SNPs, or all near a `selection`."""
        names = text_array(list(listed))
        small = 0 < tested <= SMALL_STUDY and self.null.description.adjustment != Adjustment.MIXED
        if not (small or len(names) or selection):
            return
        parts = []
        for block in self.blocks():
            variants, records = block.tested_variants, block.tested
            wanted = to_numpy(pc.is_in(variants["snp"], names)) | small
            own = records["location"].copy(), records["results"]["scored"].copy()
            parts.append((*own, self.null.keys(variants), self.choose(records)[1], wanted))
        snps, scored, keys, tails, wanted = map(np.concatenate, zip(*parts, strict=True))
        if selection:
            hopeful, level = tails + np.log10(MARGIN), thresholds.threshold(selection)
            wanted |= hopeful >= cutoff(hopeful, level, selection.correction)
        if not len(rows := np.flatnonzero(wanted & scored)):
            return
        from lmlpipe.association.calls import Calls  # Loads numba.
        from lmlpipe.association.snp_tests import SnpTests

        test, everyone = SnpTests(self.null, fisher), self.genotypes.mask()[None]

        def refit(part: slice) -> Records:
            calls = Calls(self.genotypes, snps[rows[part]])
            return test(calls, keys[rows[part]], calls.count(everyone), exact=True)[0]

        tasks = shard_chunks(len(rows), REFITS_A_TASK)
        done = progress(threaded_map(refit, tasks, threads), "Exact fits", len(tasks))
        self._rows, self._refitted = rows, np.concatenate(list(done))
