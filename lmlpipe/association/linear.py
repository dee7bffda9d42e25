"""F tests of a quantitative phenotype, with or without covariates."""

import numpy as np
from scipy.special import stdtrit

from lmlpipe.association import models
from lmlpipe.association.absorbing import Absorber
from lmlpipe.association.calls import Calls
from lmlpipe.association.fits import fit_models
from lmlpipe.association.models import Method, Note
from lmlpipe.association.moments import Moments
from lmlpipe.association.null_model import NullModel
from lmlpipe.association.skew import ClassSums, looks_normal
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Counts, Floats, Integers, Records
from lmlpipe.stats.basis import residuals
from lmlpipe.stats.strata import Strata
from lmlpipe.stats.sweep import COLLINEAR, sweep
from lmlpipe.stats.tails import chi_squared_tail, f_tail

MODEL_OF_EFFECT = [0, 0, 1, 2, 3, 4]
# Dominance is tested against what the codominant model leaves.
LARGER_MODEL = [0, 1, 2, 3, 4, 0]
# A residual this many SDs beyond the largest normal score is an outlier that the ranks only shrank.
BEYOND_SCORES = 0.5


class LinearTest:
    """Exact least-squares fits of every SNP, each on the samples that have a call."""

    def __init__(self, genotypes: Genotypes, null: NullModel) -> None:
        tested, measured = (
            residuals(values - np.median(values), null.basis)
            for values in (null.phenotype, null.measured)
        )
        strata = Strata.of(null.basis, null.strata)
        basis = strata.pooled if strata else null.basis
        self.unit, self.covariates = measured.std(), len(basis)
        tested /= tested.std()
        self.sums = ClassSums(tested) if needs_saddlepoint(null) else None
        # The measured trait rides along as a last covariate, which is never swept.
        basis = np.vstack([basis, measured / self.unit]) if null.ranked else basis
        self.moments = Moments(genotypes, basis, tested[None], tested**2)
        self.absorb = Absorber(genotypes, strata.codes, basis, tested) if strata else None
        self.snp_bytes = self.moments.snp_bytes + (self.absorb.snp_bytes if self.absorb else 0)

    def __call__(self, calls: Calls) -> Records:
        counts, first = calls.tables[:, 0], self.covariates
        masks = calls.masks()
        matrices = self.moments.cross_products(*masks)
        rank = np.count_nonzero(self.absorb(matrices, *masks)[..., 0], 1) if self.absorb else 0
        rank += sweep(matrices, 0, first, self.moments.tolerance).sum(axis=1)
        tested = measured = matrices[:, -3:, -3:]
        if self.moments.covariates > first:
            measured = matrices[:, [[-3], [-2], [first]], [-3, -2, first]]
        residual_df, tolerance = counts.sum(axis=1) - rank, self.moments.tolerance
        return f_tests(tested, measured, self.unit, counts, residual_df, tolerance, self.sums)


def needs_saddlepoint(null: NullModel) -> bool:
    """Ranks cannot make ties normal, nor an outlier from the covariates."""
    tied = null.ranked and not looks_normal(null.phenotype)
    free = np.maximum(1 - np.square(null.basis).sum(axis=0) / len(null.phenotype), 1e-6)
    studentised = residuals(null.phenotype, null.basis) / np.sqrt(free)
    if null.ranked and null.calibrated:
        reach = np.abs(null.phenotype).max() + BEYOND_SCORES
        if np.abs(studentised).max() > reach * studentised.std():
            return True
    return tied or (null.calibrated and not looks_normal(studentised))


def f_tests(
    tested: Floats,
    measured: Floats,
    unit: float,
    counts: Counts,
    null_df: Integers,
    tolerance: Floats | float,
    sums: ClassSums | None,
    method: Method = Method.F,
) -> Records:
    """P-values from the `tested` trait's (k, 3, 3) cross-products; effects from the `measured`.

    Both traits are scaled to a residual variance of 1 in all samples, the second by `unit`.
    """
    fits = fit_models(tested, counts, tolerance)
    residual_df = null_df[:, None] - fits.df[:, LARGER_MODEL]
    unexplained = tested[:, -1, -1, None] - fits.explained[:, LARGER_MODEL]
    has_residual = (residual_df > 0) & (unexplained > COLLINEAR * counts.sum(axis=1)[:, None])
    unexplained[~has_residual | (fits.df == 0)] = np.nan
    residual_df = np.maximum(residual_df, 1)
    tails = f_tail(fits.explained / unexplained, fits.df, residual_df)
    if sums is not None:
        variance = np.maximum(tested[:, -1, -1], COLLINEAR) / np.maximum(null_df, 1)
        normalised = fit_models(sums.normalised(tested, counts, variance), counts, tolerance)
        tails = np.minimum(
            tails, chi_squared_tail(normalised.explained / variance[:, None], fits.df)
        )
    results = models.empty_results(len(counts), 1)
    models.set_tests(results, tails, method)
    collinear = fits.df[:, :-1] < models.genotype_df(counts)
    models.add_note(results, Note.COLLINEAR, collinear.any(axis=1))
    models.add_note(results, Note.NO_RESIDUAL, ~has_residual.all(axis=1))

    if measured is not tested:
        fits = fit_models(measured, counts, tolerance)
        unexplained = np.maximum(measured[:, -1, -1, None] - fits.explained, 0)
        unexplained[~has_residual] = np.nan
    distinct, places = np.unique(residual_df, return_inverse=True)
    quantiles = stdtrit(distinct, 0.975)[places][:, MODEL_OF_EFFECT, None]
    errors = np.sqrt(fits.variances * (unexplained / residual_df)[:, MODEL_OF_EFFECT, None])
    models.set_effects(results, fits.effects * unit, errors * unit, quantiles)
    return results
