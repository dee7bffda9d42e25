"""From dosages of any form to the probabilities of the genotypes, and to the likeliest of them.

A lone dosage gives all the probability to the two genotypes beside it, as in PLINK 2. The two
haplotypes of a sample are independent.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import inner_kernel, kernel, vectorised
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.genotypes.dosages import ABSENT, Dosages, Form, Singles
from lmlpipe.stats.arrays import Floats

ZERO, ONE, TWO = np.float32(0), np.float32(1), np.float32(2)
# Files hold rounded values, and 0.9 in single precision lies below 0.9.
ROUNDING = 1e-4
# Of a probability at the usual eight bits.
ONE_STEP = np.float32(1.01 / 255)
# A kernel must not read another module's constants: these are those of `Form`.
CALLS, DOSAGE, HAPLOTYPES = 0, 1, 2


class Likeliest(NamedTuple):
    """What k records' dosages come to.

    Attributes:
        calls: (k, samples) two-bit codes.
        forms: the simplest form that holds each record; `CALLS` if nothing is uncertain.
        r2: the share of the genotypes' variance that the dosages explain.
        uncertain: how many calls are missing only for being uncertain.
    """

    calls: NDArray[np.uint8]
    forms: NDArray[np.uint8]
    r2: Singles
    uncertain: int


def fill_probabilities(dosages: Dosages, columns: NDArray[np.uint32], out: Singles) -> None:
    """Fill (k, 2, len(columns)) with P(heterozygous) and P(homozygous for allele2), or NaN."""
    _gather(dosages.forms, dosages.values, columns, out)


def as_probabilities(pairs: Singles) -> None:
    """Turn one record's (samples, 2) `HAPLOTYPES` into `PROBABILITIES`."""
    out = np.empty((1, 2, len(pairs)), dtype=np.float32)
    dosages = Dosages(np.array([Form.HAPLOTYPES], np.uint8), pairs.reshape(1, -1))
    fill_probabilities(dosages, np.arange(len(pairs), dtype=np.uint32), out)
    pairs[:] = np.nan_to_num(out[0, ::-1].T, nan=ABSENT)


def likeliest(dosages: Dosages, certainty: float | None) -> Likeliest:
    """With a `certainty`, calls that are less certain are missing, and dosages are given up."""
    count, samples = len(dosages.forms), dosages.values.shape[1] // 2
    calls, forms = np.empty((count, samples), dtype=np.uint8), dosages.forms.copy()
    sums = np.zeros((count, 5))
    least = np.float32(0 if certainty is None else certainty - ROUNDING)
    _call(forms, dosages.values, least, certainty is not None, calls, sums)
    none, one, two, doubt, uncertain = sums.T
    variance = (none * one + one * two + 4 * none * two) / np.maximum(none + one + two, 1)
    r2 = np.clip(1 - doubt / np.maximum(variance, 1e-12), 0, 1)
    forms[(doubt == 0) | (certainty is not None)] = Form.CALLS
    return Likeliest(calls, forms, r2.astype(np.float32), int(uncertain.sum()))


@kernel
def _gather(
    forms: NDArray[np.uint8], values: Singles, columns: NDArray[np.uint32], out: Singles
) -> None:
    chosen = scratch(2 * len(columns), np.float32)
    chosen_pairs, shuffled = chosen.view(np.uint64), False
    for at in range(len(columns)):
        shuffled |= columns[at] != at
    for snp in range(len(forms)):
        row, form = values[snp], forms[snp]
        if shuffled and form == DOSAGE:
            for at in range(len(columns)):
                chosen[at] = row[columns[at]]
        elif shuffled:
            pairs = row.view(np.uint64)
            for at in range(len(columns)):
                chosen_pairs[at] = pairs[columns[at]]
        own = chosen if shuffled else row[: len(chosen)]
        if form == HAPLOTYPES and not _are_two(row):
            form, own = _add_up(own, chosen), chosen
        _expand(form, own, np.float32(np.nan), out[snp, 0], out[snp, 1])


