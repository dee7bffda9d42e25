"""What the p-values would have been with no adjustment for structure, for a QQ plot."""

import numpy as np

from lmlpipe.association import models
from lmlpipe.association.calls import Calls
from lmlpipe.association.records import locations_of
from lmlpipe.association.snp_tests import HYPOTHESES, SnpProducts
from lmlpipe.io.arrow import to_arrow
from lmlpipe.model.covariates import covariate_basis
from lmlpipe.model.description import Adjustment
from lmlpipe.model.fit import Fit
from lmlpipe.model.null import NullModel
from lmlpipe.qc.analysis import Analysis
from lmlpipe.stats.arrays import Floats
from lmlpipe.structure.survey import evenly

MOST_SNPS = 5000


def unadjusted_tails(analysis: Analysis, null: NullModel) -> Floats:
    """The additive score test's -log10 p, given the covariates alone, at some of the markers."""
    genotypes, trait, markers = analysis.genotypes, analysis.trait, analysis.structure.markers
    if null.description.adjustment is Adjustment.NONE or not len(markers):
        return np.zeros(0)
    products = SnpProducts(Fit.of(null.family, covariate_basis(trait)[0]))
    snps = locations_of(genotypes.variants.take(to_arrow(evenly(markers, MOST_SNPS))))
    calls, additive = Calls(genotypes, snps), HYPOTHESES[models.ADDITIVE]
    parts = (products(calls.take(rows)).test(additive) for rows in products.parts(calls))
    tails = np.concatenate([part.neg_log10_p for part in parts])
    return np.asarray(tails[~np.isnan(tails)])
