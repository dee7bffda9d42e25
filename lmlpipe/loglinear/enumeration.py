"""The posterior of graphs from the evidence of every one."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.compute.progress import progress
from lmlpipe.errors import InputError
from lmlpipe.loglinear import graphs
from lmlpipe.loglinear.evidence import Evidence
from lmlpipe.loglinear.posterior import Posterior
from lmlpipe.loglinear.settings import MAX_PARAMETERS
from lmlpipe.stats.arrays import Floats
from lmlpipe.tables import CountTable, Data, as_table

MAX_ENUMERATED_VARIABLES = 7
GRAPHS_AT_ONCE = 64
# In the units of `enumeration_work`. Six variables of three levels are cheap; seven binary are not.
CHEAP_WORK = 2e10
MAX_WORK = 1e12
# At another prior scale, a graph forecast to be this far below the best is not refitted.
NEGLIGIBLE_LOG_RATIO = 25.0


def enumeration_work(shape: Sequence[int]) -> float:
    """Roughly the multiplications of one Newton step for every graph; infinite past the limits."""
    size = len(shape)
    if size > MAX_ENUMERATED_VARIABLES or math.prod(shape) > MAX_PARAMETERS:
        return math.inf
    every = np.arange(2 ** len(graphs.pairs(size)))
    # The complete graph's term is rare, so an even spread of graphs gives nearly the same mean.
    spread = every[:: 1 if size < MAX_ENUMERATED_VARIABLES else 61]
    parameters = np.ones(len(spread))
    for order in range(1, size + 1):
        for term in combinations(range(size), order):
            needed = graphs.from_cliques([term], size)
            parameters += (spread & needed == needed) * math.prod(shape[v] - 1 for v in term)
    return len(every) * (float(np.mean(parameters**3)) / 6 + 100 * math.prod(shape))


def enumerate_graphs(table: Data, prior_scale: float = 1.0, zero_fill: float = 0.0) -> Posterior:
    """The posterior of all graphs on the table's variables, from their Laplace evidence."""
    return enumerate_at_scales(as_table(table), [prior_scale], zero_fill)[0]


def enumerate_at_scales(
    table: CountTable, scales: Sequence[float], zero_fill: float = 0.0
) -> list[Posterior]:
    """A posterior for each prior scale; the others must be within a factor of 2 of the first."""
    evidence = Evidence(table, scales[0], zero_fill)
    check_enumerable(table)
    every = list(range(2 ** len(graphs.pairs(len(table.variables)))))
    (log_evidence, parameters, distance), best = np.empty((3, len(every))), -math.inf
    for some in progress(shard_chunks(len(every), GRAPHS_AT_ONCE), "Enumerating graphs"):
        log_evidence[some], parameters[some], distance[some] = evidence.survey(every[some], best)
        best = max(best, log_evidence[some].max())
    posteriors = [_normalised(table, every, log_evidence)]
    for scale in scales[1:]:
        ratio = scale / scales[0]
        forecast = log_evidence - (parameters * math.log(ratio) + distance * (1 / ratio - 1)) / 2
        kept = np.flatnonzero(forecast > forecast.max() - NEGLIGIBLE_LOG_RATIO).tolist()
        rescaled = Evidence(table, scale, zero_fill)
        refitted = np.array([rescaled.log_evidence(graph) for graph in kept])
        posteriors.append(_normalised(table, kept, refitted))
    return posteriors


def check_enumerable(table: CountTable) -> None:
    if enumeration_work(table.shape) > MAX_WORK:
        raise InputError(
            f"The graphs of {len(table.variables)} variables and {table.cells:,} cells are too "
            f"many or too large to enumerate; the limits are {MAX_ENUMERATED_VARIABLES} variables "
            f"and {MAX_PARAMETERS:,} cells, and fewer cells with {MAX_ENUMERATED_VARIABLES} "
            "variables. Use the method 'auto'."
        )


def _normalised(table: CountTable, found: list[int], log_evidence: Floats) -> Posterior:
    # Sorted here, as the weights of graphs far below the best all underflow to 0.
    order = np.argsort(-log_evidence, kind="stable")
    weights = np.exp(log_evidence[order] - log_evidence.max())
    return Posterior.from_weights(table.variables, [found[index] for index in order], weights)
