"""How a table writes its genotypes: one small class for each way, and the choice among them."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.formats.tables.cells import Kind, Reading, Tokens, Vocabulary

# The labels of a SNP given as numbers: 0 is AA and 2 is BB.
OTHER_ALLELE, COUNTED_ALLELE = "A", "B"
# A genotype that is expected this often and all but absent is absent by design.
LEAST_EXPECTED = 10
# A cell that is rarer than this says nothing of the coding.
STRAY = 0.005
WHOLE = (-1, 0, 1, 2)


class Census:
    """How often each reading occurs at the study's samples and SNPs."""

    def __init__(self, vocabulary: Vocabulary, blocks: Iterable[Tokens]) -> None:
        readings = vocabulary.readings
        nearest = [round(it.value) if it.kind == Kind.NUMBER else 9 for it in readings]
        wholes = np.clip(nearest, -2, 3).astype(np.int8)
        of_two_bases = np.array([len(set(it.alleles) & set("ACGTB")) == 2 for it in readings])
        totals, beside_bases = np.zeros((2, len(readings)), dtype=np.int64)
        by_snp = [np.empty((0, len(WHOLE)), dtype=np.int64)]
        for block in blocks:
            totals += np.bincount(block.ravel(), minlength=len(readings))
            beside_bases[block[of_two_bases[block].any(axis=1)]] = 1
            values = wholes[block]
            by_snp.append(np.stack([(values == value).sum(axis=1) for value in WHOLE], axis=1))
        self.counts = Counter({readings[at]: int(totals[at]) for at in totals.nonzero()[0]})
        self.cells = dict(zip(readings, vocabulary.cells, strict=True))
        # Dashes in a SNP that has two bases can only be no call.
        self.failed_dashes = frozenset(
            readings[at] for at in beside_bases.nonzero()[0] if readings[at].alleles == ("-", "-")
        )
        self._by_snp = np.concatenate(by_snp)
        self.numbers = self.between(-1, 4)
        self.is_numeric = self.between(-1, -0.01) + self.between(0.01, 4) >= self.count(
            lambda it: bool(set(it.alleles) - set("-.?N"))
        )

    def count(self, chosen: Callable[[Reading], bool]) -> int:
        return sum(count for reading, count in self.counts.items() if chosen(reading))

    def between(self, low: float, high: float) -> int:
        return self.count(lambda it: it.kind == Kind.NUMBER and low <= it.value <= high)

    def of(self, *pairs: str) -> int:
        """How many cells hold one of these pairs of alleles."""
        return self.count(lambda it: "".join(it.alleles) in pairs)

    def has(self, value: int) -> bool:
        return self.between(value, value) > STRAY * self.numbers

    def lacks(self, homozygote: int) -> bool:
        """Whether 0 or 2 is far too rare for the numbers to be counts of an allele."""
        counts = self._by_snp[:, 1:]
        alleles = 2 * counts[:, homozygote] + counts[:, 1]
        expected = np.sum(alleles * (alleles - 1.0) / np.maximum(4 * counts.sum(axis=1) - 2, 1))
        return bool(expected >= LEAST_EXPECTED and counts[:, homozygote].sum() < expected / 10)

    @property
    def ends_at_one(self) -> bool:
        return self.is_numeric and (not self.between(1.01, 2) or self.lacks(2))

    @property
    def shows_halves(self) -> bool:
        fractions = self.between(-0.89, -0.11) + self.between(0.11, 0.89)
        return self.ends_at_one and 2 * self.between(0.45, 0.55) > fractions

    @property
    def shows_centred(self) -> bool:
        """Whether -1 must be a homozygote, and 0 is no commoner than heterozygotes are."""
        low, het, high = self._by_snp[:, :3].T
        called = low + het + high
        expected = (2 * low + het) * (2 * high + het) / np.maximum(2 * called - 1, 1)
        # At each SNP, a Hardy-Weinberg z of too many heterozygotes; its square averages a half.
        excess = np.clip((het / np.maximum(expected, 1) - 1) * np.sqrt(called), 0, 3)
        fits = np.sum(excess**2) <= 0.75 * len(excess) + 2 * len(excess) ** 0.5
        needed = self.lacks(2) or self.between(-1, -1) > 0.3 * self.numbers
        return bool(self.ends_at_one and self.between(-1, -1) and needed and fits)


class Coding:
    """Turns each reading into alleles, no call or an unreadable one."""

    name: str
    meaning: str
    null_alleles = frozenset("0N.?-")
    # What stands for REF and ALT, where the cells do not hold the alleles themselves.
    labels: tuple[str, str] | None = None

    def fits(self, census: Census) -> bool:
        raise NotImplementedError

    def translate(self, reading: Reading) -> Reading:
        raise NotImplementedError

    def dosage(self, reading: Reading) -> float:
        """The copies of the counted allele, if the reading is a number of them."""
        return np.nan


class Alleles(Coding):
    name, meaning = "alleles", "AG, A/G, IUPAC letters or 1/2"

    def fits(self, census: Census) -> bool:
        return not (census.is_numeric or AlleleIndices().fits(census) or Parents().fits(census))

    def translate(self, reading: Reading) -> Reading:
        if reading.kind == Kind.NUMBER and reading.value == 0:
            # A spreadsheet turns 00 into 0, and TASSEL writes it for a heterozygous indel.
            return Reading(Kind.LETTER, ("0", "0"))
        if reading.kind == Kind.NUMBER:
            is_code = reading.value <= -1 or reading.value >= 9
            return Reading(Kind.MISSING if is_code else Kind.UNREADABLE)
        return reading


