"""The size and power of the tests of a graph given covariates, with pass marks."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit

from lmlpipe.lml import fit_adjusted, fit_graph, search_adjusted
from tests.lml.test_adjusted import confounded
from validation.marks import Result, run_checks

RUNS = 400


def genotypes(rng: np.random.Generator, frequency: np.ndarray, copied: bool) -> pd.DataFrame:
    """Three SNPs that share only their frequency, but that C may be in strong LD with B."""
    a, b, c = rng.binomial(2, frequency, (3, len(frequency)))
    c = np.where(rng.random(len(c)) < 0.9 * copied, b, c)
    return pd.DataFrame({"A": a, "B": b, "C": c})


def study(seed: int, design: str) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    if design == "75 sets of four":
        z = np.arange(300) // 4
        return genotypes(rng, rng.uniform(0.1, 0.6, 75)[z], False).assign(z=z.astype(str))
    if design == "two groups of 60, rare alleles":
        z = np.arange(120) % 2
        return genotypes(rng, np.array([0.08, 0.25])[z], False).assign(z=z)
    z = rng.normal(size=1000)
    return genotypes(rng, expit(0.7 * z - 1), "LD" in design).assign(z=z)


def sizes() -> Iterator[Result]:
    designs = ("75 sets of four", "two groups of 60, rare alleles", "a number", "a number, with LD")
    for design in designs:
        missing = list(combinations("ABC", 2))[: 2 if "LD" in design else 3]
        frames = [study(seed, design) for seed in range(RUNS)]
        fits = [fit_adjusted(frame, "z", missing) for frame in frames]
        pooled = [fit_graph(frame.drop(columns="z"), missing) for frame in frames[:50]]
        yield (
            f"{design}: rejected if pooled",
            np.mean([it.verdict == "rejected" for it in pooled]),
            0,
            1,
        )
        yield f"{design}: size of p_value", np.mean([it.p_value < 0.05 for it in fits]), 0.01, 0.09
        yield (
            f"{design}: size of constraint_p",
            np.mean([it.constraint_p < 0.05 for it in fits]),
            0,
            0.06,
        )


def recovery() -> Iterator[Result]:
    truth = [("A=1", "B=1"), ("A=1", "C=1"), ("A=2", "B=1"), ("B=1", "C=1")]
    for numeric in (False, True):
        fits = [search_adjusted(confounded(seed, 3000, numeric), "z").fit for seed in range(100)]
        name = f"the true graph is found given {'a number' if numeric else 'three groups'}"
        yield name, np.mean([it.missing_edges == truth for it in fits]), 0.85, 1


if __name__ == "__main__":
    run_checks(sizes, recovery)
