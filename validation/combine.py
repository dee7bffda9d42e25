"""A study against its two halves combined, and whether true and false findings replicate.

Usage: python -m validation.combine [SCRATCH]
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from bed_reader import open_bed, to_bed

from lmlpipe.association.models import MODELS
from lmlpipe.association.selection import genomic_control
from lmlpipe.association.wald import z_of_tail
from tests.support import LMLPIPE, run_command, run_study
from validation.marks import Result, run_checks

SAMPLES = 8000
DESIGNS = {"binary": [], "skewed": ["--levels", 1, "--skew", 1, "--effect-size", 0.2]}
COMPLEMENT = str.maketrans("ACGT", "TGCA")
QUICK = {"bayesnet": {"enabled": False}, "loglinear": {"enabled": False}}


def run(data: Path, name: str, rows: slice, change=None, **settings) -> Path:
    """These samples of the simulated study, with a `change` to their calls and alleles."""
    with open_bed(data / "genotypes.bed") as bed:
        calls, ids = bed.read(np.s_[rows, :]), bed.iid[rows]
        snps = {it: bed.properties[it].copy() for it in ("chromosome", "sid", "bp_position")}
        snps |= {"allele_1": bed.allele_1.copy(), "allele_2": bed.allele_2.copy()}
    if change:
        change(calls, snps)
    to_bed(data / f"{name}.bed", calls, snps | {"iid": ids})
    config = yaml.safe_load((data / "study.yaml").read_text()) | QUICK | settings
    done = run_study(data, config | {"outdir": name, "genotypes": {"path": f"{name}.bed"}})
    assert done.returncode == 0, done.text
    return done.outdir


def relabel(calls: np.ndarray, snps: dict) -> None:
    """Count the other allele everywhere, and read every third SNP from the other strand."""
    calls[:] = 2 - calls
    snps["allele_1"], snps["allele_2"] = snps["allele_2"], snps["allele_1"]
    for name in ("allele_1", "allele_2"):
        snps[name][::3] = [allele.translate(COMPLEMENT) for allele in snps[name][::3]]


def combine(out: Path, *folders: Path):
    done = run_command([*LMLPIPE, "combine", *folders, "--out", out], out.parent, out)
    assert done.returncode == 0, done.text
    return done


def halves(scratch: Path, name: str) -> Iterator[Result]:
    data = scratch / name
    command = [
        *LMLPIPE,
        "simulate",
        data,
        "--samples",
        SAMPLES,
        "--snps",
        3000,
        "--epistasis",
        1,
        *DESIGNS[name],
    ]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    first, second = slice(SAMPLES // 2), slice(SAMPLES // 2, None)
    whole = pd.read_parquet(run(data, "whole", slice(None)) / "association.parquet")
    folders = run(data, "first", first), run(data, "second", second, relabel)
    combined = combine(data / "combined", *folders)
    both = combined.table("association.parquet").query("cohorts == 2").merge(whole, on="snp")
    turned = combined.table("cohorts.tsv")["other_minor_allele"].sum()
    yield f"{name}: records with the other minor allele", turned, 10, np.inf
    yield f"{name}: share with the same M", np.mean(both["mutant_x"] == both["mutant_y"]), 0.999, 1
    both = both[(both["mutant_x"] == both["mutant_y"]) & (both["n_mm_y"] >= 20)]
    for model in MODELS:
        ours, theirs = (both[f"neg_log10_p_{model}_{side}"].to_numpy() for side in "xy")
        # Most of the gap is that each half fits its own components and polygenic term.
        gaps = z_of_tail(ours) - z_of_tail(theirs)
        yield f"{name}, {model}: root mean square difference in z", np.mean(gaps**2) ** 0.5, 0, 0.2
        hits = (ours / theirs)[theirs > 7.3]
        yield (
            f"{name}, {model}: worst ratio of a hit's -log10 p",
            hits[abs(hits - 1).argmax()],
            0.85,
            1.15,
        )
    spread = genomic_control(both["heterogeneity_neg_log10_p"].to_numpy())
    yield f"{name}: lambda of heterogeneity", spread, 0.8, 1.2

    def share(table: pd.DataFrame, kind: str) -> tuple[str, float]:
        own = table[table["kind"] == kind]
        return f"{name}: share of {len(own)} {kind}s that replicate", own["replicates"].mean()

    for kind in ("signal", "interaction", "partial association"):
        yield *share(combined.table("replication.tsv"), kind), 0.85, 1

    def in_ordinary_ld(calls: np.ndarray, snps: dict) -> None:
        """Give each planted pair new haplotypes, correlated with each other and with no trait."""
        random = np.random.default_rng(1)
        for pair in pd.read_csv(data / "truth.tsv", sep="\t").dropna(subset="partner").itertuples():
            columns = np.isin(snps["sid"], [pair.snp, pair.partner])
            latent = random.normal(size=(2, len(calls), 2)) + random.normal(size=(2, len(calls), 1))
            frequencies = np.nanmean(calls[:, columns], axis=0) / 2
            calls[:, columns] = (latent < np.diag(np.quantile(latent, frequencies, (0, 1)))).sum(0)

    listed = {"snps": folders[0] / "follow_up.tsv"}
    false = run(data, "false", second, in_ordinary_ld, selection=listed)
    table = combine(data / "refuted", folders[0], false).table("replication.tsv")
    label, replicating = share(table, "partial association")
    yield f"{label} in ordinary LD", replicating, 0, 0
    yield f"{name}: findings not tested there", table["effect"].isna().sum(), 0, 0


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(*sys.argv[1:2] or [temporary]).absolute()
        run_checks(*(lambda name=name: halves(scratch, name) for name in DESIGNS))


if __name__ == "__main__":
    main()
