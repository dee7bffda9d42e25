"""Intervals, tests, searches and the fitter's exactness, on simulated tables, with pass marks."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from lmlpipe.lml import (
    ExpandedGraph,
    bootstrap_p_value,
    fit_counts,
    fit_many,
    mu_from_gamma,
    probabilities_from_mu,
    search_graph,
)
from lmlpipe.lml.constraint_test import ConstraintTest
from lmlpipe.lml.graphs import all_edges
from lmlpipe.lml.model import fit_observed
from tests.lml.slow_fitter import slow_deviance
from tests.lml.tables import UNION, housing, named, random_counts, random_graph, snp_table
from validation.marks import Result, run_checks

# Three SNPs in Hardy-Weinberg proportions, of which the middle one's R has no edge.
SNP_MARGINS = [[2 * q * (1 - q), (1 - q) ** 2, q**2] for q in (0.35, 0.25, 0.3)]
SNP_EDGES = {
    ((0, 1), (1, 1)): 0.2,
    ((0, 2), (1, 1)): -0.3,
    ((1, 1), (2, 1)): 0.15,
    ((1, 1), (2, 2)): -0.3,
    ((0, 1), (2, 1)): 0.15,
    ((0, 2), (2, 2)): 0.4,
}
# A chain of six variables in which only some levels of the first two take part.
CHAIN_MARGINS = [[0.4, 0.3, 0.3]] * 2 + [[0.55, 0.45]] * 4
CHAIN_EDGES = {
    ((0, 1), (1, 1)): 0.25,
    ((1, 2), (2, 1)): 0.2,
    ((2, 1), (3, 1)): 0.15,
    ((3, 1), (4, 1)): -0.15,
    ((4, 1), (5, 1)): 0.15,
}


def true_model(margins: list[list[float]], edges: dict) -> tuple[np.ndarray, np.ndarray]:
    """gamma and the probabilities, with these one-way margins and two-way terms and no others."""
    gamma = np.zeros([len(margin) for margin in margins])
    main_effects = {
        ((axis, level),): np.log(margin[level])
        for axis, margin in enumerate(margins)
        for level in range(1, len(margin))
    }
    for vertices, value in (main_effects | edges).items():
        gamma[tuple(dict(vertices).get(axis, 0) for axis in range(gamma.ndim))] = value
    probabilities = probabilities_from_mu(mu_from_gamma(gamma))
    assert probabilities.min() > 0
    return gamma, probabilities


def draw(seed: int, n: int, probabilities: np.ndarray, count: int) -> np.ndarray:
    drawn = np.random.default_rng(seed).multinomial(n, probabilities.ravel(), count)
    return drawn.reshape(count, *probabilities.shape).astype(float)


def coverage() -> Iterator[Result]:
    gamma, probabilities = true_model(SNP_MARGINS, SNP_EDGES)
    for n, low in ((120, 0.9), (2000, 0.935)):
        tables = [named(counts) for counts in draw(1, n, probabilities, 1000)]
        fits = [fit_observed(it, UNION) for it in tables if it.observed().shape == it.shape]
        scores = np.array([np.abs(fit.gamma - gamma) / fit.standard_errors for fit in fits])
        shares = (scores < 1.96).sum(axis=0) / np.maximum(np.isfinite(scores).sum(axis=0), 1)
        yield (
            f"coverage of all 95% intervals, n {n}",
            (scores[np.isfinite(scores)] < 1.96).mean(),
            low,
            0.965,
        )
        yield (
            f"coverage of the worst gamma, n {n}",
            shares[shares > 0].min(),
            low - 0.02 - 0.1 * (n < 1000),
            0.965,
        )


def test_sizes() -> Iterator[Result]:
    _, probabilities = true_model(SNP_MARGINS, SNP_EDGES)
    for n, low, high in ((120, 0.01, 0.09), (2000, 0.04, 0.065)):
        tables = draw(2, n, probabilities, 10_000)
        size = (fit_many(tables, UNION).p_value < 0.05).mean()
        yield f"size of the chi-squared test on 8 df, n {n}", size, low, high
        p_values = [bootstrap_p_value(it, UNION, 199, i) for i, it in enumerate(tables[:1500])]
        yield f"size of the bootstrap test, n {n}", np.less(p_values, 0.05).mean(), 0.03, 0.07


def recovery() -> Iterator[Result]:
    _, probabilities = true_model(CHAIN_MARGINS, CHAIN_EDGES)
    truth = ExpandedGraph(probabilities.shape, set(all_edges(probabilities.shape)) - {*CHAIN_EDGES})
    for n, low in ((5000, 0.7), (20_000, 0.85)):
        exact, as_good = [], []
        for counts in draw(3, n, probabilities, 40):
            found, true_fit = search_graph(named(counts)).fit, fit_counts(counts, truth)
            exact.append(found.graph == truth)
            least_p = min(true_fit.p_value, ConstraintTest.exact(counts).p_value(truth))
            as_good.append(least_p < 0.05 or found.bic <= true_fit.bic + 1e-5)
        yield f"stepwise finds the true graph of 6 variables, n {n}", np.mean(exact), low, 1
        yield f"its graph meets the criterion at least as well, n {n}", np.mean(as_good), 0.95, 1


def stepwise_on_housing() -> Iterator[Result]:
    def gap(baselines: dict[str, str]) -> float:
        table = housing().with_baselines(baselines)
        return search_graph(table, "stepwise").fit.bic - search_graph(table).fit.bic

    yield "housing: stepwise BIC less that of the orderings", round(gap({}), 4), -np.inf, 0
    names, levels = housing().variables[:3], housing().levels[:3]
    gaps = np.array([gap(dict(zip(names, chosen, strict=True))) for chosen in product(*levels)])
    yield (
        "the same over all 36 sets of baselines: share at least as good",
        (gaps < 1e-4).mean(),
        0.8,
        1,
    )
    yield "share better", (gaps < -1e-4).mean(), 0, 1
    yield f"mean difference (the worst is {gaps.max():.1f})", gaps.mean(), -np.inf, 0


def exactness() -> Iterator[Result]:
    rng = np.random.default_rng(4)

    def sparse_case(snps: int) -> tuple[np.ndarray, ExpandedGraph]:
        n = rng.choice([30, 120, 1000])
        counts = snp_table(rng, snps, n)
        if rng.random() < 0.5:
            counts = random_counts(rng, counts.shape, n, evenness=0.2)
        return counts, random_graph(rng, counts.shape, rng.uniform(0.1, 0.8))

    fits = [fit_counts(*sparse_case(snps)) for snps in [3] * 4000 + [4] * 1000]
    yield "sparse fits of 5,000 that did not converge", sum(not it.converged for it in fits), 0, 0
    excess = []
    for counts, graph in map(sparse_case, [3] * 200 + [4] * 20):
        if named(counts).observed().shape == counts.shape:
            excess.append(fit_counts(counts, graph).deviance - slow_deviance(counts, graph.missing))
    yield f"largest excess over multi-start SLSQP in {len(excess)} fits", max(excess), -np.inf, 1e-5


if __name__ == "__main__":
    run_checks(coverage, test_sizes, recovery, stepwise_on_housing, exactness)
