"""Each SNP's weighted cross-products of covariates, genotypes and residuals.

They are all that a linear regression or a score test needs. Only the samples that are WM, MM or
uncalled are visited, and their values are added as fixed-point integers.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lmlpipe.association import models
from lmlpipe.genotypes.counting import SAMPLES_A_WORD, VALUES_AT_ONCE, add_over_masks
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Counts, Floats, Integers, Words
from lmlpipe.stats.sweep import COLLINEAR, sweep

WORDS_A_BLOCK = 32
MOST_VALUES_A_BLOCK = 1 << 20
KEPT_VALUES = 1 << 23


@dataclass(frozen=True)
class ModelFits:
    """One weighted least-squares step of each model; effects that cannot be estimated are NaN."""

    explained: Floats  # (k, 5)
    df: Integers  # (k, 5)
    effects: Floats  # (k, 6, outcomes)
    variances: Floats  # (k, 6, outcomes)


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
        self._totals = self._sums(genotypes.mask()[None], of_genotype=False)

    def cross_products(self, wm: Words, mm: Words, left_out: Words) -> Floats:
        """(k, d, d) over all samples but those `left_out`, from (k, words) masks."""
        sums = [
            self._totals - self._sums(left_out, of_genotype=False),
            self._sums(wm, of_genotype=True),
            self._sums(mm, of_genotype=True),
            np.zeros((len(wm), 1), dtype=np.int64),
        ]
        return np.take(np.hstack(sums) / self._scale, self._entries, axis=1)

    def fit_models(self, swept: Floats, counts: Counts) -> ModelFits:
        """The five models, from cross-products whose covariates have been swept."""
        count, outcomes = len(swept), self.outcomes
        allowed = models.genotype_df(counts) * outcomes
        shape = (count, len(models.EFFECTS), outcomes)
        fits = ModelFits(
            np.empty(allowed.shape), np.empty_like(allowed), np.empty(shape), np.empty(shape)
        )
        for model, columns in enumerate(models.EFFECTS_OF):
            coding = models.CODING[1:, columns]
            size = coding.shape[1] * outcomes
            change = np.zeros((2 * outcomes + 1, size + 1))
            change[:-1, :-1], change[-1, -1] = np.kron(coding, np.eye(outcomes)), 1
            matrices = change.T @ swept[:, self.covariates :, self.covariates :] @ change
            matrices[:, -1, -1] = 0
            used = sweep(matrices, 0, size, self.tolerance)
            fits.explained[:, model] = -matrices[:, -1, -1]
            fits.df[:, model] = used.sum(axis=1)
            # An effect keeps its meaning only if no column with samples had to be dropped.
            used &= (fits.df[:, model] == (counts[:, 1:] @ coding > 0).sum(axis=1) * outcomes)[
                :, None
            ]
            variances = -np.einsum("kii->ki", matrices)[:, :-1]
            for target, values in (fits.effects, matrices[:, :-1, -1]), (fits.variances, variances):
                target[:, columns] = np.where(used, values, np.nan).reshape(
                    target[:, columns].shape
                )
        return fits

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
