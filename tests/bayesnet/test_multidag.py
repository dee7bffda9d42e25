import numpy as np
import pytest

from lmlpipe.bayesnet import BayesianNetwork, Dag, Search, bdeu, learn_multidag
from lmlpipe.io.exports import read_json
from lmlpipe.tables import CountTable
from tests.bayesnet.cases import conditional, random_case, random_question, shared_table, slow_joint
from tests.support import shared


@pytest.mark.parametrize("case", ["chd|A", "chd|B", "chd|F", "learning_test|A", "learning_test|F"])
@pytest.mark.parametrize(
    ("context_ess", "key"), [("full", "ess_9_per_context"), ("divided", "ess_9_over_r_per_context")]
)
def test_reference_bayes_factors(case, context_ess, key):
    expected = read_json(shared("reference/bayesian_networks.json"))["multidag"][case][key]
    name, variable = case.split("|")
    multidag = learn_multidag(shared_table(name), variable, context_ess=context_ess)
    assert multidag.log_bayes_factor == pytest.approx(expected["log_bf_vs_best_dag"], abs=1e-8)
    assert multidag.log_score == pytest.approx(expected["total"], abs=1e-8)
    assert multidag.root_log_score == pytest.approx(expected["root"], abs=1e-8)
    for context, known in zip(multidag.contexts, expected["contexts"], strict=True):
        dag = context.learned.dag
        assert context.learned.log_score == pytest.approx(known["log_score"], abs=1e-8)
        assert dag.cpdag == Dag(dag.variables, [arc.split("->") for arc in known["dag"]]).cpdag


@pytest.mark.parametrize("seed", range(5))
def test_queries_equal_sums_over_the_mixture(seed):
    table, _ = random_case(seed, 5)
    multidag = learn_multidag(table, "V2")
    counts = table.margin(["V2"]).dense()
    shares = (counts + 9 / len(counts)) / (table.n + 9)
    parts = [slow_joint(context.network) for context in multidag.contexts]
    joint = np.moveaxis(np.stack(parts, axis=-1) * shares, -1, 2)
    random = np.random.default_rng(seed)
    for _ in range(25):
        question = random_question(random, table)
        expected = conditional(joint, table, *question)
        assert multidag.probabilities(*question) == pytest.approx(expected, abs=1e-12)


def test_one_graph_in_all_contexts_is_the_dag_with_the_variable_a_parent_of_all():
    table, _ = random_case(4, 4)
    chain = [("V1", "V2"), ("V2", "V3")]
    search = Search(required=chain, forbidden=[("V1", "V3"), ("V0", "V1")])
    multidag = learn_multidag(table, "V0", search, "divided")
    dag = Dag(table.variables, chain + [("V0", name) for name in table.variables[1:]])
    assert multidag.log_score == pytest.approx(bdeu(table, dag), abs=1e-9)
    network = BayesianNetwork(table, dag)
    for question in [
        ("V0", {}),
        ("V0", {"V3": "a"}),
        ("V2", {"V0": "b", "V1": "a"}),
        ("V1", {"V0": "a", "V3": "b"}),
        ("V3", {}),
    ]:
        mixed, single = multidag.query(*question), network.query(*question)
        assert mixed.probability == pytest.approx(single.probability)
        assert np.allclose([mixed.lower, mixed.upper], [single.lower, single.upper], atol=0.01)


def test_a_context_keeps_the_levels_that_it_lacks_and_may_be_empty():
    table = CountTable.from_array([[5, 0], [2, 3], [0, 0]], {"C": "abc", "X": "uv"})
    multidag = learn_multidag(table, "C", context_ess="full")
    assert multidag.probabilities("X", {"C": "a"}) == pytest.approx([9.5 / 14, 4.5 / 14])
    assert multidag.contexts[2].learned.log_score == 0


def test_contexts_get_the_limit_on_parents_of_the_single_dag():
    multidag = learn_multidag(random_case(0, 9)[0], "V0")
    assert {context.learned.max_parents for context in multidag.contexts} == {4}
