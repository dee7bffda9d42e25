"""Iterations and CPU seconds from the empty graph to the best one, under each search strategy.

After Table 4 of Papathomas and Richardson (2016).
The targets are a third fewer iterations than uniform on the
real tables and half on the simulated ones. Each run starts with no evidence remembered. Each of
five seeded clusterings guides a fifth of the runs, and every run is charged for a whole one.
GRACE is not shipped: it is read from tables/grace.tsv under $LMLPIPE_TEST_DATA/data.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np

from lmlpipe import CountTable, read_count_table
from lmlpipe.loglinear import Evidence, Settings, enumerate_graphs, graphs, run_chain
from lmlpipe.loglinear.analysis import find_guide
from lmlpipe.loglinear.chains import walk
from lmlpipe.loglinear.settings import STRATEGIES
from tests.loglinear.simulated import from_terms
from tests.support import SHARED

CLUSTERINGS = 5
SUBJECTS = 5000
SIMULATED = {
    8: "AB BC CD AD EF FG",
    10: "AB AC BC ABC CD EF FG GH EH IJ",
    12: "AB BC CD AD EF EG FG EFG HI IJ JK",
}
EFFECT = 0.3
REAL_TARGET, SIMULATED_TARGET = 2 / 3, 1 / 2


def cases() -> Iterator[tuple[str, CountTable, float, float, bool]]:
    """Name, table, prior scale, zero fill, and whether the table is real."""
    yield "CHD", read_count_table("resources/chd.tsv"), 2.0, 0.0, True
    if (grace := SHARED / "data/tables/grace.tsv").exists():
        yield "GRACE", read_count_table(grace), 1.0, 0.5, True
    else:
        print(f"GRACE is left out: there is no {grace}.")
    for size, terms in SIMULATED.items():
        table = from_terms(size, dict.fromkeys(terms.split(), EFFECT), SUBJECTS, seed=size)
        yield f"simulated {size}", table, 1.0, 0.0, False


def best_graph(table: CountTable, scale: float, fill: float, real: bool) -> int:
    if real:
        return enumerate_graphs(table, scale, fill).graphs[0]
    evidence = Evidence(table, scale, fill)
    return max(run_chain(evidence, 10_000).graphs, key=evidence.log_evidence)


def reach(
    best: int, evidence: Evidence, sampler: str, guide: np.ndarray | None, seed: int
) -> tuple[int, float]:
    """The iterations and the seconds that one chain takes to get to the best graph."""
    start = time.process_time()
    states = walk(evidence, sampler, guide, 0, np.random.default_rng(seed))
    iterations = next(i for i, graph in enumerate(states, start=1) if graph == best)
    return iterations, time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--real-only", action="store_true", help="skip the simulated tables")
    options = parser.parse_args()
    find_guide(from_terms(3, {}, 100, 0), Settings(sweeps=30))  # loads the kernels
    print("table, sampler, strategy: mean iterations (standard error), ratio to uniform; seconds")
    for name, table, scale, fill, real in cases():
        if options.real_only and not real:
            continue
        best = best_graph(table, scale, fill, real)
        print(f"{name}: {graphs.model_name(best, table.variables)}")
        uniform = {}
        for strategy in STRATEGIES:
            start = time.process_time()
            seeded = [Settings(strategy=strategy, seed=seed) for seed in range(CLUSTERINGS)]
            guides = [find_guide(table, settings) for settings in seeded]
            clustering = (time.process_time() - start) / CLUSTERINGS
            for sampler in ("collapsed", "reversible-jump") if real else ("collapsed",):
                runs = [
                    reach(best, Evidence(table, scale, fill), sampler, guides[i % CLUSTERINGS], i)
                    for i in range(options.runs)
                ]
                iterations, seconds = np.array(runs).T
                ratio = iterations.mean() / uniform.setdefault(sampler, iterations.mean())
                met = ratio <= (REAL_TARGET if real else SIMULATED_TARGET)
                verdict = ("  met" if met else "  MISSED") if strategy == "multi-view" else ""
                print(
                    f"  {sampler:16}{strategy:12}{iterations.mean():7.0f} "
                    f"({iterations.std(ddof=1) / np.sqrt(options.runs):4.0f})  {ratio:.2f};  "
                    f"search {seconds.mean():.3f}, with clustering "
                    f"{seconds.mean() + clustering:.3f}{verdict}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
