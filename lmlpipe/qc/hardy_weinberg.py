"""Find the SNPs whose genotype proportions show a failed assay.

Controls alone are no guide: taking the cases out of a population takes the rest out of equilibrium
at every SNP with a true effect. A failed assay shows in the whole sample too, and in the same
direction. Both must also stand out from what the study's design does to its other SNPs.
"""

import math
from typing import Any

import numpy as np

from lmlpipe.errors import examples
from lmlpipe.genotypes.counting import count_genotypes
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import to_numpy
from lmlpipe.qc.dropout import DropoutRule
from lmlpipe.qc.equilibrium import Usual
from lmlpipe.qc.exact import hardy_weinberg_p
from lmlpipe.qc.probes import probes_of
from lmlpipe.qc.strata import ancestry_strata, count_in_strata
from lmlpipe.samples.variables import Variable
from lmlpipe.stats.arrays import Counts, Flags, Floats, Integers, Words
from lmlpipe.stats.tails import deviate
from lmlpipe.structure.result import Structure

USUAL_THRESHOLD = 1e-6


class HardyWeinbergRule:
    """`controls` is None for a quantitative trait, and `structure` is of the same samples.

    `levels` numbers each sample's level, or gives the quantitative trait.

    Attributes:
        masks: those whose counts a call needs: the controls of each group that is tested, and
            then the levels.
    """

    def __init__(
        self,
        genotypes: Genotypes,
        controls: Flags | None,
        groups: Variable | None,
        structure: Structure | None,
        threshold: float,
        levels: Floats | None = None,
    ) -> None:
        self._genotypes, self._threshold = genotypes, threshold
        self.notes: list[str] = []
        self.warnings: list[str] = []
        # Pooling the two tails of a quantitative trait loses heterozygotes at every true locus.
        halves = genotypes.mask()[None]
        if controls is None and levels is not None and (upper := levels > np.median(levels)).any():
            halves = np.array([genotypes.mask(upper), genotypes.mask(~upper)])
        controls = np.ones(len(genotypes), dtype=bool) if controls is None else controls
        structure = structure or Structure.unchecked(len(genotypes))
        codes = np.full(len(genotypes), -1)
        if groups:
            codes = np.nan_to_num(groups.values, nan=-1).astype(np.int64)
        tested = self._groups_to_test(codes[controls])
        self.masks: list[Words] = [genotypes.mask(controls & (codes == code)) for code in tested]
        self._tested = len(tested)
        self._groups: list[_Group] = []
        self._dropout = None
        if not threshold:
            return

        self._limit = deviate(threshold / 2)
        probes = [genotypes.packed(probes_of(genotypes, on_x)) for on_x in (False, True)]
        # Cases whose group has no controls complete the groups that have no cases.
        strays = ~controls & ~np.isin(codes, codes[controls])
        for code in tested:
            members = codes == code
            whole = members | strays if controls[members].all() else members
            own = _strata(genotypes, structure, whole)
            strata = np.vstack([own & half for half in halves])
            self._groups.append(_Group(genotypes, strata, whole, controls, probes))
        self._warn_of_design(tested, groups)

        if not controls.all():
            values = controls if levels is None else levels
            masks = np.array([genotypes.mask(values == it) for it in np.unique(values)])
            self.masks += list(masks)
            # Levels cannot be compared within a group that has only one, so those are pooled.
            mixed = [code for code in np.unique(codes) if np.ptp(values[codes == code] * 1.0)]
            pools = np.where(np.isin(codes, mixed), codes, -1)
            strata = np.vstack(
                [_strata(genotypes, structure, pools == it) for it in np.unique(pools)]
            )
            self._dropout = DropoutRule(genotypes, masks, strata, probes[0], self._limit)

    def __call__(self, counts: Counts, snps: Any) -> tuple[Floats, Flags]:
        """(k,) the least exact p-value in the controls of any group, and the SNPs that fail.

        `counts` is (k, masks, 3). Only SNPs that are far from equilibrium are read again.
        """
        least, failed = np.full(len(counts), np.nan), np.zeros(len(counts), dtype=bool)
        for index in range(self._tested):
            p = hardy_weinberg_p(counts[:, index])
            least = np.fmin(least, p)
            if (suspects := np.flatnonzero((p < self._threshold) & ~failed)).size:
                failed[suspects] = self._groups[index].agreed_z(snps.take(suspects)) > self._limit
        if self._dropout:
            failed |= self._dropout(counts[:, self._tested :], snps)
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

    def _warn_of_design(self, tested: list[int], groups: Variable | None) -> None:
        designs = (
            "lack heterozygotes {}, as in inbred lines or pooled populations",
            "have an excess of heterozygotes {}, as in a backcross or hybrids",
        )
        for side, design in enumerate(designs):
            pairs = zip(tested, self._groups, strict=True)
            if codes := [code for code, group in pairs if group.typical[side] > self._limit]:
                names = [groups.levels[at] for at in codes if at >= 0 and groups and groups.levels]
                where = f"in {examples(names)}" if names else "in these samples"
                self.warnings.append(
                    f"Most SNPs {design.format(where)}, so the Hardy-Weinberg filter removes only "
                    "those that stand out from the rest."
                )


class _Group:
    """One group in strata of like ancestry, with what is usual for its autosomes and for its X.

    Attributes:
        typical: the median SNP's z for too few heterozygotes, and for too many.
    """

    def __init__(
        self,
        genotypes: Genotypes,
        strata: Words,
        members: Flags,
        controls: Flags,
        probes: list[Words],
    ) -> None:
        self._genotypes, self._strata = genotypes, strata
        sides = [controls] if controls[members].all() else [controls, np.ones_like(controls)]
        self._sides = np.array([genotypes.mask(side) for side in sides])
        self._usual = []
        for side in self._sides:
            autosomes, x = (count_genotypes(packed, side & self._strata) for packed in probes)
            usual = Usual.of(autosomes)
            # An F2's daughters have one father's X, which even a single marker must be let show.
            self._usual.append((usual, Usual.of(x, least_excess_rank=1).at_least(usual)))
        departures = np.c_[Usual().departures(autosomes), [0, 0]]
        self.typical = np.quantile(departures, 0.5, axis=1, method="lower")

    def agreed_z(self, snps: Any) -> Floats:
        """(k,) how far the controls and the whole group both depart in one direction."""
        counts = count_in_strata(self._genotypes, snps, self._sides, self._strata).swapaxes(0, 1)
        on_x = to_numpy(snps["females_only"])
        departures = [
            np.where(on_x, x.departures(side), autosomes.departures(side))
            for side, (autosomes, x) in zip(counts, self._usual, strict=True)
        ]
        return np.asarray(np.min(departures, axis=0).max(axis=0))


def _strata(genotypes: Genotypes, structure: Structure, members: Flags) -> Words:
    # With too few SNPs to measure what families do, leave the relatives out.
    kept = members if structure.checked else members & structure.unrelated
    return ancestry_strata(genotypes, structure, kept)
