import numpy as np
import pytest

from lmlpipe.bayesnet import BayesianNetwork, bdeu, learn_dag, to_bif
from lmlpipe.bayesnet.bif import bif_names
from lmlpipe.tables import CountTable
from tests.bayesnet.cases import random_case, random_question, subjects

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


def loaded(network):
    from pgmpy.readwrite import BIFReader

    model = BIFReader(string=to_bif(network)).get_model()
    assert model.check_model()
    return model


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_scores_parameters_and_queries_agree_with_pgmpy(seed):
    from pgmpy.estimators import BayesianEstimator
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.structure_score import BDeu

    table, dag = random_case(seed, 9, rows=150)
    table = table.observed()
    frame = subjects(table)
    model = DiscreteBayesianNetwork(dag.arcs)
    model.add_nodes_from(dag.variables)
    assert bdeu(table, dag) == pytest.approx(BDeu(frame, 9).score(model), abs=1e-8)

    fitted = BayesianEstimator(model, frame).get_parameters("BDeu", equivalent_sample_size=9)
    model.add_cpds(*fitted)
    network, random = BayesianNetwork(table, dag), np.random.default_rng(seed)
    engines = [VariableElimination(model), VariableElimination(loaded(network))]
    for _ in range(6):
        variable, evidence = random_question(random, table)
        for engine in engines:
            expected = engine.query([variable], evidence, show_progress=False).values
            assert network.probabilities(variable, evidence) == pytest.approx(expected, abs=1e-12)


@pytest.mark.slow
def test_bif_holds_awkward_names():
    levels = {
        "age (years)": ["<=40", "(40, 60]", ">60"],
        "age_years": ["a b", "a_b", "a,b"],
        "Age_Years": ['"x"', "//", "{};"],
        "1:123:A:G": ["A/A", "A/G", "é"],
        "table1": ["table", "default", "-1"],
        "probability | variable": ["variable", "1e5", "ER+"],
        "constant": ["one"],
    }
    random = np.random.default_rng(0)
    codes = (random.integers(3, size=(400, 1)) + (random.random((400, 7)) < 0.2).cumsum(axis=1)) % 3
    table = CountTable.from_codes(codes * (np.arange(7) < 6), levels)
    network = BayesianNetwork(table, learn_dag(table).dag)
    model, names = loaded(network), bif_names(table)
    assert names["age (years)"] == ("age_years__", ["<=40", "40_60", ">60"])
    assert names["1:123:A:G"] == ("1_123_A_G", levels["1:123:A:G"])
    assert set(model.edges) == {(names[a][0], names[b][0]) for a, b in network.dag.arcs}
    assert len(model.edges) >= 5
    for variable, (name, states) in names.items():
        cpd = model.get_cpds(name)
        assert cpd.state_names[name] == states
        assert np.array_equal(np.moveaxis(cpd.values, 0, -1), network.probability_table(variable))
