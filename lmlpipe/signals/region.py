"""The SNPs of one locus, and their scores given a fit."""

from collections.abc import Callable, Iterator

import numpy as np

from lmlpipe.signals.call_sums import guided_terms, sums_by_call
from lmlpipe.signals.coding import Calls
from lmlpipe.signals.regression import Fit, MixedFit, orthonormal
from lmlpipe.stats.arrays import Floats, Integers

CALLS_A_BLOCK = 1 << 20
MOST_CALLS_HELD = 1 << 28
# In single precision, a share of a sum of squares below this is rounding.
ROUNDING = 1e-4
MIXED_PROBES = 20
MOST_PROXIES = 10
PROXY_R2 = 0.5


class Region:
    """`read` gives the (k, samples) calls of rows of the scan. Methods count in `rows`."""

    def __init__(self, read: Callable[[Integers], Calls], rows: Integers, samples: int) -> None:
        self.read, self.rows, self.step = read, rows, max(1, CALLS_A_BLOCK // samples)
        self.held: Calls | None = None
        if len(rows) * samples <= MOST_CALLS_HELD:
            self.held = np.empty((len(rows), samples), dtype=np.int8)
            for start in range(0, len(rows), self.step):
                self.held[start : start + self.step] = read(rows[start : start + self.step])

    def __len__(self) -> int:
        return len(self.rows)

    def calls(self, snps: Integers | list[int]) -> Calls:
        return self.read(self.rows[snps]) if self.held is None else self.held[snps]

    def _blocks(self, snps: Integers) -> Iterator[Calls]:
        for start in range(0, len(snps), self.step):
            yield self.calls(snps[start : start + self.step])

    def _sums(self, values: Floats) -> Floats:
        """(SNPs, 3, c) sums of (c, samples) values over WM, over MM and over missing calls."""
        singles = values.astype(np.float32)
        if self.held is not None:
            return sums_by_call(self.held, singles)
        return np.vstack([sums_by_call(it, singles) for it in self._blocks(np.arange(len(self)))])

    def r2(self, snp: int) -> Floats:
        """Each SNP's squared correlation with this one, over the samples that have both calls."""
        own = self.calls([snp])[0]
        powers = np.where(own >= 0, np.float64(own) ** np.arange(3)[:, None], 0)
        wm, mm, missing = self._sums(powers).transpose(1, 2, 0)
        n, total, squares = powers.sum(axis=1)[:, None] - missing
        other, other_squares = wm[0] + 2 * mm[0], wm[0] + 4 * mm[0]
        spread = (n * squares - total**2) * (n * other_squares - other**2)
        return np.asarray((n * (wm[1] + 2 * mm[1]) - total * other) ** 2 / np.maximum(spread, 1))

    def rough_scores(self, fit: Fit) -> tuple[Floats, Floats]:
        """Every SNP's (2, outcomes) scores for WM and MM and their (2, 2) information, to rank by.

        A missing call counts as the mean. Under a mixed model, the information is that of unrelated
        samples times its usual share among a few SNPs.
        """
        root = np.sqrt(fit.weights)
        design = orthonormal(fit.design * root) * root
        values = np.zeros((len(fit.residuals) + len(design) + 1, len(fit.rows)))
        values[:, fit.rows] = np.vstack([fit.influence(), design, fit.weights])
        sums = self._sums(values)
        weights, absent = sums[:, :2, -1], sums[:, 2:, -1]
        means = weights / np.maximum(fit.weights.sum() - absent, ROUNDING)
        filled = sums[:, :2, :-1] + means[:, :, None] * sums[:, 2:, :-1]
        scores, shared = np.split(filled, [len(fit.residuals)], axis=2)
        information = means[:, :, None] * means[:, None] * absent[:, None]
        information += weights[:, None] * np.eye(2) * (1 + ROUNDING)
        information -= shared @ shared.mT
        if isinstance(fit, MixedFit):
            some = np.unique(np.linspace(0, len(self) - 1, MIXED_PROBES).astype(np.int64))
            exact = self.scores(fit, some, np.zeros(len(fit.rows), dtype=np.int8))[1]
            ours, theirs = (np.einsum("kaa->a", it) for it in (exact, information[some]))
            shares = np.sqrt(np.where(ours > 0, ours / np.maximum(theirs, ROUNDING), 1))
            information *= np.outer(shares, shares)
        return scores, information

    def scores(self, fit: Fit, snps: Integers, guide: Calls) -> tuple[Floats, Floats]:
        """The same exactly, for some SNPs, with missing calls predicted from those of `guide`.

        SNPs are then compared on the same samples, and a missing call costs a SNP nothing.
        """
        scores, information = [], []
        for added in self._adjusted(fit, snps, guide):
            scores.append(added @ fit.residuals.T)
            information.append(added @ added.mT)
        return np.vstack(scores), np.vstack(information)

    def joint_scores(self, fit: Fit, snps: Integers, guide: Calls) -> tuple[Floats, Floats]:
        """As `scores`, but (2k, outcomes), with the (2k, 2k) information of all their terms."""
        added = np.vstack(list(self._adjusted(fit, snps, guide))).reshape(2 * len(snps), -1)
        return added @ fit.residuals.T, added @ added.T

    def _adjusted(self, fit: Fit, snps: Integers, guide: Calls) -> Iterator[Floats]:
        for calls in self._blocks(snps):
            terms = guided_terms(calls, guide).reshape(2 * len(calls), -1)
            yield fit.adjusted(terms).reshape(len(calls), 2, -1)

    def completed(self, snp: int, r2: Floats) -> Calls:
        """A SNP's calls, with the missing ones taken from its best proxies where they have one."""
        own = self.calls([snp])[0].copy()
        proxies = np.argsort(-r2, kind="stable")[:MOST_PROXIES]
        for proxy in self.calls(proxies[r2[proxies] >= PROXY_R2]) if own.min() < 0 else ():
            both, wanted = (own >= 0) & (proxy >= 0), (own < 0) & (proxy >= 0)
            table = np.bincount(3 * proxy[both] + own[both], minlength=9).reshape(3, 3)
            own[wanted] = np.where(table.any(axis=1), table.argmax(axis=1), -1)[proxy[wanted]]
        return own
