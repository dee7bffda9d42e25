"""A phenotype with its covariates and groups."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lmlpipe.errors import InputError, examples
from lmlpipe.samples.variables import Variable
from lmlpipe.stats.arrays import Integers


@dataclass(frozen=True)
class Trait:
    """A categorical phenotype has its control level first, and is its own groups by default.

    The levels of an `ordered` one rise from there. With a `time`, its two levels say whether an
    event happened then.
    """

    phenotype: Variable
    covariates: list[Variable] = field(default_factory=list)
    groups: Variable | None = None
    ordered: bool = False
    time: Variable | None = None

    @classmethod
    def none(cls, samples: int, covariates: list[Variable], groups: Variable | None) -> Trait:
        """For a study with no phenotype."""
        return cls(Variable("", np.zeros(samples)), covariates, groups)

    @property
    def absent(self) -> bool:
        return not self.name and not self.phenotype.values.any()

    @property
    def name(self) -> str:
        return self.phenotype.name

    @property
    def levels(self) -> list[str]:
        """Empty for a quantitative trait."""
        return self.phenotype.levels or []

    @property
    def outcomes(self) -> int:
        """How many effects a genotype has: one for each level but the control, or just one."""
        return 1 if self.ordered else max(len(self.levels) - 1, 1)

    @property
    def effect(self) -> str:
        """What the tables call a genotype's effect."""
        return "hazard_ratio" if self.time else "odds_ratio" if self.levels else "beta"

    @property
    def groups_name(self) -> str:
        return self.groups.name if self.groups else ""

    @property
    def group_names(self) -> list[str]:
        return (self.groups.levels if self.groups else None) or []

    @property
    def group_codes(self) -> NDArray[np.int32]:
        """(samples,) indices into `group_names`, or -1."""
        if self.groups is None:
            return np.full(len(self.phenotype.values), -1, dtype=np.int32)
        return np.nan_to_num(self.groups.values, nan=-1).astype(np.int32)

    def lacking(self) -> dict[int, str]:
        """The samples that lack the phenotype or a covariate, each with its first reason."""
        reasons: dict[int, str] = {}
        own = [self.phenotype, self.time] if self.time else [self.phenotype]
        named = [(it, f"covariate {it.name}") for it in reversed(self.covariates)]
        for variable, what in (*named, *((it, "phenotype") for it in own)):
            rows = np.flatnonzero(np.isnan(variable.values)).tolist()
            reasons |= dict.fromkeys(rows, f"missing {what}")
        return reasons

    def among(self, samples: Integers) -> Trait:
        """For these samples only, in which the phenotype must still vary."""
        before, after = self.phenotype, self.phenotype.among(samples)
        lost_control = before.levels and after.levels and before.levels[0] != after.levels[0]
        if (lost_control and not self.ordered) or (np.ptp(after.values) == 0 and not self.absent):
            raise InputError(
                f"The phenotype {before.name!r} has fewer than two levels, or no controls, once "
                "samples that lack a covariate or fail quality control are left out. What remains "
                f"is {examples(after.levels or after.values[:1])}."
            )
        covariates = [covariate.among(samples) for covariate in self.covariates]
        groups, time = (it.among(samples) if it else None for it in (self.groups, self.time))
        return Trait(after, covariates, groups, self.ordered, time)
