from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from lmlpipe.qc.samples import check_samples
from lmlpipe.structure.kinship import Kinship
from lmlpipe.structure.marker_matrix import MarkerMatrix
from lmlpipe.structure.pedigree import number_parents, pedigree_pairs
from lmlpipe.structure.relatives import MOST_RELATIVES, SECOND_DEGREE, Relatives
from lmlpipe.structure.result import Structure
from tests.structure.cohorts import child, cohort, genotypes_of, with_missing


def king(calls):
    """The between-family estimate of Manichaikul et al. (2010), for all pairs."""
    called, het, low, high = (
        x.astype(np.float32) for x in (calls >= 0, *(calls == c for c in (1, 0, 2)))
    )
    hets, opposite = het @ called.T, low @ high.T + high @ low.T
    least = np.minimum(hets, hets.T)
    return (het @ het.T - 2 * opposite) / (2 * least) + 0.5 - (hets + hets.T) / (4 * least)


def kinship_of(calls):
    snps = np.arange(calls.shape[1])
    return Kinship(MarkerMatrix.read(genotypes_of(calls), snps), snps >= 0, inbred=False)


def pairs(relatives, values="kinship"):
    keys = zip(relatives.a.tolist(), relatives.b.tolist(), strict=True)
    return dict(zip(keys, getattr(relatives, values), strict=True))


def test_the_screened_search_finds_what_the_full_matrix_holds():
    random = np.random.default_rng(1)
    calls = cohort(random, [200, 130], 5001)
    for at in range(0, 90, 3):
        calls[at + 100] = child(random, calls[at], calls[at + 1])
        calls[at + 101] = child(random, calls[at + 100], calls[at + 2])
    calls = with_missing(random, calls, random.uniform(0, 0.2, (330, 1)))
    full, kinship = king(calls), kinship_of(calls)
    among = np.arange(330) != 100
    close = np.argwhere(np.triu(full >= SECOND_DEGREE, 1) & np.outer(among, among))
    found = pairs(Relatives.joined([kinship.search(among, shard, 3) for shard in range(3)]))
    assert found == pytest.approx({(a, b): full[a, b] for a, b in close.tolist()}, abs=1e-6)
    assert len(found) > 170


def test_a_sample_keeps_only_its_closest_relatives():
    random = np.random.default_rng(2)
    father, mother = cohort(random, [2], 1100)
    calls = np.array([child(random, father, mother) for _ in range(130)])
    found = kinship_of(calls).search(np.ones(130, bool))
    expected = np.sort(king(calls)[0, 1:])[-MOST_RELATIVES:]
    np.testing.assert_allclose(np.sort(found.kinship[found.a == 0]), expected, atol=1e-6)


def test_inbred_lines_have_kinship_by_frequencies():
    random = np.random.default_rng(3)
    calls = 2 * (cohort(random, [120]) > 0).astype(np.int8)
    calls[1], calls[3, ::2] = calls[0], calls[2, ::2]
    checks = check_samples(genotypes_of(with_missing(random, calls, 0.05)))
    assert checks.structure.inbred
    assert pairs(checks.structure.relatives) == pytest.approx({(0, 1): 0.5, (2, 3): 0.25}, abs=0.03)
    assert checks.left_out(np.ones(120, bool), range(120)) == {}


def test_recorded_parents_need_not_be_samples():
    rows = [
        "A 1 0 0", "A 2 0 0", "A 3 1 2", "A 4 1 2", "A 5 1 9",
        "B 1 7 8", "B 2 7 8", "C 1 7 8", "C 3 3 0",
    ]  # fmt: skip
    found = pedigree_pairs(number_parents(*zip(*map(str.split, rows), strict=True)))
    first = dict.fromkeys([(0, 2), (0, 3), (0, 4), (1, 2), (1, 3), (2, 3), (5, 6)], 0.25)
    assert pairs(found, "pedigree") == first | {(2, 4): 0.125, (3, 4): 0.125}
    alone = number_parents("abc", "abc", "00a", "00b")
    assert alone.tolist() == [[-1, -1], [-1, -1], [0, 1]]


def test_recorded_relatives_count_with_or_without_markers():
    calls = cohort(np.random.default_rng(4), [60])
    parents = np.full((60, 2), -1)
    parents[2] = 0, 1
    for snps, kinship in (3000, 0), (30, 0.25):
        structure = check_samples(genotypes_of(calls[:, :snps]), parents).structure
        expected = dict.fromkeys([(0, 2), (1, 2)], kinship)
        assert pairs(structure.relatives) == pytest.approx(expected, abs=0.07)
        assert np.flatnonzero(~structure.unrelated).tolist() == [2]


@pytest.mark.parametrize("seed", range(5))
def test_the_unrelated_set_holds_no_pair_and_cannot_grow(seed):
    random = np.random.default_rng(seed)
    a, b = np.array([pair for pair in combinations(range(40), 2) if random.random() < 0.06]).T
    whole = replace(Structure.unchecked(40), relatives=Relatives(a, b, a + b / 100, a * np.nan))
    order = random.permutation(40)[:30]
    own = whole.subset(order)
    related = np.zeros((40, 40))
    related[a, b] = related[b, a] = a + b / 100
    related = related[np.ix_(order, order)]
    assert pairs(own.relatives) == {(i, j): related[i, j] for i, j in np.argwhere(np.triu(related))}
    np.testing.assert_array_equal(related[:, own.unrelated].any(axis=1), ~own.unrelated)


def test_chance_pairs_of_a_thin_map_do_not_dissolve_recorded_families():
    children = np.arange(0, 90, 3)
    a, b = np.r_[children, children, children[:-1]], np.r_[children + 1, children + 2, children[1:]]
    recorded = np.arange(len(a)) < 60
    pairs = Relatives(a, b, np.where(recorded, 0.24, 0.19), np.where(recorded, 0.25, np.nan))
    assert pairs.in_families(90, 20).b.tolist() == b[recorded].tolist()
