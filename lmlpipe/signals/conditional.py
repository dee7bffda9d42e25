"""The independent signals of one locus, by conditional tests, and each one's credible set."""

from typing import Any, NamedTuple

import numpy as np

from lmlpipe.association.models import ALLELES
from lmlpipe.model.fit import Fit, known_in
from lmlpipe.model.score import Test
from lmlpipe.signals import bayes
from lmlpipe.signals.coding import alleles_of, coded, hypothesis
from lmlpipe.signals.region import Region, Scores
from lmlpipe.signals.tables import CONDITIONAL_EFFECT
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
EQUAL = 1e-7


class Signal(NamedTuple):
    """SNPs are counted within the region. `figures` are columns of the table `LEADS`."""

    lead: int
    figures: dict[str, Any]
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
        outside: the (k, 2, samples) terms of leads of other loci that are in LD with this one.
    """

    def __init__(
        self, null: Fit, region: Region, model: str, least: float, outside: Floats
    ) -> None:
        self.null, self.region, self.outside = null, region, outside
        self.model, self.least = model, least
        self._scores: dict[frozenset[int], Scores] = {}
        self._last: tuple[set[int], Fit] | None = None
        self._tests: dict[tuple[int, frozenset[int]], Test] = {}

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
        return float(np.nan_to_num(self._test(snp, given).neg_log10_p))

    def _test(self, snp: int, given: list[int]) -> Test:
        if (key := (snp, frozenset(given))) not in self._tests:
            self._tests[key] = self._exact(self._fit(given), snp, self.model)
        return self._tests[key]

    def describe(self, lead: int, leads: list[int]) -> Signal:
        """A signal that is alone has the scan's effect, and a trait of several outcomes none."""
        others, r2 = _but(leads, lead), self.region.r2(lead)
        figures, probabilities = self.figures(lead, others), self._probabilities(lead, others, r2)
        if (others or len(self.outside)) and self.null.family.outcomes == 1:
            test = self._exact(self._fit(others), lead, figures["mode"] or "additive")
            figures |= zip(CONDITIONAL_EFFECT, test.intervals[0, 0], strict=True)
        return Signal(lead, figures, r2, probabilities, bayes.credible_set(probabilities, lead))

    def figures(self, snp: int, others: list[int]) -> dict[str, Any]:
        """A SNP's `n` and mode given the other signals, and if there are any its p-values."""
        fit, terms = self._fit(others), self.region.terms([snp])[0]
        # How one X compares with two is no matter of dominance.
        diploid = fit.among(self.region.snps.take(slice(snp, snp + 1)).diploid()[0])
        modes, calls = mode_probabilities(diploid, terms), self.region.calls([snp])[0, diploid.rows]
        found = {f"probability_{mode}": p for mode, p in zip(bayes.MODES, modes, strict=True)}
        # With two genotypes, the modes that are left cannot be told apart.
        found["mode"] = bayes.MODES[modes.argmax()] * (len(np.unique(calls[calls >= 0])) == 3)
        if len(given := self._given(others)):
            additive = self._exact(self.null.given(coded(given, "additive")), snp, "additive")
            test = additive if self.model == "additive" else self._test(snp, others)
            found |= {"neg_log10_p": test.neg_log10_p, "additive_neg_log10_p": additive.neg_log10_p}
        return found | {"n": np.count_nonzero(known_in(terms) & fit.rows)}

    def _exact(self, fit: Fit, snp: int, model: str) -> Test:
        return fit.tests(self.region.terms([snp])[0], [hypothesis(model)], ALLELES)[0]

    def _given(self, snps: list[int]) -> Floats:
        return np.concatenate([self.outside, self.region.terms(sorted(snps))])

    def _fit(self, given: list[int]) -> Fit:
        if self._last is None or self._last[0] != set(given):
            self._last = set(given), self.null.given(coded(self._given(given)))
        return self._last[1]

    def _rough_scores(self, given: list[int]) -> Scores:
        if (key := frozenset(given)) not in self._scores:
            self._scores[key] = self.region.scores(self._fit(given))
        return self._scores[key]

    def _hopeful(self, given: list[int], least: float, most: int, share: float = 0) -> Integers:
        """The best SNPs given these by their rough scores, in map order, with no two copies.

        Their -log10 p is above `least`, and above that `share` of the largest.
        """
        scores, information = self._rough_scores(given)
        coding = hypothesis(self.model).coding
        information = coding.T @ information @ coding
        df = np.maximum((np.einsum("koii->koi", information) > EQUAL).sum(axis=(1, 2)), 1)
        rough = chi_squared_tail(_statistics(scores @ coding, information), df)
        rough = np.nan_to_num(rough).round(3)
        rough[given] = rough[self.region.removed] = 0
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
        (scores,), (information,) = self.region.joint_scores(self._fit(given), snps, guide)

        def statistics(terms: Integers) -> Floats:
            own = scores[:, terms], information[:, terms[:, :, None], terms[:, None]]
            return _statistics(*(each.swapaxes(0, 1) for each in own))

        own, pairs = np.arange(2 * len(snps)).reshape(-1, 2), np.c_[np.triu_indices(len(snps), 1)]
        alone, both = statistics(own), statistics(own[pairs].reshape(-1, 4))
        df = hypothesis(self.model).coding.shape[1] * len(scores)
        needed = chi_squared_tail(both - alone[pairs].max(axis=1), df) > NEARLY * self.least
        gain = chi_squared_tail(both - alone[np.isin(snps, leads)].sum(), df)
        if not (fit := needed & (gain > NEARLY * LEAST_GAIN)).any():
            return []
        return list(snps[pairs[np.argmax(both * fit)]].tolist())

    def _gain(self, old: list[int], new: list[int]) -> float:
        """By how much more leads fit the same samples better, as -log10 p."""
        known = known_in(coded(self.region.terms([*old, *new])))
        fit = self.null.given(coded(self.outside)).among(known)
        before, after = (
            fit.test(coded(self.region.terms(leads)), alleles_of(len(leads)))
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
        scores = self.region.guided_scores(self._fit(others), snps, guide)
        factors[snps] = bayes.log_bayes_factors(*scores)
        if (apart := self.region.removed & (r2 < CLOSE_R2)).any():
            # A faulty assay can be strong by itself, and counts only if it explains half the lead.
            alone, left = (_statistics(*self._rough_scores(it)) for it in (others, [*others, lead]))
            factors[apart & (alone - left < alone[lead] / 2)] = -np.inf
        factors[others] = -np.inf
        return bayes.probabilities(factors)


def mode_probabilities(fit: Fit, terms: Floats) -> Floats:
    """(4,) the support for each of `bayes.MODES`, by exact fits."""
    tests = fit.tests(terms, map(hypothesis, bayes.MODES), ALLELES)
    (information,) = fit.products([terms[None]], ALLELES).standardised()[1]
    by_mode = np.einsum("ma,oab,mb->mo", bayes.MODE_CODING, information, bayes.MODE_CODING)
    statistics = np.array([test.statistic for test in tests])
    return bayes.mode_probabilities(statistics, by_mode.mean(axis=1).clip(0), len(information))


def _statistics(scores: Floats, information: Floats) -> Floats:
    """(k,) chi-squared from `Scores`; a term may have no information."""
    ridge = 1e-6 * np.einsum("koii->ko", information).clip(0) + EQUAL
    widened = information + ridge[..., None, None] * np.eye(scores.shape[2])
    return np.asarray((scores * np.linalg.solve(widened, scores[..., None])[..., 0]).sum((1, 2)))


def _but(leads: list[int], lead: int) -> list[int]:
    return [snp for snp in leads if snp != lead]
