"""Keep the haploid calls of males on X, and no others.

Ingest knows neither sexes nor chromosomes. It stores every haploid call as the homozygote, as PLINK
does on X, and marks it. Where a mark is out of place, the file's rows get a correction.
"""

from pathlib import Path

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.genotypes.packing import DOUBLED, HET, HOM_ALLELE1, MISSING_CALL
from lmlpipe.genotypes.sex_linked import Sexes
from lmlpipe.genotypes.variants import Variants
from lmlpipe.stats.arrays import Flags, Integers

# Homozygotes that are expected this often among males and all but absent are absent by design.
LEAST_EXPECTED = 10
NEARLY_ALL = 0.9
MOST_RECORDS = 2000
FEWEST_ON_X = 25


def double_male_counts(variants: Variants, sexes: Sexes) -> list[str]:
    """Dosages state no ploidy. Where males on X have only 0 and 1, 1 is the homozygote."""
    notes = []
    for at, part in enumerate(sexes.parts):
        males = sexes.positions(at, sexes.male)
        if not (part.counted and len(males)):
            continue
        own = variants.records_of(at, on_x=True)
        counts = sexes.rows[at].counts(own, males)
        # The pseudo-autosomal ends of X, where males do have 2, are left as they are.
        with_two = np.flatnonzero(counts[:, HOM_ALLELE1])
        bounds = np.r_[-1, with_two, len(own)]
        widest = int(np.diff(bounds).argmax())
        stretch = slice(bounds[widest] + 1, bounds[widest + 1])
        if _expected_twos(counts[stretch]) < LEAST_EXPECTED:
            continue
        doubled = len(own[stretch])
        sexes.correct(at, DOUBLED, own[stretch], males)
        notes.append(
            f"In {Path(part.path).name}, males have only 0 or 1 at {doubled:,} SNPs of X, which is "
            "read as their one copy."
        )
    return notes


def refuse_haploid_dosages(variants: Variants, sexes: Sexes) -> None:
    """A VCF's dosages that never pass 1 on the autosomes are those of haploid samples."""
    for at, part in enumerate(sexes.parts):
        if part.counted and part.format == "vcf":
            own = variants.records_of(at, on_x=False)
            probes = own[:: 1 + len(own) // MOST_RECORDS]
            counts = sexes.rows[at].counts(probes, np.arange(part.samples))
            if _expected_twos(counts) > 5 * LEAST_EXPECTED and not counts[:, HOM_ALLELE1].any():
                raise _only_haploid(part.path)


def sexes_by_ploidy(variants: Variants, sexes: Sexes) -> tuple[Flags, Flags]:
    """Where most of a file's X has haploid calls: who has only diploid ones, and who has those."""
    single, called = np.zeros((2, len(sexes.male)), np.int64)
    for at, (part, file) in enumerate(zip(sexes.parts, sexes.rows, strict=True)):
        own = variants.records_of(at, on_x=True)
        own, marked = np.sort(own)[:: 1 + len(own) // MOST_RECORDS], 0
        counts = np.zeros((2, part.samples + 1), np.int64)
        for records in file.blocks(own) if part.haploid else ():
            marks = file.haploid_marks(records)
            calls = file.calls(records[marks.any(axis=1)], np.arange(part.samples))
            counts[:, :-1] += marks.sum(axis=0), (calls != MISSING_CALL).sum(axis=0)
            marked += len(calls)
        if 2 * marked > len(own):
            single, called = counts[:, sexes.columns[at]] + (single, called)
    return (single == 0) & (called > 0), 2 * single > called


def drop_stray_haploid_calls(variants: Variants, sexes: Sexes) -> list[str]:
    """Make missing the haploid calls off X and those of known females, and count them.

    A recorded female who is haploid all along X keeps her calls, which show the wrong sex.
    """
    lost = others = marked_records = in_females = 0
    for at, (part, file) in enumerate(zip(sexes.parts, list(sexes.rows), strict=True)):
        if not part.haploid:
            continue
        autosomal, on_x = (np.sort(variants.records_of(at, it)) for it in (False, True))
        female = np.zeros(part.samples, dtype=bool)
        female[sexes.positions(at, sexes.female)] = True
        if len(on_x) >= FEWEST_ON_X and female.any():
            single = np.zeros(part.samples, dtype=np.int64)
            for records in file.blocks(on_x):
                single += file.haploid_marks(records).sum(axis=0)
            male_on_x = female & (2 * single > len(on_x))
            in_females += int(single[male_on_x].sum())
            female &= ~male_on_x
        for chosen, samples in ((autosomal, np.ones_like(female)), (on_x, female)):
            stray = [np.zeros(0, dtype=np.int64)]
            for records in file.blocks(chosen):
                marks = file.haploid_marks(records) & samples
                if count := int(marks.sum()):
                    stray.append(records[marks.any(axis=1)])
                    calls = file.calls(stray[-1], np.arange(part.samples))
                    others += int(np.count_nonzero(calls != MISSING_CALL)) - count
                    part.not_diploid += count
                    lost += count
                    in_females += count * (chosen is on_x)
                    marked_records += len(stray[-1])
            sexes.correct(at, (), np.concatenate(stray), samples)
    if lost > NEARLY_ALL * (lost + others) and marked_records > NEARLY_ALL * variants.usable.sum():
        raise _only_haploid(next(part.path for part in sexes.parts if part.haploid))
    note = f"{in_females:,} calls of recorded females on X are haploid. Check their sex."
    return [note] if in_females else []


def _only_haploid(path: str) -> InputError:
    return InputError(
        f"{path} holds only haploid calls, or nearly so. The models need diploid genotypes; "
        "haploid calls are used only for males on X. If the samples are inbred lines, write each "
        "call as a homozygote."
    )


def _expected_twos(counts: Integers) -> float:
    """The homozygotes that these heterozygotes imply, if they are diploid."""
    het, called = counts[:, HET], counts.sum(axis=1) - counts[:, MISSING_CALL]
    return float(np.sum(het * (het - 1.0) / np.maximum(4 * called, 1)))
