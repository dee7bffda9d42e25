"""The markers' genotypes in memory, as a matrix that multiplies without being unpacked."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.genotypes.counting import count_genotypes
from lmlpipe.genotypes.matrix import BYTES_A_READ, Genotypes
from lmlpipe.genotypes.packing import MISSING_CALL
from lmlpipe.stats.arrays import Flags, Floats, Integers, Singles
from lmlpipe.structure.products import LANES, Quads, sum_by_code, sum_by_sample
from lmlpipe.structure.survey import locate

MARKERS_A_PRODUCT = 512
# By PLINK code.
COPIES = np.array([0.0, 0.0, 1.0, 2.0])
CALLED = np.array([1.0, 0.0, 1.0, 1.0])
HETEROZYGOUS = np.array([0.0, 0.0, 1.0, 0.0])


class MarkerMatrix:
    """Z, of m markers by n samples: copies of allele 2, centred and divided by the root of 2pq.

    A missing call is 0. Products are summed in single precision, in an order that does not depend
    on `threads`.
    """

    def __init__(self, quads: Quads, markers: int, threads: int = 1) -> None:
        self.quads, self._markers, self.threads = quads, markers, threads
        self.samples: int = quads.shape[1]

    def __len__(self) -> int:
        return self._markers

    @classmethod
    def read(cls, genotypes: Genotypes, rows: Integers, threads: int = 1) -> MarkerMatrix:
        """These rows of `genotypes.variants`. On X it holds the calls of either sex."""
        snps, columns = locate(genotypes, rows), genotypes.columns.astype(np.uint32)
        quads = np.empty((-(-len(rows) // 4), len(columns)), dtype=np.uint8)
        in_order = np.array_equal(columns, np.arange(len(columns)))
        for block in shard_chunks(len(rows), 4 * max(1, BYTES_A_READ // (32 * genotypes.words))):
            packed = genotypes.packed(snps[block], any_sex=True).view(np.uint8)
            _interleave(packed, columns, in_order, quads[block.start // 4 :])
        return cls(quads, len(rows), threads)

    def take(
        self, markers: Flags | Integers, samples: Flags | Integers | None = None
    ) -> MarkerMatrix:
        """These markers, and perhaps only these samples, whose own frequencies then apply."""
        rows, columns = np.arange(len(self))[markers], np.arange(self.samples, dtype=np.uint32)
        columns = columns if samples is None else columns[samples]
        quads = np.empty((-(-len(rows) // 4), len(columns)), dtype=np.uint8)
        _take(self.quads, rows, columns, quads)
        return MarkerMatrix(quads, len(rows), self.threads)

    def halves(self) -> tuple[MarkerMatrix, MarkerMatrix]:
        """The first and the second half of the markers, with no copy."""
        middle = len(self.quads) // 2
        return (
            MarkerMatrix(self.quads[:middle], 4 * middle, self.threads),
            MarkerMatrix(self.quads[middle:], len(self) - 4 * middle, self.threads),
        )

    @cached_property
    def counts(self) -> Floats:
        """(m, 4) samples with each PLINK code."""
        # A row of quads is counted as one of packed calls, with a mask for each of its markers.
        spare = [(0, 0), (0, -self.samples % 8)]
        masks = np.pad(np.tile(np.array([[1], [4], [16], [64]], np.uint8), self.samples), spare)
        blocks = shard_chunks(len(self.quads), max(1, BYTES_A_READ // self.samples))
        words = (np.pad(self.quads[block], spare).view(np.uint64) for block in blocks)
        called = np.vstack([count_genotypes(it, masks.view(np.uint64)) for it in words])
        counts = called.reshape(-1, 3)[: len(self)].astype(float)
        return np.insert(counts, MISSING_CALL, self.samples - counts.sum(axis=1), axis=1)

    @cached_property
    def frequencies(self) -> Floats:
        """(m,) of allele 2."""
        return np.asarray(self.counts @ COPIES / np.maximum(2 * self.counts @ CALLED, 1))

    @cached_property
    def values(self) -> Singles:
        """(m, 4) the entry of Z for each PLINK code."""
        frequency = self.frequencies[:, None]
        spread = np.sqrt(2 * frequency * (1 - frequency))
        values = CALLED * (COPIES - 2 * frequency) / np.where(spread > 0, spread, np.inf)
        return values.astype(np.float32)

    @property
    def total(self) -> float:
        """The sum of all eigenvalues of Z'Z / m."""
        return float((self.counts * self.values**2).sum() / len(self))

    def dot(self, weights: NDArray[Any]) -> Floats:
        """(m, k) Z times the (n, k) `weights`."""
        return (self.values[:, None] @ self.sum_by_code(weights))[:, 0].astype(np.float64)

    def combine(self, weights: NDArray[Any]) -> Floats:
        """(n, k) the transpose of Z times the (m, k) `weights`."""
        return self.sum_by_sample(self.values[..., None] * weights.astype(np.float32)[:, None])

    def rows(self, markers: Integers) -> Singles:
        """(k, n) of Z."""
        codes = self.quads[markers >> 2] >> (2 * (markers[:, None] & 3)).astype(np.uint8) & 3
        return np.take_along_axis(self.values[markers], codes, axis=1)

    def directions(self) -> Singles:
        """(m, n) all rows with a length of 1, so that their products are correlations."""
        rows = self.rows(np.arange(len(self)))
        return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-6))

    def gram(self) -> Singles:
        """(n, n) the lower triangle of the transpose of Z times Z."""
        from scipy.linalg.blas import ssyrk  # Slow to import.

        gram = np.zeros((self.samples, self.samples), dtype=np.float32, order="F")
        for block in shard_chunks(len(self), MARKERS_A_PRODUCT):
            rows = self.rows(np.arange(block.start, block.stop))
            gram = ssyrk(1.0, rows.T, 1.0, gram, lower=1, overwrite_c=1)
        return gram

    def diagonal(self) -> Floats:
        """(n,) each sample's sum of squares."""
        return self.sum_by_sample(self.values[..., None] ** 2)[:, 0]

    def sum_by_code(self, weights: NDArray[Any]) -> Singles:
        """(m, 4, k) sums of the (n, k) `weights` over the samples with each PLINK code."""
        sums = np.empty((len(self), 4, weights.shape[1]), dtype=np.float32)
        for lanes in shard_chunks(weights.shape[1], LANES):
            sums[..., lanes] = sum_by_code(self.quads, weights[:, lanes], self.threads)[: len(self)]
        return sums

    def sum_by_sample(self, values: NDArray[Any]) -> Floats:
        """(n, k) sums, over the markers, of the (m, 4, k) `values` of each sample's codes."""
        sums = np.empty((self.samples, values.shape[2]))
        for lanes in shard_chunks(values.shape[2], LANES):
            sums[:, lanes] = sum_by_sample(self.quads, values[..., lanes], self.threads)
        return sums


