from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from lmlpipe.bayesnet import Dag, Search, bdeu, learn_dag
from lmlpipe.errors import InputError
from lmlpipe.io.exports import read_json
from lmlpipe.tables import CountTable
from tests.bayesnet.cases import (
    all_dags,
    named,
    random_case,
    random_dag,
    sample,
    shared_table,
    slow_family,
)
from tests.support import shared

METHODS = ["exact", "greedy", "annealing", "heuristic"]


def reference(name):
    return read_json(shared("reference/bayesian_networks.json"))["optimum"][name]


@pytest.mark.parametrize("name", ["chd", "learning_test", "aoh", "grace"])
@pytest.mark.parametrize("method", ["auto", "heuristic"])
def test_reference_optima(name, method):
    expected, table = reference(name), shared_table(name)
    learned = learn_dag(table, Search(method=method))
    cpdag = learned.dag.cpdag
    assert learned.log_score == pytest.approx(expected["log_score"], abs=1e-8)
    assert bdeu(table, Dag(table.variables)) == pytest.approx(
        expected["empty_dag_log_score"], abs=1e-8
    )
    assert cpdag.directed == {tuple(arc.split("->")) for arc in expected["cpdag_directed"]}
    assert cpdag.undirected == {tuple(sorted(e.split("--"))) for e in expected["cpdag_undirected"]}
    assert cpdag.size == expected["class_size"]
    assert (learned.proven, learned.max_parents) == (method == "auto", None)


def test_twenty_variables_give_the_true_class():
    expected, table = reference("bench20"), shared_table("bench20")
    learned = learn_dag(table)
    truth = Dag(table.variables, [tuple(arc.split("->")) for arc in expected["true_dag"]])
    assert learned.log_score == pytest.approx(expected["log_score"], abs=1e-4)
    assert learned.dag.cpdag == truth.cpdag
    assert learned.guarantee == "Exact search: proven optimal, with at most 4 parents per variable."


@pytest.mark.parametrize("seed", range(24))
def test_exact_search_equals_enumeration(seed):
    count = 5 if seed < 4 else 2 + seed % 3
    table, _ = random_case(seed, count, rows=[15, 100, 3000][seed % 3 - seed % 2])
    ess, limit = [0.5, 9, 60][seed // 3 % 3], [None, 1, 2, None][seed % 4]
    required, forbidden = ([(0, 1)], [(1, 0), (count - 1, 0)]) if seed % 5 == 1 else ([], [])
    family = cache(lambda child, parents: slow_family(table, child, parents, ess))
    scores = []
    for arcs in all_dags(count):
        parents = [tuple(a for a, b in arcs if b == child) for child in range(count)]
        fits = limit is None or max(map(len, parents)) <= limit
        if fits and set(required) <= set(arcs) and not set(forbidden) & set(arcs):
            scores.append(sum(family(*pair) for pair in enumerate(parents)))
    names = table.variables
    search = Search(ess, "exact", limit, named(required, names), named(forbidden, names))
    assert learn_dag(table, search).log_score == pytest.approx(max(scores), abs=1e-8)


def test_equivalent_dags_score_the_same_and_others_do_not():
    table, _ = random_case(1, 4)
    scores = defaultdict(list)
    for arcs in all_dags(4):
        dag = Dag(table.variables, named(arcs, table.variables))
        scores[dag.cpdag].append(bdeu(table, dag))
    assert max(np.ptp(members) for members in scores.values()) < 1e-9
    assert np.diff(sorted(members[0] for members in scores.values())).min() > 1e-6


@pytest.mark.parametrize("scale", [0.37, 1, 1e6])
def test_score_with_fractional_and_huge_counts(scale):
    table, dag = random_case(3, 7, rows=60)
    table = replace(table, counts=table.counts * scale)
    expected = sum(
        slow_family(table, table.axis(name), list(map(table.axis, dag.parents(name))), 9)
        for name in dag.variables
    )
    assert bdeu(table, dag) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(4))
def test_every_search_keeps_to_the_constraints(method, seed):
    table, truth = random_case(seed, 10, rows=1000)
    against_truth = [(b, a) for a, b in truth.arcs if a != "V0"][:2]
    search = Search(9, method, 2, against_truth, [("*", "V0")], seed=seed)
    learned = learn_dag(table, search)
    assert set(against_truth) <= set(learned.dag.arcs)
    assert learned.dag.parents("V0") == ()
    assert max(len(learned.dag.parents(name)) for name in table.variables) <= 2
    assert learned.log_score <= learn_dag(table, replace(search, method="exact")).log_score + 1e-8
    assert learned.dag.arcs == learn_dag(table, search).dag.arcs


def test_above_twenty_variables_the_default_is_an_unproven_heuristic_that_beats_the_truth():
    random = np.random.default_rng(2)
    truth = random_dag(random, 30)
    table = sample(random, truth, 1000)
    learned = learn_dag(table)
    assert "not proven optimal, with at most 4 parents" in learned.guarantee
    assert learned.log_score >= bdeu(table, truth)


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_gets_no_arc(method):
    table, _ = random_case(5, 4)
    levels = dict(zip(table.variables, table.levels, strict=True)) | {"K": ["only"]}
    wider = CountTable.from_codes(np.pad(table.profiles, [(0, 0), (0, 1)]), levels, table.counts)
    assert learn_dag(wider, Search(method=method)).dag.cpdag == learn_dag(table).dag.cpdag


def test_many_levels_lower_the_default_limit_on_parents():
    levels = {name: list(map(str, range(40))) for name in "ABCDE"}
    table = CountTable.from_codes(np.random.default_rng(0).integers(40, size=(300, 5)), levels)
    assert learn_dag(table).max_parents == 2
    with pytest.raises(InputError, match="2,560,000 cells"):
        learn_dag(table, Search(max_parents=3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [("V0", "V1")], "forbidden": [("*", "V1")]}, "both required and forbidden"),
        ({"required": [("V0", "V1"), ("V1", "V0")]}, "cycle"),
        ({"required": [("V0", "V1"), ("V2", "V1")], "max_parents": 1}, "2 required parents"),
        ({"forbidden": [("age", "*")]}, "no variable 'age'"),
        ({"ess": 0}, "equivalent sample size"),
        ({"ess": float("nan")}, "equivalent sample size"),
        ({"method": "tabu"}, "no search 'tabu'"),
        ({"method": "exact"}, "at most 24 variables"),
    ],
)
def test_impossible_searches_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        learn_dag(random_case(0, 25, rows=20)[0], Search(**options))
