"""Tell a batch that calls heterozygotes homozygous from a true effect on the trait.

In the level that was typed in such a batch both homozygotes gain on the heterozygotes, the allele
frequency stays, and the other levels remain in equilibrium. A recessive, dominant or additive
effect raises one homozygote only. If heterozygotes truly avoid a level, they turn up in the others.
"""

from typing import Any

import numpy as np

from lmlpipe.genotypes.counting import count_genotypes
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.qc.equilibrium import Usual, deficit_z
from lmlpipe.qc.strata import count_in_strata
from lmlpipe.stats.arrays import Counts, Flags, Floats, Words

# The deviance by which the unusual account of a SNP must beat the ordinary one.
MARGIN = 4
# At a rare allele a recessive effect looks much like lost heterozygotes. Each probe that clearly
# lost them adds this multiple to the prior odds that another SNP has.
ODDS_A_PROBE = 10


class DropoutRule:
    """`levels` and `strata` are masks, and `limit` is the z at which a SNP fails."""

    def __init__(
        self, genotypes: Genotypes, levels: Words, strata: Words, probes: Words, limit: float
    ) -> None:
        self._genotypes, self._levels, self._strata, self._limit = genotypes, levels, strata, limit
        counts = np.stack([count_genotypes(probes, level & strata) for level in levels], axis=1)
        usual = [Usual.of(own) for own in counts.swapaxes(0, 1)]
        # A batch with many failed assays widens its own spread, but not that of the others.
        spread = min(it.deficit for it in usual)
        self._usual = [it._replace(deficit=spread) for it in usual]
        failed_probes = self._lost_heterozygotes(counts, MARGIN).sum()
        self._margin = MARGIN - 2 * np.log1p(ODDS_A_PROBE * failed_probes)

    def __call__(self, counts: Counts, snps: Any) -> Flags:
        """(k,) the SNPs that fail, of (k, levels, 3) counts."""
        failed = self._may_lack_heterozygotes(counts)
        if (suspects := np.flatnonzero(failed)).size:
            own = count_in_strata(self._genotypes, snps.take(suspects), self._levels, self._strata)
            failed[suspects] = self._lost_heterozygotes(own, self._margin)
        return failed

    def _may_lack_heterozygotes(self, counts: Counts) -> Flags:
        """A quick screen, by Pearson's statistic."""
        first, hets, second = counts.T.astype(np.float64, order="C")
        alleles = (2 * first + hets) * (2 * second + hets)
        shortfall = (4 * first * second - hets**2) / np.maximum(alleles, 1)
        shortfall -= [[it.inbreeding] for it in self._usual]
        statistic = (first + hets + second) * np.maximum(shortfall, 0) ** 2
        return np.asarray((statistic > self._limit**2 / 2).any(axis=0))

    def _lost_heterozygotes(self, counts: Counts, margin: float) -> Flags:
        whole, lost = counts.sum(axis=1), np.zeros(len(counts), dtype=bool)
        for own, usual in zip(counts.swapaxes(0, 1), self._usual, strict=True):
            rest = whole - own
            both_raised = np.minimum(
                _trend_z(own[..., :2], rest[..., :2], [1, 0]),
                _trend_z(own[..., 1:], rest[..., 1:], [0, 1]),
            )
            not_one_allele = self._outweighs(both_raised, _trend_z(own, rest, [0, 1, 2]), margin)
            found_elsewhere = self._outweighs(
                -deficit_z(rest), np.maximum(deficit_z(whole), 0), MARGIN
            )
            lost |= (usual.departures(own)[0] > self._limit) & not_one_allele & ~found_elsewhere
        return lost

    def _outweighs(self, evidence: Floats, against: Floats, margin: float) -> Flags:
        needed = np.sqrt(np.maximum(against**2 + margin, 0))
        return np.asarray(evidence > np.minimum(needed, self._limit))


def _trend_z(own: Counts, rest: Counts, scores: list[int]) -> Floats:
    """(k,) Mantel's test, across strata, that `own` has the higher mean score."""
    both = (own + rest).astype(np.float64)
    size, total = own.sum(axis=2), np.maximum(both.sum(axis=2), 1)
    mean = both @ scores / total
    squares = both @ np.square(scores) - total * mean**2
    variance = (squares * size * (total - size) / (total * np.maximum(total - 1, 1))).sum(axis=1)
    return np.asarray((own @ scores - size * mean).sum(axis=1) / np.sqrt(variance + 1e-9))