@kernel
def _interleave(
    rows: NDArray[np.uint8], columns: NDArray[np.uint32], in_order: bool, quads: Quads
) -> None:
    fours = scratch(rows.shape[1], np.uint32)
    codes = fours.view(np.uint8)
    for quad in range(-(-len(rows) // 4)):
        present = min(4, len(rows) - 4 * quad)
        for at in range(len(fours)):
            fours[at] = 0x01010101 * (0x55 >> 2 * present << 2 * present)
        for place in range(present):
            row = rows[4 * quad + place]
            for at in range(len(fours)):
                byte = np.uint32(row[at])
                spread = (byte | byte << 6 | byte << 12 | byte << 18) & 0x03030303
                fours[at] |= spread << 2 * place
        out = quads[quad]
        if in_order:
            for sample in range(len(out)):
                out[sample] = codes[sample]
        else:
            for sample in range(len(out)):
                out[sample] = codes[columns[sample]]


@kernel
def _take(quads: Quads, markers: Integers, columns: NDArray[np.uint32], taken: Quads) -> None:
    codes = scratch(quads.shape[1], np.uint8)
    for quad in range(len(taken)):
        for sample in range(len(codes)):
            codes[sample] = 0x55
        for place in range(min(4, len(markers) - 4 * quad)):
            marker = markers[4 * quad + place]
            source, down, up = quads[marker >> 2], np.uint8(2 * (marker & 3)), np.uint8(2 * place)
            for sample in range(len(source)):
                codes[sample] ^= ((source[sample] >> down & 3) ^ 1) << up
        out = taken[quad]
        for sample in range(len(out)):
            out[sample] = codes[columns[sample]]
