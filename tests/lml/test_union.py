from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from lmlpipe import InputError
from lmlpipe.settings.union import Union
from lmlpipe.snp_graphs.pairs.layout import flanking_rows, graph_pairs, list_pairs, list_windows
from lmlpipe.snp_graphs.union.edges import MissingEdges, SnpSets, describe_edges


def missing_edges(snps, *pairs):
    return MissingEdges(snps, *np.array(pairs).T)


@pytest.mark.parametrize("max_distance", [None, 4])
@pytest.mark.parametrize("window", [2, 3, 7, 100])
def test_pairs_are_those_that_share_a_window(window, max_distance):
    rng = np.random.default_rng(window)
    chromosomes = np.repeat(np.arange(4), [25, 1, 2, 12])
    positions = np.concatenate([np.sort(rng.integers(0, 20, n)) for n in np.bincount(chromosomes)])
    positions[:3] = 0
    windows = list_windows(chromosomes, window)
    assert all(len(set(chromosomes[start:stop])) == 1 for start, stop in windows)
    assert [26, 28] in windows.tolist()
    expected = [
        (a, b)
        for a, b in sorted({pair for ends in windows for pair in combinations(range(*ends), 2)})
        if (positions[a] != positions[b] or positions[a] == 0)
        and (max_distance is None or 0 < positions[a] >= positions[b] - max_distance)
    ]
    pairs = list_pairs(chromosomes, positions, window, max_distance)
    assert list(zip(*pairs[:], strict=True)) == expected
    assert list(zip(*pairs[3:9], strict=True)) == expected[3:9]


def test_flanks_join_the_windows_of_the_selected():
    rows = flanking_rows(np.array([1, 9]), np.repeat([0, 1], [10, 5]), 2)
    assert rows.tolist() == [0, 1, 2, 3, 7, 8, 9]
    rows = np.union1d(rows, [5])
    selected, leads = np.isin(rows, [1, 5, 8]), np.isin(rows, [1, 9])
    pairs = graph_pairs(0 * rows, rows + 1, rows, selected, leads, Union(window=2, flank=2))
    expected = [[0, 1], [1, 2], [1, 3], [1, 5], [5, 8], [7, 9], [8, 9]]
    assert rows[np.transpose(pairs[:])].tolist() == expected


def only_block(missing):
    (pairs,) = missing.inside(missing.blocks())
    return missing.union(pairs)


def test_too_many_pairs_are_refused():
    with pytest.raises(InputError, match=r"Lower union\.window"):
        list_pairs(np.zeros(20_000, dtype=int), np.arange(20_000) + 1, 2000)


def test_a_window_holds_only_the_missing_edges_inside_it():
    missing = missing_edges(5, (0, 1, 10), (0, 2, 0), (1, 2, 12), (1, 3, 1))
    inside = missing.inside(SnpSets.of_windows(np.array([[0, 3], [2, 5]])))
    union = missing.union(inside[0])
    assert (union.snps, union.graph.df) == ([0, 1, 2], 8)
    assert describe_edges(union.graph.missing, "abc") == "a,b:DR+RR b,c:RD+RR"
    assert missing.describe(inside, pa.array([*"abcde"])).to_pylist() == [
        "a,b:DR+RR b,c:RD+RR",
        "none",
    ]


def test_blocks_are_linked_by_missing_edges_and_may_interleave():
    missing = missing_edges(7, (0, 2, 1), (1, 3, 8), (2, 4, 3), (3, 4, 0), (5, 6, 0))
    assert [missing.blocks()[at].tolist() for at in (0, 1)] == [[0, 2, 4], [1, 3]]


@pytest.mark.parametrize(("snps", "df"), [(6, 716), (7, None), (10, None)])
def test_blocks_with_over_a_thousand_constraints_have_no_graph(snps, df):
    block = only_block(missing_edges(snps, *((*pair, 15) for pair in combinations(range(snps), 2))))
    assert (block.graph and block.graph.df) == df


@pytest.mark.parametrize("snps", [10, 11])
def test_blocks_of_over_ten_snps_have_no_graph(snps):
    block = only_block(missing_edges(snps, *((snp, snp + 1, 8) for snp in range(snps - 1))))
    assert (block.graph is None) == (snps > 10)
