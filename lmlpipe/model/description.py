"""What a trait's tests are adjusted for, and why. The report reads this, so it stays light."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any


class Adjustment(StrEnum):
    NONE = "none"
    PCS = "pcs"
    MIXED = "mixed"


class Reason(StrEnum):
    REQUESTED = "requested"
    UNCHECKED = "unchecked"
    NO_STRUCTURE = "no structure"
    TRAIT_IS_ANCESTRY = "trait is ancestry"
    ANCESTRY = "ancestry"
    RELATIVES = "relatives"
    INBRED = "inbred"
    POLYGENIC = "polygenic"


# Strata on which the likelihood is conditional.
SETS = "small sets"
REASONS = {
    Reason.REQUESTED: "structure.adjust asks for that",
    Reason.UNCHECKED: "there are too few SNPs or samples, and ancestry could not be checked",
    Reason.NO_STRUCTURE: "the samples show no differences in ancestry and hardly any relatives",
    Reason.TRAIT_IS_ANCESTRY: "the trait is itself ancestry: the SNPs found differ between "
    "ancestries, and need have no effect on anything",
    Reason.ANCESTRY: "the samples differ in ancestry",
    Reason.RELATIVES: "the samples include relatives",
    Reason.INBRED: "the samples are inbred",
    Reason.POLYGENIC: "the other chromosomes predict a part of the trait, and allowing for that "
    "gains power",
}


@dataclass
class Heritability:
    """Of one outcome, given the covariates. `markers` is 0 if it comes from the pedigree."""

    outcome: str
    heritability: float
    se: float
    neg_log10_p: float
    markers: int


@dataclass
class Description:
    """Attributes:
    calibrated: false where the textbook tests are wanted.
    left_out: whether the terms from the markers lack the tested chromosome.
    counts_only: as in `Genotypes`.
    strata: how many have a baseline hazard or thresholds of their own, on the autosomes.
    sexes_apart: whether the sexes have theirs on X.
    stratum_bias, effect_bias: as in `Fit`.
    exact_variances: whether the mixed model has those, or variance ratios.
    """

    samples: int
    calibrated: bool = True
    reason: Reason = Reason.UNCHECKED
    adjustment: Adjustment = Adjustment.NONE
    components: int = 0
    heterozygosity: bool = False
    groups_adjusted: bool = False
    unequal_variances: bool = False
    strata: int = 1
    strata_are: str = "groups"
    sexes_apart: bool = False
    family_environment: bool = False
    standardised: bool = False
    ranked: bool = False
    ranked_residuals: bool = False
    left_out: bool = False
    counts_only: bool = False
    exact_variances: bool = False
    stratum_bias: float = 1.0
    effect_bias: float = 1.0
    heritabilities: list[Heritability] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def rescaled(self) -> bool:
        """Whether the tests are of something else than the trait in its own units."""
        return self.ranked or self.standardised

    def summary(self) -> dict[str, Any]:
        only = self.heritabilities[0].heritability if len(self.heritabilities) == 1 else None
        return asdict(self) | {
            "heritability": only,
            "rescaled": self.rescaled,
            "sentence": self.sentence,
        }

    @property
    def sentence(self) -> str:
        means = []
        if self.components:
            means.append(f"{self.components} principal component{'s' * (self.components > 1)}")
        if self.adjustment is Adjustment.MIXED:
            pedigree = not all(each.markers for each in self.heritabilities)
            means.append("a mixed model" + " of the pedigree" * pedigree)
        what = f"use {' and '.join(means)}" if means else "are not adjusted for ancestry or kinship"
        if self.left_out and means:
            single = len(means) == 1 and self.components < 2
            what += f" that leave{'s' * single} out the tested chromosome"
        exact = self.strata_are == SETS
        remarks = {
            "They are adjusted for the groups.": self.groups_adjusted,
            f"The strata are small, so log ratios are divided by {self.effect_bias:.2f} to "
            "approach those of a conditional regression.": self.stratum_bias > 1 and not exact,
            "They are adjusted for genome-wide heterozygosity.": self.heterozygosity,
            "Close relatives are more alike than kinship explains, so the mixed model gives each "
            "family an effect of its own.": self.family_environment,
            "The trait's variance differs by ancestry or group, and samples are weighted for "
            "that.": self.unequal_variances,
            f"They are stratified by {self.strata} {self.strata_are}.": self.strata > 1,
            "The trait's variance differs widely by ancestry, group or sex, so it is standardised "
            "for each.": self.standardised,
            "P-values are those of the trait's normal scores.": self.ranked,
            "Effects are in its own units.": self.rescaled,
            "The covariates were taken out before ranking, and again after.": self.ranked_residuals,
        }
        said = [remark for remark, holds in remarks.items() if holds]
        return " ".join([f"The tests {what}, because {REASONS[self.reason]}.", *said])
