"""Each SNP's weighted cross-products of covariates, genotypes and residuals.

They are all that a linear regression or a score test needs. Only the samples that are WM, MM or
uncalled are visited, and their values are added as fixed-point integers.
"""

from typing import Any

import numpy as np

from lmlpipe.genotypes.counting import SAMPLES_A_WORD, VALUES_AT_ONCE, add_over_masks
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Floats, Integers, Words
from lmlpipe.stats.sweep import COLLINEAR

WORDS_A_BLOCK = 32
MOST_VALUES_A_BLOCK = 1 << 20
KEPT_VALUES = 1 << 23
MOST_TABLED_PRODUCTS = 600


class Moments:
    """Rows and columns are: covariates for each outcome, WM for each, MM for each, the residual.

    `basis` is (p, n) with mean squares of 1 and the intercept first. `residuals` is (outcomes, n).
    `losses` (n,) adds up to the last diagonal entry. With `probabilities` (outcomes, n) the weights
    are those of a multinomial logit model; without, they are 1.
    """

    def __init__(
        self,
        genotypes: Genotypes,
        basis: Floats,
        residuals: Floats,
        losses: Floats,
        probabilities: Floats | None = None,
    ) -> None:
        self.basis, self.residuals, self.losses = basis, residuals, losses
        self.probabilities = probabilities
        self.outcomes, samples = residuals.shape
        self.covariates = self.outcomes * len(basis)
        self.tolerance = COLLINEAR * samples
        # No sum can exceed this in size, by the Cauchy-Schwarz inequality.
        largest = max(samples, np.square(residuals).sum(), losses.sum())
        self._scale = 2.0 ** (61 - int(np.ceil(np.log2(largest))))
        self._sample_at = np.full(genotypes.words * SAMPLES_A_WORD, -1)
        self._sample_at[genotypes.columns] = np.arange(samples)
        self._kept: dict[tuple[bool, int], Integers] = {}
        self._lay_out()
        # With many covariates, a table of every sample's products would not fit in the cache.
        self._tabled = self._widths[False] <= MOST_TABLED_PRODUCTS
        if self._tabled:
            self._totals = self._sums(genotypes.mask()[None], of_genotype=False)
        else:
            self.basis = np.asfortranarray(basis)
            self._whole = self._products(slice(None))
        self.snp_bytes = 64 * genotypes.words + 32 * (self.covariates + 3 * self.outcomes) ** 2

    def cross_products(self, wm: Words, mm: Words, left_out: Words) -> Floats:
        """(k, d, d) over all samples but those `left_out`, from (k, words) masks."""
        sums = [self._sums(wm, True), self._sums(mm, True), np.zeros((len(wm), 1), dtype=np.int64)]
        if self._tabled:
            sums.insert(0, self._totals - self._sums(left_out, of_genotype=False))
            return np.take(np.hstack(sums) / self._scale, self._entries, axis=1)
        first, joined = self.covariates, np.hstack(sums) / self._scale
        entries = self._entries[first:-1]
        matrices = np.empty((len(wm), *self._entries.shape))
        matrices[:, first:-1] = joined[:, np.where(entries < 0, -1, entries - self._widths[False])]
        matrices[:, :, first:-1] = matrices[:, first:-1].mT
        for matrix, mask in zip(matrices, left_out, strict=True):
            products = self._whole
            if mask.any():
                fields = np.unpackbits(mask.view(np.uint8), bitorder="little")[::2]
                products = products - self._products(np.sort(self._sample_at[fields.view(bool)]))
            matrix[:first, :first], matrix[-1, -1] = products[:-1, :-1], products[-1, -1]
            matrix[:first, -1] = matrix[-1, :first] = products[-1, :-1]
        return matrices

    def _products(self, samples: Integers | slice) -> Floats:
        """The cross-products of the covariates and the residual, over these samples."""
        basis, size = self.basis[:, samples], self.covariates
        products = np.empty((size + 1, size + 1))
        if self.probabilities is None:
            products[:-1, :-1] = basis @ basis.T
        elif self.outcomes == 1:
            chances = self.probabilities[0, samples]
            weighted = basis * np.sqrt(chances * (1 - chances))
            products[:-1, :-1] = weighted @ weighted.T
        else:
            weighted = self.probabilities[:, None, samples] * basis
            products[:-1, :-1] = -(flat := weighted.reshape(size, -1)) @ flat.T
            for start, own in zip(range(0, size, len(basis)), weighted, strict=True):
                products[start : start + len(basis), start : start + len(basis)] += own @ basis.T
        products[-1, :-1] = products[:-1, -1] = (self.residuals[:, samples] @ basis.T).ravel()
        products[-1, -1] = self.losses[samples].sum()
        return products

    def _lay_out(self) -> None:
        """Find each entry of the matrix in the row of sums that `cross_products` joins."""
        outcomes, p = self.outcomes, len(self.basis)
        self._outcome_pairs, outcome_pair = _pairs(outcomes)
        self._basis_pairs, basis_pair = _pairs(p)
        weights, products = outcome_pair.max() + 1, basis_pair.max() + 1
        self._widths = {
            False: _padded(weights * products + outcomes * p + 1),
            True: _padded(weights * p + outcomes),
        }
        first, size = self.covariates, self.covariates + 2 * outcomes + 1
        outcome, column = np.divmod(np.arange(first), p)
        entries = np.full((size, size), -1)
        entries[:first, :first] = (
            outcome_pair[np.ix_(outcome, outcome)] * products + basis_pair[np.ix_(column, column)]
        )
        entries[:first, -1] = weights * products + np.arange(first)
        entries[-1, -1] = weights * products + first
        for genotype in range(2):
            start = self._widths[False] + genotype * self._widths[True]
            own = slice(first + genotype * outcomes, first + (genotype + 1) * outcomes)
            entries[:first, own] = start + outcome_pair[outcome] * p + column[:, None]
            entries[own, own] = start + outcome_pair * p
            entries[own, -1] = start + weights * p + np.arange(outcomes)
        self._entries = np.maximum(entries, entries.T)

    def _sums(self, masks: Words, of_genotype: bool) -> Integers:
        width = self._widths[of_genotype]
        sums = np.zeros((len(masks), width), dtype=np.int64)
        # A block of values stays in the processor's cache while every SNP takes its rows from it.
        words = max(1, min(WORDS_A_BLOCK, MOST_VALUES_A_BLOCK // (width * SAMPLES_A_WORD)))
        for word in range(0, masks.shape[1], words):
            values = self._kept.get((of_genotype, word))
            if values is None:
                block = self._sample_at[word * SAMPLES_A_WORD : (word + words) * SAMPLES_A_WORD]
                values = self._values(block, of_genotype)
                if word * SAMPLES_A_WORD * width < KEPT_VALUES:
                    self._kept[of_genotype, word] = values
            add_over_masks(masks, word, values, sums)
        return sums

    def _values(self, samples: Integers, of_genotype: bool) -> Integers:
        """What each sample adds. No mask holds a sample of -1, so any values will do for it."""
        basis, residuals = self.basis[:, samples], self.residuals[:, samples]
        weights = np.ones((1, len(samples)))
        if self.probabilities is not None:
            one, other = self._outcome_pairs
            chances = self.probabilities[:, samples]
            weights = chances[one] * ((one == other)[:, None] - chances[other])
        if of_genotype:
            parts = [weights[:, None] * basis, residuals]
        else:
            products = basis[self._basis_pairs[0]] * basis[self._basis_pairs[1]]
            parts = [weights[:, None] * products, residuals[:, None] * basis, self.losses[samples]]
        joined = np.vstack([part.reshape(-1, len(samples)) for part in parts])
        values = np.zeros((len(samples), self._widths[of_genotype]), dtype=np.int64)
        values[:, : len(joined)] = np.rint(joined * self._scale).T
        return values


def _pairs(count: int) -> tuple[tuple[Any, ...], Integers]:
    """The unordered pairs, and the (count, count) place of each among them."""
    pairs = np.triu_indices(count)
    places = np.zeros((count, count), dtype=np.int64)
    places[pairs] = places.T[pairs] = np.arange(len(pairs[0]))
    return pairs, places


def _padded(count: int) -> int:
    return int(count + -count % VALUES_AT_ONCE)
