"""What each kind of trait costs for each SNP and outcome, beside a quantitative trait.

    python -m benchmarks.families [SAMPLES [SNPS]]

The scan alone, with five covariates, allele frequencies from 0.01 to 0.5 and 1% missing calls.
"""

import sys
import time

import numpy as np

from lmlpipe.association.scan import Scanner
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.model.fitting import fit_null_model
from lmlpipe.qc.analysis import Analysis
from lmlpipe.samples.from_values import trait_of
from lmlpipe.settings.qc import Qc


def traits(random, risk):
    liability, n = risk + random.logistic(size=len(risk)), len(risk)
    onset, end = random.exponential(np.exp(-risk)), random.uniform(0, 1, n)
    shares = np.array([30, 22, 15, 12, 8, 6, 4, 2, 1]) / 100
    yield "quantitative", risk + random.normal(size=n), {}
    yield "90% zeros", np.exp(liability) * (liability > np.quantile(liability, 0.9)), {}
    yield "half cases", liability > 0, {}
    yield "1 case in 50", liability > np.quantile(liability, 0.98), {}
    yield "ordinal", np.digitize(liability, [-1, 0.5, 2]), {"kind": "ordinal"}
    yield "time to event", onset < end, {"time": np.minimum(onset, end)}
    yield "nine levels", random.choice(list("abcdefghi"), n, p=shares), {}


def main(samples=1000, snps=30_000):
    random = np.random.default_rng(0)
    calls = np.empty((snps, samples), np.int8)
    for own in calls:
        own[:] = (random.random((2, samples), np.float32) < random.uniform(0.01, 0.5)).sum(axis=0)
        own[random.integers(samples, size=samples // 100)] = -1
    genotypes, covariates = Genotypes.from_array(calls.T), random.normal(size=(samples, 5))
    base = None
    for name, y, kind in traits(random, covariates[:, 0] / 2):
        analysis = Analysis.of(genotypes, trait_of(genotypes.ids, y, covariates, **kind))
        scanner = Scanner(analysis, fit_null_model(analysis), Qc())
        scanner(genotypes.variants[:1000])
        start = time.process_time()
        refitted = sum((~it["results"]["scored"]).sum() for it in scanner.run())
        cost = (time.process_time() - start) / snps / analysis.trait.outcomes
        base = base or cost
        share = f"; {refitted / snps:.2%} refitted" * (name != "quantitative")
        print(f"{name}: {1e6 * cost:.1f} µs, {cost / base:.1f} times (aim: 3){share}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
