"""Check the genotypes for sense, whatever read them, and name the likely misreading."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.stats.arrays import Integers

# Fewer expected heterozygotes than this prove nothing.
LEAST_EXPECTED = 50
# Of the heterozygotes that Hardy-Weinberg equilibrium predicts.
NEARLY_NONE, FAR_TOO_MANY = 0.05, 1.4
# Words of the reasons for a sample that only the genotypes have, and only the sheet.
UNMATCHED = ("not in the sample sheet", "has no genotypes")
# A word of a reason for leaving SNPs out, and what it means when it takes most of them.
LIKELY_CAUSES = {
    "hardy": "genotypes read in the wrong coding, a column for each allele read as two SNPs, "
    "inbred lines, or populations that need phenotype.groups",
    "call rate": "a genotype that was read as no call, haploid calls, uncertain dosages, or "
    "files of different samples that were merged",
    "not a genotype": "a coding other than the one taken; see genotypes.coding",
    "multi-allelic": "samples and SNPs the wrong way round (see genotypes.layout), or batches "
    "that were typed on different strands",
    "map": "a genotypes.map that spells the SNPs' names otherwise",
    "filter": "a FILTER column that marks something other than failure",
}


def check_scan(counts: Integers, reasons: Mapping[str, int], tested: int) -> list[str]:
    """Notes on results that look misread. A run with no SNP to test is refused.

    Args:
        counts: (k, 3) major homozygotes, heterozygotes and minor homozygotes of autosomal SNPs.
        reasons: how many SNPs were left out, by reason.
        tested: how many were tested.
    """
    notes = [*_heterozygote_notes(np.reshape(counts, (-1, 3))), *_loss_notes(reasons, tested)]
    if not tested:
        listed = "; ".join(f"{reason}: {count:,}" for reason, count in reasons.items())
        raise InputError(" ".join([f"No SNP is left to test ({listed}).", *notes]))
    return notes


def check_samples(reasons: Iterable[str], kept: int) -> list[str]:
    """Notes if most samples were lost, given the reason for each, in a way that looks misread."""
    counts = Counter(reasons)
    low = sum(count for reason, count in counts.items() if "call rate" in reason)
    unmatched = min(sum(n for why, n in counts.items() if words in why) for words in UNMATCHED)
    notes = []
    if low > kept:
        causes = LIKELY_CAUSES["call rate"]
        notes.append(f"{low:,} of {low + kept:,} samples have few calls. Check for {causes}.")
    if unmatched > kept:
        notes.append(
            "Most samples of both the genotypes and the sample sheet are not in the other. Check "
            "for IDs that are spelt otherwise, as when a spreadsheet has dropped leading zeros."
        )
    return notes


def expected_heterozygotes(counts: Integers) -> float:
    """In all of (k, 3) SNPs under Hardy-Weinberg equilibrium."""
    first, het, second = counts.T.astype(float)
    alleles = 2 * (first + het + second)
    return float(np.sum((2 * first + het) * (2 * second + het) / np.maximum(alleles - 1, 1)))


def _heterozygote_notes(counts: Integers) -> list[str]:
    seen, expected = int(counts[:, 1].sum()), expected_heterozygotes(counts)
    found = f"{seen:,} heterozygous calls where {expected:,.0f} are expected"
    if expected >= LEAST_EXPECTED and seen < NEARLY_NONE * expected:
        return [
            f"There are {found}. Unless the samples are inbred lines, the calls are haploid, a "
            "column for each allele was read as two SNPs (see genotypes.layout), or the code for "
            "a heterozygote was read as no call (see genotypes.coding)."
        ]
    if expected >= LEAST_EXPECTED and seen > FAR_TOO_MANY * expected:
        return [
            f"There are {found}. Unless the samples are hybrids, a homozygote, a haploid call or "
            "no call was read as a heterozygote (see genotypes.coding)."
        ]
    return []


def _loss_notes(reasons: Mapping[str, int], tested: int) -> list[str]:
    """SNPs that are rare, or that the user left out, say nothing of the reading."""
    lost = dict.fromkeys(LIKELY_CAUSES, 0)
    named = {}
    for reason, count in reasons.items():
        text = reason.casefold().replace("hwe", "hardy")
        if word := next((word for word in LIKELY_CAUSES if word in text), None):
            lost[word] += count
            named[word] = reason
    if (total := sum(lost.values())) <= tested:
        return []
    worst = max(lost, key=lost.__getitem__)
    return [
        f"{total:,} of {total + tested:,} SNPs were lost, most often as {named[worst]!r}. "
        f"Check for {LIKELY_CAUSES[worst]}."
    ]
