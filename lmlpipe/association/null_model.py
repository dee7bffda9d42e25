"""What one trait's tests are adjusted for, and why."""

from __future__ import annotations

import json
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np

from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.stats.basis import basis_among, extend_basis, intercept
from lmlpipe.structure.mixed import Whitening, fit_mixed
from lmlpipe.structure.mixed_blocks import Blocks
from lmlpipe.structure.mixed_kinship import NO_FOLD, Kinship


class Adjustment(StrEnum):
    NONE = "none"
    PCS = "pcs"
    MIXED = "mixed"


class Reason(StrEnum):
    REQUESTED = "requested"
    UNCHECKED = "unchecked"
    NO_STRUCTURE = "no structure"
    TRAIT_IS_ANCESTRY = "trait is ancestry"
    ANCESTRY = "ancestry"
    RELATIVES = "relatives"
    INBRED = "inbred"
    FINE_STRUCTURE = "fine structure"


REASONS = {
    Reason.REQUESTED: "structure.adjust asks for that",
    Reason.UNCHECKED: "there are too few SNPs or samples, and ancestry could not be checked",
    Reason.NO_STRUCTURE: "the samples show no differences in ancestry and hardly any relatives",
    Reason.TRAIT_IS_ANCESTRY: "the trait is itself ancestry: the SNPs found differ between "
    "ancestries, and need have no effect on anything",
    Reason.ANCESTRY: "the samples differ in ancestry",
    Reason.RELATIVES: "the samples include relatives",
    Reason.INBRED: "the samples are inbred",
    Reason.FINE_STRUCTURE: "the samples have more structure than principal components can hold",
}


@dataclass(frozen=True)
class NullModel:
    """Arrays run over the trait's samples.

    `phenotype` is the trait as tested: level indices with 0 for the control, the `measured` values,
    or their normal scores if `ranked`. `levels` is 0 for a quantitative trait. `basis` holds the
    intercept, the covariates, and the groups and `components` that are adjusted for; `ancestry`
    holds the groups and the informative components whether they are or not. `calibrated` is false
    where the textbook tests are wanted. `ratio` and `log_odds` are the mixed model's fit, and
    `inflation` divides its statistics where it could not hold all the relatives. `strata` are the
    categories of the covariate with the most, which only make the fits quicker.
    """

    phenotype: Floats
    measured: Floats
    levels: int
    basis: Floats
    ancestry: Floats
    unrelated: Flags
    tested: Flags
    adjustment: Adjustment = Adjustment.NONE
    reason: Reason = Reason.UNCHECKED
    components: int = 0
    groups_adjusted: bool = False
    ranked: bool = False
    calibrated: bool = True
    notes: tuple[str, ...] = ()
    kinship: Kinship | None = None
    ratio: float = 0.0
    log_odds: Floats | None = None
    inflation: float = 1.0
    strata: Integers | None = None

    @classmethod
    def plain(cls, phenotype: Floats, levels: int, basis: Floats | None = None) -> NullModel:
        """For unrelated samples of one ancestry."""
        values, everyone = np.asarray(phenotype, dtype=float), np.ones(len(phenotype), dtype=bool)
        basis = intercept(len(values)) if basis is None else basis
        return cls(values, values, levels, basis, basis[:0], everyone, everyone)

    @property
    def outcomes(self) -> int:
        """The levels besides the control; 1 for a quantitative trait."""
        return max(1, self.levels - 1)

    def given(self, rows: Floats) -> NullModel:
        """Also adjusted for these (q, n) predictors, which have no missing values."""
        return replace(self, basis=extend_basis(self.basis, rows))

    def among_tested(self) -> NullModel:
        """The model of the `tested` samples alone. A mixed model tests them all."""
        if (kept := self.tested).all():
            return self
        own = {name: getattr(self, name)[..., kept] for name in _BY_SAMPLE}
        own["strata"] = None if self.strata is None else self.strata[kept]
        return replace(self, basis=basis_among(self.basis, kept), **own)

    def whitening(self, genotypes: Genotypes, chromosome: str) -> Whitening:
        """The fit of a quantitative or binary trait for the SNPs of one chromosome."""
        fold = self.kinship.fold_of(chromosome) if self.kinship else NO_FOLD
        return self.fit_without(genotypes, fold)

    def fit_without(
        self, genotypes: Genotypes, fold: int, included: Flags | None = None
    ) -> Whitening:
        """The fit that leaves one of the kinship's folds out."""
        matrix = self.kinship.without(fold, genotypes.calls) if self.kinship else None
        log_odds = self.log_odds
        if self.levels and log_odds is None:
            log_odds = np.full(len(self.phenotype), -np.log(1 / self.phenotype.mean() - 1))
        fit = fit_mixed(matrix, self.phenotype, self.basis, self.ratio, log_odds, included)
        return replace(fit, scale=fit.scale * self.inflation)

    def summary(self) -> dict[str, Any]:
        heritable = self.kinship is not None and not self.levels
        return {
            "adjustment": self.adjustment,
            "reason": self.reason,
            "components": self.components,
            "groups_adjusted": self.groups_adjusted,
            "ranked": self.ranked,
            "heritability": self.ratio / (1 + self.ratio) if heritable else None,
            "samples": int(self.tested.sum()),
            "sentence": self._sentence(),
            "notes": list(self.notes),
        }

    def _sentence(self) -> str:
        means = []
        if self.components:
            means.append(f"{self.components} principal component{'s' * (self.components > 1)}")
        if self.kinship is not None:
            source = "that leaves out the tested chromosome"
            means.append(
                f"a mixed model {source if len(self.kinship.markers) else 'of the pedigree'}"
            )
        if not self.tested.all():
            means.append(f"only the {self.tested.sum():,} unrelated samples")
        what = f"use {' and '.join(means)}" if means else "are not adjusted for ancestry or kinship"
        sentence = f"The tests {what}, because {REASONS[self.reason]}."
        sentence += " They are adjusted for the groups." * self.groups_adjusted
        ranks = " P-values are those of the trait's normal scores; effects are in its own units."
        return sentence + ranks * self.ranked

    def save(self, path: Path) -> None:
        values = _members(self)
        if kinship := values.pop("kinship"):
            values |= _members(kinship, "kinship.") | _members(kinship.total, "blocks.")
            del values["kinship.total"]
        arrays: dict[str, Any] = {
            name: value for name, value in values.items() if isinstance(value, np.ndarray)
        }
        rest = {name: value for name, value in values.items() if name not in arrays}
        with path.open("wb") as file:
            np.savez(file, rest=json.dumps(rest), **arrays)

    @classmethod
    def load(cls, path: Path) -> NullModel:
        with np.load(path) as file:
            values = dict(file)
        values |= json.loads(values.pop("rest").item())

        def take(prefix: str) -> dict[str, Any]:
            names = [name for name in values if name.startswith(prefix)]
            return {name.removeprefix(prefix): values.pop(name) for name in names}

        if blocks := take("blocks."):
            values["kinship"] = Kinship(Blocks(**blocks), **take("kinship."))
        for name, kind in ("adjustment", Adjustment), ("reason", Reason), ("notes", tuple):
            values[name] = kind(values[name])
        return cls(**values)


_BY_SAMPLE = ("phenotype", "measured", "ancestry", "unrelated", "tested")


def _members(instance: Any, prefix: str = "") -> dict[str, Any]:
    return {prefix + field.name: getattr(instance, field.name) for field in fields(instance)}
