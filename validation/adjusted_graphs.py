"""Check the adjusted graphs and the rule for a finding. Exits with 1 if a pass mark is missed.

    python -m validation.adjusted_graphs [CHECK ... | --bed FILE ...]

With real PLINK files, their pairs from different chromosomes are an empirical null.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from lmlpipe import Genotypes
from lmlpipe.qc.samples import check_samples
from lmlpipe.samples.from_values import trait_of
from lmlpipe.snp_graphs.adjusted.study import pair_adjustment
from lmlpipe.snp_graphs.pairs.verdicts import Verdict
from tests.snp_graphs.studies import analysed, drifted, of_cases, ordinary_ld, partial, unlinked
from validation.marks import Result, run_checks


def sizes(name: str, p_values: np.ndarray, levels=(0.05, 1e-2, 1e-3, 1e-4)) -> Iterator[Result]:
    p_values = p_values[~np.isnan(p_values)]
    for level in levels:
        yield f"{name}: size at {level:g}, over nominal", np.mean(p_values < level) / level, 0.5, 2


def null_pairs() -> Iterator[Result]:
    """About 500,000 pairs of SNPs that are independent given the covariates, in each setting."""
    rng, snps = np.random.default_rng(1), 1000
    every = np.triu_indices(snps, 1)
    for name, n, low, high, fst, inbreeding, noise in (
        ("ancestry, by a component", 1000, 0.05, 0.5, 0.2, 0, 9),
        ("ancestry, rare MM", 1000, 0.03, 0.15, 0.1, 0, 9),
        ("MAF 0.05 in one population", 1000, 0.05, 0.05, 1e-6, 0, 0),
        ("120 samples", 120, 0.1, 0.5, 0.2, 0, 0),
        ("inbreeding 0.2", 1000, 0.05, 0.3, 0.05, 0.2, 2),
        ("inbred lines", 300, 0.05, 0.5, 0.1, 0.995, 2),
    ):
        group = np.arange(n) % 2
        frequencies = drifted(rng, rng.uniform(low, high, snps), fst)[:, group]
        covariates = [group + rng.normal(0, 0.01, n), *rng.normal(size=(noise, n))]
        pairs = analysed(unlinked(rng, frequencies, inbreeding), covariates, every)
        yield from sizes(name, pairs.adjusted_p.to_numpy())
        yield f"{name}: findings", pairs.finding.sum(), 0, 0
    case, group = np.arange(2000) % 2, np.arange(2000) // 2 % 3
    odds = np.exp(rng.uniform(-2.5, 0, (snps, 1)) + 0.6 * case)
    pairs = analysed(unlinked(rng, odds / (1 + odds)), [case, group == 1, group == 2], every)
    yield from sizes("risk SNPs in cases and controls, with groups", pairs.adjusted_p.to_numpy())
    yield "risk SNPs: findings", pairs.finding.sum(), 0, 0


def linked_pairs() -> Iterator[Result]:
    """Ordinary LD, in 50 studies of 40 pairs."""
    rng = np.random.default_rng(2)
    for name, n, a, b, r, inbreeding in (
        ("weak LD", 1000, 0.1, 0.3, 0.12, 0),
        ("strong LD", 1000, 0.3, 0.32, 0.9, 0),
        ("120 samples", 120, 0.3, 0.4, 0.4, 0),
        ("weak LD, inbreeding 0.2", 1000, 0.2, 0.3, 0.15, 0.2),
        ("rare MM, inbreeding 0.05", 3000, 0.04, 0.08, 0.3, 0.05),
        ("r of 0.7 and 0.1 in two populations", 2000, (0.3, 0.15), (0.35, 0.5), (0.7, 0.1), 0),
        ("inbred lines with a rare heterozygote", 200, 0.3, 0.4, 0.3, 0.995),
        ("inbreeding 0.9", 1000, 0.3, 0.4, 0.15, 0.9),
    ):
        group = np.arange(n) % 2
        settings = [np.resize(it, 2)[group] for it in (a, b, r)]
        studies = [
            analysed(ordinary_ld(rng, 40, n, *settings, inbreeding), [group]) for _ in range(50)
        ]
        p_values = np.concatenate([pairs.nonadditive_p for pairs in studies])
        yield f"{name}: nonadditive_p under 0.05", np.mean(p_values < 0.05), 0, 0.075
        yield (
            f"{name}: studies with a finding",
            np.mean([it.finding.any() for it in studies]),
            0,
            0.08,
        )


def true_models() -> Iterator[Result]:
    """The last three are nearly linear in the allele counts, so ordinary LD is hard to reject."""
    rng, group = np.random.default_rng(3), np.repeat([0, 1], 1500)
    models = ("DR+RR", "RD+RR", "DR+RD+RR", "RR", "DD+RR", "DR+RD")
    for model, least in zip(models, (0.85, 0.85, 0.85, 0, 0, 0), strict=True):
        halves = [partial(rng, 400, 1500, model, *it) for it in ((0.3, 0.45), (0.45, 0.35))]
        pairs = analysed(np.hstack(halves), [group])
        right, name = pairs.adjusted_missing_edges == model, f"{model}, two populations of 1,500"
        yield f"{name}: right edges", right.mean(), 0.85, 1
        yield f"{name}: and a finding among 400 pairs", (right & pairs.finding).mean(), least, 1
        # The two populations as cases and controls: every pair must then be confirmed.
        sampled = analysed(np.hstack(halves), adjustment=of_cases(group))
        withheld = sampled.verdict.isin([Verdict.SAMPLING, Verdict.ASSAY]).mean()
        yield f"{name}: put down to sampling or the assay", withheld, 0, 0.05
        low, high = (pairs[f"adjusted_gamma_{model[:2]}_{end}"] for end in ("low", "high"))
        yield f"{name}: coverage of a missing edge's interval", (low * high < 0).mean(), 0.91, 0.98


def coalescent() -> Iterator[Result]:
    yield from ascertained("odds ratios to 3.7", ([0, 0.6, 1.2], [0, 0.9, 0.9], [0, 0, 1.3]), -2.5)
    for baseline in (-2.5, -4):
        name = f"dominant or recessive odds ratio of 10, log odds of {baseline}"
        yield from ascertained(name, ([0, 2.3, 2.3], [0, 0, 2.3]), baseline)


def ascertained(name: str, effects, baseline: float) -> Iterator[Result]:
    """Cases and controls at one causal SNP, with inbreeding of 0.05 and 0.2% genotype error."""
    import msprime

    rng, with_finding, unconfirmed, n = np.random.default_rng(4), 0, 0, 4000
    for seed in range(1, 101):
        trees = msprime.sim_ancestry(
            2000,
            sequence_length=1e5,
            recombination_rate=1e-8,
            population_size=1e4,
            random_seed=seed,
        )
        mutated = msprime.sim_mutations(trees, 1.2e-8, model="binary", random_seed=seed)
        haplotypes = mutated.genotype_matrix().astype(np.int8)
        haplotypes = haplotypes[np.abs(haplotypes.mean(axis=1) - 0.5) < 0.49]
        causal = rng.choice(np.flatnonzero(np.abs(haplotypes.mean(axis=1) - 0.5) < 0.35))
        parents = rng.integers(haplotypes.shape[1], size=(2, 40 * n))
        parents[1] = np.where(rng.random(40 * n) < 0.05, *parents)
        effect = effects[seed % len(effects)]
        ill = (
            rng.logistic(size=40 * n)
            < np.take(effect, haplotypes[causal, parents].sum(0)) + baseline
        )
        sample = np.r_[np.flatnonzero(ill)[: n // 2], np.flatnonzero(~ill)[: n // 2]]
        copies, case = haplotypes[:, parents[:, sample]].sum(axis=1), ill[sample]
        copies = (
            copies + (rng.random(copies.shape) < 0.002) * rng.integers(1, 3, copies.shape)
        ) % 3
        copies = np.where(copies.mean(axis=1, keepdims=True) > 1, 2 - copies, copies)
        strength = (copies @ (case - case.mean()) / copies.std(axis=1) / case.std()) ** 2 / len(
            case
        )
        hits = copies[strength > 29.7]
        if len(hits) > 2:
            near = np.tri(len(hits), k=2, dtype=bool) ^ np.tri(len(hits), dtype=bool)
            pairs = analysed(hits, pairs=np.nonzero(near), adjustment=of_cases(case))
            with_finding += pairs.finding.any()
            unconfirmed += (pairs.finding | (pairs.verdict == Verdict.SAMPLING)).any()
    yield f"{name}: of 100 studies, those with a finding", with_finding, 0, 5
    yield f"{name}: without the controls' confirmation", unconfirmed, 0, 100


def real_null(bed: str) -> Iterator[Result]:
    """400 SNPs at random, given a trait of noise and whatever structure a run would find."""
    rng, genotypes = np.random.default_rng(5), Genotypes.open(bed)
    structure = check_samples(genotypes).structure
    trait = trait_of(genotypes.ids, rng.integers(2, size=len(genotypes)))
    snps = genotypes.variants.to_pandas().query("excluded.isna() and not females_only")
    snps = snps.sample(500, random_state=1).sort_index()
    copies = genotypes.to_array(snps).T
    share = np.ma.masked_less(copies, 0).mean(axis=1).data / 2
    kept = np.flatnonzero(np.abs(share - 0.5) < 0.49)[:400]
    snps = snps.assign(wild_is_allele1=share > 0.5).iloc[kept]
    copies = np.where((share > 0.5)[:, None] & (copies >= 0), 2 - copies, copies)[kept]
    adjustment = pair_adjustment(genotypes, trait, structure, pa.Table.from_pandas(snps))
    chromosomes = snps.chromosome.to_numpy(str)
    pairs = analysed(
        copies, (), np.nonzero(np.triu(chromosomes[:, None] != chromosomes)), adjustment
    )
    name = f"{Path(bed).stem}, {structure.ancestry_pcs} components, {adjustment.inflation}"
    yield f"{name}: pooled_p under 0.05", (pairs.pooled_p < 0.05).mean(), 0, 1
    yield f"{name}: adjusted_p under 0.05", (pairs.adjusted_p < 0.05).mean(), 0.04, 0.08
    yield from sizes(name, pairs.adjusted_p.to_numpy(), [1e-3])
    yield f"{name}: findings among {len(pairs):,} pairs", pairs.finding.sum(), 0, 0


CHECKS = {check.__name__: check for check in (null_pairs, linked_pairs, true_models, coalescent)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*")
    parser.add_argument("--bed", nargs="+", default=[])
    options = parser.parse_args()
    checks = [] if options.bed else options.checks or CHECKS
    run_checks(*map(CHECKS.get, checks), *(lambda bed=bed: real_null(bed) for bed in options.bed))
