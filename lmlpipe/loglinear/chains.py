"""Run seeded chains on graphs, and judge whether they agree."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from lmlpipe.compute.progress import progress
from lmlpipe.loglinear import graphs, samplers
from lmlpipe.loglinear.dependence import dependent_sets
from lmlpipe.loglinear.evidence import Evidence
from lmlpipe.loglinear.mixture import Profiles
from lmlpipe.loglinear.moves import Jumps
from lmlpipe.loglinear.posterior import Posterior
from lmlpipe.loglinear.settings import MAX_PARAMETERS, check_choice, check_range
from lmlpipe.stats.arrays import Floats

SAMPLERS = {"collapsed": samplers.collapsed, "reversible-jump": samplers.reversible_jump}
WARM_UP_BATCHES, KEPT_BATCHES = 5, 20
TRACE_POINTS_PER_BATCH = 20

MAX_R_HAT = 1.05
MAX_EDGE_SPREAD = 0.1
MAX_EDGE_ERROR = 0.025


@dataclass(frozen=True)
class Chain:
    """What one chain saw, as plain values that JSON can hold.

    Attributes:
        graphs, visits: each graph met after warm-up, and for how many iterations.
        batches: (20, pairs) the share of each batch of those iterations that had each edge.
        trace: rows of (iteration, log evidence, number of edges), warm-up included.
        warm_up: the iterations left out.
        moves: how often the graph changed after warm-up.
        blocked: whether a graph proposed after warm-up was too large to be fitted.
    """

    graphs: list[int]
    visits: list[int]
    batches: list[list[float]]
    trace: list[list[float]]
    warm_up: int
    moves: int
    blocked: bool


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """How well chains agree on each edge, in the order of `graphs.pairs`.

    Attributes:
        r_hat: (pairs,) the potential scale reduction of the edge's indicator, over half chains.
        error: (pairs,) the Monte Carlo standard error of the pooled probability, by batch means.
        failures: why the chains have not converged; empty if they have.
    """

    r_hat: Floats
    error: Floats
    failures: list[str]

    @property
    def converged(self) -> bool:
        return not self.failures


def walk(
    evidence: Evidence, sampler: str, guide: ArrayLike | None, start: int, rng: np.random.Generator
) -> Iterator[int]:
    """The graph after each iteration of a chain, without end."""
    check_choice("sampler", sampler, tuple(SAMPLERS))
    dependent = dependent_sets(Profiles.from_table(evidence.table), every_triple=True)
    triples = [variables for variables in dependent if len(variables) == 3]
    jumps = Jumps(len(evidence.table.variables), guide, start, triples)
    return SAMPLERS[sampler](evidence, jumps, rng)


def run_chain(
    evidence: Evidence,
    iterations: int,
    *,
    sampler: str = "collapsed",
    guide: ArrayLike | None = None,
    seed: int = 1,
    chain: int = 0,
) -> Chain:
    """One chain. Chain 0 starts with no edges, the others at random graphs.

    Args:
        iterations: rounded up to a multiple of 25; the first fifth is warm-up.
        sampler: "collapsed" or "reversible-jump".
        guide: (p, p) the matrix T, or None for the uniform strategy.
    """
    check_range("iterations", iterations, 1, math.inf)
    size = len(evidence.table.variables)
    rng = np.random.default_rng([seed, chain])
    start = _random_graph(evidence, rng) if chain else 0
    states = walk(evidence, sampler, guide, start, rng)
    length = math.ceil(iterations / (WARM_UP_BATCHES + KEPT_BATCHES))
    stride = math.ceil(length / TRACE_POINTS_PER_BATCH)
    visits: Counter[int] = Counter()
    batches, moves = [], 0
    trace = [[0, evidence.log_evidence(start), start.bit_count()]]
    for batch in progress(range(WARM_UP_BATCHES + KEPT_BATCHES), f"Chain {chain + 1}"):
        if batch == WARM_UP_BATCHES:
            refusals_in_warm_up = evidence.refusals
        path = list(islice(states, length))
        trace += [
            [batch * length + step + 1, evidence.log_evidence(path[step]), path[step].bit_count()]
            for step in range(0, length, stride)
        ]
        if batch >= WARM_UP_BATCHES:
            seen = Counter(path)
            visits.update(seen)
            totals = np.array(list(seen.values())) @ graphs.edge_indicators(list(seen), size)
            batches.append((totals / length).tolist())
            moves += sum(map(int.__ne__, path, path[1:]))
    blocked = evidence.refusals > refusals_in_warm_up
    warm_up = WARM_UP_BATCHES * length
    return Chain(list(visits), list(visits.values()), batches, trace, warm_up, moves, blocked)


def pool(chains: Sequence[Chain], variables: tuple[str, ...]) -> Posterior:
    """The share of all kept iterations spent in each graph. Ask `diagnose` before trusting it."""
    visits: Counter[int] = Counter()
    for chain in chains:
        visits.update(dict(zip(chain.graphs, chain.visits, strict=True)))
    found = sorted(visits)
    return Posterior.from_weights(variables, found, np.array([visits[graph] for graph in found]))


def diagnose(chains: Sequence[Chain]) -> Diagnosis:
    """Judge whether two or more chains of equal length, from `run_chain`, have converged."""
    batches = np.array([chain.batches for chain in chains])
    by_chain = batches.mean(axis=1)
    halves = batches.reshape(2 * len(chains), KEPT_BATCHES // 2, -1).mean(axis=1)
    within = (halves * (1 - halves)).mean(axis=0)
    between = halves.var(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = np.where(between > 0, np.sqrt(1 + between / within), 1.0)
    every = batches.reshape(len(chains) * KEPT_BATCHES, -1)
    error = every.std(axis=0, ddof=1) / math.sqrt(len(every))
    checks = [
        ("the gap between two chains", np.ptp(by_chain, axis=0), MAX_EDGE_SPREAD),
        ("R-hat", r_hat, MAX_R_HAT),
        ("the Monte Carlo error", error, MAX_EDGE_ERROR),
    ]
    failures = [
        f"{name} is {values.max():.3f} for an edge (limit {limit})"
        for name, values, limit in checks
        if (values > limit).any()
    ]
    if any(chain.blocked for chain in chains):
        failures.append(f"the search met models of more than {MAX_PARAMETERS:,} parameters")
    return Diagnosis(r_hat, error, failures)


def _random_graph(evidence: Evidence, rng: np.random.Generator) -> int:
    """About two edges at each variable, and fewer while the model is too large to fit."""
    size = len(evidence.table.variables)
    draws = rng.random(len(graphs.pairs(size)))
    share = min(0.5, 2 / size)
    while True:
        graph = sum(1 << int(edge) for edge in np.flatnonzero(draws < share))
        if evidence.log_evidence(graph) > -math.inf:
            return graph
        share /= 2
