"""What the p-values would have been with no adjustment for structure, for a QQ plot."""

from dataclasses import replace

import numpy as np

from lmlpipe.association import models
from lmlpipe.association.calls import chunk_size
from lmlpipe.association.choose import autosomal_test, calls_of
from lmlpipe.association.covariates import covariate_basis
from lmlpipe.association.null_model import Adjustment, NullModel
from lmlpipe.association.records import locations_of
from lmlpipe.association.screen import ScreenedTest
from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.io.arrow import one_array, to_arrow
from lmlpipe.qc.analysis import Analysis
from lmlpipe.stats.arrays import Floats

MOST_SNPS = 5000


def unadjusted_tails(analysis: Analysis, null: NullModel) -> Floats:
    """The additive -log10 p, given the covariates alone, at an even sample of the markers."""
    genotypes, trait, markers = analysis.genotypes, analysis.trait, analysis.structure.markers.rows
    if null.adjustment is Adjustment.NONE or not len(markers):
        return np.zeros(0)
    plain = NullModel.plain(null.phenotype, null.levels, covariate_basis(trait)[0])
    test = autosomal_test(genotypes, replace(plain, calibrated=null.calibrated), fisher=False)
    # Confounding makes hits by the thousand, and they are not worth exact fits.
    run = test.screen if isinstance(test, ScreenedTest) else test
    variants = genotypes.variants.take(to_arrow(markers[:: -(-len(markers) // MOST_SNPS)]))
    calls = calls_of(genotypes, plain, locations_of(variants), one_array(variants["chromosome"]))
    chunks = shard_chunks(len(calls), chunk_size(test))
    results = np.concatenate([run(calls.take(np.arange(len(calls))[chunk])) for chunk in chunks])
    tails = results["neg_log10_p"][:, models.ADDITIVE]
    return np.asarray(tails[~np.isnan(tails)])
