"""Estimate a trait's heritability, and give its null model a polygenic term where that helps."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe import limits
from lmlpipe.io.arrow import to_arrow
from lmlpipe.model.description import Adjustment, Heritability
from lmlpipe.model.families.gaussian import Gaussian
from lmlpipe.model.null import ON_X, NullModel
from lmlpipe.model.polygenic import Estimator, Reduced
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.tails import chi_squared_tail
from lmlpipe.structure.marker_matrix import CALLED, COPIES, HETEROZYGOUS, MarkerMatrix
from lmlpipe.structure.parts import WHOLE
from lmlpipe.structure.relationship import (
    MarkerRelationship,
    PedigreeRelationship,
    Relationship,
    WithFamilies,
    denser_markers,
    shared_dominance,
)
from lmlpipe.structure.result import Structure
from lmlpipe.structure.survey import evenly, informative_rows, locate

ROUNDING, RATIO_PROBES = 2e-3, 20
# The range of the families' variance, over that of the genome.
LEAST_SHARED, MOST_SHARED = 0.25, 64


class PolygenicTerm:
    """Relationships come from the pedigree, unless it is given `markers`, their `parts` and their
    `matrix`. It writes to the model's `arrays`."""

    matrix: MarkerMatrix

    def __init__(
        self, null: NullModel, arrays: dict[str, NDArray[Any]], structure: Structure, threads: int
    ) -> None:
        self.null, self.arrays, self.genotypes, self.threads = null, arrays, null.genotypes, threads
        self.relatives, self.markers = structure.relatives, np.zeros(0, np.int64)
        self.parts = self.markers
        inflation = 8 * np.square(self.relatives.best_kinship).sum() / len(self.genotypes)
        self.related = structure.inbred or inflation > limits.RELATIVES_INFLATE

    def add(self, keys: list[int], wanted: bool) -> None:
        """To the fits of these `keys`, if it is `wanted`, relatives need it, or it gains power."""
        null, arrays, n = self.null, self.arrays, len(self.genotypes)
        said = null.description
        relationship: Relationship
        if len(self.markers):
            relationship = MarkerRelationship(vars(self).pop("matrix"), self.parts)
        elif len(self.relatives):
            relationship = PedigreeRelationship(self.relatives, n)
        else:
            return
        whole, gaussian = null.unrelated(WHOLE, mixed=True), isinstance(null.family, Gaussian)
        if not all(own.residual_df > 1 and own.residuals.any() for own in whole.outcomes):
            return
        parts = [key for key in keys if key >= 0]

        def estimate(matrix: Relationship, shared: float = 0) -> list[Estimator]:
            # Cases are often sampled for agreeing with their siblings. So the likeness of those may
            # weigh no more than that of their genotypes, which is a half.
            most = 1 if gaussian else (1 + shared) / (1 + 2 * shared)
            return [Estimator(matrix, own, gaussian, parts, most) for own in whole.outcomes]

        estimators = estimate(relationship)
        # Covariates that name the parents of hybrids hold all that the term could.
        if min(it.outside for it in estimators) < ROUNDING:
            return
        hinted = len(self.markers) and any(shown(it.evidence, limits.HINTED) for it in estimators)
        if hinted and not self.related and (denser := self._denser()):
            relationship, estimators = denser, estimate(denser)
        names = null.trait.levels[1:] if len(estimators) > 1 else [null.trait.name]
        said.heritabilities = [
            Heritability(name, *it.total(), _one_sided(it.evidence), len(self.markers))
            for name, it in zip(names, estimators, strict=True)
        ]
        # With the tested chromosome among the markers, the term would cost power.
        gains = said.left_out and shown(max(it.evidence for it in estimators))
        if not (wanted or self.related or gains):
            return
        if self.related:
            relationship, estimators = self._with_families(relationship, estimators, estimate)
        said.adjustment, probes = Adjustment.MIXED, self._probes()
        fits: list[dict[int, Reduced]] = [{} for _ in estimators]
        for key in keys:
            fit = null.unrelated(key, mixed=True)
            for own, outcome in zip(fits, fit.outcomes, strict=True):
                own[key] = Reduced.of(outcome, WHOLE if key == ON_X else key, fit.overfit)
        found, affordable = [], len(estimators) * n * n <= limits.MOST_ENTRIES
        for it, own in zip(estimators, fits, strict=True):
            # Once one outcome calls for exact variances, the others need no ratios.
            terms, spread = it.fit_parts(own, [] if said.exact_variances else probes, self.related)
            said.exact_variances |= affordable and spread > n / limits.SAMPLES_FOR_EXACT
            found.append(terms)
        if not gaussian:
            relatives = self.relatives.in_families(n, limits.SAMPLED_FAMILY)
            dominance = shared_dominance(self.genotypes, self.markers, relatives)
            found = [it.given_the_trait(relatives, dominance) for it in estimators]
        null.plan.terms = {key: [terms[key] for terms in found] for key in keys}
        if said.exact_variances:
            arrays |= {"markers": self.markers, "parts": self.parts}
            arrays["relationships"] = relationship.dense()
            return
        predicted = [it.predicted() for it in estimators]
        arrays |= {f"predicted{k}": np.array([it[k] for it in predicted]) for k in keys}

    def _with_families(
        self,
        genome: Relationship,
        alone: list[Estimator],
        estimate: Callable[[Relationship, float], list[Estimator]],
    ) -> tuple[Relationship, list[Estimator]]:
        """With the likeliest variance for what close relatives share beyond the markers, if any.

        That may be an environment, or genes that the markers do not tag.
        """
        labels = self.relatives.households(len(self.genotypes))
        if len(np.unique(labels)) in (1, len(labels)):
            return genome, alone

        def tried(weight: float) -> tuple[float, float, Relationship, list[Estimator]]:
            fitted = estimate(shared := WithFamilies(genome, labels, weight), weight)
            gain = sum(it.evidence for it in fitted) - sum(it.evidence for it in alone)
            return gain, weight, shared, fitted

        best = tried(LEAST_SHARED)
        if best[0] <= 0:
            return genome, alone
        while best[1] < MOST_SHARED and (more := tried(4 * best[1]))[0] > best[0]:
            best = more
        best = max(best, tried(2 * best[1]), tried(best[1] / 2), key=lambda it: it[0])
        self.null.description.family_environment = shown(best[0], limits.HINTED)
        return best[2:] if self.null.description.family_environment else (genome, alone)

    def _denser(self) -> MarkerRelationship | None:
        rows = denser_markers(self.genotypes, self.markers)
        parts = self._keys_of(rows)
        # A scaffold with no marker so far has no fit that leaves it out.
        if (kept := parts != WHOLE).sum() <= len(self.markers):
            return None
        self.markers, self.parts = rows[kept], parts[kept]
        matrix = MarkerMatrix.read(self.genotypes, self.markers, self.threads)
        return MarkerRelationship(matrix, self.parts)

    def _keys_of(self, rows: Integers) -> Integers:
        return self.null.keys(self.genotypes.variants.take(to_arrow(rows)))

    def _probes(self) -> list[tuple[int, Floats]]:
        rows: Integers = self.markers
        rows = evenly(rows if len(rows) else informative_rows(self.genotypes, False), RATIO_PROBES)
        if not len(rows):
            return []
        probes, each = [], self.genotypes.calls(locate(self.genotypes, rows))
        for key, calls in zip(self._keys_of(rows).tolist(), each, strict=True):
            columns, called = np.array([COPIES[calls], HETEROZYGOUS[calls]]), CALLED[calls]
            means = columns.sum(axis=1, keepdims=True) / max(called.sum(), 1)
            probes.append((key, (columns - means) * called))
        # The first few lie far apart.
        return [probe for start in range(5) for probe in probes[start::5]]


def shown(statistic: float, level: float = limits.SHOWN) -> bool:
    """Whether the chi-squared of a quantity that cannot be negative is significant."""
    return _one_sided(statistic) > -math.log10(level)


def _one_sided(statistic: float) -> float:
    return float(chi_squared_tail(statistic, 1)) + math.log10(2) * (statistic > 0)