@kernel
def _call(
    forms: NDArray[np.uint8],
    values: Singles,
    least: np.float32,
    strict: bool,
    calls: NDArray[np.uint8],
    sums: Floats,
) -> None:
    het, none = scratch(calls.shape[1], np.float32), scratch(calls.shape[1], np.float32)
    summed = scratch(values.shape[1], np.float32)
    for snp in range(len(forms)):
        row, form = values[snp], forms[snp]
        if form == CALLS:
            continue
        if form == HAPLOTYPES and not _are_two(row):
            form, row = _add_up(row, summed), summed
        if form == DOSAGE and not strict:
            _round(row, calls[snp], sums[snp])
        else:
            _expand(form, row, -ONE, het, none)
            margin = np.float32(1e-6 if strict and form != DOSAGE else -1)
            _choose(het, none, least, margin, calls[snp], sums[snp])
        forms[snp] = form


@vectorised
def _pair(values: Singles, sample: int) -> tuple[np.float32, np.float32]:
    # An unsigned index needs no check for a negative one, which would keep the loop scalar.
    first = np.uint64(2 * sample)
    return values[first], values[first + np.uint64(1)]


@inner_kernel
def _are_two(haplotypes: Singles) -> bool:
    """Whether each has its own doubt. PLINK 2 writes an unphased dosage as two halves."""
    for at in range(len(haplotypes) // 2):
        a, b = _pair(haplotypes, at)
        if min(a, b) > ZERO and max(a, b) < ONE and abs(a - b) > ONE_STEP:
            return True
    return False


@inner_kernel
def _add_up(haplotypes: Singles, dosages: Singles) -> np.uint8:
    for at in range(len(haplotypes) // 2):
        a, b = _pair(haplotypes, at)
        dosages[at] = a + b
    return np.uint8(DOSAGE)


@inner_kernel
def _expand(form: int, values: Singles, missing: np.float32, het: Singles, none: Singles) -> None:
    if form == DOSAGE:
        for at in range(len(het)):
            dosage = values[at]
            above = dosage - ONE
            between = dosage if dosage < ONE else TWO - dosage
            het[at] = missing if dosage < ZERO else (between if between > ZERO else ZERO)
            none[at] = missing if dosage < ZERO else (-above if above < ZERO else ZERO)
    elif form == HAPLOTYPES:
        for at in range(len(het)):
            a, b = _pair(values, at)
            # Asking both keeps the loads unconditional, and so the loop vectorised.
            absent = (a < ZERO) | (b < ZERO)
            het[at] = missing if absent else a * (ONE - b) + b * (ONE - a)
            none[at] = missing if absent else (ONE - a) * (ONE - b)
    else:
        for at in range(len(het)):
            a, b = _pair(values, at)
            het[at] = missing if a < ZERO else b
            none[at] = missing if a < ZERO else a


@vectorised
def _round(dosages: Singles, calls: NDArray[np.uint8], sums: Floats) -> None:
    """What `_choose` makes of lone dosages when any certainty will do, in a third of the time."""
    nones = ones = twos = doubt = ZERO
    for at in range(len(calls)):
        dosage = dosages[at]
        present = dosage >= ZERO
        away = min(abs(dosage - ONE), ONE) if present else ZERO
        one = ONE - away if present else ZERO
        zero, two = (away, ZERO) if dosage < ONE else (ZERO, away)
        code = 2 if one > away else (3 if dosage < ONE else 0)
        calls[at] = code if present else 1
        nones, ones, twos, doubt = nones + zero, ones + one, twos + two, doubt + one * away
    sums[0], sums[1], sums[2], sums[3] = nones, ones, twos, doubt


@vectorised
def _choose(
    het: Singles,
    none: Singles,
    least: np.float32,
    margin: np.float32,
    calls: NDArray[np.uint8],
    sums: Floats,
) -> None:
    """The likeliest genotype must reach `least` and lead by `margin`. A homozygote wins a tie."""
    nones = ones = twos = doubt = uncertain = ZERO
    for at in range(len(het)):
        present = het[at] >= ZERO
        one, zero = (het[at], none[at]) if present else (ZERO, ZERO)
        two = ONE - one - zero if present else ZERO
        homozygous = zero if zero >= two else two
        best = one if one > homozygous else homozygous
        lead = abs(one - homozygous) if one > min(zero, two) else abs(zero - two)
        sure = present & (best >= least) & (lead > margin)
        code = np.uint8(2) if one > homozygous else (np.uint8(3) if zero >= two else np.uint8(0))
        calls[at] = code if sure else np.uint8(1)
        nones, ones, twos = nones + zero, ones + one, twos + two
        doubt += one * (zero + two) + np.float32(4) * zero * two
        uncertain += ONE if present & ~sure else ZERO
    sums[0], sums[1], sums[2], sums[3], sums[4] = nones, ones, twos, doubt, uncertain
