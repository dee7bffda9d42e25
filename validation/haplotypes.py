"""Haplotype tests under ancestry and kinship, and the sets' figures against haplo.stats.

Usage: python -m validation.haplotypes [--asthma asthma.tsv --rscript Rscript] [--bed mice.bed]
"""

import argparse
import io
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from lmlpipe.association.selection import genomic_control
from lmlpipe.genotypes.matrix import Genotypes
from tests.support import LMLPIPE, run_study
from validation.marks import Result, run_checks

ANCESTRY = ["--groups", 3, "--fst", 0.1, "--ancestry-effect", 1, "--admixed", 0.3]
FAMILIES = ["--groups", 1, "--sibship", 6, "--heritability", 0.7]
DESIGNS = {
    "mixed ancestry, binary": ANCESTRY,
    "mixed ancestry, quantitative": [*ANCESTRY, "--levels", 1],
    "sibships, binary": FAMILIES,
    "sibships, quantitative": [*FAMILIES, "--levels", 1],
}
HAPLO_GLM = """
suppressMessages(library(haplo.stats)); set.seed(1)
given <- commandArgs(TRUE); data <- read.delim(given[1], na.strings = c("", "NA"))
for (set in given[-1]) {
  calls <- data[strsplit(set, ",")[[1]]]
  alleles <- lapply(calls, function(x) cbind(substr(x, 1, 1), substr(x, 2, 2)))
  geno <- setupGeno(do.call(cbind, alleles), miss.val = NA)
  top <- haplo.em(geno, miss.val = NA)$lnlike
  fit <- haplo.glm(y ~ geno, binomial, data.frame(y = data$casecontrol, geno = geno),
                   na.action = "na.geno.keep", control = haplo.glm.control(haplo.freq.min = 0.05))
  rows <- summary(fit)$coefficients[paste0("geno.", fit$haplo.common), , drop = FALSE]
  names <- apply(fit$haplo.unique[fit$haplo.common, , drop = FALSE], 1, paste, collapse = "")
  write.table(data.frame(set, names, fit$haplo.freq[fit$haplo.common], rows[, 1], rows[, 2], top),
              sep = "\\t", row.names = FALSE, col.names = FALSE)
}
"""


def null_windows(name: str, folder: Path, config: dict) -> Iterator[Result]:
    """The even chromosomes have no effect on the trait."""
    config |= {"haplotypes": {"window": 4}, "signals": {"distance": 10**9}}
    windows = run_study(folder, config, "haplotype_windows.tsv").table("haplotype_windows.tsv")
    tails = windows["neg_log10_p"][windows["chromosome"].astype(int) % 2 == 0].to_numpy()
    yield f"{name}: lambda of {len(tails):,} windows", genomic_control(tails), 0.8, 1.2
    yield f"{name}: share under 0.05", np.mean(tails > -np.log10(0.05)), 0.03, 0.07
    yield f"{name}: share under 0.01", np.mean(tails > 2), 0.002, 0.02


def simulated(scratch: Path) -> Iterator[Result]:
    for seed, (name, options) in enumerate(DESIGNS.items()):
        sizes = ["--samples", 1500, "--snps", 5000, "--effects", 0, "--graphs", 0, "--seed", seed]
        folder = scratch / str(seed)
        command = [*LMLPIPE, "simulate", folder, *sizes, "--block-size", 4, *options]
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
        config = yaml.safe_load((folder / "study.yaml").read_text())
        config["phenotype"].pop("groups", None)
        yield from null_windows(name, folder, config)


def real(scratch: Path, bed: Path) -> Iterator[Result]:
    """A trait of heritability 0.6 from the odd chromosomes."""
    genotypes, random = Genotypes.open(bed), np.random.default_rng(1)
    snps = genotypes.variants.to_pandas()
    snps = snps[snps["chromosome"].str.isdigit() & (snps["position"] > 0)]
    snps = snps[:: -(-len(snps) // 5000)]
    calls = genotypes.to_array(genotypes.variants.take(snps.index.to_numpy())).clip(0)
    polygenic = calls @ (random.normal(size=len(snps)) * (snps["chromosome"].astype(int) % 2))
    trait = polygenic / polygenic.std() * 0.6**0.5 + random.normal(0, 0.4**0.5, len(calls))
    pd.DataFrame({"id": genotypes.ids, "y": trait}).to_csv(scratch / "trait.csv", index=False)
    snps["snp"].to_csv(scratch / "snps.txt", index=False)
    config = {"genotypes": {"path": bed.absolute()}, "qc": {"keep_snps": scratch / "snps.txt"}}
    config["phenotype"] = {"path": scratch / "trait.csv", "column": "y"}
    yield from null_windows(bed.stem, scratch / "real", config)


def against_haplo_stats(scratch: Path, asthma: Path, rscript: str) -> Iterator[Result]:
    names = [it for it in pd.read_csv(asthma, sep="\t", nrows=0) if it[-1].isdigit()]
    sets = [names[start : start + size] for size in (2, 3, 5) for start in range(0, 35, 5)]
    config = {"genotypes": {"path": asthma.absolute()}, "phenotype": {"column": "casecontrol"}}
    config["haplotypes"] = {"sets": sets}
    ours = run_study(scratch / "asthma", config, "haplotypes.tsv").table("haplotypes.tsv")
    (scratch / "peer.R").write_text(HAPLO_GLM)
    command = [rscript, scratch / "peer.R", asthma, *map(",".join, sets)]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    columns = ["snps", "haplotype", "their_frequency", "log_odds", "se", "their_log_likelihood"]
    theirs = pd.read_csv(io.StringIO(text), sep="\t", names=columns)
    both = theirs.merge(ours)
    yield f"haplotypes of {len(sets)} sets that we lack", len(theirs) - len(both), 0, 0
    # haplo.glm lets the trait inform the phases, so its effects differ where those are uncertain.
    gaps = {
        "frequency": (both["frequency"] - both["their_frequency"], 0.002),
        "log-likelihood": ((both["their_log_likelihood"] - both["log_likelihood"]).clip(0), 0.01),
        "log odds ratio, in SEs": (
            (np.log(both["odds_ratio"]) - both["log_odds"]) / both["se"],
            0.3,
        ),
        "SE, relative": (
            np.log(both["ci_upper"] / both["odds_ratio"]) / 1.96 / both["se"] - 1,
            0.08,
        ),
    }
    for name, (gap, most) in gaps.items():
        yield f"largest difference in {name}", gap.abs().max(), 0, most
        yield f"median difference in {name}", gap.abs().median(), 0, most / 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--asthma", type=Path)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--bed", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run_checks(
            lambda: (
                against_haplo_stats(scratch, given.asthma, given.rscript) if given.asthma else ()
            ),
            lambda: simulated(scratch),
            lambda: real(scratch, given.bed) if given.bed else (),
        )


if __name__ == "__main__":
    main()
