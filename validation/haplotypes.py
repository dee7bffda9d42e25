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

from lmlpipe.association.records import locations_of
from lmlpipe.association.selection import genomic_control
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.model.fitting import fit_null_model
from lmlpipe.qc.analysis import Analysis
from lmlpipe.qc.samples import check_samples
from lmlpipe.samples.from_values import trait_of
from lmlpipe.signals.haplotypes.sets import Tester
from lmlpipe.signals.haplotypes.windows import slide
from lmlpipe.signals.scanned import Scanned
from tests.support import LMLPIPE, run_study
from validation.marks import Result, run_checks

WIDTH, WINDOWS, TRAITS = 4, 500, 6
DESIGNS = {
    "mixed ancestry": ["--groups", 3, "--fst", 0.1, "--admixed", 0.3],
    "sibships": ["--groups", 1, "--sibship", 6],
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


def null_windows(name: str, bed: Path, shift: np.ndarray | float = 0.0) -> Iterator[Result]:
    """Windows on the even chromosomes, for traits of heritability 0.6 from the odd ones."""
    genotypes, random = Genotypes.open(bed), np.random.default_rng(1)
    checks, snps = check_samples(genotypes), genotypes.variants.to_pandas()
    snps = snps[snps["chromosome"].str.isdigit() & snps["excluded"].isna()]
    is_odd = snps["chromosome"].astype(int) % 2 == 1
    causes = genotypes.to_array(genotypes.variants.take(snps.index[is_odd].to_numpy())).clip(0)
    even = snps[~is_odd].assign(neg_log10_p_additive=np.nan).reset_index()
    located = locations_of(genotypes.variants.take(even["index"].to_numpy()))
    runs = [
        np.arange(start, start + WIDTH)
        for start in range(0, len(even) - WIDTH, len(even) // WINDOWS)
        if even["chromosome"][start] == even["chromosome"][start + WIDTH]
    ]
    for kind in ("quantitative", "binary"):
        tails = []
        for _ in range(TRAITS):
            polygenic = causes @ random.normal(size=causes.shape[1])
            values = polygenic / polygenic.std() * 0.6**0.5 + random.normal(
                shift, 0.4**0.5, len(causes)
            )
            values = values > np.quantile(values, 0.7) if kind == "binary" else values
            analysis = Analysis.of(genotypes, trait_of(genotypes.ids, values), checks)
            null = fit_null_model(analysis)
            tester = Tester(null, analysis.structure)
            tails += [
                it["neg_log10_p"] for it in slide(Scanned(even, located, null), tester, runs, WIDTH)
            ]
        found = np.array(tails)
        yield f"{name}, {kind}: lambda of {len(found):,} tests", genomic_control(found), 0.8, 1.2
        yield f"{name}, {kind}: share under 0.05", np.mean(found > -np.log10(0.05)), 0.03, 0.07
        yield f"{name}, {kind}: share under 0.01", np.mean(found > 2), 0.002, 0.02


def simulated(scratch: Path) -> Iterator[Result]:
    for name, options in DESIGNS.items():
        sizes = ["--samples", 1500, "--snps", 5000, "--block-size", WIDTH]
        command = [*LMLPIPE, "simulate", scratch / name, *sizes, *options]
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
        shift = pd.read_csv(scratch / name / "samples.tsv", sep="\t").get("share_of_g1", 0.0)
        yield from null_windows(name, scratch / name / "genotypes.bed", shift)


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
            lambda: null_windows(given.bed.stem, given.bed) if given.bed else (),
        )


if __name__ == "__main__":
    main()
