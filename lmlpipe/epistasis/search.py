"""Screen a trait's pairs of SNPs, test the survivors, and keep one for each two loci."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from lmlpipe.association.calls import Calls
from lmlpipe.epistasis.plan import (
    ALPHA,
    MOST_LEADS,
    MOST_SURVIVORS,
    SURVIVOR,
    Plan,
    pair_neg_log10_p,
    plan_search,
    too_many_survivors,
)
from lmlpipe.epistasis.screen import Screen
from lmlpipe.model.families.cox import Cox
from lmlpipe.model.fit import Fit
from lmlpipe.settings.signals import Interactions
from lmlpipe.signals.coding import centred, filled
from lmlpipe.signals.interactions import Interaction, PairTests, products
from lmlpipe.signals.scanned import Scanned
from lmlpipe.stats.arrays import Floats, Integers, Records
from lmlpipe.stats.basis import residuals

MOST_TESTS = 5000
MOST_SIGNALS, ANCESTRY_TERMS, SAMPLES_A_COLUMN = 30, 4, 20
# Of the pairs that one explains, so many of the strongest are tested for the best.
RIVALS = 8
# The z of a correlation that shows LD, in all samples and in the half with the lower residuals.
IN_LD, IN_LD_IN_HALF = 3.3, 2.0
# SNPs this near, one of which has this -log10 p of its own, may tag one variant though not in LD.
NEAR, OWN_EFFECT = 1_000_000, 3


@dataclass(frozen=True)
class Lead:
    """Rows of the scan. `expected` pairs as strong would be found by chance in the whole search."""

    a: int
    b: int
    interaction: Interaction
    expected: float
    linked: bool = False

    @property
    def finding(self) -> bool:
        return self.expected <= ALPHA and not self.linked


@dataclass
class Search:
    """`signals` are the rows of the scan's leads, and `why_not` says why no pair is searched."""

    scanned: Scanned
    signals: Integers
    plan: Plan
    why_not: str = ""

    @classmethod
    def of(cls, scanned: Scanned, leads: pd.DataFrame, settings: Interactions) -> "Search":
        """`leads` are those of `find_signals`."""
        strongest = leads.sort_values("neg_log10_p", ascending=False, kind="stable")["row"]
        signals = strongest[strongest < len(scanned.snps)].to_numpy(np.int64)
        reasons = {
            "interactions.pairs is none": settings.pairs == "none",
            "the trait is itself ancestry": scanned.is_ancestry,
            "the trait has several unordered levels. Give their order, or set one level against "
            "the rest": scanned.null.trait.outcomes > 1,
        }
        why = next((reason for reason, holds in reasons.items() if holds), "")
        sizes = len(scanned.snps), len(scanned.null.genotypes)
        plan = plan_search(
            "none" if why else settings.pairs, *sizes, signals[: settings.max_signals]
        )
        if not (why or plan.pairs):
            why = "there is only one SNP"
            if sizes[0] > 1:
                cost = Plan(plan.order, sizes[0], sizes[1]).cost
                why = f"there is no signal. interactions.pairs: all would screen {cost}"
        search = cls(scanned, signals, plan)
        if not why and not search._fit.weights.any():
            why = "the signals alone determine the trait"
            search.plan = plan_search("none", *sizes, signals)
        search.why_not = why and f"No pairs of SNPs were searched, as {why}."
        return search

    @cached_property
    def calls(self) -> Calls:
        return Calls(self.scanned.null.genotypes, self.scanned.locations)

    def survivors(self, shard: int = 0, shards: int = 1, threads: int = 1) -> Records:
        if not self.plan.tiles(shard, shards):
            return np.zeros(0, SURVIVOR)
        return self._screen(self._fit).run(shard, shards, threads)

    def leads(self, survivors: Records) -> list[Lead]:
        """The strongest first, up to `MOST_LEADS`. Each takes away the pairs that it explains."""
        if len(survivors) > MOST_SURVIVORS or (
            len(survivors) and self._screen(self._fit).is_flooded
        ):
            raise too_many_survivors(MOST_SURVIVORS)
        order = np.lexsort((survivors["b"], survivors["a"], -survivors["strength"]))
        left = np.c_[survivors["a"], survivors["b"]][order]
        leads: list[Lead] = []
        patterns: list[Floats] = []
        try_out = partial(self.test, name_edges=False)
        for _ in range(MOST_TESTS):
            if not len(left) or len(leads) == MOST_LEADS:
                return leads
            pair, left = left[0], left[1:]
            if any(self._at_loci_of(lead, pair) for lead in leads):
                continue
            if (lead := try_out(*pair)).expected >= 1:
                continue
            patterns.append(self._pattern(lead))
            fit, explained = self._fit.given(np.array(patterns)), np.ones(len(left), dtype=bool)
            if fit.weights.any():
                explained = self._screen(fit).strengths(left) < 1
            near = (it for it in left[explained][: 10 * RIVALS] if self._at_loci_of(lead, it))
            rivals = (try_out(*it) for it, _ in zip(near, range(RIVALS), strict=False))
            best = min([lead, *rivals], key=lambda it: -self._tail(it.interaction))
            leads.append(self.test(best.a, best.b))
            left = left[~explained]
        raise too_many_survivors(MOST_TESTS)

    def test(self, a: int, b: int, name_edges: bool = True) -> Lead:
        """The exact test, which is that of `interactions.tsv`."""
        found = self._tests(a, b, name_edges)
        expected = self.plan.pairs * 10 ** -self._tail(found)
        return Lead(int(a), int(b), found, expected, expected < 1 and self._linked(a, b))

    def _tail(self, found: Interaction) -> float:
        edges = np.array([test.neg_log10_p for test in found.parts.values()])
        return float(pair_neg_log10_p(found.whole.neg_log10_p, edges))

    @cached_property
    def _tests(self) -> PairTests:
        return PairTests(self.scanned)

    @cached_property
    def _fit(self) -> Fit:
        """Given the scan's leads and how their effects differ by ancestry, which would pass."""
        fit, ancestry = self._tests.fit(False), self._tests.ancestry(0)[1:ANCESTRY_TERMS]
        terms = self.scanned.terms(self.signals[:MOST_SIGNALS])
        columns = [filled(terms.reshape(-1, len(fit.rows))), products(centred(terms), ancestry)]
        # Sex is a covariate of every pair on X.
        males = self.calls.genotypes.males[None].astype(np.float64)
        columns.insert(0, males[: int(self.scanned.locations["females_only"].any())])
        return fit.given(np.vstack(columns)[: int(fit.family.informative / SAMPLES_A_COLUMN)])

    def _screen(self, fit: Fit) -> Screen:
        counted = isinstance(fit.family, Cox) and not fit.family.by_covariates
        return Screen(self.calls, self.plan, fit.residuals[0], fit.weights[0], counted)

    def _pattern(self, lead: Lead) -> Floats:
        """(n,) the pair's nine cells, each with its mean residual."""
        a, b = (np.vstack([1 - it.sum(axis=0), it]) for it in self.scanned.terms([lead.a, lead.b]))
        cells = np.nan_to_num(products(a, b))
        sums, sizes = cells @ self._fit.residuals[0], cells @ self._fit.weights[0]
        return np.asarray(sums / np.maximum(sizes, 1e-9) @ cells)

    def _at_loci_of(self, lead: Lead, pair: Integers) -> bool:
        return any(
            self._in_ld(lead.a, one) and self._in_ld(lead.b, other)
            for one, other in (pair, pair[::-1])
        )

    def _linked(self, a: int, b: int) -> bool:
        """Then one untyped variant with an additive effect can give the same table."""
        own = self.scanned.snps.iloc[[a, b]]
        near = own["chromosome"].nunique() == 1 and np.ptp(own["position"]) <= NEAR
        tagging = self.calls.genotypes.mapped and near and own["neg_log10_p"].max() > OWN_EFFECT
        return bool(tagging or self._in_ld(a, b))

    def _in_ld(self, a: int, b: int) -> bool:
        """An interaction correlates two SNPs among the cases; LD does so in the controls too."""
        if self.scanned.linkage_group(a) != self.scanned.linkage_group(b):
            return False
        counts = centred(self.scanned.terms([a, b]))
        one, other = (residuals(it, self._tests.ancestry(a)) for it in counts)
        lower = self._tests.fit(False).residuals[0] < 0
        whole, half = _correlation_z(one, other), _correlation_z(one[lower], other[lower])
        return a == b or (abs(whole) > IN_LD and half * math.copysign(1, whole) > IN_LD_IN_HALF)


def _correlation_z(one: Floats, other: Floats) -> float:
    if not len(one) or not (spread := one.std() * other.std()):
        return 0.0
    return float((one - one.mean()) @ other / spread / len(one) ** 0.5)
