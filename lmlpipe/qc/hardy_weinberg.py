"""Choose the samples in which Hardy-Weinberg proportions can be expected."""

import math
from dataclasses import dataclass

import numpy as np

from lmlpipe.errors import examples
from lmlpipe.genotypes.counting import count_genotypes
from lmlpipe.samples.analysis import Analysis
from lmlpipe.stats.arrays import Counts, Records, Words

USUAL_THRESHOLD = 1e-6
# A group is inbred if its median SNP lacks this share of the expected heterozygotes, and if that
# gives a chi-squared of this size, which would cost the study a good part of its SNPs.
INBREEDING = 0.1
TELLING_CHI_SQUARED = 8
FEWEST_INFORMATIVE_SNPS = 5
INFORMATIVE_FREQUENCY = 0.05


@dataclass(frozen=True)
class Strata:
    masks: list[Words]
    notes: list[str]
    warnings: list[str]


def choose_strata(analysis: Analysis, probes: Records, threshold: float) -> Strata:
    """The controls of each group, or all of it for a quantitative phenotype, unless it is inbred.

    `probes` are SNPs from all over the genome; inbreeding is judged on them.
    """
    genotypes, trait = analysis.genotypes, analysis.trait
    group = trait.group_codes
    eligible = np.ones(len(group), dtype=bool)
    if trait.levels:
        eligible = trait.phenotype.values == 0
    if (group[eligible] >= 0).any():
        # Samples of unknown group may be any mixture.
        eligible &= group >= 0
    groups, sizes = np.unique(group[eligible], return_counts=True)
    # Among n samples no outcome is less likely than 2 ** -n.
    can_fail = sizes > -math.log2(threshold or USUAL_THRESHOLD)
    notes, warnings = [], []
    if threshold and not can_fail.all():
        where = f" in {(~can_fail).sum():,} of the {len(groups):,} groups" * (len(groups) > 1)
        notes.append(f"The Hardy-Weinberg test has too few samples{where} for any SNP to fail it.")
    groups = groups[can_fail] if can_fail.any() else groups[[sizes.argmax()]]
    masks = [genotypes.mask(eligible & (group == one)) for one in groups]
    if threshold:
        counts = count_genotypes(genotypes.packed(probes), np.array(masks))
        inbred = [_is_inbred(counts[:, index]) for index in range(len(masks))]
        if any(inbred):
            names = [trait.group_names[one] for one in groups[inbred] if one >= 0]
            where = f"in {examples(names)}" if names else "in these samples"
            warnings.append(
                f"Most SNPs lack heterozygotes {where}, as in inbred lines or pooled populations, "
                "so the Hardy-Weinberg filter was not applied there."
            )
        masks = [mask for mask, left_out in zip(masks, inbred, strict=True) if not left_out]
    return Strata(masks, notes, warnings)


def _is_inbred(counts: Counts) -> bool:
    called = counts.sum(axis=1)
    frequency = (counts[:, 1] + 2 * counts[:, 2]) / np.maximum(2 * called, 1)
    informative = np.minimum(frequency, 1 - frequency) >= INFORMATIVE_FREQUENCY
    if informative.sum() < FEWEST_INFORMATIVE_SNPS:
        return False
    expected = (2 * called * frequency * (1 - frequency))[informative]
    shortfall = np.median(1 - counts[informative, 1] / expected)
    chi_squared = np.median(called[informative]) * shortfall**2
    return bool(shortfall >= INBREEDING and chi_squared >= TELLING_CHI_SQUARED)
