from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from lmlpipe.bayesnet import BayesianNetwork, Dag
from lmlpipe.bayesnet.analysis import Plan, analyse
from lmlpipe.bayesnet.elimination import Elimination, TooDenseError
from lmlpipe.errors import InputError
from lmlpipe.tables import CountTable
from tests.bayesnet.cases import conditional, random_case, random_question, slow_joint

COUNTS = np.array([[30, 5, 0], [10, 20, 7]])
TWO_WAY = CountTable.from_array(COUNTS, {"A": "xy", "B": "uvw"})


@pytest.mark.parametrize("seed", range(8))
def test_queries_equal_sums_over_the_joint_distribution(seed):
    table, dag = random_case(seed, 6, rows=80)
    network = BayesianNetwork(table, dag, ess=4)
    joint, random = slow_joint(network), np.random.default_rng(seed)
    for _ in range(15):
        question = random_question(random, table)
        expected = conditional(joint, table, *question)
        assert network.probabilities(*question) == pytest.approx(expected, abs=1e-12)


def test_a_table_entry_has_a_beta_interval():
    answer = BayesianNetwork(TWO_WAY, Dag("AB", [("A", "B")])).query("B", {"A": "x"}, mass=0.9)
    posterior = stats.beta(COUNTS[0] + 1.5, 35 + 4.5 - COUNTS[0] - 1.5)
    assert answer.probability == pytest.approx(posterior.mean())
    assert np.allclose([answer.lower, answer.upper], posterior.interval(0.9))
    assert (answer.subjects, answer.draws) == (35, None)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_closed_form_intervals_equal_drawn_ones(seed, monkeypatch):
    table, dag = random_case(seed, 4)
    network, random = BayesianNetwork(table, dag), np.random.default_rng(seed)
    answers = [network.query(*random_question(random, table)) for _ in range(12)]
    closed = [answer for answer in answers if answer.draws is None]
    assert closed
    monkeypatch.setattr(network, "dirichlet", lambda *_: None)
    for exact in closed:
        drawn = network.query(exact.variable, exact.evidence)
        assert exact.dirichlet / exact.dirichlet.sum() == pytest.approx(exact.probability)
        assert np.allclose([drawn.lower, drawn.upper], [exact.lower, exact.upper], atol=0.015)


def test_evidence_that_was_never_seen_still_has_an_answer_under_a_tiny_prior():
    levels = {"A": "xy", "B": "uv", "C": "st"}
    table = CountTable.from_codes([[0, 0, 0], [1, 0, 1]], levels, [9, 4])
    network = BayesianNetwork(table, Dag("ABC", [("A", "B"), ("C", "B")]), 1e-4)
    answer = network.query("A", {"B": "v"})
    assert answer.probability == pytest.approx([0.5, 0.5], abs=1e-4)
    assert np.allclose([answer.lower, answer.upper], [[0, 0], [1, 1]])
    assert answer.subjects == 0
    assert np.array_equal(answer.draws, network.query("A", {"B": "v"}).draws)


def test_too_dense_a_network_is_refused_before_any_table_is_built():
    names = [str(index) for index in range(20)]
    with pytest.raises(TooDenseError):
        Elimination(list(combinations(names, 2)), dict.fromkeys(names, 3), None)


def test_an_analysis_says_what_was_too_dense_and_keeps_its_graph(monkeypatch):
    monkeypatch.setattr("lmlpipe.bayesnet.elimination.MAX_CELLS", 1)
    analysis = analyse(TWO_WAY, Plan(target="A", replicates=0))
    assert analysis.learned.dag.adjacent("A", "B")
    assert analysis.before == {}
    assert "no belief bars" in analysis.notes[0]


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (("Z", {}), "no variable 'Z'"),
        (("A", {"B": "q"}), "no level 'q'"),
        (("A", {"A": "x"}), "both asked about and given"),
        (("A", {}, 95), "between 0 and 1"),
    ],
)
def test_bad_queries_are_refused(question, message):
    with pytest.raises(InputError, match=message):
        BayesianNetwork(TWO_WAY, Dag("AB")).query(*question)
