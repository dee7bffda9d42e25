import math
from collections import Counter
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from lmlpipe import CountTable, InputError
from lmlpipe.loglinear import (
    Evidence,
    Settings,
    analyse,
    diagnose,
    enumerate_graphs,
    pool,
    run_chain,
    summaries,
)
from lmlpipe.loglinear.analysis import find_guide
from lmlpipe.loglinear.moves import Jumps
from tests.loglinear import slow_models
from tests.loglinear.simulated import from_terms, misleading_guide


@pytest.fixture(scope="module")
def guides(chd, chd_posterior):
    strategies = ("uniform", "single-view", "multi-view")
    found = {name: find_guide(chd, Settings(strategy=name, sweeps=150)) for name in strategies}
    return found | {"bad": misleading_guide(chd_posterior)}


@pytest.fixture(scope="module")
def evidence(chd):
    return Evidence(chd, prior_scale=2)


@pytest.mark.parametrize("strategy", ["uniform", "single-view", "multi-view", "bad"])
@pytest.mark.parametrize(
    ("sampler", "iterations", "tolerance"),
    [("collapsed", 100_000, 0.03), ("reversible-jump", 80_000, 0.07)],
)
@pytest.mark.slow
def test_chains_agree_with_enumeration(
    evidence, chd_posterior, guides, strategy, sampler, iterations, tolerance
):
    chain = run_chain(evidence, iterations, sampler=sampler, guide=guides[strategy])
    sampled = pool([chain], chd_posterior.variables)
    for model, probability in chd_posterior.best(4):
        assert sampled.probability(model) == pytest.approx(probability, abs=tolerance)
    exact = chd_posterior.edge_probabilities
    assert sampled.edge_probabilities == pytest.approx(exact, abs=2 * tolerance)


@pytest.mark.parametrize("guide", [None, [[0, 1, 0], [1, 0, 0.3], [0, 0.3, 0]]])
def test_hastings_ratios_match_the_frequencies_of_proposals(guide):
    random, frequency, ratios = Random(1), Counter(), {}
    for graph in range(8):
        jumps = Jumps(3, guide, graph)
        for _ in range(20_000):
            proposed, ratios_here = jumps.propose(random)
            frequency[graph, proposed] += 1
            ratios[graph, proposed] = ratios_here
    assert len(ratios) == 24 + 12 + 2  # additions and removals, swaps, and the two ends
    for (here, there), ratio in ratios.items():
        back, forth = frequency[there, here], frequency[here, there]
        assert abs(math.log(back / forth) - ratio) < 4 * math.sqrt(1 / back + 1 / forth)


@pytest.mark.slow
def test_reversible_jump_and_the_error_column_are_free_of_the_laplace_error():
    counts, scale = np.array([[5.0, 0], [0, 0]]), 50
    table = CountTable.from_array(counts, dict.fromkeys("AB", "01"))
    exact = [slow_models.exact_evidence(counts, edges, scale, 18) for edges in (set(), {(0, 1)})]
    probability = 1 / (1 + math.exp(exact[0] - exact[1]))
    evidence, laplace = Evidence(table, scale), enumerate_graphs(table, scale)
    sampled = pool([run_chain(evidence, 100_000, sampler="reversible-jump")], table.variables)
    assert abs(sampled.edge("A", "B") - probability) < 0.02
    assert abs(laplace.edge("A", "B") - probability) > 0.035
    best = summaries.models(evidence, laplace, 1, np.random.default_rng(1)).iloc[0]
    assert 0.5 < best["laplace_error"] / (best["log_evidence"] - exact[0]) < 1.5


def test_chains_find_a_pure_interaction_that_no_single_edge_leads_to():
    a, b, c, _ = np.indices((3, 3, 3, 2))
    counts = np.where((a + b + c) % 3 == 0, 200, 100)
    table = CountTable.from_array(counts, {"A": "012", "B": "012", "C": "012", "D": "01"})
    sampled = analyse(table, Settings(method="collapsed", strategy="uniform", iterations=2000))
    assert sampled.posterior.best(1)[0][0] == enumerate_graphs(table).best(1)[0][0] == "ABC+D"


def test_triangle_jumps_keep_the_posterior():
    table = from_terms(4, {"ABC": 0.26, "CD": 0.1}, 250, seed=3)
    exact = enumerate_graphs(table)
    assert 0.2 < exact.edge("A", "B") < 0.9
    sampled = pool([run_chain(Evidence(table), 150_000)], table.variables)
    assert sampled.edge_probabilities == pytest.approx(exact.edge_probabilities, abs=0.03)


def test_chains_that_disagree_give_no_posterior(chd):
    analysis = analyse(chd, Settings(method="collapsed", strategy="uniform", iterations=100))
    assert not analysis.converged
    with pytest.raises(InputError, match="have not converged"):
        analysis.edges()


def test_chains_stuck_in_different_graphs_fail_every_check(evidence):
    chain = run_chain(evidence, 100)
    here, there = (replace(chain, batches=[[edge, 0.5]] * 20) for edge in (0.0, 1.0))
    assert diagnose([here, here]).converged
    assert diagnose([here, there]).r_hat.tolist() == [math.inf, 1]
    assert len(diagnose([here, there]).failures) == 3


def test_a_model_too_large_to_fit_is_not_passed_over_in_silence(monkeypatch):
    monkeypatch.setattr("lmlpipe.loglinear.evidence.MAX_PARAMETERS", 7)
    table = from_terms(3, {"ABC": 0.5}, 1000, seed=1)
    analysis = analyse(table, Settings(method="collapsed", strategy="uniform", iterations=5000))
    assert "the search met models of more than" in analysis.status


def test_the_seed_alone_fixes_the_chains(chd):
    settings = Settings(method="reversible-jump", iterations=300, sweeps=30, chains=2)
    first = analyse(chd, settings).chains
    assert first == analyse(chd, settings, threads=2).chains
    assert first[0] != first[1]
    assert first != analyse(chd, replace(settings, seed=2)).chains
