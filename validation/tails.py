"""The far tail of every default p-value, for traits that break the textbook tests.

python -m validation.tails [SNPS [WORD]]    # a million by default; only the traits with that word
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy import stats

from lmlpipe.association import models
from lmlpipe.association.calls import Calls, level_masks
from lmlpipe.association.records import LOCATION
from lmlpipe.association.snp_tests import SnpTests
from lmlpipe.genotypes.file_rows import FileRows
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.model.fitting import fit_null_model
from lmlpipe.qc.analysis import Analysis
from lmlpipe.samples.from_values import trait_of
from lmlpipe.structure.parts import WHOLE
from validation.marks import Result, run_checks

SNPS = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
WORD = sys.argv[2] if len(sys.argv) > 2 else ""
CHUNK = 5000
LOW_BITS = np.uint64(0x5555555555555555)
# Allele frequencies, in 256ths.
RARE, COMMON = range(3, 13), range(13, 128, 12)
GENOME_WIDE = -np.log10(5e-8)


def null_rows(random: np.random.Generator, samples: int, frequency: int) -> np.ndarray:
    """Packed SNPs with no effect, from random bits joined by the frequency's binary digits."""
    alleles = np.zeros((CHUNK, -(-samples // 32)), dtype=np.uint64)
    for digit in range(8):
        bits = random.bit_generator.random_raw(alleles.shape)
        alleles = alleles | bits if frequency >> digit & 1 else alleles & bits
    one, other = alleles & LOW_BITS, alleles >> np.uint64(1) & LOW_BITS
    return ((one | other) << np.uint64(1) | one & other).view(np.uint8)[:, : -(-samples // 4)]


def tester(y, covariates=None, transform="auto", **kind) -> Callable[[np.ndarray], np.ndarray]:
    """From packed rows to the (k, 6) -log10 p of the five models and of dominance."""
    blank = Genotypes.from_array(np.zeros((len(y), 1)), ids=[f"{at:06}" for at in range(len(y))])
    trait = trait_of(blank.ids, y, covariates, **kind)
    null = fit_null_model(Analysis.of(blank, trait), "auto", transform)
    test = SnpTests(null)
    levels = level_masks(blank, trait.phenotype.values, len(trait.levels))

    def tails(rows: np.ndarray) -> np.ndarray:
        snps = np.zeros(len(rows), LOCATION)
        snps["record"], snps["wild_is_allele1"] = np.arange(len(rows)), True
        genotypes = replace(blank, parts=[FileRows(rows, len(y))])
        calls = Calls(genotypes, snps)
        tables = calls.count(levels)
        rows = np.flatnonzero(tables[:, :, 1:].any(axis=(1, 2)))
        results = test(calls.take(rows), np.full(len(rows), WHOLE), tables[rows])[0]
        return np.column_stack([results["neg_log10_p"], results["dominance"]])

    return tails


def traits() -> Iterator[tuple[str, object, object, range, int]]:
    """Name, trait with any settings, covariates, frequencies, and by how much SNPs are fewer."""
    random = np.random.default_rng(0)
    normal, age = random.normal(size=(2, 2000))
    cases = lambda risk, count: 1 * (stats.rankdata(-risk) <= count)  # noqa: E731
    liability = age + random.logistic(size=2000)
    zeros = np.where(cases(liability, 200), random.lognormal(size=2000), 0)
    yield "normal", normal, None, RARE, 1
    yield "log-normal, sigma 0.5", np.exp(normal / 2), None, RARE, 1
    yield "log-normal, sigma 1", np.exp(normal), None, RARE, 1
    yield "an outlier of 8 SD", np.r_[8, normal[1:]], None, RARE, 1
    yield "90% zeros", zeros, None, RARE, 1
    yield "90% zeros, adjusted", zeros, age, RARE, 1
    yield "1 case in 20", cases(liability, 100), None, RARE, 1
    yield "1 case in 20, adjusted", cases(liability, 100), age, RARE, 5
    yield "an outlier of 4.4 SD", np.r_[4.4, normal[1:]], None, RARE, 1
    grades = {"kind": "ordinal"}
    yield "ordinal, 90% lowest", (np.digitize(liability, [2.7, 4]), grades), age, RARE, 5
    onset, end = random.exponential(np.exp(-age)), random.uniform(0, 0.08, 2000)
    yield "1 event in 20", (1 * (onset < end), {"time": np.minimum(onset, end)}), age, RARE, 5
    yield "no censoring", (1 * (np.arange(2000) > 0), {"time": onset}), age, RARE, 5
    many = random.normal(size=(100, 12))
    yield (
        "12 covariates in 100",
        cases(many[:, 0] + random.logistic(size=100), 50),
        many,
        COMMON,
        50,
    )
    yield "12 levels of 10", [f"level{at % 12}" for at in range(120)], None, COMMON, 1


def false_hits() -> Iterator[Result]:
    """A count passes unless it is above twice the nominal rate by more than chance, at 1%."""
    for name, y, covariates, frequencies, fewer in traits():
        if WORD not in name:
            continue
        y, kind = y if isinstance(y, tuple) else (y, {})
        random, test = np.random.default_rng(1), tester(y, covariates, **kind)
        chunks = range(max(1, SNPS // fewer // CHUNK))
        chosen = (frequencies[7 * at % len(frequencies)] for at in chunks)
        tails = np.vstack([test(null_rows(random, len(y), frequency)) for frequency in chosen])
        tests = np.count_nonzero(~np.isnan(tails), axis=0)
        for level in 1e-3, 1e-4, 1e-5:
            counts, due = (tails > -np.log10(level)).sum(axis=0), tests * level
            most = np.maximum(stats.poisson.ppf(0.99, 2 * due), 1) / due
            worst = int(np.argmax(counts / due / most))
            which = (*models.MODELS, "dominance")[worst]
            label = f"{name}: {which} under {level:g} in {tests[worst]:,}, over nominal"
            yield label, counts[worst] / due[worst], 0, round(most[worst], 1)
        yield f"{name}: hits", (tails[:, models.CODOMINANT] > GENOME_WIDE).sum(), 0, 0


def power() -> Iterator[Result]:
    """The share of the plain F test's hits that are left, for effects with about 50% power."""
    if WORD not in "power":
        return
    random, hits = np.random.default_rng(2), {"none": 0, "auto": 0, "rank": 0}
    for _ in range(40):
        rows = null_rows(random, 2000, random.choice([5, 13, 64]))[:20]
        snps = Genotypes.from_array(np.zeros((2000, 20))).variants
        copies = replace(Genotypes.from_array(np.zeros((2000, 1))), parts=[FileRows(rows, 2000)])
        y = stats.zscore(copies.to_array(snps)) @ np.full(20, 0.15) + random.normal(size=2000)
        for transform in hits:
            tails = tester(y, transform=transform)(rows)
            hits[transform] += (tails[:, models.CODOMINANT] > GENOME_WIDE).sum()
    yield "power of the plain test on a normal trait", hits["none"] / 800, 0.3, 0.8
    yield "hits kept by default", hits["auto"] / hits["none"], 0.97, 1.03
    yield "hits kept by transform: rank", hits["rank"] / hits["none"], 0.95, 1.03


if __name__ == "__main__":
    run_checks(false_hits, power)
