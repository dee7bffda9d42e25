"""Test SNPs under the five genetic models and for dominance, against their chromosome's fit."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lmlpipe.association import models
from lmlpipe.association.calls import Calls
from lmlpipe.association.models import ALLELES, Note
from lmlpipe.association.unadjusted import SET_APART, count_tests
from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.genotypes.terms import ABSENT, IMPUTATION
from lmlpipe.limits import HINTED, SAMPLES_A_TERM, TAIL
from lmlpipe.model.bit_planes import BitPlanes
from lmlpipe.model.families.gaussian import Gaussian
from lmlpipe.model.families.multinomial import Multinomial
from lmlpipe.model.fit import Fit
from lmlpipe.model.methods import Method
from lmlpipe.model.null import ON_X, NullModel
from lmlpipe.model.saddlepoint import without_skew
from lmlpipe.model.score import Hypothesis, Products, Test, Tests
from lmlpipe.stats.arrays import Counts, Flags, Floats, Integers, Records

BYTES_A_PART = 1 << 25
# A Cholesky factor is read once for so many SNPs.
SNPS_A_WHITENING = 128
# The five models, and then WM given the allele count.
HYPOTHESES = [Hypothesis(models.CODING[1:, own]) for own in models.EFFECTS_OF]
HYPOTHESES.append(Hypothesis(np.array([[1.0, 1.0], [2.0, 0.0]]), given=1))


class SnpProducts:
    """From SNPs to the `Products` of WM and MM, by the quickest route that is right."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self._planes: BitPlanes | None = None

    def parts(self, calls: Calls) -> list[Integers]:
        """Sets of rows that share a route, each small enough for one call."""
        rows = [0 if self.fit.whitened else len(it.rows) for it in self.fit.outcomes]
        size = 8 * (max(rows) ** 2 + 8 * sum(rows) + 100 * len(rows)) + 40 * calls.genotypes.words
        kinds = np.flatnonzero(~calls.imputed), np.flatnonzero(calls.imputed)
        step = max(1, BYTES_A_PART // size)
        return [kind[part] for kind in kinds for part in shard_chunks(len(kind), step)]

    def __call__(self, calls: Calls, described: Records | None = None) -> Products:
        if self.fit.whitened or calls.imputed.any():
            fewest = SNPS_A_WHITENING if self.fit.whitened else 1
            return self.fit.products(calls.blocks(fewest, described), ALLELES)
        self._planes = self._planes or BitPlanes(self.fit, calls.genotypes)
        return self._planes.products(*calls.masks(), ALLELES)


class SnpTests:
    """With `fisher`, that test takes unadjusted tables of two levels with an empty cell."""

    def __init__(self, null: NullModel, fisher: bool = True) -> None:
        self.null, self.fisher = null, fisher
        self._last: dict[int, _OnePart] = {}
        self._lock = threading.Lock()

    def __call__(
        self, calls: Calls, keys: Integers, tables: Counts, exact: bool = False
    ) -> tuple[Records, Records]:
        """The SNPs' records of `result_type`, and of `IMPUTATION` where they have dosages.

        `keys` are those of the null model, and `tables` the (k, levels, 3) calls. If `exact`, every
        SNP gets the tail's rule.
        """
        results = models.empty_results(len(calls), self.null.effects)
        described = np.zeros(len(calls), IMPUTATION)
        for key in dict.fromkeys(keys.tolist()):
            with self._lock:
                if key not in self._last:
                    self._last.clear()
                    self._last[key] = _OnePart(self.null, key, self.fisher)
                test = self._last[key]
            rows = np.flatnonzero(keys == key)
            for part in test.parts(calls.take(rows)):
                own = rows[part]
                found, described[own] = test(calls.take(own), tables.take(own, 0), exact)
                results.view(f"V{results.itemsize}")[own] = found.view(f"V{results.itemsize}")
        return results, described


class _OnePart:
    def __init__(self, null: NullModel, key: int, fisher: bool) -> None:
        self.fit, self.effects = null.fit(key), null.effects
        self.products, self.fisher = SnpProducts(self.fit), fisher
        plain = len(self.fit.design) == 1 and not self.fit.polygenic
        self.by_table = plain and isinstance(self.fit.family, Multinomial)
        females = null.genotypes.females
        # Only females inform dominance: one copy in a male need not act as two do in them.
        self.females = SnpProducts(self.fit.among(females)) if key == ON_X else None

    def parts(self, calls: Calls) -> list[Integers]:
        if self.by_table and not calls.imputed.any():
            return [np.arange(len(calls))]
        return self.products.parts(calls)

    def __call__(self, calls: Calls, tables: Counts, exact: bool) -> tuple[Records, Records]:
        described, imputed = np.zeros(len(calls), IMPUTATION), calls.imputed.any()
        if self.by_table and not imputed:
            return count_tests(tables, self.fisher, self.fit.calibrated), described
        products = self.products(calls, described)
        counts = described["expected"] if imputed else tables.sum(axis=1) * 1.0
        counts = np.where(counts < ABSENT, 0, counts)
        only = described["counts_only"]
        counts[only] = counts[only] @ [[1, 0, 0], [0.5, 0, 0.5], [0, 0, 1]]
        biases = described["bias"].clip(1) if self.fit.takes_bias else np.ones(len(calls))
        products.matrices[..., :2, :2] *= biases[:, None, None]
        tests = self._scored(products, counts, HYPOTHESES)
        if self.females:
            tests[-1:] = self._scored(self.females(calls), counts, HYPOTHESES[-1:])
        results = models.empty_results(len(calls), self.effects)
        _store(results, tests, counts, self.fit.family.outcomes)
        results["method"][(biases > 1)[:, None] & (results["method"] > 0)] |= Method.CORRECTED
        # An F test is exact as it is, unless it took missing calls for the mean.
        lacking = self.fit.whitened & (counts.sum(axis=1) < self.fit.n - ABSENT)
        results["scored"] = scored = lacking | (not self.fit.normal)
        best = np.fmax.reduce([it.neg_log10_p for it in tests])
        wanted = exact | (best > -np.log10(TAIL)) | _separates(tables, tests)
        for row in np.flatnonzero(scored & wanted):
            one = slice(row, row + 1)
            terms = calls.take(one).terms()[0].astype(float)
            results[one] = self._exact(terms, counts[one], results[row], biases[row])
        if only.any():
            results[only] = models.additive_only(results[only])
        return results, described

    def _scored(self, products: Products, counts: Floats, asked: list[Hypothesis]) -> list[Tests]:
        tests = [products.test(it) for it in asked]
        if self.fit.normal:
            return tests
        adjusted = without_skew(products, counts, self._skews)
        rows = np.flatnonzero((adjusted.matrices != products.matrices).any(axis=(0, 2, 3)))
        for own, hypothesis in zip(tests, asked, strict=True) if len(rows) else ():
            again = adjusted.take(rows).test(hypothesis)
            lower = again.neg_log10_p < own.neg_log10_p[rows] - 1e-3
            own.code[rows[lower]] = Method.SADDLEPOINT | products.qualifiers
            # Least squares has its effects right already.
            likelihood = not isinstance(self.fit.family, Gaussian)
            for name in ("neg_log10_p", *("effects", "variances", "correlation") * likelihood):
                getattr(own, name)[rows[lower]] = getattr(again, name)[lower]
        return tests

    @cached_property
    def _skews(self) -> Floats:
        if not isinstance(self.fit.family, Gaussian):
            return np.array([it.skew for it in self.fit.outcomes])
        own = self.fit.outcomes[0].by_sample()
        return np.array([np.mean(own**3) / max(own.std() ** 3, 1e-300)])

    def _exact(self, terms: Floats, counts: Floats, scored: Records, bias: float) -> Records:
        fit = self.fit.with_bias(bias)
        if self.females:
            tests = fit.tests(terms, HYPOTHESES[:-1], ALLELES)
            tests += self.females.fit.tests(terms, HYPOTHESES[-1:], ALLELES)
        else:
            tests = fit.tests(terms, HYPOTHESES, ALLELES)
        result = models.empty_results(1, self.effects)
        _store(result, tests, counts, self.fit.family.outcomes)
        models.add_note(result, Note.SEPARATION, any(it.separated for it in tests))
        # Under separation there is no effect, or Firth's, which short of the tail can have the
        # wrong sign. The score test's stands in, with no more significance than the exact fit's.
        for test, own, tail in zip(tests, models.EFFECTS_OF, scored["neg_log10_p"], strict=False):
            if test.separated and (tail < -np.log10(TAIL) or np.isnan(test.effects).any()):
                excess = tail / max(test.neg_log10_p, -np.log10(TAIL))
                error = scored["error"][own, 0] * np.sqrt(max(excess, 1))
                result["stand_in"][0][:, own] = scored["effect"][own, 0], error
        return result


def _separates(tables: Counts, tests: list[Tests]) -> Flags:
    """Whether a common genotype has no controls, or only controls, and that is not plainly chance.

    Its likelihood ratio can then be several times its score statistic.
    """
    sides = np.stack([tables[:, 0], tables[:, 1:].sum(axis=1)])[..., SET_APART]
    shares = sides.sum(axis=2, keepdims=True) / np.maximum(sides.sum(axis=(0, 2)), 1)[:, None]
    apart = ((sides == 0) & (shares * sides.sum(axis=0) >= SAMPLES_A_TERM)).any(axis=0)
    tails = np.column_stack([it.neg_log10_p for it in tests[models.DOMINANT : models.ADDITIVE]])
    return np.asarray((apart & (tails > -np.log10(HINTED))).any(axis=1))


def _store(results: Records, tests: Sequence[Tests | Test], counts: Floats, outcomes: int) -> None:
    from scipy.special import stdtrit  # Slow to import.

    allowed = models.genotype_df(counts)
    results["dominance"], results["correlation"] = tests[-1].neg_log10_p, tests[0].correlation
    for model, (test, own) in enumerate(zip(tests, models.EFFECTS_OF, strict=False)):
        results["neg_log10_p"][:, model], results["method"][:, model] = test.neg_log10_p, test.code
        effects = test.effects.reshape(len(counts), -1, test.effects.shape[-1])
        # An effect keeps its meaning only if no term that has samples had to be dropped.
        terms = np.count_nonzero(counts[:, 1:] @ models.CODING[1:, own], axis=1)
        whole = (-(-np.asarray(test.df) // outcomes) >= terms)[:, None, None]
        results["effect"][:, own] = np.where(whole, effects, np.nan)
        results["error"][:, own] = np.where(whole, np.sqrt(test.variances), np.nan)
        distinct, places = np.unique(np.atleast_1d(test.residual_df), return_inverse=True)
        results["quantile"][:, own] = stdtrit(distinct, 0.975)[places, None]
        models.add_note(results, Note.COLLINEAR, -(-test.df // outcomes) < allowed[:, model])
        models.add_note(results, Note.NO_RESIDUAL, (test.df > 0) & np.isnan(test.neg_log10_p))
