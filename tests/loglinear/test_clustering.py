from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from lmlpipe import CountTable, InputError, read_count_table
from lmlpipe.loglinear import cluster
from lmlpipe.loglinear.dependence import dependent_sets
from lmlpipe.loglinear.mixture import Profiles
from lmlpipe.loglinear.split_merge import best_bound, fitted_view
from tests.loglinear import slow_models
from tests.loglinear.simulated import as_sets, from_terms, linkage_blocks, random_table
from tests.support import shared

TINY = np.array([[0, 0, 0], [0, 0, 1], [1, 1, 0], [1, 1, 1]])


@pytest.mark.parametrize("start", ["k-modes", "random"])
def test_independent_blocks_come_apart(start):
    result = cluster(read_count_table(shared("data/tables/twoblock.tsv")), starts=(start,))
    block = np.array([0, 0, 0, 0, 1, 1, 1, 2])
    assert result.t[block[:, None] != block].max() < 0.05
    assert result.same_view[:4, 4:7].max() == 0
    assert result.groups == [list("ABCD"), list("EFG"), ["H"]]
    assert min(result.t[0, 1], result.t[4, 5]) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_pure_three_way_interaction_gets_one_view(seed):
    result = cluster(from_terms(6, {"ACE": 0.25, "BD": 0.4}, 2000, seed), sweeps=90, seed=seed)
    assert result.same_view[0, [2, 4]].min() > 0.95
    assert result.same_view[0, [1, 3]].max() < 0.05
    assert (result.groups, result.rejoined) == ([list("ACE"), list("BD"), ["F"]], [])


@pytest.mark.slow
def test_a_panel_of_fifty_snps_falls_into_its_blocks():
    table, blocks = linkage_blocks([4] * 11 + [1] * 6, 300, seed=1)
    result = cluster(table, sweeps=90)
    assert result.agreed
    assert as_sets(result.groups) == as_sets(blocks)
    assert (result.same_group > 0.5).sum() > 0.9 * 11 * 4 * 3


def test_a_single_view_holds_all_variables():
    result = cluster(from_terms(4, {"AB": 0.6}, 1000, 1), single_view=True, sweeps=150)
    assert result.same_view[np.triu_indices(4, 1)].min() == 1
    assert result.t[0, 1] == 1 > 2 * result.t[2, 3]


@pytest.mark.slow
def test_gibbs_sampling_matches_the_exact_posterior_of_a_tiny_table():
    table = CountTable.from_codes(TINY, dict.fromkeys("ABC", "01"))
    sampled = cluster(table, sweeps=6000, starts=("random",)).same_view + np.eye(3)
    assert sampled == pytest.approx(slow_models.same_view_probabilities(TINY), abs=0.06)


def test_the_bound_is_below_the_exact_marginal_likelihood():
    profiles = Profiles.from_table(CountTable.from_codes(TINY, dict.fromkeys("ABC", "01")))
    exact = np.log(slow_models.view_likelihood(TINY)) - TINY.size * np.log(0.5)
    assert exact - 6 < best_bound(profiles, np.random.default_rng(0)) < exact


def test_information_matches_the_dense_table_of_the_mixture():
    rng = np.random.default_rng(0)
    profiles = Profiles.from_table(random_table((2, 3, 4), 2000, seed=0))
    view = fitted_view(profiles, (0, 1, 2), rng)
    joint = np.einsum("c,xc,yc,zc->xyz", view.weights, *np.split(view.phi, [2, 5]))

    def information(table):
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        return special.rel_entr(table, expected).sum() / table.sum()

    given_last = [information(joint[:, :, z]) for z in range(4)]
    assert view.conditional_information(rng)[1, 0] == pytest.approx(
        given_last @ profiles.margins[5:]
    )
    assert view.marginal_information()[0, 2] == pytest.approx(information(joint.sum(axis=1)))


def test_a_pair_is_dependent_when_its_g_test_says_so():
    for shift, size in product(range(0, 60, 4), (2, 3)):
        counts = np.full((2, size), 200) + shift * np.eye(2, size)
        table = CountTable.from_array(counts, {"A": "01", "B": "012"[:size]})
        test = stats.chi2_contingency(counts, correction=False, lambda_="log-likelihood")
        assert bool(dependent_sets(Profiles.from_table(table))) == (test.pvalue < 0.01)


def test_a_dependence_that_the_views_miss_still_joins_the_groups():
    table = from_terms(3, {"AB": 0.015}, 100_000, seed=1)
    result = cluster(table, sweeps=30, split_merge=False)
    assert (result.groups, result.rejoined) == ([["A", "B"], ["C"]], [["A", "B"]])


def test_constant_variables_and_unseen_levels_do_no_harm():
    counts = np.zeros((3, 2, 1))
    counts[1, 0], counts[2, 1] = 50, 50
    result = cluster(CountTable.from_array(counts, {"A": "012", "B": "01", "C": "0"}), sweeps=30)
    assert result.groups == [["A", "B"], ["C"]]
    assert np.isfinite(result.t).all()


def test_too_many_variables_are_refused():
    table = CountTable.from_codes(np.eye(251), {f"v{i}": "01" for i in range(251)})
    with pytest.raises(InputError, match="at most 250"):
        cluster(table)
