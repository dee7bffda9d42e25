"""Join the shards' records to the variants, and settle each SNP's p-value."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lmlpipe.association import thresholds
from lmlpipe.association.records import (
    Exclusion,
    read_records,
    record_type,
    take_records,
)
from lmlpipe.association.refits import refit_until_settled
from lmlpipe.association.selection import chosen_tests, cutoff
from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.genotypes.lists import read_snp_list
from lmlpipe.io.arrow import text_array, to_arrow, to_numpy
from lmlpipe.samples.analysis import Analysis
from lmlpipe.settings.selection import Selection
from lmlpipe.stats.arrays import Floats, Integers, Records

MOST_ROWS_A_BLOCK = 65_536
BYTES_A_BLOCK = 1 << 25
REFITS_A_TASK = 16


class Scan:
    """The finished scan. Rows are numbered over the tested SNPs, in map order."""

    def __init__(
        self, analysis: Analysis, shards: Sequence[Path], model: str, adjusted: bool
    ) -> None:
        self.genotypes, self.trait = analysis.genotypes, analysis.trait
        self.shards, self.model = shards, model
        self.outcomes = self.trait.outcomes
        self.plain = self.outcomes == 1 and not adjusted
        self.screened = adjusted and bool(self.trait.levels)
        self._refitted: list[tuple[Integers, Records]] = []

    def blocks(self, columns: list[str]) -> Iterator[tuple[pa.Table, NDArray[np.uint8], Records]]:
        """Each block's variants, their `Exclusion`, and the records of those tested."""
        size = min(MOST_ROWS_A_BLOCK, BYTES_A_BLOCK // record_type(self.outcomes).itemsize)
        variants = self.genotypes.variants.select(columns)
        batches = [variants[chunk] for chunk in shard_chunks(len(variants), size)]
        sizes = map(len, batches)
        first = 0
        for batch, all_records in zip(
            batches, read_records(self.shards, self.outcomes, sizes), strict=True
        ):
            exclusions = all_records["exclusion"].copy()
            records = take_records(all_records, exclusions == Exclusion.TESTED)
            for rows, results in self._refitted:
                here = slice(*np.searchsorted(rows, [first, first + len(records)]))
                records["results"][rows[here] - first] = results[here]
            first += len(records)
            yield batch.combine_chunks(), exclusions, records

    def choose(self, results: Records, counts: NDArray[np.int32]) -> tuple[Integers, Floats]:
        return chosen_tests(results["neg_log10_p"], counts, self.model, self.plain)

    def refit(self, selection: Selection, needs: Sequence[str], threads: int) -> None:
        """Fit exactly what `selection`, or a small study, needs beyond the scan's own refits.

        `needs` is `thresholds.refit_settings`.
        """
        from lmlpipe.association.adjusted import AdjustedTests  # Loads numba.
        from lmlpipe.association.covariates import covariate_basis

        path = selection.snps if "selection.snps" in needs else None
        listed = text_array(read_snp_list(path) if path else [])
        blocks = [
            (
                records["location"].copy(),
                records["counts"].copy(),
                self.choose(records["results"], records["counts"])[1],
                records["results"]["reach"].copy(),
                to_numpy(pc.is_in(variants["snp"], listed).filter(to_arrow(exclusions == 0))),
            )
            for variants, exclusions, records in self.blocks(["snp"])
        ]
        snps, counts, tails, reach, wanted = map(np.concatenate, zip(*blocks, strict=True))
        levels = self.trait.phenotype.values.astype(np.intp)
        exact = AdjustedTests(self.genotypes, levels, covariate_basis(self.trait)[0])

        def refit(rows: Integers) -> Floats:
            tasks = [snps[rows[chunk]] for chunk in shard_chunks(len(rows), REFITS_A_TASK)]
            done = progress(threaded_map(exact, tasks, threads), "Exact fits", len(tasks))
            results = np.concatenate(list(done))
            self._refitted.append((rows, results))
            return self.choose(results, counts[rows])[1]

        wanted |= len(snps) <= thresholds.ALWAYS_EXACT
        if len(rows := np.flatnonzero(wanted & ~np.isnan(reach))):
            tails[rows], reach[rows] = refit(rows), np.nan
        if "selection.correction" in needs:
            level, correction = thresholds.threshold(selection), selection.correction
            rule = partial(cutoff, threshold=level, correction=correction)
            refit_until_settled(tails, reach, rule, refit)
