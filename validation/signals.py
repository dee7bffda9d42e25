"""Signals, credible sets, interactions and direct ties on simulated studies with a known truth.

    python -m validation.signals [loci] [cross] [ties]

`loci` needs msprime. With RSCRIPT set to an Rscript that has susieR (conda-forge's r-susier), it
also gives the sizes of susieR's credible sets.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from lmlpipe.samples.variables import Variable
from lmlpipe.settings.signals import Signals
from lmlpipe.signals import bayes
from lmlpipe.signals.coding import coded
from lmlpipe.signals.direct import direct_ties
from lmlpipe.signals.find import find_signals
from lmlpipe.signals.panel import Confounders, build_panel, strongest_leads
from lmlpipe.signals.ties import Tie
from lmlpipe.structure.parts import WHOLE
from tests.model.test_designs import gametes
from tests.signals.studies import null_of, scan_of, signals_of, terms_of
from validation.marks import Result, run_checks

STUDIES, SAMPLES, LENGTH = 100, 3_000, 100_000
# The search was developed on the studies with lower seeds.
FIRST_SEED = 100
GENOME_WIDE = -np.log10(5e-8)
SUSIE = """
for (file in commandArgs(TRUE)) {
  values <- readBin(file, "double", file.size(file) / 8)
  m <- values[1]; cross <- matrix(values[-1], m + 1)
  fit <- susieR::susie_rss(z = cross[-1, 1], R = cross[-1, -1], n = cross[1, 1], L = 5)
  cat(sapply(fit$sets$cs, function(set) paste(set - 1, collapse = ",")), "\n")
}
"""


def coalescent_locus(seed):
    import msprime

    trees = msprime.sim_ancestry(
        SAMPLES,
        sequence_length=LENGTH,
        recombination_rate=1e-8,
        population_size=10_000,
        random_seed=seed,
    )
    trees = msprime.sim_mutations(trees, 1.25e-8, model="binary", random_seed=seed)
    alleles = trees.genotype_matrix().astype(np.int8)
    calls = alleles[:, ::2] + alleles[:, 1::2]
    calls = np.where(calls.mean(axis=1, keepdims=True) > 1, 2 - calls, calls)
    common = calls.mean(axis=1) >= 0.02
    return calls[common], trees.sites_position[common].astype(int) + 1


def study_of_two_loci(seed, binary, missing):
    """One to three causal SNPs at each locus, of which half are dominant or recessive."""
    rng = np.random.default_rng(seed)
    (first, places), (second, more) = (coalescent_locus(2 * seed + side) for side in (1, 2))
    calls, sides = np.vstack([first, second]), np.repeat(["1", "2"], [len(first), len(second)])
    causal, modes, age = [], [], rng.normal(size=SAMPLES)
    liability = 0.4 * age
    for side in "12":
        common = np.flatnonzero((sides == side) & (calls.mean(axis=1) >= 0.1))
        for snp in rng.choice(common, rng.integers(1, 4), replace=False):
            mode = rng.choice(["additive", "additive", "dominant", "recessive"])
            mode = "dominant" if mode == "recessive" and calls[snp].mean() < 0.4 else mode
            term = coded(terms_of(calls[snp]), mode)[0]
            size = rng.choice([-1, 1]) * rng.uniform(0.15, 0.25) * (2.5 if binary else 1)
            liability = liability + size * (term - term.mean()) / term.std()
            causal.append(snp)
            modes.append(mode)
    trait = liability + rng.normal(size=SAMPLES)
    if binary:
        trait = rng.random(SAMPLES) < expit(liability - 0.8)
    calls[rng.random(calls.shape) < missing] = -1
    null = null_of(trait, 2 * binary, age)
    return scan_of(calls, null, sides, np.r_[places, more]), np.array(causal), np.array(modes)


def has_power(scanned, causal) -> bool:
    """Whether each causal SNP is genome-wide significant given the others, and one is a hit."""
    fit, terms = scanned.null.fit(WHOLE), scanned.terms(causal)
    tails = [
        fit.given(coded(np.delete(terms, at, 0))).test(own).neg_log10_p
        for at, own in enumerate(terms)
    ]
    return np.min([*tails, scanned.snps["neg_log10_p"][causal].max()]) >= GENOME_WIDE


def loci() -> Iterator[Result]:
    for name, binary, missing in ("quantitative", False, 0), ("binary, 2% missing", True, 0.02):
        right, covered, in_panel, right_mode, for_susie = [], [], [], [], []
        for seed in range(FIRST_SEED, FIRST_SEED + STUDIES):
            scanned, causal, modes = study_of_two_loci(seed, binary, missing)
            snps = scanned.snps
            hits = snps["neg_log10_p"].to_numpy() >= GENOME_WIDE
            leads = find_signals(scanned, hits, GENOME_WIDE, "codominant", Signals()).leads
            panel = set(snps["chromosome"][strongest_leads(leads, 5)])
            in_panel.append(panel == set(snps["chromosome"][snps["neg_log10_p"] >= GENOME_WIDE]))
            matches = []
            for side in "12":
                here = (snps["chromosome"][causal] == side).to_numpy()
                own = leads[leads["chromosome"] == side]
                sets = [{int(it[1:]) for it in names.split(",")} for names in own["credible_set"]]
                covered += [not members.isdisjoint(causal) for members in sets]
                for members, found in zip(sets, own["mode"], strict=True):
                    right_mode += [found == it for it in modes[np.isin(causal, list(members))]]
                if has_power(scanned, causal[here]):
                    matches.append(len(own) == here.sum())
                for_susie.append((scanned, side, causal[here], modes[here], sets))
            right += [all(matches)] * (len(matches) == 2)
        yield f"{name}: right number of signals, {len(right)} studies", np.mean(right), 0.9, 1
        yield f"{name}: sets with a causal SNP, of {len(covered)}", np.mean(covered), 0.92, 1
        yield f"{name}: studies with every locus in the panel", np.mean(in_panel), 1, 1
        yield f"{name}: best of the {len(bayes.MODES)} modes is right", np.mean(right_mode), 0.8, 1
        if not binary and (rscript := os.environ.get("RSCRIPT")):
            yield from beside_susie(rscript, for_susie)


def beside_susie(rscript, studies) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        files, starts = [Path(folder, f"{at}.bin") for at in range(len(studies))], []
        for file, (scanned, side, *_) in zip(files, studies, strict=True):
            rows = np.flatnonzero(scanned.snps["chromosome"] == side)
            values = np.vstack([scanned.null.trait.phenotype.values, scanned.calls(rows)])
            basis = scanned.null.basis
            cross = np.corrcoef(values - values @ basis.T @ basis / SAMPLES)
            r = cross[1:, 0]
            cross[1:, 0], cross[0, 0] = r * np.sqrt((SAMPLES - 2) / (1 - r**2)), SAMPLES
            np.r_[len(rows), cross.T.ravel()].tofile(file)
            starts.append(rows[0])
        (script := Path(folder, "susie.R")).write_text(SUSIE)
        run = subprocess.run([rscript, script, *files], capture_output=True, text=True, check=True)
    rows = []
    for line, start, (*_, causal, modes, ours) in zip(
        run.stdout.splitlines(), starts, studies, strict=True
    ):
        theirs = [{start + int(snp) for snp in names.split(",")} for names in line.split()]
        effects = "all additive" if (modes == "additive").all() else "some not additive"
        for program, sets in ("lmlpipe", ours), ("susieR", theirs):
            rows += [(effects, program, len(it), not it.isdisjoint(causal)) for it in sets]
    frame = pd.DataFrame(rows, columns=["effects", "program", "size", "covers"])
    figures = frame.groupby(["effects", "program"]).agg(
        sets=("size", "size"),
        median_size=("size", "median"),
        mean_size=("size", "mean"),
        coverage=("covers", "mean"),
    )
    print(figures.round(3))
    sizes = figures.loc["all additive", "mean_size"]
    yield "additive loci: mean size over susieR's", sizes["lmlpipe"] / sizes["susieR"], 0, 1.5


def cross() -> Iterator[Result]:
    """An F2 of 300 with markers 1 cM and 2 Mb apart, and one QTL of 12% of the variance."""
    rng, covered, candidate = np.random.default_rng(4), [], []
    for _ in range(400):
        calls = (gametes(rng, 300, 1) + gametes(rng, 300, 1)).T.astype(np.int8)
        qtl = rng.integers(len(calls))
        null = null_of(0.52 * calls[qtl] + rng.normal(size=300))
        found = signals_of(scan_of(calls, null, "1", 2_000_000 * np.arange(1, 101)))
        if len(found.leads):
            covered.append(f"s{qtl}" in ",".join(found.leads["credible_set"]).split(","))
            candidate.append(f"s{qtl}" in set(found.locus_snps["snp"]))
    yield f"F2: sets with the QTL, of {len(covered)}", np.mean(covered), 0.92, 1
    yield "F2: the QTL is a candidate", np.mean(candidate), 0.99, 1


def ties() -> Iterator[Result]:
    """A panel names a causal SNP, a tag of it, and a SNP that only tags a numeric confounder."""
    rng, n = np.random.default_rng(3), 2_000
    for levels in 0, 2:
        direct = []
        for _ in range(400):
            ancestry = rng.normal(size=n)
            causal = rng.random((2, n)) < 0.3
            tag = np.where(rng.random((2, n)) < 0.85, causal, rng.random((2, n)) < 0.3)
            marker = rng.random((2, n)) < expit(ancestry - 0.5)
            calls = np.array([causal, tag, marker]).sum(axis=1).astype(np.int8)
            trait = 0.9 * calls[0] + ancestry + rng.logistic(size=n)
            trait = (trait > 0.5) * 1.0 if levels else trait
            calls[rng.random(calls.shape) < 0.05] = -1
            scanned = scan_of(calls, null_of(trait, levels))
            phenotype = Variable("y", trait, ["no", "yes"] if levels else None)
            confounders = Confounders(components=[Variable("PC1", ancestry)])
            panel = build_panel(phenotype, scanned.snps, calls, confounders, None, {})
            verdicts = direct_ties(scanned, panel, confounders, [], 3).set_index("variable")[
                "verdict"
            ]
            direct.append(verdicts[["s0", "s1", "s2"]] == Tie.DIRECT)
        name, shares = "binary" if levels else "quantitative", np.mean(direct, axis=0)
        yield f"{name}: the causal SNP is called direct", shares[0], 0.8, 1
        yield f"{name}: its tag is", shares[1], 0, 0.05
        yield f"{name}: the confounder's tag is", shares[2], 0, 0.05


if __name__ == "__main__":
    CHECKS = {"loci": loci, "cross": cross, "ties": ties}
    run_checks(*(CHECKS[name] for name in sys.argv[1:] or CHECKS))
