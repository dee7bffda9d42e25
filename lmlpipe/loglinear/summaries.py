"""Tables for people, from a posterior of graphs."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import xlogy

from lmlpipe.loglinear import graphs
from lmlpipe.loglinear.chains import Chain, Diagnosis, pool
from lmlpipe.loglinear.clustering import Clustering
from lmlpipe.loglinear.evidence import Evidence
from lmlpipe.loglinear.posterior import Posterior
from lmlpipe.loglinear.samplers import StudentProposal
from lmlpipe.stats.tails import Z_95

COLUMNS = {
    "models": "model probability log_evidence laplace_error parameters deviance df",
    "edges": "a b probability mc_error r_hat",
    "terms": "term levels probability estimate sd lower upper averaged_estimate averaged_sd",
    "sensitivity": "kind name half_scale probability double_scale",
    "chains": "chain moves graphs best_model best_share largest_gap",
    "groups": "variable group",
    "clustering": "a b t_multi_view t_gamma t_single_view same_view same_group",
}
IMPORTANCE_DRAWS = 1000
AVERAGED_MASS, MOST_AVERAGED_MODELS = 0.999, 2000
SMALLEST_TERM_PROBABILITY = 0.05
SENSITIVITY_MODELS = 5


def frame(name: str, rows: Sequence[Sequence[object]] = ()) -> pd.DataFrame:
    """The table of this name; with no rows, its header."""
    return pd.DataFrame(rows, columns=COLUMNS[name].split())


def models(
    evidence: Evidence, posterior: Posterior, count: int, rng: np.random.Generator
) -> pd.DataFrame:
    counts = evidence.table.dense().ravel()
    counts[counts == 0] = evidence.zero_fill
    rows = []
    for graph, (name, probability) in zip(posterior.graphs, posterior.best(count), strict=False):
        fit = evidence.fit(graph)
        proposal = StudentProposal.at_mode(evidence, fit)
        error = fit.log_evidence - proposal.log_evidence(IMPORTANCE_DRAWS, rng)
        gaps = xlogy(counts, counts) - counts * (fit.log_means + 1) + np.exp(fit.log_means)
        size = len(fit.mode)
        rows.append(
            (name, probability, fit.log_evidence, error, size, 2 * gaps.sum(), len(counts) - size)
        )
    return frame("models", rows)


def edges(posterior: Posterior, diagnosis: Diagnosis | None) -> pd.DataFrame:
    names = posterior.variables
    rows = [
        (names[a], names[b], posterior.edge_probabilities[edge])
        + ((diagnosis.error[edge], diagnosis.r_hat[edge]) if diagnosis else (math.nan, math.nan))
        for edge, (a, b) in enumerate(graphs.pairs(len(names)))
    ]
    return frame("edges", rows)


def terms(evidence: Evidence, posterior: Posterior) -> pd.DataFrame:
    """The best model's interactions, and any other with a fair probability."""
    table = evidence.table
    needed = np.searchsorted(np.cumsum(posterior.probabilities), AVERAGED_MASS) + 1
    weights = posterior.probabilities[: min(needed, MOST_AVERAGED_MODELS)]
    best = np.full((2, table.cells), math.nan)
    mass, first, second = np.zeros((3, table.cells))
    for rank, weight in enumerate(weights):
        fit = evidence.fit(posterior.graphs[rank])
        variance = (fit.root_covariance() ** 2).sum(axis=1)
        mass[fit.columns] += weight
        first[fit.columns] += weight * fit.mode
        second[fit.columns] += weight * (fit.mode**2 + variance)
        if rank == 0:
            best[:, fit.columns] = fit.mode, np.sqrt(variance)

    cells_of: dict[tuple[int, ...], list[int]] = {}
    levels = np.array(np.unravel_index(np.arange(table.cells), table.shape)).T
    for cell in np.flatnonzero((mass > 0) & (np.count_nonzero(levels, axis=1) > 1)).tolist():
        cells_of.setdefault(tuple(np.flatnonzero(levels[cell]).tolist()), []).append(cell)
    indicators = graphs.edge_indicators(posterior.graphs, len(table.variables))
    rows = []
    for term in sorted(cells_of, key=lambda term: (len(term), term)):
        own = [set(pair) <= set(term) for pair in graphs.pairs(len(table.variables))]
        probability = min(posterior.probabilities[indicators[:, own].all(axis=1)].sum(), 1.0)
        for cell in cells_of[term]:
            estimate, sd = best[:, cell]
            if probability < SMALLEST_TERM_PROBABILITY and math.isnan(estimate):
                continue
            mean = first[cell] / mass[cell]
            rows.append(
                (
                    graphs.term_name(term, table.variables),
                    ", ".join(table.levels[axis][levels[cell, axis]] for axis in term),
                    probability,
                    *(estimate, sd, estimate - Z_95 * sd, estimate + Z_95 * sd),
                    *(mean, math.sqrt(second[cell] / mass[cell] - mean**2)),
                )
            )
    return frame("terms", rows)


def sensitivity(main: Posterior, half: Posterior | None, double: Posterior | None) -> pd.DataFrame:
    """The best models under any of the three scales, and all edges."""
    scales = (half, main, double)
    leading = [g for p in (main, half, double) if p for g in p.graphs[:SENSITIVITY_MODELS]]
    rows = []
    for graph in dict.fromkeys(leading):
        values = [each.probability(graph) if each else math.nan for each in scales]
        rows.append(("model", graphs.model_name(graph, main.variables), *values))
    for edge, pair in enumerate(graphs.pairs(len(main.variables))):
        values = [each.edge_probabilities[edge] if each else math.nan for each in scales]
        rows.append(("edge", graphs.term_name(pair, main.variables), *values))
    return frame("sensitivity", rows)


def chains(runs: Sequence[Chain], variables: tuple[str, ...]) -> pd.DataFrame:
    """What each chain found alone."""
    alone = [pool([chain], variables) for chain in runs]
    by_chain = np.array([posterior.edge_probabilities for posterior in alone])
    rows = [
        (i + 1, run.moves, len(run.graphs), *alone[i].best(1)[0], abs(by_chain - by_chain[i]).max())
        for i, run in enumerate(runs)
    ]
    return frame("chains", rows)


def groups(clustering: Clustering) -> pd.DataFrame:
    """Each variable's group; no rows if the chains of the clustering disagree."""
    found = clustering.groups if clustering.agreed else []
    return frame("groups", [(name, i + 1) for i, group in enumerate(found) for name in group])


def clustered_pairs(multi: Clustering, single: Clustering) -> pd.DataFrame:
    matrices = (multi.t, multi.t_gamma, single.t, multi.same_view, multi.same_group)
    names = multi.variables
    rows = [
        (names[a], names[b], *(matrix[a, b] for matrix in matrices))
        for a, b in graphs.pairs(len(names))
    ]
    return frame("clustering", rows)
