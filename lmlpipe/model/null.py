"""One trait's null model: a fit for each part of the genome that is left out."""

from __future__ import annotations

import threading
from bisect import bisect
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import one_array, to_numpy
from lmlpipe.model.description import SETS, Description
from lmlpipe.model.families.family import Family, StratifiedFamily
from lmlpipe.model.families.gaussian import Gaussian
from lmlpipe.model.families.multinomial import Multinomial
from lmlpipe.model.fit import Fit
from lmlpipe.model.polygenic import Term, cholesky
from lmlpipe.qc.analysis import Analysis
from lmlpipe.samples.trait import Trait
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.basis import extend_basis
from lmlpipe.structure.marker_matrix import MarkerMatrix
from lmlpipe.structure.parts import WHOLE

# The key of the fit for X, which has sex as a covariate. The others' is the part left out.
ON_X = -3


def family_of(trait: Trait) -> Family:
    values = trait.phenotype.values
    if trait.time is not None:
        from lmlpipe.model.families.cox import Cox

        return Cox(values, trait.time.values)
    if trait.ordered:
        from lmlpipe.model.families.ordinal import Ordinal  # Loads scipy.

        return Ordinal(values)
    if trait.levels:
        return Multinomial(values, len(trait.levels))
    return Gaussian(values)


@dataclass
class Plan:
    """`terms` has each outcome's by key, and `parts` each chromosome's keys between the `cuts`."""

    description: Description
    parts: dict[str, list[int]] = field(default_factory=dict)
    cuts: list[int] = field(default_factory=list)
    terms: dict[int, list[Term]] = field(default_factory=dict)


@dataclass
class NullModel:
    """A chromosome's SNPs are tested against the `fit` of their `key`.

    `arrays`, or the file that holds them, has the `basis` of the covariates and groups, and any
    normal `scores`. For each key it has any `covariates` from the markers, residual `variances`,
    `standardised` trait, `strata` and `predicted` responses. With exact variances it has the
    `relationships` instead of the last, with their `markers` and `parts`.
    """

    genotypes: Genotypes
    trait: Trait
    plan: Plan
    arrays: dict[str, NDArray[Any]] | Path
    _last: dict[int, Fit] = field(default_factory=dict, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def __post_init__(self) -> None:
        only, residuals = self.description.counts_only, self._array("residuals")
        self.genotypes = replace(self.genotypes, counts_only=only, trait_residuals=residuals)

    @property
    def description(self) -> Description:
        return self.plan.description

    @property
    def effects(self) -> int:
        """How many a term has in a `Test`."""
        return 2 if self.description.rescaled else self.trait.outcomes

    def keys(self, variants: pa.Table) -> Integers:
        """The `key` of each of these rows of `Genotypes.variants`."""
        coded = one_array(variants["chromosome"]).cast(pa.string()).dictionary_encode()
        cuts, names = self.plan.cuts, coded.dictionary.to_pylist()
        keys = np.array([[self.key(name, False, at) for at in (-1, *cuts)] for name in names], int)
        segments = np.searchsorted(cuts, to_numpy(variants["position"]), "right")
        own = keys.reshape(-1, len(cuts) + 1)[to_numpy(coded.indices), segments]
        return np.where(to_numpy(variants["females_only"]), ON_X, own)

    def key(self, chromosome: str, on_x: bool = False, position: int = 0) -> int:
        """SNPs with the same key share a fit."""
        if on_x or chromosome not in self.plan.parts:
            return ON_X if on_x else WHOLE
        return self.plan.parts[chromosome][bisect(self.plan.cuts, position)]

    def fit(self, key: int) -> Fit:
        """Only the last is kept, so go in map order."""
        with self._lock:
            if key not in self._last:
                self._last.clear()
                self._last[key] = self._with_polygenic(key)
            return self._last[key]

    def unrelated(self, key: int, mixed: bool = False) -> Fit:
        """With no polygenic term; if `mixed`, with weights that can take one."""
        said, family = self.description, self.family
        # In a small set, the chance of an event would be that of the set's own events.
        family = family.for_mixed_model() if mixed and said.strata_are != SETS else family
        if isinstance(family, Gaussian):
            family = replace(family, variances=self._array(f"variances{key}"))
            if (own := self._array(f"standardised{key}")) is not None:
                family = Gaussian(own, self.trait.phenotype.values)
        if isinstance(family, StratifiedFamily):
            family = replace(family, strata=self._array(f"strata{key}"))
        design = extend_basis(self.basis, self.covariates(key))
        fit = Fit.of(family, design, said.calibrated)
        return replace(fit, stratum_bias=said.stratum_bias, effect_bias=said.effect_bias)

    @property
    def family(self) -> Family:
        if (scores := self._array("scores")) is None:
            return family_of(self.trait)
        return Gaussian(scores, self.trait.phenotype.values)

    @property
    def basis(self) -> Floats:
        """(p, n) the intercept, the covariates and any groups."""
        return np.asarray(self._array("basis"))

    def covariates(self, key: int) -> Floats:
        """(k, n) the components and then any heterozygosity; on X, sex comes last."""
        own = self._array(f"covariates{key}")
        return np.zeros((0, len(self.genotypes))) if own is None else own.astype(float)

    def _with_polygenic(self, key: int) -> Fit:
        fit, terms = self.unrelated(key, key in self.plan.terms), self.plan.terms.get(key, [])
        if not any(term.heritability for term in terms):
            # Parents without the trait, and their children with it, are less alike than any model.
            calibrated = any(term.variances != (1, 1) for term in terms)
            return fit.with_polygenic(term.polygenic(None, None) for term in terms if calibrated)
        if (predicted := self._array(f"predicted{key}")) is not None:
            pairs = zip(predicted, terms, strict=True)
            return fit.with_polygenic(term.polygenic(None, own) for own, term in pairs)
        matrix, markers, parts = (
            np.asarray(self._array(name)) for name in ("relationships", "markers", "parts")
        )
        if (parts == key).any():
            matrix = matrix - MarkerMatrix.read(self.genotypes, markers[parts == key]).gram()
        return fit.with_polygenic(
            term.polygenic(cholesky(matrix, own.roots, term) if term.heritability else None, None)
            for own, term in zip(fit.outcomes, terms, strict=True)
        )

    def _array(self, name: str) -> NDArray[Any] | None:
        if isinstance(self.arrays, dict):
            return self.arrays.get(name)
        with np.load(self.arrays) as file:
            return np.asarray(file[name]) if name in file else None

    def save(self, path: Path) -> None:
        assert isinstance(self.arrays, dict)
        arrays: dict[str, Any] = {"plan": msgspec.json.encode(self.plan), **self.arrays}
        with path.open("wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: Path, analysis: Analysis) -> NullModel:
        with np.load(path) as file:
            plan = msgspec.json.decode(file["plan"].item(), type=Plan)
        return cls(analysis.genotypes, analysis.trait, plan, path)
