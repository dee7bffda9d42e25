"""The SNPs of one locus, and their scores given a fit."""

import numpy as np

from lmlpipe.association.ld import r2_with
from lmlpipe.association.models import ALLELES
from lmlpipe.association.snp_tests import SnpProducts
from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.model.fit import Fit
from lmlpipe.signals.coding import alleles_of
from lmlpipe.signals.scanned import Rows, Scanned
from lmlpipe.stats.arrays import Counts, Floats, Integers, Singles
from lmlpipe.stats.counts import cross_counts

CALLS_A_BLOCK = 1 << 20
MOST_PROXIES = 10
PROXY_R2 = 0.5

# (k, outcomes, c) scores, and their (k, outcomes, c, c) information.
Scores = tuple[Floats, Floats]


class Region:
    """Some `rows` of the scan. Methods count in those."""

    def __init__(self, scanned: Scanned, rows: Integers) -> None:
        self.snps, self.removed = scanned.located(rows), rows >= len(scanned.snps)

    def __len__(self) -> int:
        return len(self.snps)

    def terms(self, snps: Rows) -> Floats:
        return self.snps.take(np.array(snps, dtype=np.int64)).terms().astype(float)

    def calls(self, snps: Rows) -> Counts:
        return self.snps.take(np.array(snps, dtype=np.int64)).likeliest()

    def r2(self, snp: int) -> Floats:
        return r2_with(self.snps, self.snps.take(slice(snp, snp + 1)))

    def scores(self, fit: Fit) -> Scores:
        """Every SNP's, for WM and MM, as the scan would have them."""
        products, shape = SnpProducts(fit), (len(self), fit.family.outcomes, 2)
        scores, information = np.empty(shape), np.empty((*shape, 2))
        for rows in products.parts(self.snps):
            scores[rows], information[rows] = products(self.snps.take(rows)).standardised()
        return scores, information

    def guided_scores(self, fit: Fit, snps: Integers, guide: Counts) -> Scores:
        """The same for some SNPs, with missing calls predicted from those of `guide`.

        SNPs are then compared on the same samples, and a missing call costs a SNP nothing.
        """
        parts = shard_chunks(len(snps), max(1, CALLS_A_BLOCK // len(guide)))
        blocks = (self._guided(snps[part], guide) for part in parts)
        return fit.products(blocks, ALLELES).standardised()

    def joint_scores(self, fit: Fit, snps: Integers, guide: Counts) -> Scores:
        """As `guided_scores`, but as one set of all their terms."""
        terms = self._guided(snps, guide).reshape(1, 2 * len(snps), -1)
        return fit.products([terms], alleles_of(len(snps))).standardised()

    def _guided(self, snps: Integers, guide: Counts) -> Singles:
        terms = self.snps.take(snps).terms()
        kinds = (guide == np.arange(-1, 3)[:, None]).astype(np.float32)
        for own in (terms[row] for row in np.flatnonzero(np.isnan(terms[:, 0].sum(axis=1)))):
            called = ~np.isnan(own[0])
            sums, sizes = np.nan_to_num(own) @ kinds.T, kinds @ called
            overall = sums.sum(axis=1, keepdims=True) / max(sizes.sum(), 1)
            shares = np.where(sizes > 0, sums / np.maximum(sizes, 1), overall)
            own[:, ~called] = shares[:, guide[~called] + 1]
        return terms

    def completed(self, snp: int, r2: Floats) -> Counts:
        """A SNP's calls, with the missing ones taken from its best proxies where they have one."""
        own = self.calls([snp])[0].copy()
        proxies = np.argsort(-r2, kind="stable")[:MOST_PROXIES]
        for proxy in self.calls(proxies[r2[proxies] >= PROXY_R2]) if own.min() < 0 else ():
            table, wanted = cross_counts(proxy, own, (3, 3)), (own < 0) & (proxy >= 0)
            own[wanted] = np.where(table.any(axis=1), table.argmax(axis=1), -1)[proxy[wanted]]
        return own
