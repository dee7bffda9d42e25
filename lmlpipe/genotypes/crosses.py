"""The X of a cross, whose letters mean what R/qtl takes them to mean."""

import numpy as np

from lmlpipe.genotypes.packing import DOUBLED, HET, HOM_ALLELE1, HOM_ALLELE2, MISSING_CALL
from lmlpipe.genotypes.sex_linked import Sexes
from lmlpipe.genotypes.variants import Variants
from lmlpipe.stats.arrays import Flags

# For each two-bit code, the one that it stands for. Here B is allele1, and A allele2.
H_IS_B = DOUBLED
H_IS_A = (HOM_ALLELE1, MISSING_CALL, HOM_ALLELE2, HOM_ALLELE2)
A_IS_B = (HOM_ALLELE1, MISSING_CALL, HET, HOM_ALLELE1)
B_IS_A = (HOM_ALLELE2, MISSING_CALL, HET, HOM_ALLELE2)


def settle_crosses(variants: Variants, sexes: Sexes, reversed_cross: Flags) -> list[str]:
    """A male's second genotype may be written H, and a reversed cross's homozygous female A."""
    notes = []
    for at, part in enumerate(sexes.parts):
        if not (part.cross and len(own := variants.records_of(at, on_x=True))):
            continue
        everyone, turned = np.ones_like(sexes.male), sexes.female & reversed_cross
        of_all, of_females, of_males, of_turned = (
            sexes.rows[at].counts(own, sexes.positions(at, samples)).sum(axis=0)
            for samples in (everyone, sexes.female, sexes.male, turned)
        )
        if not (sexes.female.any() or sexes.male.any()):
            if of_all[HET] and not of_all[[HOM_ALLELE1, HOM_ALLELE2]].all():
                sexes.female[:] = True
                notes.append("No sex is recorded, so the cross is taken to be of one sex.")
            continue
        # Females who are never heterozygous are a sign of swapped sexes, which must stay visible.
        if sexes.female.any() and not of_females[HET]:
            continue
        # Which founder is R/qtl's A shows in the forward females, or in males written A and H.
        of_forward = of_females - of_turned
        if of_males[HET] > of_males[[HOM_ALLELE1, HOM_ALLELE2]].min():
            codes = H_IS_B if of_males[HOM_ALLELE1] <= of_males[HOM_ALLELE2] else H_IS_A
            sexes.correct(at, codes, own, sexes.positions(at, sexes.male))
            notes.append("On X, a male's H is read as his one copy of the other founder's allele.")
            of_forward += of_males
        forward, back = (it[HOM_ALLELE2] - it[HOM_ALLELE1] for it in (of_forward, of_turned))
        if np.sign(forward) * np.sign(back) > 0:
            sexes.correct(at, A_IS_B if back > 0 else B_IS_A, own, sexes.positions(at, turned))
            notes.append("On X, the A of a female whose pgm is 1 is read as B.")
    return list(dict.fromkeys(notes))
