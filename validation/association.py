"""The scan's screen on hostile studies, and the size of the tests under the null.

python -m validation.association
"""

import logging
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np

from lmlpipe.errors import InputError
from tests.association.studies import MODELS, NO_QC, analyse, bed_study, draw

HOSTILE_STUDIES = 60
LEAST_EXACT = 6
NULL_SNPS = 20_000
# The share of null p-values below each level must lie within these limits.
SIZES = {0.05: (0.04, 0.06), 0.001: (0.0002, 0.002)}


def hostile_study(folder: Path, seed: int) -> dict:
    """Rare and penetrant variants, few cases, outlying covariates and informative missingness."""
    random = np.random.default_rng(seed)
    samples = random.choice([40, 150, 600, 2500])
    genotypes = draw(random, np.geomspace(1 / samples, 0.5, 80), samples, random.choice([0, 0.05]))
    age, site = random.standard_t(3, samples).round(3), random.geometric(0.6, samples)
    liability = random.choice([0.3, 1.5, 5]) * age + (site == 2) + random.logistic(size=samples)
    cuts = [[0.5], [0.9], [1 - 6 / samples], [0.5, 0.85]][seed % 4]
    y = np.digitize(liability, np.quantile(liability, cuts))
    for row in genotypes[::4]:
        row[(row == 2) & (y == 0)] = 1
        row[random.choice(np.flatnonzero(y), random.integers(1, 6))] = 2
    for row in genotypes[1::8]:
        row[(y > 0) & (random.random(samples) < 0.3)] = -1
    columns = {"age": age, "site": [f"s{number}" for number in site]}
    return bed_study(folder, genotypes, y, columns, covariates=list(columns))


def check_screen(scratch: Path) -> bool:
    """A study of many SNPs must select all that exact fits of every SNP would."""
    snps = hits = missed = separated = unfitted = 0
    tails = [f"neg_log10_p_{model}" for model in MODELS]
    for seed in range(HOSTILE_STUDIES):
        study = hostile_study(scratch / str(seed), seed)
        (again := scratch / f"{seed} screened").mkdir()
        try:
            exact = analyse(scratch / str(seed), study, qc=NO_QC).tested
        except InputError:
            continue
        with patch("lmlpipe.association.merging.SMALL_STUDY", 0):
            screened = analyse(again, study, qc=NO_QC).tested
        wanted = exact[tails] > LEAST_EXACT
        snps, hits = snps + len(exact), hits + wanted.any(axis=1).sum()
        missed += (wanted & ((screened[tails] - exact[tails]).abs() > 1e-6)).any(axis=1).sum()
        separated += exact["note"].str.contains("separation").sum()
        unfitted += exact["test"].str.contains("score|saddlepoint").sum()
    print(f"{snps:,} SNPs, {separated:,} with separation; {hits:,} reach 1e-{LEAST_EXACT}")
    print(f"  not fitted exactly by the screen: {missed} (pass: 0); failed: {unfitted} (pass: 0)")
    return missed == unfitted == 0


def check_size(scratch: Path) -> bool:
    random, passed = np.random.default_rng(0), True
    genotypes = draw(random, random.uniform(0.15, 0.5, NULL_SNPS), 3000, missing=0.02)
    age = random.normal(size=3000).round(3)
    liability = (age + random.logistic(size=3000)).round(3)
    phenotypes = {
        "quantitative": liability,
        "half cases": 1 * (liability > 0),
        "a sixth cases": 1 * (liability > 2),
        "three levels": np.digitize(liability, [0, 1.2]),
    }
    print(f"Share of null p-values below {' and '.join(map(str, SIZES))}; pass: {SIZES}")
    for name, y in phenotypes.items():
        for covariates in ([], ["age"]):
            folder = scratch / f"{name} {len(covariates)}"
            study = bed_study(folder, genotypes, y, {"age": age}, covariates=covariates)
            tested = analyse(folder, study).tested
            p = 10 ** -tested[[f"neg_log10_p_{model}" for model in MODELS]]
            spans = []
            for level, (low, high) in SIZES.items():
                shares = (p <= level).mean()
                passed &= bool(shares.between(low, high).all())
                spans.append(f"{shares.min():.4f} to {shares.max():.4f}")
            print(f"  {name}{', adjusted' * len(covariates)}: {'; '.join(spans)}", flush=True)
    return passed


def main() -> None:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        passed = [check(Path(scratch)) for check in (check_screen, check_size)]
    sys.exit(0 if all(passed) else "Failed.")


if __name__ == "__main__":
    main()
