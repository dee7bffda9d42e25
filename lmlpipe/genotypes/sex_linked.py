"""Find from the calls themselves which SNPs males carry once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmlpipe.errors import examples
from lmlpipe.genotypes.file_rows import FileRows
from lmlpipe.genotypes.packing import HET, HOM_ALLELE1, HOM_ALLELE2, MISSING_CALL
from lmlpipe.genotypes.store import Part
from lmlpipe.genotypes.variants import Variants
from lmlpipe.stats.arrays import Flags, Floats, Integers

MOST_OF_A_SEX = 500
MOST_RECORDS = 300
MOST_CHROMOSOMES = 200
# The sexes must differ by this ratio, and by this many standard errors with samples as the units.
LEAST_RATIO, LEAST_Z = 5, 5
# The share of a male's haploid calls that an array calls heterozygous, generously.
ERROR_RATE = 0.02
LEAST_LOG_ODDS = 15


@dataclass(frozen=True)
class Sexes:
    """The known females and males; `columns` is each sample's position in each part, or -1."""

    parts: Sequence[Part]
    rows: list[FileRows]
    columns: Sequence[Integers]
    female: Flags
    male: Flags

    def positions(self, part: int, sex: Flags) -> Integers:
        return self.columns[part][sex & (self.columns[part] >= 0)]


def settle_sex_linkage(variants: Variants, sexes: Sexes, order: Integers) -> list[str]:
    """Correct `variants.on_x`, and say how. `order` lists the samples whatever the files' order."""
    females, males = (order[sex[order]][:MOST_OF_A_SEX] for sex in (sexes.female, sexes.male))
    notes = []
    if len(females) and len(males):
        notes += _find_sex_chromosomes(variants, sexes, females, males)
    if len(males):
        notes += _free_pseudo_autosomal_ends(variants, sexes, males)
    return notes


def _find_sex_chromosomes(
    variants: Variants, sexes: Sexes, females: Integers, males: Integers
) -> list[str]:
    autosomes = variants.by_chromosome(variants.usable & ~variants.on_x)
    largest = sorted(autosomes, key=lambda name: -len(autosomes[name]))[:MOST_CHROMOSOMES]
    like_x, like_y, like_z = [], [], []
    for name in largest:
        rows = autosomes[name][:: -(-len(autosomes[name]) // MOST_RECORDS)]
        calls = np.vstack(list(_calls(variants, sexes, rows, np.r_[females, males])))
        called, het = (calls != MISSING_CALL).sum(axis=0), (calls == HET).sum(axis=0)
        split = [len(females)]
        female_called, male_called = np.split(called / len(rows), split)
        female_het, male_het = (it[~np.isnan(it)] for it in np.split(_shares(het, called), split))
        if _is_far_below(male_het, female_het):
            like_x.append(name)
        elif _is_far_below(female_called, male_called) and male_het.mean() < ERROR_RATE:
            like_y.append(name)
        elif _is_far_below(female_het, male_het):
            like_z.append(name)
    # If one sex is homozygous on most chromosomes, it is inbred.
    like_x, like_z = ([] if 2 * len(it) > len(largest) + 1 else it for it in (like_x, like_z))
    for name in like_x:
        variants.on_x[autosomes[name]] = True
    for names, reason in (
        (like_y, "only males have calls"),
        (like_z, "females are never heterozygous"),
    ):
        for name in names:
            chosen = np.zeros(len(variants), dtype=bool)
            chosen[autosomes[name]] = True
            variants.exclude(chosen, f"on a sex chromosome: {reason}")
    findings = (
        (like_x, "Males are all but never heterozygous on chromosome {}, which is analysed as X"),
        (like_y, "Only males have calls on chromosome {}, which is left out as Y"),
        (like_z, "Females are all but never heterozygous on chromosome {}, which is left out as Z"),
    )
    advice = ". Check the recorded sexes, and genotypes.autosomes."
    return [words.format(examples(names)) + advice for names, words in findings if names]


def _free_pseudo_autosomal_ends(variants: Variants, sexes: Sexes, males: Integers) -> list[str]:
    """An end of X at which males are diploid is analysed as an autosome, in any assembly."""
    notes = []
    for name, rows in variants.by_chromosome(variants.usable & variants.on_x).items():
        odds = np.concatenate([_diploid_odds(it) for it in _calls(variants, sexes, rows, males)])
        ends = [np.r_[0, np.cumsum(own)] for own in (odds, odds[::-1])]
        first, last = (int(it.argmax()) if it.max() > LEAST_LOG_ODDS else 0 for it in ends)
        if not (first or last):
            continue
        if first + last >= len(odds):
            notes.append(
                f"Males are heterozygous all along chromosome {name}, which is analysed as X. "
                "Check the recorded sexes and, if it is an autosome, genotypes.autosomes."
            )
            continue
        variants.on_x[rows[:first]] = variants.on_x[rows[len(rows) - last :]] = False
        notes.append(
            f"Males are diploid at the first {first:,} and the last {last:,} SNPs of chromosome "
            f"{name}, which are analysed as pseudo-autosomal."
        )
    return notes


def _diploid_odds(calls: NDArray[np.uint8]) -> Floats:
    """(k,) log odds that these males' calls are diploid rather than haploid with errors."""
    first, het, second = ((calls == code).sum(axis=1) for code in (HOM_ALLELE1, HET, HOM_ALLELE2))
    frequency = (2 * first + het) / np.maximum(2 * (first + het + second), 1)
    share = np.maximum(2 * frequency * (1 - frequency), ERROR_RATE)
    odds = het * np.log(share / ERROR_RATE) + (first + second) * np.log(
        (1 - share) / (1 - ERROR_RATE)
    )
    # Some writers give a male's one allele as 0/., which is no call.
    odds[first + het + second == 0] = -1
    # One SNP must not decide for its neighbours, and a duplicated one is heterozygous in everyone.
    return np.clip(odds, -2 * LEAST_LOG_ODDS, 2 * LEAST_LOG_ODDS) * (het <= 3 * (first + second))


def _shares(counts: Integers, totals: Integers) -> Floats:
    return counts / np.where(totals > 0, totals, np.nan)


def _is_far_below(low: Floats, high: Floats) -> bool:
    if not (len(low) and len(high)):
        return False
    error = np.r_[low, high].std() * np.sqrt(1 / len(low) + 1 / len(high))
    return bool(
        LEAST_RATIO * low.mean() < high.mean() and high.mean() - low.mean() > LEAST_Z * error
    )


def _calls(
    variants: Variants, sexes: Sexes, rows: Integers, samples: Integers
) -> Iterator[NDArray[np.uint8]]:
    """Blocks of the (rows, samples) two-bit codes."""
    parts = variants.parts[rows]
    for run in np.split(rows, np.flatnonzero(np.diff(parts)) + 1):
        at = variants.parts[run[0]]
        columns = sexes.columns[at][samples]
        shifts = (2 * (columns % 4)).astype(np.uint8)
        for _, packed in sexes.rows[at].blocks(variants.records[run]):
            yield np.where(
                columns < 0, np.uint8(MISSING_CALL), packed[:, columns // 4] >> shifts & 3
            )
