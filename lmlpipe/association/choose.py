"""The test that a null model calls for."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from lmlpipe.association import models
from lmlpipe.association.calls import Calls, Test, chunk_size, level_masks
from lmlpipe.association.null_model import NullModel
from lmlpipe.association.unadjusted import TableTest
from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.errors import InputError
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Flags, Records


def choose_test(
    genotypes: Genotypes, null: NullModel, fisher: bool = True, screen: bool = True
) -> Test:
    """The test of the null model's `tested` samples. Without `screen`, all logit fits are full."""
    if not null.tested.all():
        genotypes, null = genotypes.subset(null.tested), null.among_tested()
    return WithX(genotypes, null, partial(autosomal_test, genotypes, fisher=fisher, screen=screen))


def calls_of(genotypes: Genotypes, null: NullModel, snps: Records, chromosomes: pa.Array) -> Calls:
    """The `LOCATION` records `snps`, as the test of this null model takes them."""
    tested = genotypes.subset(null.tested)
    levels = level_masks(tested, null.phenotype[null.tested], null.levels)
    return Calls(tested, snps, chromosomes, levels)


def autosomal_test(
    genotypes: Genotypes,
    null: NullModel,
    called: Flags | None = None,
    fisher: bool = True,
    screen: bool = True,
) -> Test:
    """`called` are the only samples that can have a call. Each test's imports are slow."""
    if null.kinship is not None:
        from lmlpipe.association.mixed import MixedTest

        return MixedTest(genotypes, null, called)
    if not null.levels:
        from lmlpipe.association.linear import LinearTest

        return LinearTest(genotypes, null)
    if len(null.basis) == 1:
        return TableTest(fisher, null.calibrated)
    from lmlpipe.association.adjusted import LogitTest
    from lmlpipe.association.screen import ScreenedTest

    return ScreenedTest(LogitTest(genotypes, null)) if screen else LogitTest(genotypes, null)


class WithX:
    """On X the additive test takes both sexes, and sex as a covariate; the others take females."""

    def __init__(self, genotypes: Genotypes, null: NullModel, make: Callable[..., Test]) -> None:
        self.females, self.males, self.null, self.make = (
            genotypes.females,
            genotypes.males,
            null,
            make,
        )
        self.autosomal = make(null)
        self.snp_bytes = self.autosomal.snp_bytes

    def __call__(self, calls: Calls) -> Records:
        on_x = calls.snps["females_only"]
        if not on_x.any():
            return self.autosomal(calls)
        results = models.empty_results(len(calls), self.null.outcomes)
        if len(rows := np.flatnonzero(~on_x)):
            results[rows] = self.autosomal(calls.take(rows))
        rows = np.flatnonzero(on_x)
        # Sex as a covariate can take more memory than the chunk was sized for.
        for chunk in shard_chunks(len(rows), chunk_size(*filter(None, self._tests))):
            results[rows[chunk]] = self._on_x(calls.take(rows[chunk]))
        return results

    def _on_x(self, calls: Calls) -> Records:
        of_females, of_both = self._tests
        results = models.empty_results(len(calls), self.null.outcomes)
        if len(rows := np.flatnonzero(_testable(calls))):
            results[rows] = of_females(calls.take(rows))
        both = calls.joined_by_males()
        joined = both.tables.sum(axis=(1, 2)) > calls.tables.sum(axis=(1, 2))
        if of_both and len(rows := np.flatnonzero(joined & _testable(both))):
            results[rows] = models.with_additive_of(results[rows], of_both(both.take(rows)))
        return results

    @cached_property
    def _tests(self) -> tuple[Test, Test | None]:
        """The test of the females, and that of both sexes."""
        null, with_sex = self.null, self.null.given(self.males[None].astype(float))
        try:
            of_both = self.make(with_sex, self.females | self.males) if self.males.any() else None
        except InputError:  # Sex determines the trait, which then does not vary among the males.
            return self.autosomal, None
        if null.kinship is not None:
            return self.make(null, self.females), of_both
        # A score test needs the females' own risks.
        screened = null.levels and len(null.basis) > 1
        return of_both if of_both and screened else self.autosomal, of_both


def _testable(calls: Calls) -> Flags:
    genotypes, levels = (np.count_nonzero(calls.tables.sum(axis), axis=1) for axis in (1, 2))
    return np.asarray((genotypes > 1) & (levels >= min(2, len(calls.levels))))
