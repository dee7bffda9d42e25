"""One trait and the genotypes of the samples that it is analysed in."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.genotypes import sense
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import to_numpy
from lmlpipe.qc.sample_checks import SampleChecks
from lmlpipe.samples.trait import Trait
from lmlpipe.samples.variables import Variable
from lmlpipe.stats.arrays import Integers
from lmlpipe.structure.result import Structure

# Fewer samples may share a value by chance.
TELLING = 20


class _StoredVariable(msgspec.Struct):
    name: str
    values: bytes
    levels: list[str] | None


class _Stored(msgspec.Struct):
    rows: bytes
    variables: list[_StoredVariable]
    has_groups: bool
    has_time: bool
    ordered: bool
    structure: bytes
    excluded: dict[str, str]
    notes: list[str]
    partly_typed: list[int]


@dataclass(frozen=True)
class Analysis:
    """What the scan and all later stages work on.

    Attributes:
        genotypes, trait, structure: of the same samples, which all have every value of the trait.
        rows: where those samples are among all of the dataset's.
        excluded: the reason for each other ID that was read, in order of ID.
        partly_typed: where those are, among these samples, that were typed at only some SNPs.
    """

    genotypes: Genotypes
    trait: Trait
    structure: Structure
    rows: Integers
    excluded: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    partly_typed: list[int] = field(default_factory=list)

    @staticmethod
    def of(
        genotypes: Genotypes,
        trait: Trait,
        checks: SampleChecks | None = None,
        excluded: Mapping[str, str] = {},
        notes: Sequence[str] = (),
    ) -> Analysis:
        """Leave out the samples that lack a value, then those that fail the `checks`.

        `excluded` are those that were left out before `genotypes`.
        """
        ids, lacking = genotypes.ids, _invariant(trait, genotypes) | trait.lacking()
        reasons = {ids[row]: why for row, why in lacking.items()}
        if checks:
            reasons = checks.left_out(~np.isin(range(len(ids)), list(lacking)), ids) | reasons
        kept = sorted(
            (at for at, name in enumerate(ids) if name not in reasons), key=ids.__getitem__
        )
        reasons = dict(sorted((dict(excluded) | reasons).items()))
        doubts = sense.check_samples(reasons.values(), len(kept))
        if not kept:
            listed = "; ".join(f"{why}: {n:,}" for why, n in Counter(reasons.values()).items())
            problem = f"No sample is left to analyse {trait.name!r} in ({listed})."
            raise InputError(" ".join([problem, *doubts]))
        rows = np.array(kept)
        own = _genotypes_of(genotypes, rows)
        notes = [*notes, *doubts]
        on_x = to_numpy(own.variants["females_only"])
        if on_x.any() and (on_x & to_numpy(own.variants["excluded"].is_null())).any():
            females, males = own.females.sum(), own.males.sum()
            name, two, one = own.sex_words
            both = f"{females:,} known {two}s, whom the {males:,} {one}s join as homozygotes"
            which = f"{females:,} known {two}s only" if not males else both
            alone = f"No sample is {two}, so {name} is analysed in the {one}s alone."
            notes.append(f"{name} is analysed in the {which}." if females else alone)
        structure = checks.structure.subset(rows) if checks else Structure.unchecked(len(rows))
        partly = np.flatnonzero(checks.measures["partly_typed"][rows]).tolist() if checks else []
        if partly:
            notes.append(
                f"{len(partly):,} samples were typed only at the SNPs that all samples share, as "
                f"in selective genotyping. The other SNPs are tested in the remaining "
                f"{len(rows) - len(partly):,}."
            )
        return Analysis(own, trait.among(rows), structure, rows, reasons, notes, partly)

    def save(self, path: Path) -> None:
        trait = self.trait
        variables = [
            _StoredVariable(each.name, each.values.astype(np.float64).tobytes(), each.levels)
            for each in (
                trait.phenotype,
                *trait.covariates,
                *filter(None, [trait.groups, trait.time]),
            )
        ]
        rows = self.rows.astype(np.int64).tobytes()
        np.savez(structure := io.BytesIO(), **self.structure.arrays())
        stored = _Stored(
            rows,
            variables,
            bool(trait.groups),
            bool(trait.time),
            trait.ordered,
            structure.getvalue(),
            self.excluded,
            self.notes,
            self.partly_typed,
        )
        path.write_bytes(msgspec.msgpack.encode(stored))

    @staticmethod
    def load(path: Path, genotypes: Genotypes) -> Analysis:
        """What `save` wrote, given the genotypes of the whole dataset."""
        stored = msgspec.msgpack.decode(path.read_bytes(), type=_Stored)
        phenotype, *others = (
            Variable(each.name, np.frombuffer(each.values).copy(), each.levels)
            for each in stored.variables
        )
        time = others.pop() if stored.has_time else None
        groups = others.pop() if stored.has_groups else None
        rows = np.frombuffer(stored.rows, np.int64)
        trait = Trait(phenotype, others, groups, stored.ordered, time)
        structure = Structure.from_arrays(np.load(io.BytesIO(stored.structure)))
        own, said = _genotypes_of(genotypes, rows), (stored.excluded, stored.notes)
        return Analysis(own, trait, structure, rows, *said, stored.partly_typed)


def _invariant(trait: Trait, genotypes: Genotypes) -> dict[int, str]:
    """The samples of a sex or group in which a quantitative trait is constant, as milk is in bulls.

    They tell nothing of any SNP, and would pass for measurements without error.
    """
    values = trait.phenotype.values
    found: dict[int, str] = {}
    sexes = np.select([genotypes.females, genotypes.males], [0, 1], -1)
    for kind, labels in () if trait.levels else (("sex", sexes), ("group", trait.group_codes)):
        sets = [
            np.flatnonzero((labels == it) & ~np.isnan(values)) for it in range(labels.max() + 1)
        ]
        constant = [rows for rows in sets if len(rows) and not np.ptp(values[rows])]
        if len(constant) < sum(len(rows) > 0 for rows in sets):
            why = f"the trait has one value in its whole {kind}"
            found |= {int(at): why for rows in constant if len(rows) >= TELLING for at in rows}
    return found


def _genotypes_of(genotypes: Genotypes, rows: Integers) -> Genotypes:
    own = genotypes.subset(rows)
    on_x = to_numpy(own.variants["females_only"])
    if own.females.any() or own.males.any() or not on_x.any():
        return own
    return own.excluding(on_x, "on X, and sex is unknown")
