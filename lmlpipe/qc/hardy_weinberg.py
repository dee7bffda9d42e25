"""Find the SNPs whose genotype proportions show a failed assay.

Controls alone are no guide: taking the cases out of a population takes the rest out of equilibrium
at every SNP with a true effect. A failed assay shows in the whole sample too, and in the same
direction. Both must also stand out from what ancestry, families and inbreeding do to all SNPs.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from lmlpipe.errors import examples
from lmlpipe.genotypes.counting import count_genotypes, count_snps
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.qc.exact import hardy_weinberg_p
from lmlpipe.qc.probes import probe_snps
from lmlpipe.samples.variables import Variable
from lmlpipe.stats.arrays import Counts, Flags, Floats, Integers, Words
from lmlpipe.structure.clusters import ancestry_clusters
from lmlpipe.structure.result import Structure

USUAL_THRESHOLD = 1e-6
INFORMATIVE_FREQUENCY = 0.05
# With this many informative SNPs, the test is measured against their own mean and spread.
ENOUGH_TO_CALIBRATE, SPREAD_QUANTILE = 100, 0.9
# Otherwise a group is left untested if its median SNP lacks this share of the expected
# heterozygotes, and that gives a chi-squared which would cost the study a good part of its SNPs.
INBREEDING, TELLING_CHI_SQUARED, FEWEST_INFORMATIVE_SNPS = 0.1, 8, 5
INBRED_LINES = 0.5


class HardyWeinbergRule:
    """`controls` is None for a quantitative trait, and `structure` is of the same samples.

    Attributes:
        masks: the controls of each group that is tested, whose counts a call needs.
    """

    def __init__(
        self,
        genotypes: Genotypes,
        controls: Flags | None,
        groups: Variable | None,
        structure: Structure | None,
        threshold: float,
    ) -> None:
        self._genotypes, self._threshold = genotypes, threshold
        self.notes: list[str] = []
        self.warnings: list[str] = []
        everyone = np.ones(len(genotypes), dtype=bool)
        controls = everyone if controls is None else controls
        structure = structure or Structure.unchecked(len(genotypes))
        codes = np.full(len(genotypes), -1)
        if groups:
            codes = np.nan_to_num(groups.values, nan=-1).astype(np.int64)
        tested = self._groups_to_test(codes[controls])
        # Cases whose group has no controls complete the groups that have no cases.
        strays = ~controls & ~np.isin(codes, codes[controls])
        probes = genotypes.packed(probe_snps(genotypes)) if threshold else None

        self.masks: list[Words] = []
        self._groups: list[_Group] = []
        inbred = []
        for code in tested:
            members = codes == code
            if probes is not None:
                whole = members | strays if controls[members].all() else members
                group = _Group(genotypes, whole, controls, structure, probes)
                if group.inbred:
                    inbred.append(code)
                    continue
                self._groups.append(group)
            self.masks.append(genotypes.mask(members & controls))
        if inbred:
            names = [groups.levels[at] for at in inbred if at >= 0 and groups and groups.levels]
            where = f"in {examples(names)}" if names else "in these samples"
            self.warnings.append(
                f"Most SNPs lack heterozygotes {where}, as in inbred lines or pooled populations, "
                "so the Hardy-Weinberg filter was not applied there."
            )

    def __call__(self, counts: Counts, snps: Any) -> tuple[Floats, Flags]:
        """(k,) the least exact p-value in the controls of any group, and the SNPs that fail.

        `counts` is (k, masks, 3). Only SNPs whose p-value is under the threshold are read again.
        """
        least, failed = np.full(len(counts), np.nan), np.zeros(len(counts), dtype=bool)
        for index in range(len(self.masks)):
            p = hardy_weinberg_p(counts[:, index])
            least = np.fmin(least, p)
            if (suspects := np.flatnonzero((p < self._threshold) & ~failed)).size:
                group = self._groups[index]
                own = count_snps(self._genotypes, snps.take(suspects), group.masks)
                failed[suspects] = group.agreed_z(own) > -NormalDist().inv_cdf(self._threshold / 2)
        return least, failed

    def _groups_to_test(self, codes: Integers) -> list[int]:
        # Samples of unknown group may be any mixture.
        groups, sizes = np.unique(
            codes[codes >= 0] if codes.max() >= 0 else codes, return_counts=True
        )
        # Among n samples no outcome is less likely than 2 ** -n.
        can_fail = sizes > -math.log2(self._threshold or USUAL_THRESHOLD)
        if self._threshold and not can_fail.all():
            where = f" in {(~can_fail).sum():,} of the {len(groups):,} groups" * (len(groups) > 1)
            self.notes.append(
                f"The Hardy-Weinberg test has too few samples{where} for any SNP to fail it."
            )
        return list(groups[can_fail] if can_fail.any() else groups[[sizes.argmax()]])


class _Group:
    """One group in strata of like ancestry, with what is usual for its SNPs.

    `masks` are the controls of each stratum, and then, if there are any, the others.
    """

    def __init__(
        self,
        genotypes: Genotypes,
        members: Flags,
        controls: Flags,
        structure: Structure,
        probes: Words,
    ) -> None:
        if not structure.checked:
            # With too few SNPs to measure what families do, leave the relatives out.
            members = members & structure.unrelated
        strata = np.full(len(members), -1)
        strata[members] = ancestry_clusters(structure, members)
        self._strata = max(strata.max() + 1, 1)
        sides = [controls] if controls[members].all() else [controls, ~controls]
        self.masks = np.array(
            [genotypes.mask(side & (strata == at)) for side in sides for at in range(self._strata)]
        )
        self._inbreeding, self._spreads = 0.0, [1.0, 1.0]

        counts = count_genotypes(probes, self.masks)
        observed, expected = _cells(self._sides(counts)[1])
        called = observed.sum(axis=1)
        least = 2 * INFORMATIVE_FREQUENCY * (1 - INFORMATIVE_FREQUENCY)
        informative = expected[:, 1] > least * called
        self.inbred = False
        if informative.sum() < FEWEST_INFORMATIVE_SNPS:
            return
        shortfall = float(np.median(1 - observed[informative, 1] / expected[informative, 1]))
        telling = np.median(called[informative]) * shortfall**2 >= TELLING_CHI_SQUARED
        calibrated = informative.sum() >= ENOUGH_TO_CALIBRATE
        self.inbred = bool(telling and shortfall >= (INBRED_LINES if calibrated else INBREEDING))
        if calibrated:
            self._inbreeding = max(shortfall, 0.0)
            usual = NormalDist().inv_cdf((1 + SPREAD_QUANTILE) / 2)
            scores = (_z(side, self._inbreeding) for side in self._sides(counts[informative]))
            self._spreads = [max(1.0, np.quantile(abs(z), SPREAD_QUANTILE) / usual) for z in scores]

    def agreed_z(self, counts: Counts) -> Floats:
        """(k,) how far the controls and the whole group both depart in one direction."""
        sides = list(zip(self._sides(counts), self._spreads, strict=True))
        deficit = np.min([_z(side, self._inbreeding) / spread for side, spread in sides], axis=0)
        excess = np.min([-_z(side, 0.0) / spread for side, spread in sides], axis=0)
        return np.asarray(np.maximum(deficit, excess))

    def _sides(self, counts: Counts) -> tuple[Counts, Counts]:
        """(k, strata, 3) for the controls, and for the whole group."""
        sides = counts.reshape(len(counts), counts.shape[1] // self._strata, self._strata, 3)
        return sides[:, 0], sides.sum(axis=1)


def _cells(counts: Counts) -> tuple[Floats, Floats]:
    """(k, 3) the rarer homozygotes, heterozygotes and commoner ones of all strata, and expected."""
    rarer, commoner = counts[..., ::2].min(axis=2), counts[..., ::2].max(axis=2)
    hets = counts[..., 1].astype(np.float64)
    few, many = 2 * rarer + hets, 2 * commoner + hets
    pairs = np.stack([few * (few - 1) / 2, few * many, many * (many - 1) / 2], axis=2)
    expected = pairs / np.maximum(few + many - 1, 1)[..., None]
    return np.stack([rarer, hets, commoner], axis=2).sum(axis=1), expected.sum(axis=1)


def _z(counts: Counts, inbreeding: float) -> Floats:
    """(k,) the root of the deviance, positive for fewer heterozygotes than `inbreeding` gives."""
    observed, expected = _cells(counts)
    expected += inbreeding * expected[:, 1:2] * [0.5, -1, 0.5]
    logs = np.log(np.maximum(observed, 1) / np.maximum(expected, 1e-9))
    deviance = np.maximum(2 * (observed * logs).sum(axis=1), 0)
    return np.asarray(np.sign(expected[:, 1] - observed[:, 1]) * np.sqrt(deviance))
