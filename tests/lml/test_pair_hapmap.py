"""The bundled study's pairs, windows and blocks."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from lmlpipe import pair_deviances
from lmlpipe.genotypes.labels import COUNT_COLUMNS
from lmlpipe.lml.three_by_three.search import MODELS
from tests.support import ROOT, shared


def test_the_pairs_match_the_reference(hapmap):
    expected = pd.read_csv(shared("reference/hapmap_pairs.tsv"), sep="\t").assign(none=0.0)
    pairs = hapmap.table("pairs.tsv")
    assert pairs[["snp_a", "snp_b"]].values.tolist() == expected[["snp_a", "snp_b"]].values.tolist()
    counts = pairs[COUNT_COLUMNS].to_numpy()
    assert [" ".join(map(str, row)) for row in counts] == expected.counts.tolist()
    assert pairs.missing_edges.tolist() == expected.selected.tolist()
    selected = [row[row["selected"]] for row in expected.to_dict("records")]
    np.testing.assert_allclose(pairs.deviance, selected, atol=1e-5)
    deviances = pair_deviances(counts.reshape(-1, 3, 3))
    np.testing.assert_allclose(deviances, expected[list(MODELS)], atol=1e-5)


def test_the_windows_match_the_reference(hapmap):
    expected = pd.read_csv(shared("reference/hapmap_union.tsv"), sep="\t")
    windows = hapmap.table("union.tsv")[expected.columns]
    pd.testing.assert_frame_equal(windows, expected, check_dtype=False, atol=1e-5, rtol=0)


def test_the_papers_union(hapmap):
    fit = hapmap.table("union.tsv").set_index("snps").loc["rs10782748,rs11165510,rs1413241"]
    assert (fit.deviance, fit.df) == (pytest.approx(9.0384, abs=1e-4), 8)
    assert (fit.verdict, fit["sparse"]) == ("adequate", True)
    graph = nx.read_graphml(hapmap.outdir / "union.graphml")
    assert graph.nodes["rs11165510:R"]["genotype"] == "TT"
    assert (graph.degree["rs11165510:R"], graph.degree["rs11165510:D"]) == (0, 8)
    assert set(json.loads(graph.nodes["rs11165510:R"]["missing"])) == set(graph["rs11165510:D"])
    kept = 4 * 39 - hapmap.table("pairs.tsv").df.sum()
    assert (len(graph), graph.number_of_edges()) == (2 * 21, kept)


def test_all_but_one_association_is_gone_within_populations(hapmap):
    pairs = hapmap.table("pairs.tsv")
    assert (pairs.pooled_q < 0.05).all()
    assert (pairs.within_group_p < 0.05).sum() == 1
    assert pairs.verdict.str.contains("pooling").all() and not pairs.finding.any()
    assert pairs.filter(like="dropped_").notna().all(axis=None)
    assert (
        pairs.bootstrap_p.notna().tolist() == ((pairs.df > 0) & (pairs.min_expected < 5)).tolist()
    )


def test_the_blocks(hapmap):
    blocks = hapmap.table("blocks.tsv")
    assert blocks[["size", "verdict"]].values.tolist() == [[8, "adequate"], [6, "rejected"]]
    assert blocks.best_p_value[1] >= 0.05


@pytest.mark.parametrize("name", ["pairs.tsv", "pairs_by_group.tsv", "union.tsv", "blocks.tsv"])
def test_every_column_is_documented(hapmap, name):
    page = (ROOT / "docs" / ("pairs.md" if "pairs" in name else "union.md")).read_text()
    assert [column for column in hapmap.table(name) if f"`{column}`" not in page] == []
