"""Join the scan's records to the variants, and settle each SNP's p-value."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.association import thresholds
from lmlpipe.association.null_model import NullModel
from lmlpipe.association.records import Exclusion, record_type, take_records
from lmlpipe.association.refits import refit_until_settled
from lmlpipe.association.selection import chosen_tests, cutoff
from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import text_array, to_arrow, to_numpy
from lmlpipe.settings.selection import Selection
from lmlpipe.stats.arrays import Floats, Integers, Records

MOST_ROWS_A_BLOCK = 65_536
BYTES_A_BLOCK = 1 << 25
REFITS_A_TASK = 16
VARIANT_COLUMNS = ["snp", "chromosome", "position", "allele1", "allele2"]


@dataclass(frozen=True)
class Block:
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
        genotypes: Genotypes,
        null: NullModel,
        read: Callable[[Iterable[int]], Iterator[Records]],
        model: str,
    ) -> None:
        self.genotypes, self.null, self.read, self.model = genotypes, null, read, model
        self._plain = null.outcomes == 1 and len(null.basis) == 1 and null.kinship is None
        self._refitted: list[tuple[Integers, Records]] = []

    def blocks(self) -> Iterator[Block]:
        size = min(MOST_ROWS_A_BLOCK, BYTES_A_BLOCK // record_type(self.null.outcomes).itemsize)
        variants = self.genotypes.variants.select(VARIANT_COLUMNS)
        batches = [variants[chunk] for chunk in shard_chunks(len(variants), size)]
        first = 0
        for batch, records in zip(batches, self.read(map(len, batches)), strict=True):
            tested = take_records(records, records["exclusion"] == Exclusion.TESTED)
            for rows, results in self._refitted:
                here = slice(*np.searchsorted(rows, [first, first + len(tested)]))
                tested["results"][rows[here] - first] = results[here]
            first += len(tested)
            yield Block(batch.combine_chunks(), records, tested)

    def choose(self, records: Records) -> tuple[Integers, Floats]:
        """Each SNP's selecting model, and its -log10 p."""
        tails, with_males = records["results"]["neg_log10_p"], records["males"].sum(axis=1) > 0
        return chosen_tests(tails, records["counts"], self.model, self._plain, with_males)

    def settle(
        self,
        tested: int,
        fisher: bool = True,
        listed: Iterable[str] = (),
        selection: Selection | None = None,
        threads: int = 1,
    ) -> None:
        """Fit exactly what a small study, the `listed` SNPs or a loose `selection` needs.

        The scan itself has done so for all that could reach `thresholds.ALWAYS_REFITTED`.
        """
        names, small = text_array(list(listed)), 0 < tested <= thresholds.ALWAYS_EXACT
        if not self.null.levels or self.null.kinship or not (small or len(names) or selection):
            return
        kept = np.dtype([(name, record_type(1)[name]) for name in ("location", "counts", "males")])
        parts, chromosomes = [], []
        for block in self.blocks():
            variants, records = block.tested_variants, block.tested
            tails, reach = self.choose(records)[1], records["results"]["reach"].copy()
            wanted = to_numpy(pc.is_in(variants["snp"], names)) | small
            parts.append((records[list(kept.names or ())].astype(kept), tails, reach, wanted))
            chromosomes += variants["chromosome"].chunks
        snps, tails, reach, wanted = map(np.concatenate, zip(*parts, strict=True))
        if np.isnan(reach).all():
            return
        exact = self._exact_test(snps["location"], pa.concat_arrays(chromosomes), fisher)

        def refit(rows: Integers) -> Floats:
            tasks = [rows[chunk] for chunk in shard_chunks(len(rows), REFITS_A_TASK)]
            done = progress(threaded_map(exact, tasks, threads), "Exact fits", len(tasks))
            records = np.zeros(len(rows), record_type(self.null.outcomes))
            records["counts"], records["males"] = snps["counts"][rows], snps["males"][rows]
            records["results"] = np.concatenate(list(done))
            self._refitted.append((rows, records["results"]))
            return self.choose(records)[1]

        if len(rows := np.flatnonzero(wanted & ~np.isnan(reach))):
            tails[rows], reach[rows] = refit(rows), np.nan
        if selection:
            level = thresholds.threshold(selection)
            rule = partial(cutoff, threshold=level, correction=selection.correction)
            refit_until_settled(tails, reach, rule, refit)

    def _exact_test(
        self, snps: Records, chromosomes: pa.Array, fisher: bool
    ) -> Callable[[Integers], Records]:
        from lmlpipe.association.choose import calls_of, choose_test  # Loads numba.

        test = choose_test(self.genotypes, self.null, fisher, screen=False)
        calls = calls_of(self.genotypes, self.null, snps, chromosomes)
        return lambda rows: test(calls.take(rows))
