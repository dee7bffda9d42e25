"""Draw genotypes: LD blocks in Hardy-Weinberg proportions, and the planted SNPs."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.simulation.design import Design, Signal
from lmlpipe.simulation.kinds import Kind
from lmlpipe.simulation.people import Descent, People
from lmlpipe.stats.arrays import Floats, Integers

SNPS_A_CHUNK = 1024
# Out of 256: how often a haplotype carries its latent value on to the block's next SNP.
KEPT = 230
PLANTED_MAF = 0.4
# A present edge multiplies its cell's probability under independence by this. The signs are not
# those of ordinary LD, which could otherwise explain the pair.
EDGE_FACTORS = {"DD": 1.5, "DR": 0.4, "RD": 1.9, "RR": 0.3}
# PLINK's codes for 0, 1 and 2 copies of allele 1, and for no call.
CODES = np.array([3, 2, 0, 1], dtype=np.uint8)


def background(design: Design, people: People) -> Iterator[NDArray[np.uint8]]:
    """The (samples,) codes of each SNP in turn, in one array that is reused.

    A haplotype has allele 1 where its latent uniform value is below the group's frequency. Within
    a block it mostly keeps that value from SNP to SNP, which gives LD that fades with distance.
    """
    if design.kind == Kind.CROSS:
        for start in range(0, design.snps, design.chromosome_size):
            yield from _intercross(design, start // design.chromosome_size)[1][
                : design.snps - start
            ]
        return
    random, descent = design.random(0), Descent(people)
    latent = np.zeros(descent.origins.shape, dtype=np.uint16)
    codes = np.empty(design.samples, dtype=np.uint8)
    missing, block_frequency = round(design.missing * 65536), 0.0
    for start in range(0, design.snps, SNPS_A_CHUNK):
        offsets = np.arange(start, min(start + SNPS_A_CHUNK, design.snps)) % design.chromosome_size
        starts_block = offsets % design.block_size == 0
        drawn = np.r_[block_frequency, random.uniform(design.min_maf, 0.5, starts_block.sum())]
        block_frequency = drawn[-1]
        frequency = drawn[np.cumsum(starts_block)] * random.uniform(0.9, 1.1, len(offsets))
        by_group = frequency[:, None]
        if design.groups > 1:
            # The model of Balding and Nichols.
            weight, shape = 1 / design.fst - 1, (len(offsets), design.groups)
            by_group = random.beta(weight * by_group, weight * (1 - by_group), shape)
        for limits, offset in zip((by_group * 65536).astype(np.int64), offsets, strict=True):
            if is_first := offset % design.block_size == 0:
                descent.next_block(offset == 0)
            bits = random.bit_generator.random_raw(design.samples).view(np.uint16).reshape(4, -1)
            _next_latent(bits, 0 if is_first else KEPT, latent)
            _call(latent, limits, descent.origins, descent.sources, bits[3], missing, codes)
            yield codes


def _intercross(design: Design, chromosome: int) -> tuple[NDArray[np.int8], NDArray[np.uint8]]:
    """One chromosome of an F2, as `planted` gives its SNPs. Crossovers follow Haldane's map."""
    random, shape = design.random(8, chromosome), (design.chromosome_size, 2, design.samples)
    recombination = np.full((shape[0], 1, 1), (1 - np.exp(-2 * design.spacing / 1e8)) / 2)
    recombination[0] = 0.5
    gametes = np.logical_xor.accumulate(random.random(shape) < recombination)
    return _with_codes(gametes.sum(axis=1, dtype=np.int8), design, random)


def _with_codes(
    genotypes: NDArray[np.int8], design: Design, random: np.random.Generator
) -> tuple[NDArray[np.int8], NDArray[np.uint8]]:
    return genotypes, CODES[np.where(random.random(genotypes.shape) < design.missing, 3, genotypes)]


def pair_probabilities(missing_edges: str) -> Floats:
    """(3, 3) over WW, WM, MM, with Hardy-Weinberg margins and just those edges missing."""
    margin = np.array([1 - PLANTED_MAF, 2 * PLANTED_MAF, PLANTED_MAF])
    margin *= [1 - PLANTED_MAF, 1 - PLANTED_MAF, PLANTED_MAF]
    table = np.zeros((3, 3))
    for edge, factor in EDGE_FACTORS.items():
        row, column = ("D.R".index(vertex) for vertex in edge)
        table[row, column] = margin[row] * margin[column] * (1 if edge in missing_edges else factor)
    table[::2, 1] = margin[::2] - table[::2].sum(axis=1)
    table[1] = margin - table.sum(axis=0)
    return table


def planted(design: Design, signal: Signal) -> tuple[NDArray[np.int8], NDArray[np.uint8]]:
    """The (SNPs, samples) true numbers of mutant alleles, and their codes with missing calls."""
    if design.kind == Kind.CROSS:
        chromosome, offset = divmod(signal.snp, design.chromosome_size)
        genotypes, codes = _intercross(design, chromosome)
        return genotypes[[offset]], codes[[offset]]
    random = design.random(1, signal.number)
    table = pair_probabilities(signal.missing_edges).ravel()
    cells = random.choice(9, design.samples, p=table)
    if design.siblings:
        # Siblings correlate by a half, and the table keeps its graph, which meiosis would not.
        shared = random.choice(9, design.sibships, p=table).repeat(design.sibship)
        copies = random.random(design.siblings) < 0.5**0.5
        cells[: design.siblings][copies] = shared[copies]
    genotypes = np.array(np.divmod(cells, 3), dtype=np.int8)[: len(signal.snps)]
    return _with_codes(genotypes, design, random)


@kernel
def _next_latent(bits: NDArray[np.uint16], kept: int, latent: NDArray[np.uint16]) -> None:
    for copy in range(2):
        for founder in range(latent.shape[1]):
            old, new = latent[copy, founder], bits[copy, founder]
            latent[copy, founder] = old if (bits[2, founder] >> 8 * copy) & 255 < kept else new


@kernel
def _call(
    latent: NDArray[np.uint16],
    limits: Integers,
    origins: Integers,
    sources: NDArray[np.uint32],
    chances: NDArray[np.uint16],
    missing: int,
    codes: NDArray[np.uint8],
) -> None:
    founders, siblings = latent.shape[1], sources.shape[1]
    alleles = scratch(2 * founders, np.uint8)
    for founder in range(founders):
        for copy in range(2):
            limit = limits[np.uint64(origins[copy, founder])]
            alleles[2 * founder + copy] = latent[copy, founder] < limit
    for sample in range(siblings):
        codes[sample] = alleles[sources[0, sample]] + alleles[sources[1, sample]]
    alone, own = codes[siblings:], alleles[2 * (founders - len(codes) + siblings) :]
    for sample in range(len(alone)):
        alone[sample] = own[2 * sample] + own[2 * sample + 1]
    for sample in range(len(codes)):
        code = 3 - codes[sample] - (codes[sample] >> 1)
        codes[sample] = 1 if chances[sample] < missing else code
