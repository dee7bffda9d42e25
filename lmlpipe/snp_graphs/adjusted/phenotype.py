"""The graph of a categorical phenotype with each of many SNPs, given the covariates."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from lmlpipe.lml.adjusted.covariates import level_chances
from lmlpipe.lml.adjusted.graphs import AdjustedGraphs, adjusted_graphs
from lmlpipe.lml.adjusted.sums import EdgeSums
from lmlpipe.snp_graphs.adjusted.design import Design
from lmlpipe.snp_graphs.adjusted.relatives import (
    DIRECTIONS,
    Reference,
    added_covariance,
    clear_factor,
)
from lmlpipe.snp_graphs.adjusted.residuals import Residuals
from lmlpipe.snp_graphs.adjusted.sums import PairSums, unpack_sums
from lmlpipe.stats.arrays import Flags, Floats, Integers

CALLS_AT_ONCE = 2**20


@dataclass(frozen=True)
class PhenotypeFit:
    """(levels - 1, n) fitted probabilities and indicators of the levels beside the baseline.

    `inflation` is what relatives do to the variance of a score with a SNP's count and dominance.
    """

    design: Design
    probabilities: Floats
    observed: Flags
    inflation: tuple[float, float]

    @classmethod
    def of(
        cls, codes: Integers, levels: int, design: Design, reference: Reference | None = None
    ) -> "PhenotypeFit":
        """Give `reference` where there are relatives."""
        observed = codes == np.arange(1, levels)[:, None]
        fitted = level_chances(codes, levels, design.basis.astype(np.float64))[1:]
        residuals, factors = observed - fitted, [1.0, 1.0]
        if reference:
            factors = [
                clear_factor(reference.squares(residuals.astype(np.float32), own).ravel(), len(own))
                for own in (reference.additive, reference.dominance)
            ]
        return cls(design, fitted, observed, (factors[0], factors[1]))

    @property
    def adjusts(self) -> bool:
        return len(self.design.basis) > 1 or max(self.inflation) > 1

    def graphs(
        self, read: Callable[[slice], NDArray[np.int8]], tables: Floats, observed: Flags
    ) -> AdjustedGraphs:
        """For k SNPs' genotypes, their (k, levels, 3) tables, and the (k, e) edges of those."""
        count, edges = observed.shape
        shapes = [
            (edges, edges) if it.name in ("null", "free") else (edges,) for it in fields(EdgeSums)
        ]
        sums = EdgeSums(*(np.zeros((count, *shape)) for shape in shapes))
        step = max(CALLS_AT_ONCE // self.observed.shape[1], 1)
        for start in range(0, count, step):
            rows = slice(start, start + step)
            self._add(read(rows), tables[rows], EdgeSums(*(it[rows] for it in vars(sums).values())))
        directions = np.vstack([np.kron(np.eye(edges // 2), it) for it in DIRECTIONS])
        factors = np.tile(np.repeat(self.inflation, edges // 2), (count, 1))
        return adjusted_graphs(
            sums, tables, observed, added_covariance(sums.null, factors, directions)
        )

    def _add(self, codes: NDArray[np.int8], tables: Floats, sums: EdgeSums) -> None:
        """Each two levels stand in for the vertices of a SNP, so the pairs' kernel serves."""
        count, outcomes = len(codes), len(self.observed)
        fits, samples = Residuals.empty(count + 1, self.design), codes.shape[1]
        fits[:-1].fit(codes, self.design)
        fits.order[-1], add = range(3), PairSums(fits, self.design)
        for levels in map(np.array, combinations(range(outcomes), min(outcomes, 2))):
            size = len(levels)
            fits.codes[-1, :samples] = np.arange(1, size + 1) @ self.observed[levels]
            fits.chances[-1] = 0
            fits.chances[-1, :size, :samples] = np.maximum(self.probabilities[levels], 1e-12)
            found = add(np.full(count, count), np.arange(count))
            collapsed = np.zeros((count, 3, 3))
            collapsed[:, 1 : 1 + size] = tables[:, levels + 1]
            collapsed[:, 0] = tables.sum(axis=1) - collapsed.sum(axis=1)
            own = (2 * levels[:, None] + [0, 1]).ravel()
            for name, part in vars(unpack_sums(found, collapsed)[0]).items():
                if part.ndim == 2:
                    getattr(sums, name)[:, own] = part[:, : len(own)]
                else:
                    getattr(sums, name)[:, own[:, None], own] = part[:, : len(own), : len(own)]
