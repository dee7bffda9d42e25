"""Small studies with LD, held in memory."""

import numpy as np
import pandas as pd

from lmlpipe.association.null_model import NullModel
from lmlpipe.settings.signals import Signals
from lmlpipe.signals.coding import coded
from lmlpipe.signals.find import find_signals
from lmlpipe.signals.regression import Regression
from lmlpipe.signals.scanned import Scanned
from lmlpipe.stats.basis import extend_basis, intercept

GENOME_WIDE = -np.log10(5e-8)


def linked(rng, snps, samples, keep=0.85, frequency=0.35):
    """(snps, samples) calls. A haplotype keeps its allele from one SNP to the next by chance."""
    alleles = rng.random((snps, 2, samples)) < frequency
    for at in range(1, snps):
        alleles[at] = np.where(rng.random((2, samples)) < keep, alleles[at - 1], alleles[at])
    return alleles.sum(axis=1).astype(np.int8)


def null_of(trait, levels=0, covariates=()):
    n = len(trait)
    return NullModel.plain(
        trait, levels, extend_basis(intercept(n), np.reshape(covariates, (-1, n)))
    )


def regression_of(trait, levels=0, covariates=()):
    null = null_of(trait, levels, covariates)
    return Regression(null.phenotype, levels, null.basis, null.tested)


def scan_of(calls, null, chromosomes="1", positions=None, model="codominant"):
    regression = Regression(null.phenotype, null.levels, null.basis, null.tested)
    snps = pd.DataFrame({"snp": [f"s{row}" for row in range(len(calls))]}).assign(
        chromosome=chromosomes,
        position=1000 * np.arange(1, len(calls) + 1) if positions is None else positions,
        wild="A",
        mutant="G",
        neg_log10_p=[
            regression.fit(known=own >= 0).test(coded(own, model)).neg_log10_p for own in calls
        ],
        neg_log10_p_additive=np.nan,
    )
    return Scanned(snps, calls.__getitem__, null)


def signals_of(scanned, model="codominant", **limits):
    hits = scanned.snps["neg_log10_p"].to_numpy() >= GENOME_WIDE
    return find_signals(scanned, hits, GENOME_WIDE, model, Signals(**limits))
