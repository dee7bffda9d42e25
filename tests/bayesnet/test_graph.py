from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest

from lmlpipe.bayesnet import BayesianNetwork, Dag
from lmlpipe.errors import InputError
from tests.bayesnet.cases import all_dags, named, random_case, random_dag, slow_joint


def pattern(arcs):
    """Two DAGs are equivalent when they have the same skeleton and v-structures."""
    skeleton = frozenset(map(frozenset, arcs))
    return skeleton, frozenset(
        (frozenset([a, b]), child)
        for (a, child), (b, other) in combinations(arcs, 2)
        if child == other and frozenset([a, b]) not in skeleton
    )


@pytest.mark.parametrize(("names", "known_classes", "step"), [("ABCD", 185, 1), ("ABCDE", 8782, 7)])
@pytest.mark.slow
def test_cpdags_and_class_sizes_equal_enumeration(names, known_classes, step):
    classes = defaultdict(list)
    for arcs in all_dags(len(names)):
        classes[pattern(arcs)].append(set(named(arcs, names)))
    assert len(classes) == known_classes
    for members in list(classes.values())[::step]:
        common = set.intersection(*members)
        cpdag = Dag(names, members[-1]).cpdag
        assert cpdag.directed == common
        assert cpdag.undirected == {tuple(sorted(arc)) for arc in members[0] - common}
        assert cpdag.size == len(members)


@pytest.mark.parametrize("seed", range(5))
def test_d_separation_is_independence_in_the_joint_distribution(seed):
    table, dag = random_case(seed, 5)
    joint = slow_joint(BayesianNetwork(table, dag))
    names = table.variables
    for a, b in combinations(range(5), 2):
        rest = set(range(5)) - {a, b}
        for given in (part for size in range(4) for part in combinations(rest, size)):
            cells = joint.sum(tuple(rest - set(given)), keepdims=True)
            apart = cells.sum(a, keepdims=True) * cells.sum(b, keepdims=True)
            independent = np.allclose(cells * cells.sum((a, b), keepdims=True), apart, 1e-11, 0)
            assert dag.d_separated(names[a], names[b], [names[i] for i in given]) == independent


@pytest.mark.parametrize("seed", range(5))
def test_markov_blanket_is_what_the_rest_cannot_screen_off(seed):
    dag = random_dag(np.random.default_rng(seed), 9)
    for target in dag.variables:
        others = set(dag.variables) - {target}
        needed = {name for name in others if not dag.d_separated(target, name, others - {name})}
        assert set(dag.markov_blanket(target)) == needed


def test_bad_graphs_and_queries_are_refused():
    with pytest.raises(InputError, match="cycle: A -> B -> A"):
        Dag("AB", [("A", "B"), ("B", "A")])
    with pytest.raises(InputError, match="no variable 'Z'"):
        Dag("AB").markov_blanket("Z")
    with pytest.raises(InputError, match="named twice"):
        Dag("AB").d_separated("A", "B", "A")
