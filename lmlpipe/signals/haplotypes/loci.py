"""Whether one haplotype explains the several signals of a locus, or their interaction."""

import math
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from itertools import combinations
from typing import Any

import numpy as np

from lmlpipe.association.models import ALLELES
from lmlpipe.model.fit import Fit
from lmlpipe.signals.coding import BEYOND_CHANCE, coded
from lmlpipe.signals.haplotypes.sets import Phased, Stretch, Tester
from lmlpipe.signals.interactions import PairTests, products
from lmlpipe.stats.arrays import Floats, Integers

# A term is needed at this level.
LEVEL = -math.log10(0.01)
# Haplotypes are formed of a locus's first leads only, and products of fewer.
MOST_LEADS, MOST_INTERACTING = 5, 3
TESTS = [
    f"{name}_neg_log10_p"
    for name in (
        *("haplotype", "haplotype_given_snps", "snps_given_haplotype"),
        *("interaction", "interaction_given_haplotype"),
    )
]


class Phase(StrEnum):
    SAME = "on the same haplotype"
    OPPOSITE = "on opposite haplotypes"
    UNLINKED = "inherited independently"


class Verdict(StrEnum):
    """A locus gets the first that applies."""

    BETTER = "one haplotype explains the signals better than the SNPs do"
    AS_WELL = "one haplotype explains the signals as well as the SNPs do"
    INTERACTION_REMAINS = "the SNPs interact in a way that no haplotype explains"
    INTERACTION_IS_PHASE = "a haplotype explains the SNPs' interaction, but not their signals"
    SEPARATE = "no single haplotype explains the signals"


def strongest_interaction(test: PairTests, rows: Integers, terms: Floats, given: Floats) -> float:
    """Of the first leads' pairs, each given the other leads, as a corrected -log10 p."""
    tails = []
    for pair in combinations(range(min(len(rows), MOST_INTERACTING)), 2):
        others = np.vstack([coded(np.delete(terms, pair, axis=0)), given])
        tails.append(test(rows[pair[0]], rows[pair[1]], False, others).whole.neg_log10_p)
    return float(np.maximum(np.fmax.reduce(tails) - math.log10(len(tails)), 0))


def compare(
    fit: Fit, terms: Floats, phased: Phased, interaction_given: Callable[[Floats], float]
) -> dict[str, Any]:
    """For the (leads, 2, samples) `terms`. `fit` is given any further leads."""
    main, first = coded(terms), terms[:MOST_INTERACTING]
    with_products = np.vstack([main, *(products(*pair) for pair in combinations(first, 2))])
    # A haplotype is coded as a SNP is, since the variant that it tags can have any mode.
    twice = phased.haplotypes.homozygous(len(phased.copies))
    haplotypes, with_snps = np.stack([phased.copies - 2 * twice, twice], axis=1), fit.given(main)
    best, adding = (_strongest(it, haplotypes) for it in (fit, with_snps))
    alone = fit.test(haplotypes[best], ALLELES).neg_log10_p
    beyond = max(with_snps.test(haplotypes[adding]).neg_log10_p - math.log10(len(haplotypes)), 0)
    with_best = fit.given(haplotypes[best])
    # The allele counts alone are the sharper test of a second signal; either can show one.
    left = [with_best.test(it).neg_log10_p for it in (coded(terms, "additive"), with_products)]
    rest = max(np.nan_to_num(left).max() - math.log10(len(left)), 0)
    interaction, remaining = map(interaction_given, (main[:0], haplotypes[adding]))
    applies = {
        Verdict.BETTER: rest < LEVEL and beyond >= LEVEL,
        Verdict.AS_WELL: rest < LEVEL,
        Verdict.INTERACTION_REMAINS: remaining >= LEVEL,
        Verdict.INTERACTION_IS_PHASE: interaction >= LEVEL and beyond >= LEVEL,
        Verdict.SEPARATE: True,
    }
    return {
        "verdict": next(verdict.value for verdict, holds in applies.items() if holds),
        "snps": phased.stretch.name,
        "haplotype": phased.names(best + 1)[best],
        **dict(zip(TESTS, (alone, beyond, rest, interaction, remaining), strict=True)),
    }


def phases(
    fit: Fit, terms: Floats, tester: Tester, leads: Stretch, modes: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """For each two leads, how the alleles that raise the trait, given the other leads, combine."""
    counts = coded(terms, "additive")
    joint = fit.score_test(counts, np.eye(len(counts)))
    z = np.nan_to_num(joint.effects / np.sqrt(joint.variances))
    mutant_raises = z[np.arange(len(z)), np.abs(z).argmax(axis=1)] > 0
    snps = leads.snps
    risk = np.where(mutant_raises, snps["mutant"], snps["wild"])
    linked = _correlations(fit, counts * np.where(mutant_raises, 1, -1)[:, None])
    tested = _correlations(fit, np.vstack([coded(*own) for own in zip(terms, modes, strict=True)]))
    for a, b in combinations(range(len(terms)), 2):
        found = tester.phased(leads[[a, b]]).haplotypes
        carried = found.alleles == mutant_raises[[a, b]]
        both, shares = found.frequencies @ carried.all(axis=1), found.frequencies @ carried
        expected = shares.prod()
        bound = shares.min() if both > expected else max(shares.sum() - 1, 0)
        phase = Phase.SAME if linked[a, b] > 0 else Phase.OPPOSITE
        yield {
            "snp_a": snps["snp"].iloc[a],
            "snp_b": snps["snp"].iloc[b],
            "risk_a": risk[a],
            "risk_b": risk[b],
            "phase": (phase if fit.n * linked[a, b] ** 2 > BEYOND_CHANCE else Phase.UNLINKED).value,
            "frequency": both,
            "expected_frequency": expected,
            "d_prime": (both - expected) / max(abs(bound - expected), 1e-12),
            "test_correlation": tested[a, b],
        }


def _strongest(fit: Fit, haplotypes: Floats) -> int:
    return int(np.nan_to_num([fit.score_test(own).neg_log10_p for own in haplotypes]).argmax())


def _correlations(fit: Fit, columns: Floats) -> Floats:
    """Of the columns' tests, and so given the covariates and ancestry."""
    adjusted = fit.outcomes[0].adjusted(np.nan_to_num(columns))
    adjusted /= np.maximum(np.linalg.norm(adjusted, axis=1, keepdims=True), 1e-12)
    return np.asarray(adjusted @ adjusted.T)
