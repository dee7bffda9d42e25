"""Tell from X the sex of those samples for whom none is recorded."""

import numpy as np

from lmlpipe.genotypes.haploid import sexes_by_ploidy
from lmlpipe.genotypes.packing import HET, HOM_ALLELE1, MISSING_CALL
from lmlpipe.genotypes.sex_linked import Sexes, frequencies, heterozygosity_ratio, probe_calls
from lmlpipe.genotypes.variants import Variants
from lmlpipe.stats.arrays import Flags, Integers

MOST_SNPS = 1000
COMMON = 0.05
# Of the heterozygous calls that a female is expected to have.
MALE_BELOW, FEMALE_ABOVE = 0.2, 0.35
FEWEST_EXPECTED = 4
# If those who are heterozygous are so far above expectation, LD makes other females look male.
MOST_IN_FEMALES = 1.3
LEAST_AGREEMENT = 0.9
INBRED_BELOW = 0.2


def fill_in_sexes(variants: Variants, sexes: Sexes, chosen: Integers) -> list[str]:
    """Add to `sexes` those that X shows among the `chosen` samples, and say how many."""
    unknown = ~(sexes.female | sexes.male)[chosen]
    on_x = variants.usable & variants.on_x
    if not (unknown.any() and on_x.any()):
        return []
    name, autosomal = "Z" if sexes.zw else "X", variants.usable & ~variants.on_x
    if unknown.all() and heterozygosity_ratio(variants, sexes, autosomal, chosen) < INBRED_BELOW:
        variants.on_x[:] = False
        return [
            f"The samples are inbred and of no known sex, so {name} is analysed as an autosome."
        ]
    female, male = _sexes_on_x(variants, sexes, on_x, chosen)
    diploid, haploid = (it[chosen] for it in sexes_by_ploidy(variants, sexes))
    if haploid.any():
        male |= haploid
        female = (female | diploid) & ~male
    wrong = female & sexes.male[chosen] | male & sexes.female[chosen]
    if wrong.sum() <= (1 - LEAST_AGREEMENT) * np.count_nonzero((female | male) & ~unknown):
        sexes.female[chosen[female & unknown]] = sexes.male[chosen[male & unknown]] = True
    left = np.count_nonzero(~(sexes.female | sexes.male)[chosen])
    notes = []
    if found := unknown.sum() - left:
        notes.append(f"{found:,} samples have no recorded sex, and take the one that {name} shows.")
    if left:
        notes.append(
            f"{left:,} samples have no recorded sex, and {name} does not show it, so they are left "
            f"out on {name}. phenotype.sex names a column of sexes."
        )
    return notes


def _sexes_on_x(
    variants: Variants, sexes: Sexes, on_x: Flags, chosen: Integers
) -> tuple[Flags, Flags]:
    """Those who are clearly female and male; nobody, if the SNPs cannot tell the two apart."""
    het, twos, expected, expected_twos = np.zeros((4, len(chosen)))
    for calls in probe_calls(variants, sexes, on_x, chosen, MOST_SNPS):
        called, is_het, is_two = calls != MISSING_CALL, calls == HET, calls == HOM_ALLELE1
        frequency = frequencies(calls)
        common = np.abs(frequency - 0.5) <= 0.5 - COMMON
        frequency, called = frequency[common], called[common]
        het, twos = het + is_het[common].sum(axis=0), twos + is_two[common].sum(axis=0)
        expected += 2 * frequency * (1 - frequency) @ called
        expected_twos += frequency**2 @ called
    told, ratio = expected >= FEWEST_EXPECTED, het / np.maximum(expected, 1)
    # Some files count a male's one allele as 1.
    counts_one = (
        (twos == 0) & (expected_twos >= FEWEST_EXPECTED) & any(it.counted for it in sexes.parts)
    )
    male = told & ((ratio < MALE_BELOW) | counts_one)
    if len(others := ratio[told & ~male]):
        lowest = others.mean() - 2 * others.std()
        if (others.mean() > MOST_IN_FEMALES and not counts_one.any()) or lowest < MALE_BELOW:
            return np.zeros_like(male), np.zeros_like(male)
    return told & ~male & (ratio > FEMALE_ABOVE), male
