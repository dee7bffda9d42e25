"""The size, power and speed of the joint test of the union's constraints, with pass marks."""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.adjusted.relatives import inflation_from_kinship
from tests.lml.unions import independent, judged, tie, union_of
from tests.snp_graphs.studies import design_of, drifted, families, unlinked
from validation.marks import Result, run_checks


def rejected(calls: np.ndarray, model: int | None = None) -> bool:
    return bool((judged(union_of(calls, model=model)).verdict == "rejected").any())


def long_blocks() -> Iterator[Result]:
    rng = np.random.default_rng(1)
    for n, frequency in ((120, 0.1), (500, 0.3), (5000, 0.3)):
        found = [rejected(independent(rng, 60, n, frequency)) for _ in range(300)]
        yield f"60 independent SNPs rejected, n {n}, frequency {frequency}", np.mean(found), 0, 0.07
    found = [rejected(tie(rng, independent(rng, 60, 500), 30, 31, 32)) for _ in range(100)]
    yield "the same with a three-way tie, n 500", np.mean(found), 0.95, 1


def sparse_windows() -> Iterator[Result]:
    rng = np.random.default_rng(2)
    for strength, low, high in ((0, 0, 0.07), (0.4, 0, 1), (0.7, 0.9, 1)):
        studies = (tie(rng, independent(rng, 5, 500, 0.2), 0, 2, 4, strength) for _ in range(50))
        rows = [next(judged(union_of(calls, 5), 5).itertuples()) for calls in studies]
        name = f"five SNPs, n 500, three-way tie of strength {strength}"
        yield f"{name}: rejected", np.mean([it.verdict == "rejected" for it in rows]), low, high
        yield f"{name}: by chi-squared", np.mean([it.p_value < 0.05 for it in rows]), 0, 1


def dense_windows() -> Iterator[Result]:
    calls = independent(np.random.default_rng(3), 3000, 5000, 0.45)
    windows = judged(union_of(calls, model=15), 3)
    yield "dense windows of three: share that are not sparse", 1 - windows["sparse"].mean(), 0.99, 1
    yield "a true union is rejected by either test", (windows.verdict == "rejected").mean(), 0, 0.1


def adjusted() -> Iterator[Result]:
    """True unions of independent SNPs, as selected and with every edge missing."""
    rng, group = np.random.default_rng(5), np.arange(1600) % 2
    for name, children in (("two populations", 0), ("sibships of 4", 4), ("sibships of 16", 16)):
        for model, how in ((None, "as selected"), (15, "with no edge")):
            windows, blocks = [], []
            for _ in range(100):
                calls = unlinked(rng, drifted(rng, rng.uniform(0.05, 0.5, 30), 0.15)[:, group])
                adjustment = Adjustment(design_of(1600, [group]))
                if children:
                    calls = families(rng, 30, 1600 // children, children)
                    kinship = np.full(800 * (children - 1), 0.25)
                    adjustment = Adjustment(design_of(1600), inflation_from_kinship(kinship, 1600))
                judge = union_of(calls, model=model, adjustment=adjustment)
                windows.append(judged(judge, 3, 0))
                blocks.append(judged(judge, 30, 0))
            for kind, parts in (("windows", windows), ("blocks of 30", blocks)):
                rejections = (
                    pd.concat(parts)[["verdict", "adjusted_verdict"]] == "rejected"
                ).mean()
                yield f"{name}, {how}: {kind} rejected, pooled", rejections.verdict, 0, 1
                yield (
                    f"{name}, {how}: {kind} rejected, adjusted",
                    rejections.adjusted_verdict,
                    0,
                    0.07,
                )


def speed() -> Iterator[Result]:
    judge = union_of(independent(np.random.default_rng(4), 10_000, 10_000), model=15)
    start = time.process_time()
    (block,) = judged(judge).itertuples()
    name = f"CPU seconds for a block of {block.size:,} SNPs ({block.constraints:,} constraints)"
    yield name, time.process_time() - start, 0, 10


if __name__ == "__main__":
    run_checks(long_blocks, sparse_windows, dense_windows, adjusted, speed)
