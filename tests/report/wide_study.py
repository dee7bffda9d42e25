"""One simulated study with all that a report must hold up under. The browser tests share it.

The trait `y` has more than 50 loci, one of them on X and one among dense genes, two SNPs that
interact, one that interacts with age, a partial association, and a hit that fails quality control.
The three levels of `kind` share the dense locus.
"""

from pathlib import Path

import numpy as np

from tests.association.studies import bed_study
from tests.signals.studies import linked
from tests.support import run_study

GENES = Path(__file__).with_name("chr21_genes.bed")
SAMPLES, SPARSE, DENSE, ON_X = 3000, 1000, 40, 10
# Rows of the SNPs, which are named v0, v1...
NEIGHBOURS, PARTIAL = [954, 955, 956, 957], (954, 956)
SMALL_EFFECTS = [*range(0, 17 * 56, 17), *NEIGHBOURS]
AMONG_GENES, SECOND_SIGNAL, X_LINKED = SPARSE + 20, SPARSE + 23, SPARSE + DENSE + 5
WITHHELD = AMONG_GENES - 1
WITH_AGE, PAIR, OF_KIND = 960, (970, 990), 980


def create(folder):
    rng, n = np.random.default_rng(1), SAMPLES
    calls = np.vstack(
        [rng.binomial(2, 0.4, (SPARSE, n)), linked(rng, DENSE, n), linked(rng, ON_X, n)]
    )
    male, age = rng.random(n) < 0.5, rng.normal(50, 10, n)
    calls[-ON_X:, male] = 2 * (rng.random((ON_X, male.sum())) < 0.35)
    shares = np.outer(*2 * [[0.36, 0.48, 0.16]]) + 0.06 * np.outer(*2 * [[0, -1, 1]])
    calls[list(PARTIAL)] = np.divmod(rng.choice(9, n, p=shares.ravel()), 3)
    calls[WITHHELD] = np.where(rng.random(n) < 0.25, -1, calls[AMONG_GENES])
    y = 0.9 * calls[SMALL_EFFECTS].sum(axis=0) + rng.normal(0, 0.5, n) + 0.9 * calls[X_LINKED]
    y += 2 * calls[AMONG_GENES] - 3.5 * (calls[SECOND_SIGNAL] == 2)
    y += calls[WITH_AGE] * (1.2 + 0.1 * (age - 50)) + 6 * (calls[list(PAIR)] == 2).all(axis=0)
    odds = np.c_[np.zeros(n), calls[AMONG_GENES] - 0.7, 0.9 * calls[OF_KIND] - 0.7]
    kind = np.array(["none", "early", "late"])[(odds + rng.gumbel(size=(n, 3))).argmax(axis=1)]
    bim = {
        "chromosome": [
            *(str(1 + at // 50) for at in range(SPARSE)),
            *["21"] * DENSE,
            *["X"] * ON_X,
        ],
        "bp_position": np.r_[
            3_000_000 * (1 + np.arange(SPARSE) % 50),
            30_400_000 + 25_000 * np.arange(DENSE),
            50_000_000 + 25_000 * np.arange(ON_X),
        ],
    }
    bim["bp_position"][NEIGHBOURS] = 15_000_000 + 20_000 * np.arange(len(NEIGHBOURS))
    columns = {"kind": kind, "age": age, "sex": np.where(male, "M", "F")}
    columns["site"] = rng.choice(["north", "south"], n)
    traits = {"column": ["y", "kind"], "control": {"kind": "none"}, "groups": "site"}
    study = bed_study(folder / "data", calls, y, columns, bim, **traits)
    settings = {
        "structure": {"adjust": "none", "pcs": 4},
        "selection": {"threshold": 1e-5},
        "annotation": {"genes": GENES},
        "signals": {"max_loci": 52},
        "interactions": {"with": ["age"], "max_signals": 6},
        "union": {"max_distance": 100_000, "max_fit_seconds": 0},
        "uncertainty": {"resamples": 0},
        "panel": {"top": 3},
        "bayesnet": {"enabled": False},
        "loglinear": {"enabled": False},
    }
    return run_study(folder, study | settings)
