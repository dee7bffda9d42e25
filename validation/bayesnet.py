"""How often Bayesian networks recover the truth, and whether their uncertainty can be trusted."""

from collections import Counter
from itertools import combinations

import numpy as np

from lmlpipe.bayesnet import BayesianNetwork, Search, arc_stability, learn_dag, learn_multidag
from lmlpipe.bayesnet.search import best_dag
from lmlpipe.bayesnet.stability import resample
from lmlpipe.tables import CountTable
from resources.er_simulated.simulate import CONTEXT_ARC, NETWORK, simulate
from tests.bayesnet.cases import conditional, random_case, random_dag, random_question
from validation.marks import run_checks

SEEDS = 1000
STAR = {frozenset(["ER", name]) for name in NETWORK if name != "ER"}
SPECIFIC = frozenset(CONTEXT_ARC)
NO_CONTEXT_ARC = NETWORK | {"PROLN": (("ER",), [rows[0] for rows in NETWORK["PROLN"][1]])}
STAR_FOUND = "best DAG has all five arcs at ER"
DAG_EXACT = "... and no other, but for PR-PROLN"
ARC_FOUND = "multiDAG has PR-PROLN at ER=0 and nowhere else"
MULTIDAG_EXACT = "... and no other arc"
FAVOURED = "log Bayes factor above 1"


def skeleton(dag):
    return set(map(frozenset, dag.arcs))


def recovery(profiles, network=NETWORK, context_ess="divided"):
    """The share of the seeds in which each thing is found."""
    found = Counter()
    for seed in range(SEEDS):
        table = CountTable.from_codes(
            simulate(seed, profiles, network), dict.fromkeys(network, "012")
        )
        multidag = learn_multidag(table, "ER", context_ess=context_ess)
        single = skeleton(multidag.single.dag)
        contexts = [skeleton(context.learned.dag) for context in multidag.contexts]
        found[STAR_FOUND] += single >= STAR
        found[DAG_EXACT] += single - {SPECIFIC} == STAR
        found[ARC_FOUND] += [SPECIFIC in arcs for arcs in contexts] == [True, False, False]
        found[MULTIDAG_EXACT] += contexts == [{SPECIFIC}, set(), set()]
        found[FAVOURED] += multidag.log_bayes_factor > 1
    return {name: times / SEEDS for name, times in found.items()}


def er_example():
    for profiles, least in {633: 0.9, 5000: 0.95}.items():
        for name, share in recovery(profiles).items():
            yield f"n = {profiles}: {name}", share, least, 1
    divided, full = (recovery(633, NO_CONTEXT_ARC, way)[FAVOURED] for way in ("divided", "full"))
    yield f"no context-specific arc: {FAVOURED} (with the full ESS: {full:.3f})", divided, 0, 0.05


def interval_coverage():
    """With parameters drawn from the prior, 95% intervals must cover 95% of the time."""
    covered = {"exact": [], "drawn": []}
    for seed in range(1500):
        random = np.random.default_rng(seed)
        dag = random_dag(random, 4, most_parents=2)
        operands = []
        for name in dag.variables:
            axes = [dag.variables.index(member) for member in (*dag.parents(name), name)]
            prior = np.full(3, 9 / 3 ** len(axes))
            operands += [random.dirichlet(prior, [3] * (len(axes) - 1)), axes]
        joint = np.einsum(*operands, range(4))
        counts = random.multinomial(100, joint.ravel()).reshape(joint.shape)
        table = CountTable.from_array(counts, dict.fromkeys(dag.variables, "abc"))
        question = random_question(random, table)
        answer = BayesianNetwork(table, dag).query(*question, seed=seed)
        truth = conditional(joint, table, *question)
        kind = "exact" if answer.draws is None else "drawn"
        covered[kind].append(np.mean((answer.lower <= truth) & (truth <= answer.upper)))
    for kind, hits in covered.items():
        yield f"coverage of {len(hits)} {kind} 95% intervals", np.mean(hits), 0.93, 0.97


def heuristics():
    cases = [random_case(seed, 16, rows=2000)[0] for seed in range(100)]
    optima = np.array([learn_dag(table).log_score for table in cases])
    for method, least in {"greedy": 0.5, "annealing": 0.7, "heuristic": 0.8}.items():
        gaps = optima - [learn_dag(table, Search(method=method)).log_score for table in cases]
        assert gaps.min() > -1e-6, "a heuristic beat the proven optimum"
        yield f"{method} finds the optimum of 16 variables", np.mean(gaps < 1e-6), least, 1


def bootstrap_of_noise():
    """The mean support of a pair among six independent SNPs."""
    for rows, most in {120: 0.3, 633: 0.1, 5000: 0.05}.items():
        corrected, plain = [], []
        for seed in range(40):
            random = np.random.default_rng(seed)
            genotypes = random.binomial(2, random.uniform(0.1, 0.5, 6), (rows, 6))
            table = CountTable.from_codes(genotypes, dict.fromkeys("ABCDEF", "012")).observed()
            stability = arc_stability(table, Search(seed=seed), 50, [])
            corrected += [stability.support(*pair).bootstrap for pair in combinations("ABCDEF", 2)]
            dags = [best_dag(resample(table, seed, i), Search()) for i in range(50)]
            plain += [len(dag.arcs) / 15 for dag in dags]
        name = f"bootstrap support of noise, n = {rows} (uncorrected: {np.mean(plain):.3f})"
        yield name, np.mean(corrected), 0, most


if __name__ == "__main__":
    run_checks(er_example, interval_coverage, heuristics, bootstrap_of_noise)
