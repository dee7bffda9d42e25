"""Small studies with LD, held in memory."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lmlpipe.association.records import locations_of
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.model.description import Description
from lmlpipe.model.null import NullModel, Plan
from lmlpipe.samples.trait import Trait
from lmlpipe.samples.variables import Variable
from lmlpipe.settings.signals import Signals
from lmlpipe.signals.coding import coded
from lmlpipe.signals.find import find_signals
from lmlpipe.signals.scanned import Scanned
from lmlpipe.stats.basis import extend_basis, intercept
from lmlpipe.structure.parts import WHOLE

GENOME_WIDE = -np.log10(5e-8)


def linked(rng, snps, samples, keep=0.85, frequency=0.35):
    """(snps, samples) calls. A haplotype keeps its allele from one SNP to the next by chance."""
    alleles = rng.random((snps, 2, samples)) < frequency
    for at in range(1, snps):
        alleles[at] = np.where(rng.random((2, samples)) < keep, alleles[at - 1], alleles[at])
    return alleles.sum(axis=1).astype(np.int8)


def null_of(trait, levels=0, covariates=()):
    """For unrelated samples, with no genotypes yet."""
    n, names = len(trait), [str(level) for level in range(levels)] or None
    basis = extend_basis(intercept(n), np.reshape(covariates, (-1, n)))
    own = Trait(Variable("y", np.asarray(trait, float), names))
    return NullModel(
        Genotypes.from_array(np.eye(n, 1)), own, Plan(Description(n)), {"basis": basis}
    )


def regression_of(trait, levels=0, covariates=()):
    return null_of(trait, levels, covariates).fit(WHOLE)


def terms_of(calls):
    """(..., 2, samples) from (..., samples) minor allele counts or -1."""
    return np.where(calls[..., None, :] < 0, np.nan, calls[..., None, :] == np.c_[1:3])


def scan_of(calls, null, chromosomes="1", positions=None, model="codominant", tails=None):
    null = replace(null, genotypes=replace(Genotypes.from_array(calls.T), mapped=True))
    if tails is None:
        fit, (distinct, copies) = null.fit(WHOLE), np.unique(calls, axis=0, return_inverse=True)
        tails = np.array([fit.test(coded(terms_of(it), model)).neg_log10_p for it in distinct])[
            copies
        ]
    snps = pd.DataFrame({"snp": [f"s{row}" for row in range(len(calls))]}).assign(
        chromosome=chromosomes,
        position=1000 * np.arange(1, len(calls) + 1) if positions is None else positions,
        wild="A",
        mutant="G",
        neg_log10_p=tails,
        neg_log10_p_additive=np.nan,
    )
    return Scanned(snps, locations_of(null.genotypes.variants), null)


def signals_of(scanned, model="codominant", **limits):
    hits = scanned.snps["neg_log10_p"].to_numpy() >= GENOME_WIDE
    return find_signals(scanned, hits, GENOME_WIDE, model, Signals(**limits))
