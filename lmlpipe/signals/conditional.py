"""The independent signals of one locus, by conditional tests, and each one's credible set."""

import math
from dataclasses import dataclass

import numpy as np

from lmlpipe.association import models
from lmlpipe.signals import bayes
from lmlpipe.signals.coding import Calls, coded, fit_given
from lmlpipe.signals.region import Region
from lmlpipe.signals.regression import Fit, Regression, Test
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.tails import chi_squared_tail

# Exact tests go to this many of the best SNPs by the rough scores, if those are near the threshold.
EXACT_TESTS = 6
NEAR_THRESHOLD = 0.5
MOST_ROUNDS = 3
# Exact Bayes factors go to the SNPs within this of the best rough one, in logs, or in such LD.
NEGLIGIBLE = 12.0
CLOSE_R2 = 0.5
# Residuals with a larger fourth moment make the far tail of an F test too light.
HEAVY_TAILS = 4.0
EQUAL = 1e-7


@dataclass(frozen=True)
class Signal:
    """SNPs are counted within the region. The tests are given the other signals."""

    lead: int
    n: int
    genotypes: int
    alone: bool
    test: Test
    additive: Test
    modes: Floats
    r2: Floats
    probabilities: Floats
    credible_set: Integers


class Search:
    """Forward selection, in which each lead may later give way to a better SNP or be dropped.

    Leads are held with both genotype terms. With their allele counts alone, any tag of a
    recessive SNP would pass for a second signal.

    Args:
        model: the genetic model that SNPs are tested under.
        least: the -log10 p that a signal needs, given the others.
        outside: (k, samples) leads of other loci that are in LD with this one.
    """

    def __init__(
        self, regression: Regression, region: Region, model: str, least: float, outside: Calls
    ) -> None:
        self.regression, self.region, self.outside = regression, region, outside
        self.model, self.least = model, least
        self._scores: dict[frozenset[int], tuple[Floats, Floats]] = {}
        self._tails: dict[tuple[int, frozenset[int]], float] = {}

    def leads(self, first: int, most: int) -> list[int]:
        """At most `most` leads, strongest first, starting from the best hit."""
        leads, seen = [first], set()
        while frozenset(leads) not in seen:
            seen.add(frozenset(leads))
            while len(leads) < most and (found := self.best(leads)) is not None:
                leads.append(found)
            leads = self._settled(leads) if len(leads) > 1 else leads
            # One signal is the scan's own, whichever way the search went.
            leads = leads if len(leads) > 1 else [first]
        if len(leads) == 1:
            return leads
        return sorted(leads, key=lambda lead: -self.tail(lead, _but(leads, lead)))

    def tail(self, snp: int, given: list[int]) -> float:
        """-log10 p of a SNP given others, made cautious for a trait that is far from normal."""
        key = snp, frozenset(given)
        if key not in self._tails:
            calls = self.region.calls([snp])
            fit = fit_given(self.regression, self._given(given), calls)
            terms = coded(calls[0], self.model)
            tail = fit.test(terms).neg_log10_p
            if tail > 0 and not self.regression.levels and (fit.residuals**4).mean() > HEAVY_TAILS:
                tail = min(tail, fit.score_tail(terms))
            self._tails[key] = 0.0 if math.isnan(tail) else tail
        return self._tails[key]

    def describe(self, lead: int, leads: list[int]) -> Signal:
        others = _but(leads, lead)
        given, calls = self._given(others), self.region.calls([lead])
        fit = fit_given(self.regression, given, calls)
        by_count = fit_given(self.regression, given, calls, "additive") if len(given) else fit
        r2 = self.region.r2(lead)
        probabilities = self._probabilities(lead, others, r2)
        return Signal(
            lead,
            fit.n,
            len(np.unique(calls[0, fit.rows])),
            not len(given),
            fit.test(coded(calls[0], self.model)),
            by_count.test(coded(calls[0], "additive")),
            mode_probabilities(fit, calls[0]),
            r2,
            probabilities,
            bayes.credible_set(probabilities, lead),
        )

    def _given(self, snps: list[int]) -> Calls:
        return np.vstack([self.outside, *(self.region.calls([snp]) for snp in sorted(snps))])

    def _fit(self, given: list[int]) -> Fit:
        return fit_given(self.regression, self._given(given), self.outside[:0])

    def _rough_scores(self, given: list[int]) -> tuple[Floats, Floats]:
        if (key := frozenset(given)) not in self._scores:
            self._scores[key] = self.region.rough_scores(self._fit(given))
        return self._scores[key]

    def best(self, given: list[int]) -> int | None:
        """The strongest SNP given these, if it passes the threshold."""
        scores, information = self._rough_scores(given)
        coding = models.CODING[1:, models.EFFECTS_OF[models.MODELS.index(self.model)]]
        scores = coding.T @ scores
        information = coding.T @ information @ coding + EQUAL * np.eye(coding.shape[1])
        statistics = np.einsum("kao,kao->k", scores, np.linalg.solve(information, scores))
        df = np.maximum((np.diagonal(information, axis1=1, axis2=2) > EQUAL).sum(axis=1), 1)
        rough = np.nan_to_num(chi_squared_tail(statistics, df * scores.shape[2])).round(3)
        rough[given] = 0
        # One of each value, so that copies of one SNP do not use up the exact tests.
        values, firsts = np.unique(-rough, return_index=True)
        hopeful = np.sort(firsts[-values > NEAR_THRESHOLD * self.least][:EXACT_TESTS])
        tails = np.array([self.tail(int(snp), given) for snp in hopeful])
        if tails.max(initial=-1) < self.least:
            return None
        return int(hopeful[np.argmax(tails > tails.max() - EQUAL)])

    def _settled(self, leads: list[int]) -> list[int]:
        """A SNP that tags two causal ones is often found first, and must make way for them."""
        for _ in range(MOST_ROUNDS):
            before = list(leads)
            for lead in before:
                others = _but(leads, lead)
                best = self.best(others)
                if best is not None and self.tail(best, others) > self.tail(lead, others) + EQUAL:
                    leads[leads.index(lead)] = best
            while len(leads) > 1:
                tails = [self.tail(lead, _but(leads, lead)) for lead in leads]
                if min(tails) >= self.least:
                    break
                del leads[int(np.argmin(tails))]
            if leads == before or len(leads) == 1:
                break
        return leads

    def _probabilities(self, lead: int, others: list[int], r2: Floats) -> Floats:
        """The chance that each SNP is the one behind a signal, if any of them is."""
        factors = bayes.log_bayes_factors(*self._rough_scores(others))
        close = (factors > factors.max() - NEGLIGIBLE) | (r2 >= CLOSE_R2)
        snps = np.setdiff1d(np.union1d(np.flatnonzero(close), [lead]), others)
        fit = self._fit(others)
        scores, information = self.region.scores(fit, snps, self.region.completed(lead, r2))
        probabilities = np.zeros(len(self.region))
        probabilities[snps] = bayes.probabilities(bayes.log_bayes_factors(scores, information))
        return probabilities


def mode_probabilities(fit: Fit, calls: Calls) -> Floats:
    """(4,) the support for each of `bayes.MODES`, by exact fits."""
    terms = np.vstack([coded(calls, mode) for mode in bayes.MODES])
    statistics = np.array([fit.test(term[None]).statistic for term in terms])
    information = (fit.adjusted(terms) ** 2).sum(axis=1)
    return bayes.mode_probabilities(statistics, information, len(fit.residuals))


def _but(leads: list[int], lead: int) -> list[int]:
    return [snp for snp in leads if snp != lead]
