from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.adjusted.relatives import inflation_from_kinship
from lmlpipe.snp_graphs.union import constraints, events, fits
from lmlpipe.snp_graphs.union.edges import SnpSets
from tests.lml.unions import independent, judged, tie, union_of
from tests.snp_graphs.studies import design_of, drifted, families, unlinked


def by_the_book(calls, judge, members):
    """Each disconnected set of two or three vertices, tested by scipy, and their joint p-value."""
    apart = judge.pooled.missing.non_neighbours().toarray()
    vertices = [2 * snp + level for snp in members for level in (0, 1)]

    def p(lone, *others):
        called = (calls[[it // 2 for it in (lone, *others)]] >= 0).all(axis=0)
        first, *rest = (calls[it // 2, called] == 2 * (it % 2) for it in (lone, *others))
        cells = np.bincount(2 * first + np.all(rest, axis=0), minlength=4)
        return fisher_exact(cells.reshape(2, 2)).pvalue

    pairs = [(a, b) for a, b in combinations(vertices, 2) if a // 2 != b // 2]
    edges = [p(a, b) for a, b in pairs if apart[a, b]]
    triples = [p(it, a, b) for it in vertices for a, b in pairs if apart[it, a] and apart[it, b]]
    joint = min(1, min(edges) * len(edges) / 0.1, min(triples) * len(triples) / 0.9)
    return len(edges) + len(triples), joint


def test_each_constraint_is_tested_in_its_own_samples():
    rng = np.random.default_rng(1)
    calls = tie(rng, independent(rng, 6, 333), 1, 2, 3, 0.6)
    calls[4] = np.where(rng.random(333) < 0.5, calls[3], calls[4])
    calls[rng.random(calls.shape) < 0.1] = -1
    judge = union_of(calls)
    rows = pd.concat([judged(judge, 3), judged(judge)])
    assert rows.constraint_p.min() < 0.01
    for row in rows.itertuples():
        members = [int(name[1:]) for name in row.snps.split(",")]
        assert (row.constraints, row.constraint_p) == pytest.approx(
            by_the_book(calls, judge, members)
        )
        assert row.n == (calls[members] >= 0).all(axis=0).sum()


@pytest.mark.parametrize(
    ("window", "tied"), [(3, (30, 31, 32)), pytest.param(60, (3, 27, 58), marks=pytest.mark.slow)]
)
def test_sixty_independent_snps_are_adequate_until_three_are_tied(window, tied):
    rng = np.random.default_rng(2)
    calls = independent(rng, 60, 500)
    assert judged(union_of(calls, window))[["size", "verdict"]].values.tolist() == [
        [60, "adequate"]
    ]
    (block,) = judged(union_of(tie(rng, calls, *tied), window)).itertuples()
    assert block.verdict == "rejected"
    names = {f"v{snp}" for snp in tied}
    assert {it.split(":")[0] for it in block.failing_constraints.split()[0:5:2]} == names
    for pair in block.edges_put_back.split():
        assert set(pair.split(":")[0].split(",")) <= names


def test_the_edges_put_back_lift_every_failing_constraint():
    rng = np.random.default_rng(3)
    judge = union_of(tie(rng, tie(rng, independent(rng, 12, 400), 2, 3, 4), 7, 8, 9))
    whole, graph = SnpSets.of_windows(np.array([[0, 12]])), judge.pooled
    outcome = constraints.TestedConstraints(graph.constraints, whole, graph.test).outcome(0)
    apart = judge.pooled.missing.non_neighbours().toarray()
    back = graph.constraints.edges_to_put_back(outcome)
    for (a, i), (b, j) in back:
        assert apart[2 * a + i - 1, 2 * b + j - 1]
        apart[2 * a + i - 1, 2 * b + j - 1] = apart[2 * b + j - 1, 2 * a + i - 1] = False
    assert not any(apart[lone, a] and apart[lone, b] for lone, a, b in outcome.failing)
    assert 0 < len(back) <= 16


def test_a_block_with_no_complete_sample_has_a_verdict():
    rng = np.random.default_rng(4)
    calls = independent(rng, 8, 400)
    calls[0, :200] = calls[7, 200:] = -1
    (block,) = judged(union_of(calls, model=15), seconds=100).itertuples()
    assert (block.n, block.verdict, np.isnan(block.deviance)) == (0, "adequate", True)


def test_batches_change_nothing(monkeypatch):
    rng = np.random.default_rng(5)
    calls = tie(rng, independent(rng, 150, 100), 70, 71, 72)
    monkeypatch.setattr(constraints, "LEAST_PARTNERS", 5)
    monkeypatch.setattr(constraints, "TRIPLES", 1)
    expected = [judged(union_of(calls, 4), window, 0) for window in (4, None)]
    monkeypatch.setattr(fits, "WORDS_HELD", 1)
    monkeypatch.setattr(events, "WORDS_AT_ONCE", 1)
    monkeypatch.setattr(events, "CALLS_AT_ONCE", 1)
    for window, table in zip((4, None), expected, strict=True):
        pd.testing.assert_frame_equal(judged(union_of(calls, 4), window, 0), table)


@pytest.mark.parametrize("cause", ["ancestry", "sibships"])
def test_the_adjusted_verdict_allows_for_the_sample_and_still_sees_a_tie(cause):
    rng, group = np.random.default_rng(6), np.arange(1200) % 2
    calls = unlinked(rng, drifted(rng, np.full(200, 0.3), 0.15)[:, group])
    adjustment = Adjustment(design_of(1200, [group]))
    if cause == "sibships":
        calls, kinship = families(rng, 200, 100, 12), np.full(100 * 66, 0.25)
        adjustment = Adjustment(design_of(1200), inflation_from_kinship(kinship, 1200))
    windows = judged(union_of(tie(rng, calls, 0, 1, 2), model=15, adjustment=adjustment), 3, 0)
    assert windows.adjusted_verdict[0] == "rejected" and windows.adjusted_edges_put_back[0]
    assert (windows.verdict[3:] == "rejected").mean() > 0.3
    assert (windows.adjusted_verdict[3:] == "rejected").mean() < 0.07


def test_with_nothing_to_adjust_for_the_two_tests_agree():
    rng = np.random.default_rng(7)
    calls = tie(rng, independent(rng, 30, 4000, 0.4), 4, 5, 6, 0.25)
    calls[rng.random(calls.shape) < 0.1] = -1
    windows = judged(union_of(calls, model=15), 3, 0)
    tails = -np.log10(windows[["constraint_p", "adjusted_constraint_p"]].to_numpy().T)
    assert tails.max() > 2
    np.testing.assert_allclose(*tails, rtol=0.25, atol=0.25)
