import numpy as np
import pytest

from lmlpipe.lml import ExpandedGraph, fit_counts, put_edges_back
from lmlpipe.lml.graphs import all_edges
from lmlpipe.snp_graphs.phenotype import inheritance_p_values, phenotype_graphs


def draw(levels, count, n):
    rng = np.random.default_rng(levels)
    q = rng.uniform(0.05, 0.4, (count, 1)) * rng.uniform(0.6, 1.4, (count, levels))
    cells = np.stack([2 * q * (1 - q), (1 - q) ** 2, q**2], axis=-1).reshape(count, -1) / levels
    return rng.multinomial(n, cells).reshape(count, levels, 3).astype(float)


def graph_of(missing):
    edges = [((0, level + 1), (1, vertex + 1)) for level, vertex in np.argwhere(missing).tolist()]
    return ExpandedGraph((len(missing) + 1, 3), edges)


@pytest.mark.parametrize("levels", [2, 3, 4, 5])
def test_the_batch_search_equals_the_general_one(levels):
    tables = draw(levels, 12, 300)
    tables[1, :, 0] = tables[2, 0] = tables[3, -1] = 0
    found = phenotype_graphs(tables)
    for table, missing, deviance in zip(tables, found.missing, found.deviance, strict=True):
        expected = put_edges_back(table, ExpandedGraph(table.shape, all_edges(table.shape)))
        assert graph_of(missing) == expected.graph
        if np.count_nonzero(table.sum(axis=1)) > 1:
            assert deviance == pytest.approx(expected.deviance, abs=1e-6)
        else:
            assert np.isnan(deviance)


def test_many_levels_get_an_adequate_graph_with_its_exact_deviance():
    tables = draw(9, 15, 3000)
    found = phenotype_graphs(tables)
    for table, missing, deviance in zip(tables, found.missing, found.deviance, strict=True):
        fit = fit_counts(table, graph_of(missing))
        assert (deviance, missing.sum()) == (pytest.approx(fit.deviance, abs=1e-6), fit.df)
        assert fit.p_value >= 0.05 and fit.bic < 0


def test_a_missing_r_edge_is_not_dominant_inheritance():
    sizes = np.array([4200, 4900, 900])  # WM, WW, MM
    risks = np.array([[0.4, 0.2, 0.4], [0.37, 0.24, 0.3]])
    tables = np.stack([sizes * (1 - risks), sizes * risks], axis=1)
    dominant, recessive = inheritance_p_values(tables)
    assert phenotype_graphs(tables).missing[:, 0].tolist() == [[False, False], [False, True]]
    assert dominant[0] == pytest.approx(1, abs=1e-4) and dominant[1] < 1e-4
    assert recessive.max() < 1e-20
