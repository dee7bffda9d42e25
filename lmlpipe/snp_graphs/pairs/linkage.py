"""Ordinary linkage disequilibrium: the random-mating haplotype model of a 3x3 table, r2 and D'."""

from dataclasses import dataclass

import numpy as np

from lmlpipe.compute.compiled import kernel
from lmlpipe.lml.three_by_three.search import deviance_of
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.tails import chi_squared_p

# Copies of the mutant allele in WM, WW and MM.
DOSE = np.array([1.0, 0.0, 2.0])


@dataclass(frozen=True)
class Linkage:
    """The haplotype model of k tables. Values are NaN where a SNP has only one genotype.

    Attributes:
        fitted: (k, 3, 3) counts.
        deviance, df: (k,) its test against the saturated model.
        margin_deviance: (k,) the part that is due to the two SNPs' departure from Hardy-Weinberg.
        r2, d_prime: (k,) from the fitted haplotype frequencies.
    """

    fitted: Floats
    deviance: Floats
    df: Integers
    margin_deviance: Floats
    r2: Floats
    d_prime: Floats

    @property
    def p_value(self) -> Floats:
        return chi_squared_p(self.deviance, self.df)

    @property
    def association_p(self) -> Floats:
        """The test without the SNPs' own departure from Hardy-Weinberg."""
        return chi_squared_p(self.deviance - self.margin_deviance, self.df - 2)


def fit_haplotypes(tables: Floats) -> Linkage:
    """Fit the four haplotype frequencies to (k, 3, 3) tables with the axes WM, WW, MM."""
    roots = np.empty((2, len(tables), 4))
    _outer_roots(tables, roots)
    n = np.einsum("kij->k", tables)[:, None, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        fits = [n * _genotype_shares(haplotypes) for haplotypes in roots]
        deviances = [deviance_of(tables, fitted) for fitted in fits]
        upper = deviances[1] < deviances[0] - 1e-9
        ww, wm, mw, mm = np.where(upper[:, None], roots[1], roots[0]).T
        fitted = np.where(upper[:, None, None], fits[1], fits[0])
        a, b, d = mw + mm, wm + mm, ww * mm - wm * mw
        other_a, other_b = ww + wm, ww + mw
        largest = np.where(
            d > 0, np.minimum(a * other_b, other_a * b), np.minimum(a * b, other_a * other_b)
        )
        margins = np.hstack([np.einsum("kij->ki", tables), np.einsum("kij->kj", tables)])
        expected = np.hstack([np.einsum("kij->ki", fitted), np.einsum("kij->kj", fitted)])
        rows, columns = (margins > 0).reshape(-1, 2, 3).sum(axis=2).T
        varied = np.minimum(rows, columns) > 1
        return Linkage(
            fitted,
            np.minimum(*deviances),
            # A genotype that was not observed counts as one cell, not three.
            varied * (rows * columns + (3 - rows) + (3 - columns) - 4),
            deviance_of(margins, expected),
            np.where(varied, np.minimum(d * d / (a * other_a * b * other_b), 1), np.nan),
            np.where(varied, np.minimum(np.abs(d) / largest, 1), np.nan),
        )


def genotype_r2(tables: Floats) -> Floats:
    """(k,) squared correlations of the allele counts, as from `plink1.9 --r2`; NaN if constant."""
    rows, columns = np.einsum("kij->ki", tables), np.einsum("kij->kj", tables)
    n, a, b = rows @ np.ones(3), rows @ DOSE, columns @ DOSE
    covariance = n * (tables.reshape(-1, 9) @ np.outer(DOSE, DOSE).ravel()) - a * b
    with np.errstate(divide="ignore", invalid="ignore"):
        return covariance**2 / ((n * (rows @ DOSE**2) - a * a) * (n * (columns @ DOSE**2) - b * b))


def _genotype_shares(haplotypes: Floats) -> Floats:
    ww, wm, mw, mm = haplotypes.T
    rows = [
        [2 * (ww * mm + wm * mw), 2 * ww * mw, 2 * wm * mm],
        [2 * ww * wm, ww * ww, wm * wm],
        [2 * mw * mm, mw * mw, mm * mm],
    ]
    return np.ascontiguousarray(np.moveaxis(np.array(rows), 2, 0))


@kernel
def _outer_roots(tables: Floats, roots: Floats) -> None:
    """Fill (2, k, 4) with the frequencies of WW, WM, MW and MM at the two candidate maxima.

    The share x of double heterozygotes that are WW/MM solves a cubic (Hill 1974), whose middle
    root is a minimum. Newton's method reaches the outer ones monotonically from x = 0 and x = 1.
    """
    for t in range(len(tables)):
        n = tables[t]
        double = n[0, 0]
        ww, wm = 2 * n[1, 1] + n[0, 1] + n[1, 0], 2 * n[1, 2] + n[0, 2] + n[1, 0]
        mw, mm = 2 * n[2, 1] + n[0, 1] + n[2, 0], 2 * n[2, 2] + n[0, 2] + n[2, 0]
        total = ww + wm + mw + mm + 2 * double
        for side in range(2):
            x = float(side)
            for _ in range(100):
                a, d = ww + double * x, mm + double * x
                b, c = wm + double * (1 - x), mw + double * (1 - x)
                slope = b * c + a * d - double * (x * (b + c) + (1 - x) * (a + d))
                if slope <= 0:
                    break
                before = x
                x = min(max(x - (x * b * c - (1 - x) * a * d) / slope, 0.0), 1.0)
                if abs(x - before) < 1e-13:
                    break
            roots[side, t, 0] = (ww + double * x) / total
            roots[side, t, 1] = (wm + double * (1 - x)) / total
            roots[side, t, 2] = (mw + double * (1 - x)) / total
            roots[side, t, 3] = (mm + double * x) / total
