"""The independent signals of one locus, by conditional tests, and each one's credible set."""

import math
from dataclasses import dataclass

import numpy as np

from lmlpipe.association import models
from lmlpipe.signals import bayes
from lmlpipe.signals.coding import Calls, coded, fit_given
from lmlpipe.signals.region import Region
from lmlpipe.signals.regression import Fit, Regression
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.tails import chi_squared_tail

# Exact tests go to a few of the best SNPs by their rough scores, if those come near the threshold.
EXACT_TESTS = 4
NEAR_THRESHOLD = 0.6
MOST_ROUNDS = 3
# Pairs are sought among this many of the best SNPs with and without a lead, from this -log10 p.
PAIRED, FAINT = 75, 1.5
NEARLY = 0.8
# Two tags can each be needed given the other, so a pair must also fit better than what it replaces.
LEAST_GAIN = 4.0
# Exact Bayes factors go to the SNPs in such LD with the lead, and to a few more that may matter.
CLOSE_R2 = 0.5
EXACT_FACTORS, NEGLIGIBLE = 50, 12.0
# Beyond these moments of the residuals, the far tail of an F test is too light.
MOST_SKEW, MOST_KURTOSIS = 0.5, 4.0
EQUAL = 1e-7


@dataclass(frozen=True)
class Signal:
    """SNPs are counted within the region. The tests are given the other signals."""

    lead: int
    n: int
    genotypes: int
    alone: bool
    neg_log10_p: float
    additive_neg_log10_p: float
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
        calibrated: check the F test by a score test, if the trait is far from normal.
    """

    def __init__(
        self,
        regression: Regression,
        region: Region,
        model: str,
        least: float,
        outside: Calls,
        calibrated: bool,
    ) -> None:
        self.regression, self.region, self.outside = regression, region, outside
        self.model, self.least, self.calibrated = model, least, calibrated
        self._scores: dict[frozenset[int], tuple[Floats, Floats]] = {}
        self._last: tuple[set[int], Fit] | None = None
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
            if frozenset(leads) in seen and len(leads) < most:
                leads = self._with_a_pair(leads, most)
        if len(leads) == 1:
            return leads
        return sorted(leads, key=lambda lead: -self.tail(lead, _but(leads, lead)))

    def tail(self, snp: int, given: list[int]) -> float:
        """-log10 p of a SNP given others; 0 if there is no test."""
        key = snp, frozenset(given)
        if key not in self._tails:
            calls = self.region.calls([snp])
            tail = self._tail(self._fit_for(calls, given), coded(calls[0], self.model))
            self._tails[key] = 0.0 if math.isnan(tail) else tail
        return self._tails[key]

    def _tail(self, fit: Fit, terms: Floats) -> float:
        tail = fit.test(terms).neg_log10_p
        if tail > 0 and self.calibrated and not self.regression.levels:
            skew, kurtosis = ((fit.residuals**power).mean() for power in (3, 4))
            if abs(skew) > MOST_SKEW or kurtosis > MOST_KURTOSIS:
                return min(tail, fit.score_tail(terms))
        return tail

    def describe(self, lead: int, leads: list[int]) -> Signal:
        others = _but(leads, lead)
        given, calls = self._given(others), self.region.calls([lead])
        fit = self._fit_for(calls, others)
        by_count = fit_given(self.regression, given, calls, "additive") if len(given) else fit
        additive = self._tail(by_count, coded(calls[0], "additive"))
        r2 = self.region.r2(lead)
        probabilities = self._probabilities(lead, others, r2)
        return Signal(
            lead,
            fit.n,
            len(np.unique(calls[0, fit.rows])),
            not len(given),
            additive if self.model == "additive" else self._tail(fit, coded(calls[0], self.model)),
            additive,
            mode_probabilities(fit, calls[0]),
            r2,
            probabilities,
            bayes.credible_set(probabilities, lead),
        )

    def _given(self, snps: list[int]) -> Calls:
        return np.vstack([self.outside, *(self.region.calls([snp]) for snp in sorted(snps))])

    def _fit(self, given: list[int]) -> Fit:
        """The last fit is kept, since SNPs with no missing call share it."""
        if self._last is None or self._last[0] != set(given):
            fit = fit_given(self.regression, self._given(given), self.outside[:0])
            self._last = set(given), fit
        return self._last[1]

    def _fit_for(self, calls: Calls, given: list[int]) -> Fit:
        if calls.min() >= 0:
            return self._fit(given)
        return fit_given(self.regression, self._given(given), calls)

    def _rough_scores(self, given: list[int]) -> tuple[Floats, Floats]:
        if (key := frozenset(given)) not in self._scores:
            self._scores[key] = self.region.rough_scores(self._fit(given))
        return self._scores[key]

    def _hopeful(self, given: list[int], least: float, most: int, share: float = 0) -> Integers:
        """The best SNPs given these by their rough scores, in map order, with no two copies.

        Their -log10 p is above `least`, and above that `share` of the largest.
        """
        scores, information = self._rough_scores(given)
        coding = models.CODING[1:, models.EFFECTS_OF[models.MODELS.index(self.model)]]
        information = coding.T @ information @ coding
        statistics = _statistics(coding.T @ scores, information)
        df = np.maximum((np.diagonal(information, axis1=1, axis2=2) > 0).sum(axis=1), 1)
        rough = np.nan_to_num(chi_squared_tail(statistics, df * scores.shape[2])).round(3)
        rough[given] = 0
        values, firsts = np.unique(-rough, return_index=True)
        return np.sort(firsts[-values > max(least, share * rough.max())][:most])

    def best(self, given: list[int]) -> int | None:
        """The strongest SNP given these, if it passes the threshold."""
        hopeful = self._hopeful(given, NEAR_THRESHOLD * self.least, EXACT_TESTS, NEARLY)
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

    def _with_a_pair(self, leads: list[int], most: int) -> list[int]:
        """These leads, or more and better ones, in which two SNPs join them or replace one.

        Two SNPs in LD can hide each other, or both hide behind a third, from any single step.
        """
        for given in (*(_but(leads, lead) for lead in leads), leads):
            pair = self._best_pair(given, leads) if len(given) + 2 <= most else []
            if pair and all(self.tail(it, _but(given + pair, it)) >= self.least for it in pair):
                more = self._settled([*given, *pair])
                if len(more) > len(leads) and self._gain(leads, more) >= LEAST_GAIN:
                    return more
        return leads

    def _best_pair(self, given: list[int], leads: list[int]) -> list[int]:
        """The best pair in which both SNPs are needed, if it could beat the lead left out."""
        lists = (self._hopeful(each, FAINT, PAIRED) for each in (given, leads))
        snps = np.union1d(np.union1d(*lists), np.setdiff1d(leads, given)).astype(np.int64)
        if len(snps) < 2:
            return []
        guide = self.region.calls(leads[:1])[0]
        scores, information = self.region.joint_scores(self._fit(given), snps, guide)

        def statistics(terms: Integers) -> Floats:
            return _statistics(scores[terms], information[terms[:, :, None], terms[:, None]])

        own, pairs = np.arange(2 * len(snps)).reshape(-1, 2), np.c_[np.triu_indices(len(snps), 1)]
        alone, both = statistics(own), statistics(own[pairs].reshape(-1, 4))
        df = len(coded(guide, self.model)) * scores.shape[1]
        needed = chi_squared_tail(both - alone[pairs].max(axis=1), df) > NEARLY * self.least
        gain = chi_squared_tail(both - alone[np.isin(snps, leads)].sum(), df)
        if not (fit := needed & (gain > NEARLY * LEAST_GAIN)).any():
            return []
        return list(snps[pairs[np.argmax(both * fit)]].tolist())

    def _gain(self, old: list[int], new: list[int]) -> float:
        """By how much more leads fit the same samples better, as -log10 p."""
        fit = fit_given(self.regression, self.outside, self.region.calls([*old, *new]))
        before, after = (
            fit.test(np.vstack([coded(calls) for calls in self.region.calls(leads)]))
            for leads in (old, new)
        )
        df = max(after.df - before.df, 1)
        return float(chi_squared_tail(after.statistic - before.statistic, df))

    def _probabilities(self, lead: int, others: list[int], r2: Floats) -> Floats:
        """The chance that each SNP is the one behind a signal, if any of them is."""
        factors = bayes.log_bayes_factors(*self._rough_scores(others))
        best = np.argsort(-factors, kind="stable")[:EXACT_FACTORS]
        best = best[factors[best] > factors.max() - NEGLIGIBLE]
        snps = np.unique(np.r_[lead, best, np.flatnonzero(r2 >= CLOSE_R2)])
        guide = self.region.completed(lead, r2)
        factors[snps] = bayes.log_bayes_factors(*self.region.scores(self._fit(others), snps, guide))
        factors[others] = -np.inf
        return bayes.probabilities(factors)


def mode_probabilities(fit: Fit, calls: Calls) -> Floats:
    """(4,) the support for each of `bayes.MODES`, by exact fits."""
    terms = np.vstack([coded(calls, mode) for mode in bayes.MODES])
    statistics = np.array([fit.test(term[None]).statistic for term in terms])
    information = (fit.adjusted(terms) ** 2).sum(axis=1)
    return bayes.mode_probabilities(statistics, information, len(fit.residuals))


def _statistics(scores: Floats, information: Floats) -> Floats:
    """(k,) chi-squared from (k, terms, outcomes) scores; a term may have no information."""
    solved = np.linalg.solve(information + EQUAL * np.eye(scores.shape[1]), scores)
    return np.asarray(np.einsum("kao,kao->k", scores, solved))


def _but(leads: list[int], lead: int) -> list[int]:
    return [snp for snp in leads if snp != lead]
