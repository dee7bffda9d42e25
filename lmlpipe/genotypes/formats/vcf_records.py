"""The calls, dosages and phases of the records that cyvcf2 gives."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.genotypes.dosages import (
    ABSENT,
    Dosages,
    Form,
    against_the_rest,
    haplotype_phases,
)
from lmlpipe.genotypes.formats.site_flags import has_failed, number_or_nan
from lmlpipe.genotypes.packing import HET, MISSING_CALL, block_length, calls_of_copies
from lmlpipe.genotypes.store import Block, Part, Variant
from lmlpipe.stats.arrays import Flags

NO_GENOTYPES = "no GT, GP, DS or HDS field"
DOSAGE_FIELDS = frozenset(("DS", "GP", "HDS"))
# cyvcf2 pads a call that has fewer alleles than the record's longest with -2; "." is -1.
NO_ALLELE = -2
# DS differs from what GP or HDS imply by at most this, if all are rounded to two decimals.
MOST_ROUNDING = 0.025
# For each two-bit code, the values of each form.
CERTAIN = {
    Form.DOSAGE: np.array([2, ABSENT, 1, 0]),
    Form.HAPLOTYPES: np.array([[1, 1], [ABSENT, ABSENT], [1, 0], [0, 0]]),
    Form.PROBABILITIES: np.array([[0, 0], [ABSENT, ABSENT], [0, 1], [1, 0]]),
}


def record_blocks(
    part: Part, records: Iterator[Any], samples: int, certainty: float | None, quality: str | None
) -> Iterator[Block]:
    length = block_length(samples)
    # Two alleles and the phase, as cyvcf2 gives them.
    alleles = np.empty((length, samples, 3), dtype=np.int8)
    each_alt = (
        (record, allele, variant)
        for record in records
        for allele, variant in enumerate(_variants(record, quality), 1)
    )
    while True:
        variants: list[Variant] = []
        imputed: list[tuple[int, Any, int]] = []
        no_reads = 0
        for row, (record, allele, variant) in enumerate(islice(each_alt, length)):
            fields = record.FORMAT
            alleles[row] = _alleles(record, allele) if "GT" in fields else -1
            if "PS" in fields:
                # Reads phase only short stretches, each apart from the others.
                alleles[row, :, 2] = 0
            if not DOSAGE_FIELDS.isdisjoint(fields):
                if certainty != 0 or "GT" not in fields:
                    imputed.append((row, record, allele))
            elif "GT" not in fields:
                variant = variant._replace(excluded=NO_GENOTYPES)
            elif "DP" in fields:
                # GATK writes 0/0 where it saw nothing. Imputed calls need no reads.
                unread = _numbers(record, "DP")[:, 0] == 0
                no_reads += int(np.count_nonzero(alleles[row, unread, 0] >= 0))
                alleles[row, unread] = -1
            variants.append(variant)
        if not variants:
            return
        own = alleles[: len(variants)]
        calls, haploid, not_diploid = _call_alleles(own)
        phased = (calls == HET) & (own[..., 2] == 1)
        phases = np.stack([phased & (own[..., 0] == copy) for copy in (1, 0)], axis=1)
        block = Block(variants, calls, not_diploid, haploid, no_reads, phases=phases)
        yield _with_dosages(block, imputed, part, certainty) if imputed else block


def _variants(record: Any, quality: str | None) -> list[Variant]:
    stated = record.INFO.get(quality) if quality else math.nan
    # cyvcf2's POS has only 32 bits.
    return Variant.of_site(
        record.ID or ".",
        record.CHROM,
        record.start + 1,
        [record.REF, *record.ALT],
        has_failed(record.FILTER),
        number_or_nan(stated[0] if isinstance(stated, tuple) else stated),
    )


def _alleles(record: Any, allele: int) -> NDArray[np.int16]:
    """(n, 3) two alleles, of which this one is 1 and the others 0, and the phase.

    A polyploid call becomes half-missing.
    """
    genotypes = record.genotype.array()
    alleles = genotypes[:, :-1]
    if (alts := len(record.ALT)) > 1:
        alleles[:] = np.where((alleles >= 0) & (alleles <= alts), alleles == allele, alleles)
    if genotypes.shape[1] == 3:
        return genotypes
    result = np.full((len(genotypes), 3), NO_ALLELE, dtype=np.int16)
    result[:, 0] = alleles.max(axis=1)
    if alleles.shape[1] > 2:
        result[:, 1] = -1
        fewer = alleles[:, 2] == NO_ALLELE
        result[fewer, :2] = alleles[fewer, :2]
    return result


def _call_alleles(alleles: NDArray[np.int8]) -> tuple[NDArray[np.uint8], Flags, int]:
    """Two-bit codes of (k, n, 3) alleles, which are haploid, and how many are half-missing."""
    # Working on all neighbours, and then taking every third, is faster than strided arithmetic.
    flat = alleles.reshape(-1).view(np.uint8)
    worth = (flat > 1).view(np.uint8) * np.uint8(8) | flat & 1
    total = np.ascontiguousarray((worth[:-1] + worth[1:])[::3]).reshape(alleles.shape[:2])
    # An allele is worth 0 or 1, and anything else 8 or 9.
    half, haploid = (total & 8) != 0, np.zeros(total.shape, dtype=bool)
    if half.any():
        haploid = half & (alleles[..., 1] == NO_ALLELE)
        total[haploid] = 2 * alleles[..., 0][haploid]
    return calls_of_copies(total, total > 2), haploid, int(np.count_nonzero(half & ~haploid))


def _numbers(record: Any, name: str) -> NDArray[np.floating]:
    """(samples, values) of a field, with NaN for none, whatever type the header gives it."""
    values = record.format(name)
    if values.dtype.kind == "i":
        return np.where(values < 0, np.nan, values)
    if values.dtype.kind == "f":
        return values
    cells = [str(cell).split(",") for cell in values.tolist()]
    width = max(map(len, cells))
    return np.array([[*map(number_or_nan, own), *[np.nan] * (width - len(own))] for own in cells])


def _with_dosages(
    block: Block, imputed: list[tuple[int, Any, int]], part: Part, certainty: float | None
) -> Block:
    """Put the likeliest genotypes in place of GT or, under a `certainty`, drop the uncertain."""
    from lmlpipe.genotypes.probabilities import likeliest

    calls, haploid, phases = block.calls, block.haploid, block.phases
    assert haploid is not None and phases is not None
    samples = calls.shape[1]
    dosages = Dosages(
        np.zeros(len(calls), np.uint8), np.zeros((len(calls), 2 * samples), np.float32)
    )
    present = np.zeros(calls.shape, dtype=bool)
    for row, record, allele in imputed:
        has_calls = "GT" in record.FORMAT
        form, values, single = _dosage_fields(record, allele, haploid[row], certainty is not None)
        if form == Form.CALLS:
            continue
        present[row] = (values >= 0).reshape(samples, -1).all(axis=1)
        values = np.where(present[row], values.T, CERTAIN[form][calls[row]].T).T
        dosages.forms[row], dosages.values[row, : values.size] = form, values.ravel()
        part.counted |= single is None and not has_calls
        if single is not None and (certainty is None or not has_calls):
            haploid[row] |= single & present[row]
        if form == Form.HAPLOTYPES:
            sides = haplotype_phases(dosages.values[row : row + 1])[0]
            phases[row][:, present[row]] = (sides == [[1], [-1]])[:, present[row]]
    called = likeliest(dosages, certainty)
    uncertain = 0
    for row, record, _ in imputed:
        if dosages.forms[row] == Form.CALLS:
            continue
        doubtful = present[row] & (called.calls[row] == MISSING_CALL)
        if certainty is not None and "GT" in record.FORMAT:
            doubtful &= calls[row] != MISSING_CALL
            calls[row, doubtful] = MISSING_CALL
        else:
            calls[row] = called.calls[row]
        uncertain += int(doubtful.sum())
    haploid &= calls != MISSING_CALL
    return block._replace(imputed=called._replace(uncertain=uncertain), dosages=dosages)


def _dosage_fields(
    record: Any, allele: int, haploid_calls: Flags, hard: bool
) -> tuple[Form, NDArray[np.floating], Flags | None]:
    """A record's richest form, its (n,) or (n, 2) values, and who is haploid if the fields say.

    DS is the most exact statement of the dosage, so GP and HDS are made to agree with it.
    """
    fields, alleles = record.FORMAT, max(len(record.ALT), 1) + 1
    dosage = np.full(len(haploid_calls), np.nan)
    if "DS" in fields and (given := _numbers(record, "DS")).shape[1] >= alleles - 1:
        dosage = given[:, allele - 1]
    if "GP" in fields and (found := _probabilities(_numbers(record, "GP"), alleles, allele)):
        return Form.PROBABILITIES, _agreeing(*found, dosage), found[1]
    if "HDS" in fields and alleles == 2:
        a, b = np.column_stack([_numbers(record, "HDS"), np.nan * dosage]).T[:2]
        if (haploid := np.isnan(b) & ~np.isnan(a)).any():
            genotypes = np.column_stack([(1 - a) * (1 - b), a + b - 2 * a * b, a * b])
            genotypes[haploid] = _haploid(a[haploid])
            return Form.PROBABILITIES, _agreeing(genotypes, haploid, dosage), haploid
        dosage = _nearest(dosage, a + b)
        first = np.clip(np.nan_to_num(a), np.maximum(dosage - 1, 0), np.minimum(dosage, 1))
        pairs = np.column_stack([first, dosage - first])
        return (Form.DOSAGE, dosage, haploid) if hard else (Form.HAPLOTYPES, pairs, haploid)
    if not haploid_calls.any():
        return Form.CALLS if np.isnan(dosage).all() else Form.DOSAGE, dosage, None
    # Beside a haploid GT, DS runs to 1 as the standard has it, or to 2 as some write it.
    scale = 2 if (dosage[haploid_calls] > 1.001).any() else 1
    genotypes = _haploid(np.where(haploid_calls, dosage / scale, np.nan))
    return Form.PROBABILITIES, _agreeing(genotypes, haploid_calls, dosage), haploid_calls


def _probabilities(
    values: NDArray[np.floating], alleles: int, allele: int
) -> tuple[NDArray[np.floating], Flags] | None:
    """From GP: (n, 3) probabilities of 0, 1 and 2 copies of an allele, and who is haploid."""
    diploid = alleles * (alleles + 1) // 2
    if values.shape[1] not in (alleles, diploid):
        return None
    haploid = (np.isnan(values[:, -1]) | (values.shape[1] == alleles)) & ~np.isnan(values[:, 0])
    # Up to VCF 4.2, GP may be on the phred scale.
    if (values > 1.001).any():
        values = 10 ** (values / -10)
    total = np.nansum(values, axis=1, keepdims=True)
    values = values / np.where(total > 0, total, np.nan)
    genotypes = _haploid(values[:, allele])
    if values.shape[1] == diploid:
        own = values if alleles == 2 else against_the_rest(values, alleles, allele)
        np.copyto(genotypes, own, where=~haploid[:, None])
    return genotypes, haploid


def _haploid(chance: NDArray[np.floating]) -> NDArray[np.floating]:
    """(n, 3) probabilities, in which one allele stands as its homozygote."""
    return np.column_stack([1 - chance, 0 * chance, chance])


def _nearest(stated: NDArray[np.floating], implied: NDArray[np.floating]) -> NDArray[np.floating]:
    """DS, unless it is absent or further than rounding from what another field implies."""
    agrees = (np.abs(stated - implied) <= MOST_ROUNDING) | np.isnan(implied)
    return np.where(agrees, stated, implied).clip(None, 2)


def _agreeing(
    genotypes: NDArray[np.floating], haploid: Flags, stated: NDArray[np.floating]
) -> NDArray[np.floating]:
    """(n, 2) `PROBABILITIES` from those of 0, 1 and 2 copies, and DS."""
    none, one, two = genotypes.T
    dosage = _nearest(np.where(stated >= 0, stated * (1 + haploid), np.nan), one + 2 * two)
    # The rarer homozygote keeps its probability, and so stays impossible if it is.
    rarer = np.nan_to_num(np.minimum(none, two))
    het = np.maximum(np.minimum(dosage, 2 - dosage) - 2 * rarer, 0) * ~haploid
    return np.column_stack([np.maximum(1 - (dosage + het) / 2, 0), het])