class PlinkAlleles(Alleles):
    null_alleles = frozenset("0N.")


class AlleleIndices(Alleles):
    name, meaning = "indices", "0/0, 0/1 and 1/1, as in a VCF"
    null_alleles = frozenset("N.?-")
    labels = ("0", "1")

    def fits(self, census: Census) -> bool:
        # 1/2 is a VCF's multi-allelic site and 0/1 is PLINK's half call, and both are rare.
        others = census.count(lambda it: bool(set(it.alleles) - set("01N.?-")))
        return census.of("01") > others or (census.of("00") > 0 < census.of("11") and not others)

    def translate(self, reading: Reading) -> Reading:
        if reading.kind == Kind.NUMBER and reading.value in (0, 1):
            return Reading(Kind.LETTER, (f"{reading.value:.0f}",) * 2)
        return super().translate(reading)


class Parents(Alleles):
    name, meaning = "ahb", "A and B for the homozygotes, H for the heterozygote"
    labels = ("A", "B")

    def fits(self, census: Census) -> bool:
        letters = census.count(lambda it: bool(set(it.alleles) - self.null_alleles))
        return census.of("HH") > 0 and census.of("AA", "HH", "BB") > 0.8 * letters

    def translate(self, reading: Reading) -> Reading:
        if reading.kind != Kind.LETTER or reading.alleles[0] == "-":
            return super().translate(reading)
        alleles = {"A": "AA", "H": "AB", "B": "BB"}.get(reading.alleles[0])
        if reading.alleles in (("C", "C"), ("D", "D")):
            return Reading(Kind.MISSING)
        is_plain = alleles and len(set(reading.alleles)) == 1
        return Reading(Kind.PAIR, tuple(alleles or "")) if is_plain else Reading(Kind.UNREADABLE)


class Counts(Coding):
    """Copies of an allele are `scale` times the number, plus `shift`."""

    name, meaning = "counts", "0, 1 and 2 copies, or dosages"
    labels = (OTHER_ALLELE, COUNTED_ALLELE)
    scale, shift = 1, 0

    def fits(self, census: Census) -> bool:
        from_one = census.has(3) and not census.has(0)
        other = census.shows_halves or census.shows_centred or from_one or _is_polyploid(census)
        return census.is_numeric and not other and not AlleleIndices().fits(census)

    def translate(self, reading: Reading) -> Reading:
        if reading.kind != Kind.NUMBER:
            is_call = reading.kind == Kind.UNREADABLE or set(reading.alleles) - set("N.?-")
            return Reading(Kind.UNREADABLE if is_call else Kind.MISSING)
        if np.isnan(dosage := self.dosage(reading)):
            return Reading(Kind.MISSING if float(reading.value).is_integer() else Kind.UNREADABLE)
        copies = round(dosage)
        return Reading(Kind.PAIR, (OTHER_ALLELE,) * (2 - copies) + (COUNTED_ALLELE,) * copies)

    def dosage(self, reading: Reading) -> float:
        dosage = self.scale * reading.value + self.shift
        return dosage if reading.kind == Kind.NUMBER and 0 <= dosage <= 2 else np.nan


class Halves(Counts):
    name, meaning = "halves", "0 and 1 for the homozygotes, 0.5 for the heterozygote"
    scale = 2

    def fits(self, census: Census) -> bool:
        only_two = census.is_numeric and census.lacks(2) and not census.shows_centred
        return census.shows_halves or only_two


class Centred(Counts):
    name, meaning = "centred", "-1 and 1 for the homozygotes, 0 for the heterozygote"
    shift = 1

    def fits(self, census: Census) -> bool:
        return census.ends_at_one and census.between(-1, -1) > 0 and not census.shows_halves


class FromOne(Counts):
    name, meaning = "from_one", "1 and 3 for the homozygotes, 2 for the heterozygote"
    shift = -1

    def fits(self, census: Census) -> bool:
        has_three = census.has(3) and 5 * census.between(3, 3) > census.between(0, 0)
        return census.is_numeric and not _is_polyploid(census) and (has_three or census.lacks(0))


CODINGS = (Alleles(), AlleleIndices(), Parents(), Counts(), Halves(), Centred(), FromOne())


def choose_coding(path: Path, census: Census, name: str) -> Coding:
    """The coding of that name or, for "auto", the only one that fits."""
    if name != "auto":
        return next(coding for coding in CODINGS if coding.name == name)
    fitting = [coding for coding in CODINGS if coding.fits(census)]
    if len(fitting) == 1 and not _is_polyploid(census):
        return fitting[0]
    cells = examples((census.cells[it] for it, _ in census.counts.most_common()), 6)
    if _is_polyploid(census):
        raise InputError(
            f"{path} holds {cells}, which look like a polyploid's counts or a four-way cross. Only "
            "diploid genotypes of two alleles are read. If 3 and 4 mean no call, set "
            "genotypes.coding to counts."
        )
    choices = "; ".join(f"{coding.name} ({coding.meaning})" for coding in fitting or CODINGS)
    raise InputError(
        f"The cells of {path}, {cells}, do not show how its genotypes are written. "
        f"Set genotypes.coding to one of: {choices}. If a cell is one allele, set genotypes.layout."
    )


def _is_polyploid(census: Census) -> bool:
    return census.is_numeric and census.has(3) and census.has(4)
