"""Find from the calls themselves which SNPs males carry once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lmlpipe.errors import examples
from lmlpipe.genotypes.file_rows import Correction, FileRows
from lmlpipe.genotypes.packing import HET, HOM_ALLELE1, HOM_ALLELE2, MISSING_CALL, code_counts
from lmlpipe.genotypes.sense import expected_heterozygotes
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
LEAST_EXPECTED, LEAST_CALLED = 20, 0.8
# A chromosome that lacks more of the usual heterozygotes is not diploid in everyone.
MOST_DEFICIT = 0.3
WELL_IMPUTED = 0.9
CALLED = [HOM_ALLELE1, HET, HOM_ALLELE2]


@dataclass
class Sexes:
    """The known females and males, as in `Genotypes`.

    `columns` is each sample's position in each part, or -1.
    """

    parts: Sequence[Part]
    rows: list[FileRows]
    columns: Sequence[Integers]
    female: Flags
    male: Flags
    zw: bool = False

    def positions(self, part: int, sex: Flags) -> Integers:
        return self.columns[part][sex & (self.columns[part] >= 0)]

    def take_z_for_x(self) -> None:
        self.female, self.male, self.zw = self.male, self.female, True

    def correct(
        self, part: int, codes: tuple[int, ...], records: Integers, samples: Integers | Flags
    ) -> None:
        """Give a part's rows a `Correction` at these of its own samples."""
        if len(records):
            file = self.rows[part]
            chosen = np.zeros(file.samples, dtype=bool)
            chosen[samples] = True
            corrections = (*file.corrections, Correction(codes, np.sort(records), chosen))
            self.rows[part] = replace(file, corrections=corrections)


def probe_calls(
    variants: Variants, sexes: Sexes, chosen: Flags, samples: Integers, most: int = MOST_RECORDS
) -> Iterator[NDArray[np.uint8]]:
    """Blocks of two-bit codes at some of the better imputed of the `chosen` records."""
    rows, quality = np.flatnonzero(chosen), variants.quality[chosen]
    if len(rows):
        rows = rows[quality >= min(WELL_IMPUTED, float(np.median(quality)))]
        yield from _calls(variants, sexes, rows[:: -(-len(rows) // most)], samples)


def heterozygosity_ratio(
    variants: Variants, sexes: Sexes, chosen: Flags, samples: Integers
) -> float:
    """Heterozygous calls over those expected, or NaN if few are expected or many calls fail."""
    samples = samples[:MOST_OF_A_SEX]
    blocks = map(code_counts, probe_calls(variants, sexes, chosen, samples))
    counts = np.concatenate([np.zeros((0, 4), np.int64), *blocks])[:, CALLED]
    expected, most = expected_heterozygotes(counts), len(counts) * len(samples)
    is_told = expected >= LEAST_EXPECTED and counts.sum() > LEAST_CALLED * most
    return counts[:, 1].sum() / expected if is_told else np.nan


def frequencies(calls: NDArray[np.uint8]) -> Floats:
    """(k,) of allele1, as if everyone were diploid."""
    first, het, second = code_counts(calls).T[CALLED]
    return np.asarray((2 * first + het) / np.maximum(2 * (first + het + second), 1))


def codes_are_autosomes(variants: Variants, sexes: Sexes, order: Integers) -> bool:
    """Whether the numbers that PLINK keeps for X, Y and MT are diploid in everyone."""
    if not variants.coded:
        return False
    usual = heterozygosity_ratio(variants, sexes, variants.usable & ~variants.on_x, order)

    def is_diploid(name: str, samples: Integers) -> bool:
        ratio = heterozygosity_ratio(variants, sexes, variants.on(name), samples)
        return ratio > np.fmin(usual, 1) - MOST_DEFICIT

    if single := [name for name in ("Y", "MT") if name in variants.coded]:
        return any(is_diploid(name, order) for name in single)
    # Inbred males show nothing by being homozygous.
    return not usual < 2 * MOST_DEFICIT and all(
        is_diploid("X", order[sex[order]]) for sex in (sexes.female, sexes.male)
    )


def settle_sex_linkage(variants: Variants, sexes: Sexes, order: Integers) -> list[str]:
    """Correct `variants.on_x`, and say how. `order` lists the samples whatever the files' order."""
    females, males = (order[sex[order]][:MOST_OF_A_SEX] for sex in (sexes.female, sexes.male))
    notes = []
    if len(females) and len(males):
        notes += _find_sex_chromosomes(variants, sexes, females, males)
    if len(males := order[sexes.male[order]][:MOST_OF_A_SEX]):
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
    if like_z and not (like_x or variants.on_x.any()):
        sexes.take_z_for_x()
        like_x, like_z = like_z, []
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
    one, kind = ("Females", "Z") if sexes.zw else ("Males", "X")
    findings = (
        (
            like_x,
            f"{one} are all but never heterozygous on chromosome {{}}, which is analysed as {kind}",
        ),
        (like_y, "Only males have calls on chromosome {}, which is left out as Y"),
        (like_z, "Females are all but never heterozygous on chromosome {}, which is left out as Z"),
    )
    advice = ". Check the recorded sexes, and genotypes.autosomes."
    return [words.format(examples(names)) + advice for names, words in findings if names]


def _free_pseudo_autosomal_ends(variants: Variants, sexes: Sexes, males: Integers) -> list[str]:
    """An end of X at which males are diploid is analysed as an autosome, in any assembly."""
    notes, single = [], "Females" if sexes.zw else "Males"
    for name, rows in variants.by_chromosome(variants.usable & variants.on_x).items():
        odds = np.concatenate([_diploid_odds(it) for it in _calls(variants, sexes, rows, males)])
        ends = [np.r_[0, np.cumsum(own)] for own in (odds, odds[::-1])]
        first, last = (int(it.argmax()) if it.max() > LEAST_LOG_ODDS else 0 for it in ends)
        if not (first or last):
            continue
        if first + last >= len(odds):
            notes.append(
                f"{single} are heterozygous all along the sex chromosome {name}. "
                "Check the recorded sexes and, if it is an autosome, genotypes.autosomes."
            )
            continue
        variants.on_x[rows[:first]] = variants.on_x[rows[len(rows) - last :]] = False
        notes.append(
            f"{single} are diploid at the first {first:,} and the last {last:,} SNPs of chromosome "
            f"{name}, which are analysed as pseudo-autosomal."
        )
    return notes


def _diploid_odds(calls: NDArray[np.uint8]) -> Floats:
    """(k,) log odds that these males' calls are diploid rather than haploid with errors."""
    (first, het, second), frequency = code_counts(calls).T[CALLED], frequencies(calls)
    share = np.maximum(2 * frequency * (1 - frequency), ERROR_RATE)
    odds = het * np.log(share / ERROR_RATE)
    odds += (first + second) * np.log((1 - share) / (1 - ERROR_RATE))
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
        file, columns = sexes.rows[at := variants.parts[run[0]]], sexes.columns[at][samples]
        yield from (file.calls(own, columns) for own in file.blocks(variants.records[run]))
