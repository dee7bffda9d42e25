"""Tests under the mixed model, with each SNP's exact variance in every genetic model."""

import threading
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lmlpipe.association import models
from lmlpipe.association.calls import Calls
from lmlpipe.association.fits import fit_models
from lmlpipe.association.linear import f_tests, needs_saddlepoint
from lmlpipe.association.log_odds import RiskBins
from lmlpipe.association.models import Method, Note
from lmlpipe.association.null_model import NullModel
from lmlpipe.association.skew import ClassSums
from lmlpipe.compute.compiled import kernel
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Flags, Floats, Integers, Records, Singles
from lmlpipe.stats.tails import chi_squared_tail

MOST_SNPS_A_PRODUCT = 128
CALLS_A_PRODUCT = 1 << 20
FEWEST_SNPS_A_PRODUCT = 32
# In single precision, a column is collinear if less than this share of the SNP's is left of it.
COLLINEAR = 2e-5


class MixedTest:
    """F tests of a quantitative trait, or score tests of a binary one, a chromosome at a time.

    A missing call counts as the mean of the others. Only the `included` samples have any weight.
    """

    def __init__(self, genotypes: Genotypes, null: NullModel, included: Flags | None = None):
        assert null.kinship is not None
        self.kinship, self.outcomes = null.kinship, null.outcomes
        self.snp_bytes = 1000 + 16 * genotypes.words
        self._lock = threading.Lock()
        # Threads may be at work on both sides of a chromosome's end.
        self._fit = lru_cache(2)(lambda fold: _Fold(genotypes, null, fold, included))

    def __call__(self, calls: Calls) -> Records:
        names = calls.chromosomes.to_pylist()
        fold_of = {name: self.kinship.fold_of(name) for name in set(names)}
        folds = np.array([fold_of[name] for name in names])
        results = models.empty_results(len(calls), 1)
        for fold in dict.fromkeys(folds.tolist()):
            with self._lock:
                test = self._fit(fold)
            rows = np.flatnonzero(folds == fold)
            results[rows] = test(calls.take(rows))
        return results


class _Fold:
    """The null fit without one part of the genome, and the tests of that part's SNPs."""

    def __init__(self, genotypes: Genotypes, null: NullModel, fold: int, included: Flags | None):
        self.fit = fit = null.fit_without(genotypes, fold, included)
        self.columns = genotypes.columns[fit.factor.order]
        self.roots = np.sqrt(fit.weights)[fit.factor.order].astype(np.float32)
        self.bins = RiskBins(genotypes, fit) if null.levels else None
        self.sums, self.unit = None, np.sqrt(fit.scale)
        traits = [fit.residuals / (self.unit or 1)]
        if null.ranked:
            measured = fit.project((null.measured - np.median(null.measured))[:, None])[:, 0]
            self.unit = np.sqrt(measured @ measured / max(fit.residual_df, 1) * null.inflation)
            traits.append(measured / (self.unit or 1))
        if not null.levels and fit.scale and needs_saddlepoint(null):
            used = fit.weights > 0
            self.sums = ClassSums(fit.scores()[used], fit.score_variances()[used].mean())
        self.traits, self.inflation = len(traits), null.inflation
        self.squares = [trait @ trait * null.inflation for trait in traits]
        self.rows = np.vstack([*traits, fit.directions.T]).astype(np.float32)

    def __call__(self, calls: Calls) -> Records:
        counts = calls.tables.sum(axis=1)
        raw, sums = self._products(calls, counts / np.maximum(counts.sum(axis=1), 1)[:, None])
        covariates = sums[:, :, self.traits :]
        products = np.zeros((self.traits, len(calls), 3, 3))
        products[:, :, :2, :2] = raw - covariates @ covariates.mT
        for trait, own in enumerate(products):
            own[:, 2, :2] = own[:, :2, 2] = sums[:, :, trait]
            own[:, 2, 2] = self.squares[trait]
        tolerance = COLLINEAR * np.einsum("kii->k", raw) + 1e-12
        if self.bins is None:
            tested, *measured = products
            df = np.full(len(calls), self.fit.residual_df)
            arguments = self.unit, counts, df, tolerance, self.sums, Method.MIXED_F
            return f_tests(tested, measured[0] if measured else tested, *arguments)
        first_step = fit_models(products[0], counts, tolerance)
        fits = self.bins.refine(first_step, products[0], calls, self.unit)
        results = models.empty_results(len(calls), 1)
        models.set_tests(results, chi_squared_tail(fits.explained, fits.df), Method.MIXED_SCORE)
        models.set_effects(results, fits.effects, np.sqrt(fits.variances))
        collinear = fits.df[:, :-1] < models.genotype_df(counts)
        models.add_note(results, Note.COLLINEAR, collinear.any(axis=1))
        return results

    def _products(self, calls: Calls, shares: Floats) -> tuple[Floats, Floats]:
        """Of the whitened WM and MM: (k, 2, 2) with each other, and (k, 2, rows) with `rows`."""
        samples = len(self.columns)
        step = min(MOST_SNPS_A_PRODUCT, max(FEWEST_SNPS_A_PRODUCT, CALLS_A_PRODUCT // samples))
        raw, sums = np.empty((len(calls), 2, 2)), np.empty((len(calls), 2, len(self.rows)))
        mutant = np.where(calls.snps["wild_is_allele1"], 3, 0).astype(np.uint8)
        for start in range(0, len(calls), step):
            part = slice(start, start + step)
            by_sample = np.ascontiguousarray(calls.packed[part].view(np.uint8).T)
            coded = np.empty((samples, 2, by_sample.shape[1]), dtype=np.float32)
            means = np.ascontiguousarray(shares[part, 1:].T, dtype=np.float32)
            _decode(by_sample, self.columns, self.roots, mutant[part], means, coded)
            whitened = self.fit.factor.lower_times(coded.reshape(samples, -1))
            squares = np.zeros((3, coded.shape[2]))
            _add_squares(whitened.reshape(coded.shape), squares)
            raw[part] = squares.T[:, [[0, 1], [1, 2]]]
            sums[part] = (self.rows @ whitened).reshape(len(self.rows), 2, -1).T
        return raw, sums


@kernel
def _decode(
    by_sample: NDArray[np.uint8],
    columns: Integers,
    roots: Singles,
    mutant: NDArray[np.uint8],
    means: Singles,
    coded: Singles,
) -> None:
    wm_means, mm_means = means[0], means[1]
    for sample, column in enumerate(columns):
        row, shift, root = by_sample[column >> 2], np.uint8(2 * (column & 3)), roots[sample]
        wm, mm = coded[sample, 0], coded[sample, 1]
        for snp in range(len(row)):
            code = np.uint8(row[snp] >> shift) & np.uint8(3)
            weight = root * np.float32(code != 1)
            wm[snp] = (np.float32(code == 2) - wm_means[snp]) * weight
            mm[snp] = (np.float32(code == mutant[snp]) - mm_means[snp]) * weight


@kernel
def _add_squares(whitened: Singles, sums: Floats) -> None:
    of_wm, of_both, of_mm = sums[0], sums[1], sums[2]
    for sample in range(len(whitened)):
        wm, mm = whitened[sample, 0], whitened[sample, 1]
        for snp in range(len(wm)):
            one, other = np.float64(wm[snp]), np.float64(mm[snp])
            of_wm[snp] += one * one
            of_both[snp] += one * other
            of_mm[snp] += other * other
