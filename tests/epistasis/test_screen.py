"""The screen of pairs, against regressions on every pair."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from lmlpipe.association.calls import Calls
from lmlpipe.association.records import locations_of
from lmlpipe.epistasis import plan as plans
from lmlpipe.epistasis.layout import lay_out
from lmlpipe.epistasis.plan import Plan, plan_search
from lmlpipe.epistasis.screen import Screen
from lmlpipe.errors import InputError
from lmlpipe.model.families.cox import Cox
from lmlpipe.model.fit import Fit
from lmlpipe.stats.basis import extend_basis, intercept
from tests.structure.cohorts import draw, genotypes_of, with_missing


def screen_of(calls, residuals, weights, plan=None, counted=False):
    """The file holds more samples than are analysed, in another order."""
    order = np.random.default_rng(0).permutation(len(calls) + 7)
    stored = np.vstack([calls, calls[:7]])[order]
    genotypes = genotypes_of(stored).subset(np.argsort(order)[: len(calls)])
    locations = locations_of(genotypes.variants)
    locations["wild_is_allele1"] = (calls == 2).sum(axis=0) > (calls == 0).sum(axis=0)
    plan = plan or plan_search("all", *calls.shape[::-1], np.zeros(0, int))
    return Screen(Calls(genotypes, locations), plan, residuals, weights, counted), plan


def statistics(a, b, residuals, weights):
    """Weighted least squares of the best edge, and of all four, in the samples with both calls."""
    roots = np.sqrt(weights) * (a >= 0) * (b >= 0)
    main = np.array([a * 0 + 1, a == 0, a == 2, b == 0, b == 2]) * roots
    edges = np.array([(a == i) & (b == j) for i in (0, 2) for j in (0, 2)]) * roots
    y = residuals / weights * roots

    def left(terms):
        return np.square(y - np.linalg.lstsq(terms.T, y)[0] @ terms).sum()

    alone = min(left(np.vstack([main, edge])) for edge in edges)
    return left(main) - alone, left(main) - left(np.vstack([main, edges]))


@pytest.mark.parametrize(("missing", "spread"), [(0, 0), (0.15, 0), (0.02, 0.7)])
def test_every_pair_that_a_regression_finds_survives(missing, spread):
    random = np.random.default_rng(1)
    calls = draw(random, np.tile(random.uniform(0.25, 0.75, 38), (1500, 1)))
    weights = np.exp(spread * random.normal(size=1500))
    mean = np.zeros(1500)
    for a, b in random.permutation(38).reshape(-1, 2):
        one, other = (calls[:, at] == 2 * random.integers(2) for at in (a, b))
        mean += 1.3 * (one - one.mean()) * (other - other.mean())
    residuals = (mean + random.normal(size=1500) / np.sqrt(weights)) * weights
    residuals -= weights * residuals.sum() / weights.sum()
    residuals /= np.sqrt(np.square(residuals).sum() / weights.sum())
    calls = with_missing(random, calls, missing)
    screen, plan = screen_of(calls, residuals, weights)
    survivors = {(a, b) for a, b, _ in screen.run().tolist()}
    shares = {
        pair: max(
            np.divide(statistics(*calls.T[list(pair)], residuals, weights), plan.statistics())
        )
        for pair in combinations(range(38), 2)
    }
    found = {pair for pair, share in shares.items() if share >= 1}
    assert len(found) >= 8 and found <= survivors
    assert min(shares[pair] for pair in survivors) > 0.55


def test_two_cases_in_a_cell_of_two_do_not_survive():
    random = np.random.default_rng(2)
    calls, ill = draw(random, np.full((3000, 300), 0.12)), random.random(3000) < 0.02
    screen, plan = screen_of(calls, ill - ill.mean(), np.ones(3000))
    assert plan.pairs > 40_000 and len(screen.run()) < 20


def test_shards_and_threads_share_out_the_same_pairs(monkeypatch):
    monkeypatch.setattr(plans, "SNPS_A_TILE", 32)
    monkeypatch.setattr(plans, "MOST_SNPS_A_BLOCK", 64)
    monkeypatch.setattr(Plan, "statistics", lambda _: (1e-12, 1e-12))
    random = np.random.default_rng(3)
    calls, residuals = draw(random, np.full((2100, 150), 0.4)), random.normal(size=2100)
    for pairs, leads in ("all", []), ("signals", [140, 3, 77]):
        plan = plan_search(pairs, 150, 2100, np.array(leads, int))
        screen, _ = screen_of(calls, residuals - residuals.mean(), np.ones(2100), plan)
        whole = screen.run()
        wanted = [it for it in combinations(range(150), 2) if not leads or set(it) & set(leads)]
        assert sorted(whole[["a", "b"]].tolist()) == wanted and plan.pairs == len(wanted)
        parts = [screen.run(shard, 20, threads=2) for shard in range(20)]
        assert np.concatenate(parts).tobytes() == whole.tobytes()


def test_the_rounded_residuals_are_near_the_true_ones():
    residuals = np.random.default_rng(4).lognormal(size=5000)
    residuals = stats.zscore(residuals)
    layout = lay_out(residuals, np.ones(5000))
    rounded = layout.rounded[:, 0].repeat(32 * np.diff(layout.borders))[layout.samples >= 0]
    samples = layout.samples[layout.samples >= 0]
    assert sorted(samples) == list(range(5000))
    assert np.corrcoef(rounded, residuals[samples])[0, 1] > 0.987


def test_a_finding_takes_five_percent_over_all_pairs_and_tests():
    plan = Plan(np.arange(2000), 2000, 100)
    edge, whole = plan.statistics()
    level = 4 * stats.chi2.sf(edge, 1) + stats.chi2.sf(whole, 4)
    assert level * plan.pairs == pytest.approx(0.05)
    tails = np.array([np.nan, 1, -np.log10(stats.chi2.sf(edge, 1)), 0])
    assert plan.pairs * 10 ** -plans.pair_neg_log10_p(3, tails) == pytest.approx(0.05)


def test_auto_searches_all_pairs_only_where_that_is_cheap():
    leads = np.array([5, 2])
    assert plan_search("auto", 12_000, 2000, leads).is_exhaustive
    assert plan_search("auto", 100_000, 2000, leads).pairs == 2 * 100_000 - 3
    assert plan_search("none", 50, 2000, leads).tiles() == []
    with pytest.raises(InputError, match="at most 2,000,000 SNPs"):
        plan_search("all", 2_000_001, 100, leads)


def test_times_in_small_sets_do_not_flood_the_screen():
    random = np.random.default_rng(0)
    calls, risk = (
        draw(random, np.tile(random.uniform(0.1, 0.5, 400), (400, 1))),
        random.normal(size=400),
    )
    family = Cox(np.ones(400), random.exponential(np.exp(-2 * risk)), strata=np.arange(400) // 5)
    fit = Fit.of(family, extend_basis(intercept(400), [risk]))
    screen, _ = screen_of(calls, fit.residuals[0], fit.weights[0], counted=True)
    assert len(screen.run()) < 30
