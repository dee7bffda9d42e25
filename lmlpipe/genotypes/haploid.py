"""Keep the haploid calls of males on X, and no others.

Ingest knows neither sexes nor chromosomes. It stores every haploid call as the homozygote, as PLINK
does on X, and marks it. Where a mark is out of place, the store is copied and corrected.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lmlpipe.errors import InputError
from lmlpipe.genotypes.packing import BED_HEADER_BYTES, HET, HOM_ALLELE1, MISSING_CALL, pack, unpack
from lmlpipe.genotypes.sex_linked import Sexes
from lmlpipe.genotypes.store import Part, haploid_marks, packed_blocks
from lmlpipe.genotypes.variants import Variants
from lmlpipe.stats.arrays import Integers

# Homozygotes that are expected this often among males and all but absent are absent by design.
LEAST_EXPECTED = 10
NEARLY_ALL = 0.9
MOST_RECORDS = 2000
FEWEST_ON_X = 25


def double_male_counts(variants: Variants, sexes: Sexes, scratch: Path) -> list[str]:
    """Dosages state no ploidy. Where males on X have only 0 and 1, 1 is the homozygote."""
    notes = []
    for at, part in enumerate(sexes.parts):
        males = sexes.positions(at, sexes.male)
        if not (part.counted and len(males)):
            continue
        doubled = 0
        own = variants.records[variants.usable & variants.on_x & (variants.parts == at)]
        counts = _count_codes(part, own, males)
        # The pseudo-autosomal ends of X, where males do have 2, are left as they are.
        with_two = np.flatnonzero(counts[:, HOM_ALLELE1])
        bounds = np.r_[-1, with_two, len(own)]
        widest = int(np.diff(bounds).argmax())
        stretch = slice(bounds[widest] + 1, bounds[widest + 1])
        if _expected_twos(counts[stretch]) < LEAST_EXPECTED:
            continue
        for records, packed in packed_blocks(Path(part.bed), part.samples, own[stretch]):
            calls = unpack(packed)
            doubled += len(records)
            calls[:, males] = np.where(calls[:, males] == HET, HOM_ALLELE1, calls[:, males])
            _overwrite(part, records, calls, scratch / f"{at}.bed")
        notes.append(
            f"In {Path(part.path).name}, males have only 0 or 1 at {doubled:,} SNPs of X, which is "
            "read as their one copy."
        )
    return notes


def refuse_haploid_dosages(variants: Variants, parts: Sequence[Part]) -> None:
    """A VCF's dosages that never pass 1 on the autosomes are those of haploid samples."""
    for at, part in enumerate(parts):
        if part.counted and part.format == "vcf":
            own = variants.records[variants.usable & ~variants.on_x & (variants.parts == at)]
            counts = _count_codes(part, own[:: 1 + len(own) // MOST_RECORDS], slice(part.samples))
            if _expected_twos(counts) > 5 * LEAST_EXPECTED and not counts[:, HOM_ALLELE1].any():
                raise _only_haploid(part.path)


def drop_stray_haploid_calls(
    variants: Variants, sexes: Sexes, stores: list[Path], scratch: Path
) -> list[str]:
    """Make missing the haploid calls off X and those of known females, and count them.

    A recorded female who is haploid all along X keeps her calls, which show the wrong sex.
    """
    lost = others = marked_records = 0
    in_females = 0
    for at, (part, store) in enumerate(zip(sexes.parts, stores, strict=True)):
        if not part.haploid:
            continue
        own = variants.usable & (variants.parts == at)
        usable, on_x = np.zeros((2, part.variants), dtype=bool)
        usable[variants.records[own]] = on_x[variants.records[own & variants.on_x]] = True
        female = np.zeros(part.samples, dtype=bool)
        female[sexes.positions(at, sexes.female)] = True
        if on_x.sum() >= FEWEST_ON_X and female.any():
            single = np.zeros(part.samples, dtype=np.int64)
            for records, marks in haploid_marks(store, part.samples):
                single += marks[on_x[records]].sum(axis=0)
            male_on_x = female & (2 * single > on_x.sum())
            in_females += int(single[male_on_x].sum())
            female &= ~male_on_x
        for records, marks in haploid_marks(store, part.samples):
            marks &= usable[records, None] & (female | ~on_x[records, None])
            records, marks = records[marks.any(axis=1)], marks[marks.any(axis=1)]
            for _, packed in packed_blocks(Path(part.bed), part.samples, records):
                calls = unpack(packed)[:, : part.samples]
                calls[marks] = MISSING_CALL
                _overwrite(part, records, calls, scratch / f"{at}.bed")
                others += int(np.count_nonzero(calls != MISSING_CALL))
            part.not_diploid += int(marks.sum())
            lost += int(marks.sum())
            in_females += int(marks[on_x[records]].sum())
            marked_records += len(records)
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


def _count_codes(part: Part, records: Integers, samples: Integers | slice) -> Integers:
    """(records, 4) how many of the samples have each two-bit code."""
    counts = [np.zeros((0, 4), dtype=np.int64)]
    for _, packed in packed_blocks(Path(part.bed), part.samples, records):
        calls = unpack(packed)[:, samples]
        counts.append(np.stack([(calls == code).sum(axis=1) for code in range(4)], axis=1))
    return np.concatenate(counts)


def _expected_twos(counts: Integers) -> float:
    """The homozygotes that these heterozygotes imply, if they are diploid."""
    het, called = counts[:, HET], counts.sum(axis=1) - counts[:, MISSING_CALL]
    return float(np.sum(het * (het - 1.0) / np.maximum(4 * called, 1)))


def _overwrite(part: Part, records: Integers, calls: NDArray[np.uint8], copy: Path) -> None:
    """Change these records in the part's own copy of its store."""
    if part.bed != str(copy):
        part.bed = str(shutil.copyfile(part.bed, copy))
    with copy.open("r+b") as bed:
        for record, row in zip(records.tolist(), pack(calls[:, : part.samples]), strict=True):
            bed.seek(BED_HEADER_BYTES + record * len(row))
            bed.write(row.data)
