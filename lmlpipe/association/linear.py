"""F tests of a quantitative phenotype, with or without covariates."""

import numpy as np
from scipy.special import stdtrit

from lmlpipe.association import models
from lmlpipe.association.covariates import INDEPENDENT, residuals
from lmlpipe.association.models import Method, Note
from lmlpipe.association.moments import Moments
from lmlpipe.errors import InputError
from lmlpipe.genotypes.counting import genotype_masks
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Counts, Floats, Records
from lmlpipe.stats.sweep import sweep
from lmlpipe.stats.tails import f_tail

MODEL_OF_EFFECT = [0, 0, 1, 2, 3, 4]


class LinearTests:
    """Exact least-squares fits of every SNP, each on the samples that have a call."""

    def __init__(self, genotypes: Genotypes, phenotype: Floats, basis: Floats) -> None:
        left = residuals(phenotype - np.median(phenotype), basis)
        self.unit = left.std()
        if self.unit <= INDEPENDENT * phenotype.std():
            raise InputError(
                "phenotype.covariates: the covariates determine the phenotype, so there is "
                "nothing left to test. Leave out the one that repeats it."
            )
        left /= self.unit
        self.genotypes, self.mask = genotypes, genotypes.mask()
        self.moments = Moments(genotypes, basis, left[None], left**2)

    def __call__(self, snps: Records, tables: Counts) -> Records:
        """Results for SNPs as `Genotypes.genotypes` takes them, with their (k, 1, 3) counts."""
        moments, counts = self.moments, tables[:, 0]
        masks = genotype_masks(self.genotypes.packed(snps), snps["wild_is_allele1"], self.mask)
        matrices = moments.cross_products(*masks)
        rank = sweep(matrices, 0, moments.covariates, moments.tolerance).sum(axis=1)
        fits = moments.fit_models(matrices, counts)
        residual_df = (counts.sum(axis=1) - rank)[:, None] - fits.df
        unexplained = matrices[:, -1, -1, None] - fits.explained
        has_residual = (residual_df > 0) & (unexplained > moments.tolerance)
        unexplained[~has_residual | (fits.df == 0)] = np.nan
        residual_df = np.maximum(residual_df, 1)

        results = models.empty_results(len(snps), 1)
        tails = f_tail(fits.explained / unexplained, fits.df, residual_df)
        models.set_tests(results, tails, Method.F)
        distinct, places = np.unique(residual_df, return_inverse=True)
        quantiles = stdtrit(distinct, 0.975)[places][:, MODEL_OF_EFFECT, None]
        errors = np.sqrt(fits.variances * (unexplained / residual_df)[:, MODEL_OF_EFFECT, None])
        models.set_effects(results, fits.effects * self.unit, errors * self.unit, quantiles)
        models.add_note(results, Note.COLLINEAR, (fits.df < models.genotype_df(counts)).any(axis=1))
        models.add_note(results, Note.NO_RESIDUAL, ~has_residual.all(axis=1))
        return results
