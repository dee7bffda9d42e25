"""How much relatives inflate the scores of SNPs that are not linked.

Two SNPs' residuals each run in families, so their products are correlated between relatives.
Allele counts run in families more than dominance does, so each kind of product has its own factor.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from lmlpipe.snp_graphs.adjusted.crossbreeding import excess_heterozygotes, shared_excess
from lmlpipe.snp_graphs.adjusted.design import Design
from lmlpipe.snp_graphs.adjusted.residuals import Residuals
from lmlpipe.stats.arrays import Flags, Floats, Integers, Singles

REFERENCE_SNPS = 600
UNLINKED_DISTANCE = 10_000_000
FEWEST_PAIRS, FEWEST_SNPS = 1000, 100
FADING = 2
ALL = slice(None)
# Past this additive factor, the SNPs differ enough for each to be measured.
SUBSTANTIAL = 1.5
# A factor is used only past this, and past four standard errors.
NEGLIGIBLE = 1.02
# Squares over this many times their mean are left out: a map's errors let linked pairs in.
CUTOFF = 6.0
# What that leaves of the mean of a chi-squared variable on one df.
TRIMMED_MEAN = 0.9013
# The count of M, and the heterozygote, from the vertices D and R.
DIRECTIONS = np.array([[-1.0, 1.0], [-1.0, -1.0]])
PRODUCTS = np.kron(DIRECTIONS, DIRECTIONS)


@dataclass(frozen=True)
class Inflation:
    """Factors for the variance of count by count, count by dominance and dominance by dominance."""

    additive: float = 1.0
    mixed: float = 1.0
    dominance: float = 1.0

    def of_pairs(self, a: Floats, b: Floats) -> Floats:
        """(k, 4) factors in the order of `PRODUCTS`, from each SNP's `familiality`."""
        excess = np.array([self.additive, self.mixed, self.mixed, self.dominance]) - 1
        return 1 + excess * np.stack([a * b, a, b, np.ones(len(a))], axis=1)


def added_covariance(null: Floats, factors: Floats, products: Floats = PRODUCTS) -> Floats | None:
    """What (k, e) factors add to the (k, e, e) covariances of the edges' scores.

    Each factor inflates what the earlier rows of `products` leave of its own.
    """
    if (factors == 1).all():
        return None
    left, added = null.copy(), np.zeros_like(null)
    for product, factor in zip(products, factors.T, strict=True):
        along = left @ product
        variance = (along @ product)[:, None, None]
        part = along[:, :, None] * along[:, None, :] / np.where(variance > 1e-9, variance, np.inf)
        left -= part
        added += (factor - 1)[:, None, None] * part
    return added


@dataclass(frozen=True)
class Places:
    """(k,) numbers of chromosomes, and positions, which are 0 where unknown."""

    chromosomes: Integers
    positions: Integers

    def __getitem__(self, rows: slice | Integers) -> "Places":
        return Places(self.chromosomes[rows], self.positions[rows])


