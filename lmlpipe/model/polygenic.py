"""The polygenic term of one outcome, by restricted maximum likelihood.

The standardised residuals have the correlations I + hA, where A is the relationship matrix less the
identity, and h is the heritability. For a trait that is not quantitative this is a model of the
residuals' correlations, as in generalised estimating equations, and a sample of low weight shares
less with its relatives. The determinant is estimated from random probes, as by Border and Becker
(2019), and the variance ratios from a few markers, as in BOLT-LMM (Loh et al. 2015).
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.model.lanczos import Lanczos
from lmlpipe.model.outcome import Outcome, Polygenic
from lmlpipe.stats.arrays import Floats, Singles
from lmlpipe.stats.basis import without
from lmlpipe.structure.parts import WHOLE
from lmlpipe.structure.relationship import Relationship
from lmlpipe.structure.relatives import Relatives

HERITABILITIES = np.linspace(0, 0.98, 981)
# With the trait they fill one product's lanes, and add a thirtieth to the standard error.
TRACE_PROBES, PAIRED_PROBES = 15, 2
# So many markers fill the lanes that 22 chromosomes leave, and do if their ratios differ by less.
FIRST_PROBES, AGREEMENT = 4, 0.01

# A run, and one of its vectors.
Lane = tuple[Lanczos, int]


class Reduced(NamedTuple):
    """What is needed of an `Outcome` that leaves a part of the genome out."""

    part: int
    roots: Floats
    space: Singles
    residuals: Floats
    overfit: float

    @classmethod
    def of(cls, outcome: Outcome, part: int, overfit: float = 1) -> Reduced:
        space = outcome.space.astype(np.float32)
        return cls(part, outcome.roots, space, outcome.residuals, overfit)


class Term(NamedTuple):
    """One fit's heritability, the divisor of its relationships, and its variance ratios.

    `variances` are those of the scores of allele counts and of dominance, over the model's.
    """

    heritability: float
    scale: float
    ratios: tuple[float, ...]
    variances: tuple[float, ...] = (1.0, 1.0)
    enrichment: float = 0.0

    def polygenic(self, cholesky: Singles | None, predicted: Floats | None) -> Polygenic:
        mean, *shares = (1.0, 1.0, 1.0) if predicted is None else self.ratios
        largest = max(self.variances)
        shares = [share * own / largest for share, own in zip(shares, self.variances, strict=True)]
        return Polygenic(cholesky, predicted, (mean, *shares), largest, self.enrichment)


def loadings(roots: Floats) -> Floats:
    """(n,) how far each sample's residual follows its relatives'; at most 1."""
    squares = roots**2
    return np.minimum(roots * math.sqrt(np.count_nonzero(roots) / max(squares.sum(), 1e-300)), 1)


def cholesky(relationships: Singles, roots: Floats, term: Term) -> Singles:
    """As `Polygenic` holds it, from the lower triangle of the relationships."""
    from scipy.linalg.lapack import spotrf  # Slow to import.

    own = (loadings(roots) * math.sqrt(term.heritability)).astype(np.float32)
    matrix = np.multiply(relationships, own / np.float32(term.scale), order="F")
    matrix *= own[:, None]
    matrix[np.diag_indices(len(own))] += 1 - own**2
    factor, failed = spotrf(matrix, lower=1, clean=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("The samples' correlations are not positive definite.")
    return np.asarray(factor)


class Estimator:
    """Making one fits the `whole` genome. No h is above `most`.

    Attributes:
        heritability, error: of that fit, with its standard error.
        evidence: its likelihood ratio against no polygenic term.
        outside: the share of the relationships that the covariates do not hold.
    """

    def __init__(
        self,
        relationship: Relationship,
        whole: Outcome,
        gaussian: bool,
        parts: list[int],
        most: float = 1,
    ) -> None:
        self._barred = np.where(most < HERITABILITIES, np.inf, 0)
        self.relationship, self.gaussian, self.df = relationship, gaussian, whole.residual_df
        own, parts = loadings(whole.roots), [WHOLE, *parts]
        due = own**2 @ (1 - np.square(whole.space).sum(axis=0))
        in_all, held = relationship.traces(own, whole.space, parts).T
        # A then has a trace of 0, so that the model keeps the residuals' mean variance.
        traces = np.maximum((in_all - held) / due, 1e-12)
        self.scales = dict(zip(parts, traces.tolist(), strict=True))
        self.outside = min(1.0, float(traces[0] * (own @ own) / in_all[0]))
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (TRACE_PROBES, len(own)))
        vectors = np.vstack([whole.residuals[0], without(signs * (own > 0), whole.space)])
        self._probes = vectors[1:]
        lanes = [Reduced.of(whole, WHOLE)] * len(vectors)
        self._first = run = self._lanczos(lanes, vectors, 0 if gaussian else len(lanes))
        run.run(lambda: self._update(run))

    def total(self) -> tuple[float, float]:
        """The heritability and its error, with the genetic variance that lies along covariates.

        In a pedigree the components hold much of it. GCTA and GEMMA count it too.
        """
        h = np.clip(self.heritability + self.error * np.array([0, -2, 2]), 0, 1)
        variances = h + (1 - h) * self.outside
        total, low, high = h / variances
        # If they hold nearly all of it, the slope at h says little of the interval.
        slope = self.outside / variances[0] ** 2
        return float(total), float(max(self.error * slope, (high - low) / 4))

    def _update(self, run: Lanczos) -> float:
        self.nodes, self.weights = nodes, weights = self._spectrum(run, slice(1, None))
        self._log_determinants = _log_determinants(nodes, weights)
        deviances = self._deviances(run, 0)
        self.heritability = float(HERITABILITIES[deviances.argmin()])
        self.evidence = float(deviances[0] - deviances.min())
        slopes = self.nodes / (1 + self.heritability * self.nodes)
        information = weights @ slopes**2 - (weights @ slopes) ** 2 / self.df
        self.error = math.sqrt(2 / max(float(information), 1e-12))
        return self._largest

    def _spectrum(self, run: Lanczos, probes: slice) -> tuple[Floats, Floats]:
        """Values and weights that stand for the eigenvalues of A."""
        nodes, weights = run.nodes[probes].ravel(), run.weights[probes].ravel()
        weights = weights / max(weights.sum(), 1e-300)
        # The trace is known, and making the probes agree with it takes out most of their noise.
        centred = nodes - (mean := weights @ nodes)
        weights *= self.df * (1 - centred * mean / max(float(weights @ centred**2), 1e-12))
        return np.maximum(nodes, -1), weights

    def _changes(self, fits: list[Reduced]) -> Floats:
        """(fits, heritabilities) how each log determinant differs from that of the first fit.

        The same probes serve every fit, so that little of their noise is left in the differences.
        """
        signs = np.random.default_rng(1).choice([-1.0, 1.0], (PAIRED_PROBES, len(fits[0].roots)))
        vectors = np.vstack(
            [without(signs * (it.roots > 0), it.space.astype(float)) for it in fits]
        )
        run = self._lanczos([fit for fit in fits for _ in signs], vectors)
        run.run(lambda: self._largest)
        each = shard_chunks(len(vectors), PAIRED_PROBES)
        found = np.array([_log_determinants(*self._spectrum(run, probes)) for probes in each])
        return np.asarray(found - found[0])

    @property
    def _largest(self) -> float:
        return min(self.heritability + 2 * self.error, float(HERITABILITIES[-1]))

    def _deviances(self, run: Lanczos, lane: int) -> Floats:
        variances = self._variances(run, lane, HERITABILITIES)
        return np.asarray(self.df * np.log(variances) + self._log_determinants + self._barred)

    def _variances(self, run: Lanczos, lane: int, h: Floats) -> Floats:
        """The scale of the covariances at each h, over that at 0.

        Where a risk is near 0 or 1, a squared residual is a poor guide, and the family's own
        variance takes its place.
        """
        whole = self._wholes[lane]
        change = (_quadrature(run, lane, h) - run.squares[lane]) / max(whole, 1e-300)
        return np.asarray(np.maximum(1 + change, 1e-2))

    def fit_parts(
        self, fits: Mapping[int, Reduced], probes: Sequence[tuple[int, Floats]], related: bool
    ) -> tuple[dict[int, Term], float]:
        """Each fit's term, and by what share the variance ratios of SNPs differ.

        A probe is the key of its fit, and a marker's (2, n) allele counts and heterozygotes. The
        first few are enough if they agree. The first fit is that of the whole genome. Its
        determinant serves all, unless the samples are `related`, when each h must be nearer.
        """
        self._fits = fits
        self._kinds: tuple[list[Lane], list[Lane]] = [], []
        self._run = self._probe(probes[:FIRST_PROBES], list(fits.values()))
        deviances = np.array([self._deviances(self._run, lane) for lane in range(len(fits))])
        if related:
            deviances += self._changes(list(fits.values()))
        found = HERITABILITIES[deviances.argmin(axis=1)]
        if probes[FIRST_PROBES:] and self._spread() > AGREEMENT:
            self._probe(probes[FIRST_PROBES:], [])
        self._terms = {}
        for (key, fit), h in zip(fits.items(), found.tolist(), strict=True):
            mean, kept = self._ratios(h)
            shares = mean, *(float(it.mean()) for it in kept)
            self._terms[key] = Term(h, self.scales[fit.part], shares)
        return self._terms, self._spread()

    def given_the_trait(self, relatives: Relatives, dominance: Floats) -> dict[int, Term]:
        """The terms, with the variances that the scores have when the genotypes are what is random.

        Cases are often sampled with their affected relatives. Siblings then agree more than any
        model of the trait allows, while their genotypes vary as ever (Jiang et al. 2016).
        `dominance` is (k, pairs) what the relatives may share of that; the least favourable counts.

        Where cases have more relatives in the study than controls, they were sampled for being
        rare. A control then says nothing of its relatives' alleles (Thornton and McPeek 2007), and
        the score's mean is that of residuals which are 0 for controls.
        """
        shared, terms = np.vstack([2 * relatives.best_kinship, dominance]), self._terms

        def products(one: Floats, other: Floats) -> Floats:
            a, b = relatives.a, relatives.b
            paired = one[..., a] * other[..., b] + one[..., b] * other[..., a]
            sums = np.atleast_2d(paired).sum(axis=0)
            return np.asarray(np.vdot(one, other) + shared @ sums)

        solved = self._run.solve(np.array([term.heritability for term in terms.values()]))
        for (key, fit), own in zip(self._fits.items(), solved, strict=True):
            probes = self._first.solve(np.full(1 + TRACE_PROBES, terms[key].heritability))[1:]
            due = products(probes * fit.roots, self._probes * fit.roots) / TRACE_PROBES
            scores = own * fit.roots
            found = np.maximum(products(scores, scores) / due, 0.05)
            controls = scores.clip(max=0).sum() / max(np.count_nonzero(scores < 0), 1)
            gained = products(scores, -controls * (fit.roots > 0))[0] / (found * due)[0]
            # The fit's own tests allow for its overfit.
            variances = found[0].item() / fit.overfit, found[1:].max().item() / fit.overfit
            terms[key] = terms[key]._replace(variances=variances, enrichment=max(gained.item(), 0))
        return terms

    def _probe(self, probes: Sequence[tuple[int, Floats]], solved: list[Reduced]) -> Lanczos:
        lanes, vectors, kinds = list(solved), [it.residuals[0] for it in solved], []
        for key, columns in probes:
            fit = self._fits[key]
            space = fit.space.astype(float)
            for kind, column in zip(self._kinds, columns * fit.roots, strict=True):
                if (size := np.linalg.norm(left := without(column, space))) > 1e-2:
                    kinds.append(kind)
                    lanes.append(fit)
                    vectors.append(left / size)
                    space = np.vstack([space, vectors[-1]])
        if not lanes:
            return self._run
        run = self._lanczos(lanes, np.array(vectors), len(solved))
        run.run(lambda: self._largest)
        for lane, kind in enumerate(kinds, len(solved)):
            kind.append((run, lane))
        return run

    def _ratios(self, h: float) -> tuple[float, list[Floats]]:
        """The mean share of information that is kept, and each kind's probes' shares of that."""
        mean = float(self.weights @ (1 / (1 + h * self.nodes))) / self.df
        own = [[_quadrature(*lane, np.array([h])) for lane in kind] for kind in self._kinds]
        return mean, [np.array(it) / mean if it else np.ones(1) for it in own]

    def _spread(self) -> float:
        return max(float(it.std() / it.mean()) for it in self._ratios(self.heritability)[1])

    def predicted(self) -> dict[int, Floats]:
        """`Polygenic.predicted` of each fit, after `fit_parts`."""
        fits, terms = list(self._fits.values()), list(self._terms.values())
        h = np.array([term.heritability for term in terms])
        solved = [self._run.solve(h)]
        if len(fits[0].residuals) > 1:
            run = self._lanczos(fits, np.array([fit.residuals[1] for fit in fits]), len(fits))
            run.run(h.max)
            solved.append(run.solve(h))
        rows = zip(self._fits, fits, terms, np.stack(solved, axis=1), strict=True)
        return {key: fit.residuals - own / term.ratios[0] for key, fit, term, own in rows}

    def _lanczos(self, lanes: list[Reduced], vectors: Floats, kept: int = 0) -> Lanczos:
        own, parts = np.array([loadings(it.roots) for it in lanes]), [it.part for it in lanes]
        scales = np.array([self.scales[part] for part in parts])[:, None]

        squares = np.square(vectors)
        if not self.gaussian:
            squares += (1 - own**2) * ((own > 0) - squares)
        self._wholes = squares.sum(axis=1)

        def times(vectors: Floats) -> Floats:
            loaded = vectors * own
            images = (self.relationship.times(loaded, np.array(parts)) / scales - loaded) * own
            for image, lane in zip(images, lanes, strict=True):
                image -= (lane.space @ image.astype(np.float32)) @ lane.space
            return images

        return Lanczos(times, vectors, kept)


def _log_determinants(nodes: Floats, weights: Floats) -> Floats:
    return np.asarray(np.log1p(HERITABILITIES[:, None] * nodes) @ weights)


def _quadrature(run: Lanczos, lane: int, h: Floats) -> Floats:
    """v' (I + hA)^-1 v for each h."""
    return np.asarray(1 / (1 + h[:, None] * np.maximum(run.nodes[lane], -1)) @ run.weights[lane])
