"""Roverato's search of the housing table, against a plain dense numpy version of it."""

import sys
import time
from functools import cache, reduce
from itertools import chain, combinations, permutations, product

import numpy as np
from scipy.special import chdtrc

from lmlpipe import read_count_table
from lmlpipe.bundle import RESOURCES
from lmlpipe.lml import search_graph

BASELINES = {"Type": "Tower", "Infl": "Medium", "Sat": "Medium", "Cont": "Low"}
REPEATS = 3


def numpy_search(counts: np.ndarray) -> tuple[float, int, int]:
    """The deviance, df and number of fits, by Lagrangian Fisher scoring with dense matrices."""
    shape, n = counts.shape, counts.sum()
    observed = counts.ravel() / n
    sums = reduce(np.kron, [np.vstack([np.ones(size), np.eye(size)[1:]]) for size in shape])
    contrasts = np.linalg.inv(sums.T).round()
    cells = [[vertex for vertex in enumerate(cell) if vertex[1]] for cell in np.ndindex(shape)]

    def disconnected(vertices: list, missing: frozenset) -> bool:
        reached = vertices[:1]
        for a in reached:
            reached += [
                b for b in vertices if b not in reached and (min(a, b), max(a, b)) not in missing
            ]
        return len(reached) < len(vertices)

    @cache
    def fit(missing: frozenset) -> tuple[float, int]:
        zeros = contrasts[[disconnected(vertices, missing) for vertices in cells]]
        if len(zeros) == 0:
            return 0.0, 0
        p = observed.copy()
        for _ in range(200):
            mu = sums @ p
            slopes = (zeros / mu) @ sums
            gaps = zeros @ np.log(mu) + slopes @ (observed - p)
            step = observed / p - 1 - np.linalg.solve((slopes * p) @ slopes.T, gaps) @ slopes
            largest = np.abs(step).max()
            p *= np.exp(step / max(largest, 1))
            if largest < 1e-7:
                break
        return 2 * n * observed @ np.log(observed / p), len(zeros)

    def bic_if_adequate(missing: frozenset) -> float:
        deviance, df = fit(missing)
        return deviance - df * np.log(n) if df == 0 or chdtrc(df, deviance) >= 0.05 else np.inf

    results = []
    for order in permutations(range(len(shape))):
        missing: frozenset = frozenset()
        for pair in map(sorted, combinations(order, 2)):
            edges = list(product(*([(a, level) for level in range(1, shape[a])] for a in pair)))
            subsets = chain.from_iterable(combinations(edges, k) for k in range(len(edges) + 1))
            missing = min(map(missing.union, subsets), key=bic_if_adequate)
        results.append(missing)
    return *fit(min(results, key=bic_if_adequate)), fit.cache_info().currsize


def main() -> None:
    table = read_count_table(RESOURCES / "housing.tsv").with_baselines(BASELINES)
    ours, peers = [], []
    for _ in range(REPEATS):
        start = time.process_time()
        search = search_graph(table)
        ours.append(time.process_time() - start)
        start = time.process_time()
        deviance, df, fits = numpy_search(table.dense())
        peers.append(time.process_time() - start)
    fit = search.fit
    print(
        f"lmlpipe: {min(ours):.2f} s of CPU ({ours[0]:.2f} s the first time, which loads the "
        f"compiled code), {search.fits:,} fits, deviance {fit.deviance:.4f} on {fit.df} df\n"
        f"numpy:   {min(peers):.2f} s of CPU, {fits:,} fits, deviance {deviance:.4f} on {df} df\n"
        f"ratio {min(peers) / min(ours):.1f} (target 1)"
    )
    sys.exit(bool(abs(fit.deviance - deviance) > 1e-4 or min(ours) > min(peers)))


if __name__ == "__main__":
    main()