@dataclass(frozen=True)
class Reference:
    """SNPs spread over the genome, whose unlinked pairs are an empirical null."""

    additive: Singles
    dominance: Singles
    places: Places
    weights: Singles
    excess_heterozygotes: float

    @classmethod
    def of(
        cls, parts: Iterable[Residuals], places: Places, design: Design, typed: Flags | slice = ALL
    ) -> "Reference":
        """Dominance is made orthogonal over all samples together, as in `added_covariance`.

        Only the `typed` SNPs count towards the excess, as doubtful genotypes are often called WM.
        """
        both = [np.zeros((3, 0, design.basis.shape[1]), dtype=np.float32)]
        for fits in parts:
            g, h = fits.additive, fits.heterozygous
            slopes = np.einsum("kn,kn->k", g, h) / np.maximum(np.einsum("kn,kn->k", g, g), 1e-6)
            both.append(np.stack([g, h - slopes[:, None] * g, excess_heterozygotes(fits)]))
        additive, dominance, excess = np.concatenate(both, axis=1)
        shared = shared_excess(excess[typed], len(design.basis))
        return cls(additive, dominance, places, design.weights, shared)

    def unlinked(self, places: Places) -> Flags:
        """(k, reference SNPs): on another chromosome or, where those are few, far along one."""
        unlinked = places.chromosomes[:, None] != self.places.chromosomes
        placed = np.outer(places.positions > 0, self.places.positions > 0)
        far = np.abs(places.positions[:, None] - self.places.positions) >= UNLINKED_DISTANCE
        return unlinked | (placed & far & (unlinked.sum(axis=1) < FEWEST_SNPS)[:, None])

    def squares(self, residuals: Singles, own: Singles) -> Floats:
        """Squared standard scores of each row of one with each of the other; NaN for no test."""
        variances = (residuals * residuals * self.weights) @ (own * own).T
        return (residuals @ own.T) ** 2 / np.where(variances > 1e-3, variances, np.float64("nan"))

    def inflation(self) -> Inflation | None:
        """None where too few pairs are unlinked."""
        unlinked = self.unlinked(self.places)
        if unlinked.sum() < 2 * FEWEST_PAIRS:
            return None
        kinds = combinations_with_replacement((self.additive, self.dominance), 2)
        squares = [self.squares(a, b)[unlinked] for a, b in kinds]
        additive, mixed, dominance = (
            clear_factor(it, np.isfinite(it).sum() // 2) for it in squares
        )
        if self._fades(squares[0], unlinked):
            # That is linkage, as in a cross. It leaves the mixed kind alone, and siblings do not.
            return Inflation(min(additive, 2 * mixed - 1), mixed, min(dominance, mixed))
        return Inflation(additive, mixed, dominance)

    def _fades(self, squares: Floats, unlinked: Flags) -> bool:
        """Whether most of the pairs share a chromosome, and the nearer have far larger scores."""
        chromosomes, positions = self.places.chromosomes, self.places.positions
        shared = (chromosomes[:, None] == chromosomes)[unlinked]
        distances = np.where(shared, np.abs(positions[:, None] - positions)[unlinked], np.inf)
        if shared.mean() < 0.5:
            return False
        near = distances < np.median(distances)
        return bool(_scales(squares[None, near])[0] > FADING * _scales(squares[None, ~near])[0])

    def familiality(self, fits: Residuals, places: Places, inflation: Inflation) -> Floats:
        """(k,) how far each SNP runs in families, where the average SNP has 1."""
        squares = self.squares(fits.additive, self.additive)
        squares[~self.unlinked(places)] = np.nan
        excess = np.maximum(_scales(squares) - 1, 0) / (inflation.additive - 1)
        return np.where(np.isfinite(squares).sum(axis=1) >= FEWEST_SNPS, excess, 1).round(2)


def inflation_from_kinship(kinship: Floats, samples: int) -> Inflation:
    """What these related pairs give, taking every pair of the first degree for siblings."""
    additive = np.minimum(2 * kinship, 1)
    dominance = np.select([additive > 0.5**0.5, additive > 0.5**1.5], [1, 0.25])
    products = (additive**2, additive * dominance, dominance**2)
    factors = (round(1 + 2 * float(it.sum()) / samples, 3) for it in products)
    return Inflation(*(factor if factor > NEGLIGIBLE else 1.0 for factor in factors))


def clear_factor(squares: Floats, tests: int) -> float:
    """The scale of the squared scores of so many `tests`, or 1 unless it is clearly larger."""
    factor = float(_scales(squares[None])[0])
    return round(factor, 3) if factor > max(NEGLIGIBLE, 1 + 4 * (2 / max(tests, 1)) ** 0.5) else 1.0


def _scales(squares: Floats) -> Floats:
    """Of each row of squared standard scores, leaving out NaN."""
    kept, known = np.isfinite(squares), np.nan_to_num(squares)
    for _ in range(15):
        scales = (known * kept).sum(axis=1) / np.maximum(kept.sum(axis=1), 1) / TRIMMED_MEAN
        kept = squares <= CUTOFF * scales[:, None]
    return np.asarray(scales)
