"""The search of pairs on real genotypes: its errors, what its screen loses, and its power.

python -m validation.epistasis [errors] [losses] [families] [boost] [edges] [exposures] ...

The variables TRAITS and SNPS set how many traits and about how many SNPs the real data get.
It needs plink1.9, the examples of gemma-doc, and 1kg_thinned in the tests' data folder.
"""

import gzip
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed
from scipy.special import expit
from scipy.stats import binom

import lmlpipe
from lmlpipe.association.in_memory import config_of, scan_trait
from lmlpipe.epistasis.plan import ALPHA, Plan
from lmlpipe.epistasis.search import Search
from lmlpipe.model.families.gaussian import Gaussian, normal_scores
from lmlpipe.model.families.multinomial import Multinomial
from lmlpipe.model.fit import Fit
from lmlpipe.samples.from_values import trait_of
from lmlpipe.samples.variables import Variable
from lmlpipe.signals.interactions import InteractionModel
from lmlpipe.signals.scanned import SNP_COLUMNS, Scanned
from lmlpipe.stats.basis import extend_basis, intercept
from tests.signals.studies import terms_of
from tests.structure.cohorts import child, cohort, draw, genotypes_of, with_missing
from tests.support import SHARED
from validation.marks import Result, run_checks

GEMMA = Path(os.environ.get("GEMMA_EXAMPLES", "/usr/share/doc/gemma/example"))
TRAITS = int(os.environ.get("TRAITS", "40"))
SNPS = int(os.environ.get("SNPS", "2500"))
Random = np.random.Generator


def real(name: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Calls and their map: runs of 20 SNPs, so that their LD stays, and every other mouse."""
    with tempfile.TemporaryDirectory() as folder:
        bed = SHARED / "data/1kg_thinned/1kg.bed" if name == "1kg" else Path(folder, "own.bed")
        for suffix in (".bed", ".bim", ".fam") if name != "1kg" else ():
            packed = (GEMMA / f"{name}{suffix}.gz").read_bytes()
            bed.with_suffix(suffix).write_bytes(gzip.decompress(packed))
        genotypes = lmlpipe.Genotypes.open(bed)
        snps = genotypes.variants.to_pandas()
        snps = snps[snps["excluded"].isna() & ~snps["females_only"]]
        snps = snps[np.arange(len(snps)) % (20 * max(len(snps) // SNPS, 1)) < 20]
        calls = genotypes.to_array(snps)[:: 2 if "mouse" in name else 1]
    varied = calls.std(axis=0) > 0.15
    return calls[:, varied], snps.loc[varied, ["snp", "chromosome", "position"]].astype(
        {"chromosome": str}
    )


def standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def polygenic(random: Random, calls: np.ndarray) -> np.ndarray:
    """Half of the variance comes from 1,000 SNPs."""
    causal = standard(calls[:, random.choice(calls.shape[1], 1000)].clip(0) * 1.0)
    return (standard(causal @ random.normal(size=1000)) + random.normal(size=len(calls))) / 2**0.5


KINDS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "polygenic": lambda y: y,
    "log-normal": np.exp,
    "one case in ten": lambda y: 1 * (y > np.quantile(y, 0.9)),
}


def errors() -> Iterator[Result]:
    """No trait has an interaction. Every one is polygenic."""
    false = []
    for name in "mouse_hs1940", "1kg", "HLC":
        calls, snps = real(name)
        for kind in *KINDS, "untyped effect":
            found = listed = 0
            for seed in range(TRAITS):
                random = np.random.default_rng([seed, len(kind)])
                y, kept = polygenic(random, calls), np.ones(len(snps), dtype=bool)
                if kind in KINDS:
                    y = KINDS[kind](y)
                else:
                    hidden = random.choice(np.flatnonzero(calls.std(axis=0) > 0.6))
                    copies = calls[:, hidden].clip(0) * 1.0
                    y = y + 0.7 * standard(copies)
                    near = np.arange(max(hidden - 100, 0), min(hidden + 100, len(snps)))
                    kept[near] = (standard(copies) @ standard(calls[:, near]) / len(y)) ** 2 < 0.6
                genotypes = lmlpipe.Genotypes.from_array(calls[:, kept], snps[kept])
                table = lmlpipe.scan_epistasis(genotypes, y)
                found += table["finding"].any()
                listed += (~table["linked"]).sum()
                false.append(table["finding"].any())
            # At a true rate of 5%, one of the twelve designs passes this in about one run of 30.
            most = binom.ppf(0.997, TRAITS, ALPHA)
            yield f"{name}, {kind}: of {TRAITS} traits, those with a finding", found, 0, most
            yield f"{name}, {kind}: unlinked pairs listed for a trait", listed / TRAITS, 0, 1.5
    yield f"share of all {len(false)} traits with a finding", np.mean(false), 0, ALPHA


def search_of(
    genotypes: lmlpipe.Genotypes, y: np.ndarray, covariates: object = None, **kind: object
) -> Search:
    trait = trait_of(genotypes.ids, y, covariates, **kind)
    frame, null, locations = scan_trait(genotypes, trait, config_of(genotypes, {}, None))
    plan = Plan(np.arange(len(frame)), len(frame), len(null.genotypes))
    return Search(Scanned(frame[SNP_COLUMNS], locations, null), np.zeros(0, np.int64), plan)


def edge(calls: np.ndarray, a: int, b: int, name: str) -> np.ndarray:
    """Centred, so that neither SNP has an effect of its own."""
    counts = [0, 2] if (calls[:, a] == 0).sum() >= (calls[:, a] == 2).sum() else [2, 0]
    one = calls[:, a] == counts["DR".index(name[0])]
    counts = [0, 2] if (calls[:, b] == 0).sum() >= (calls[:, b] == 2).sum() else [2, 0]
    other = calls[:, b] == counts["DR".index(name[1])]
    return (one - one.mean()) * (other - other.mean())


def losses() -> Iterator[Result]:
    """Effects are planted near the threshold, and each pair around them is tested exactly."""
    lost = found = 0
    for name in "mouse_hs1940", "1kg":
        calls, snps = real(name)
        common = np.flatnonzero(calls.std(axis=0) > 0.62)
        for (kind, scale), missing in product(KINDS.items(), (0, 0.01, 0.08)):
            random = np.random.default_rng([len(kind), int(100 * missing)])
            planted = np.sort(random.choice(common, (6, 2), replace=False), axis=1)
            age, size = random.normal(size=len(calls)), (22 if "case" in kind else 9)
            edges = [edge(calls, *it, random.choice(["DD", "DR", "RR"])) for it in planted]
            effects = random.choice([-size, size], 6) / len(calls) ** 0.5
            y = standard(
                effects @ standard(np.array(edges).T).T + polygenic(random, calls) + age / 2
            )
            genotypes = lmlpipe.Genotypes.from_array(with_missing(random, calls, missing), snps)
            search = search_of(genotypes, scale(y), pd.DataFrame({"age": age}))
            survivors = set(search.survivors()[["a", "b"]].tolist())
            rows = pd.Index(search.scanned.snps["snp"]).get_indexer(
                snps["snp"].iloc[planted.ravel()]
            )
            shifts = np.array([*product(range(-3, 4), repeat=2)])
            near = (rows.reshape(-1, 1, 2) + shifts).reshape(-1, 2).clip(0, search.plan.leading - 1)
            exact = {(a, b) for a, b in near.tolist() if a < b and search.test(a, b).finding}
            lost, found = lost + len(exact - survivors), found + len(exact)
            about = f"{name}, {kind}, {missing:.0%} missing: of {len(exact)} pairs, those lost"
            yield about, len(exact - survivors), 0, 1 + 0.03 * len(exact)
    yield f"share lost of all {found} pairs", lost / found, 0, 0.01


def families() -> Iterator[Result]:
    """Pairs planted near the threshold in ordered levels, and in times with any censoring."""
    random, lost, found = np.random.default_rng(0), 0, 0
    kinds = {"ordinal": (0.4, 0), "few censored": (0.24, 20), "half censored": (0.33, 0.6)}
    for (name, (size, follow_up)), related in product(kinds.items(), (False, True)):
        most = 0
        for _ in range(8):
            calls, family = cohort(random, [1000], 1200), np.arange(1000) // 4
            calls = child(random, calls[family], calls[500 + family]) if related else calls
            pairs = np.flatnonzero(calls.std(axis=0) > 0.55)[:24].reshape(-1, 2)
            planted = [edge(calls, *it, random.choice(["DD", "DR", "RR"])) for it in pairs]
            mean = random.choice([-size, size], 12) @ standard(np.array(planted).T).T
            y, kind = np.digitize(mean + random.logistic(size=1000), [0, 1.5, 3]), {"kind": name}
            if follow_up:
                onset, end = random.exponential(np.exp(-mean)), random.exponential(follow_up, 1000)
                y, kind = 1 * (onset < end), {"time": np.minimum(onset, end)}
            search = search_of(genotypes := genotypes_of(calls), y, **kind)
            names = genotypes.variants["snp"].take(pairs.ravel()).to_pylist()
            rows = pd.Index(search.scanned.snps["snp"]).get_indexer(names).reshape(-1, 2).tolist()
            survivors = set(search.survivors()[["a", "b"]].tolist())
            exact = {(a, b) for a, b in rows if search.test(a, b).finding}
            lost, found = lost + len(exact - survivors), found + len(exact)
            most = max(most, len(survivors))
        yield f"{name}{', in sibships' * related}: most survivors", most, 0, 500
    yield f"share lost of all {found} pairs", lost / found, 0, 0.01


def boost() -> Iterator[Result]:
    """Unrelated samples with no covariates, and PLINK's pairs past Bonferroni's threshold."""
    missed = total = 0
    for seed in range(5):
        random = np.random.default_rng(seed)
        calls = draw(random, np.tile(random.uniform(0.2, 0.5, 2000), (4000, 1)))
        pairs = random.choice(2000, (10, 2), replace=False)
        edges = np.array([edge(calls, *it, random.choice(["DD", "DR", "RR"])) for it in pairs])
        ill = random.random(4000) < expit(0.27 * standard(edges.T).sum(axis=1))
        with tempfile.TemporaryDirectory() as folder:
            names = {"sid": [f"v{at}" for at in range(2000)], "pheno": (1 + ill).astype(str)}
            to_bed(f"{folder}/own.bed", calls, names | {"chromosome": ["1"] * 2000})
            options = "--bfile own --allow-no-sex --fast-epistasis boost --threads 1 --out own"
            subprocess.run(
                ["plink1.9", *options.split()], cwd=folder, check=True, capture_output=True
            )
            theirs = pd.read_csv(f"{folder}/own.epi.cc", sep=r"\s+")
        theirs = theirs[theirs["P"] < ALPHA / (2000 * 1999 / 2)]
        ours = lmlpipe.scan_epistasis(genotypes_of(calls), 1 * ill)
        both = theirs.merge(ours, left_on=["SNP1", "SNP2"], right_on=["snp_a", "snp_b"])
        missed, total = missed + len(theirs) - len(both), total + len(theirs)
        # A cell with no case gets Firth's test here.
        both = both[both["test"] == "likelihood ratio"]
        gap = np.abs(np.log10(both["P"]) + both["neg_log10_p"]).max()
        yield f"BOOST, study {seed + 1}: largest difference in -log10 p", gap, 0, 0.3
    yield f"of BOOST's {total} pairs, those not listed", missed, 0, 0


def edges() -> Iterator[Result]:
    """At the threshold for 100,000 SNPs, with an effect near it."""
    pairs, random = Plan(np.arange(100_000), 100_000, 0).pairs, np.random.default_rng(1)
    for name, binary in product(["DD", "DR", "RR"], [False, True]):
        named = found = whole = 0
        for _ in range(20):
            calls = draw(random, np.tile(random.uniform(0.25, 0.45, 20), (4000, 1)))
            planted = np.array([edge(calls, at, at + 10, name) for at in range(10)])
            mean = standard(planted.T).sum(axis=1) * (0.27 if binary else 0.115)
            y = (
                1 * (random.random(4000) < expit(mean))
                if binary
                else mean + random.normal(size=4000)
            )
            search = search_of(genotypes_of(calls), y)
            for lead in (search.test(at, at + 10) for at in range(10)):
                is_found = lead.expected / search.plan.pairs * pairs <= ALPHA
                found += is_found
                named += is_found and lead.interaction.edges == name
                whole += 10**-lead.interaction.whole.neg_log10_p * pairs <= ALPHA
        about = f"{name}, {'binary' if binary else 'quantitative'}"
        yield f"{about}: share of {found} findings named rightly", named / found, 0.9, 1
        yield f"{about}: power ({whole / 200:.2f} with 4 df alone)", found / 200, whole / 200, 1


def exposures() -> Iterator[Result]:
    """SNPs act in one ancestry only, and smoking is commoner in the other."""
    tails = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        calls, first = cohort(random, [1500, 1500], 1500, 0.1), np.arange(3000) < 1500
        smoke = Variable("smoke", 1.0 * (random.random(3000) < 0.6 - 0.4 * first), ["no", "yes"])
        y = 0.3 * standard(calls[:, :10] * 1.0).sum(axis=1) * first + random.normal(size=3000)
        scanned = search_of(genotypes_of(calls), y).scanned
        model = InteractionModel.of(scanned.null, scanned.key(0))
        tests = [model.with_exposure(it, smoke, "codominant") for it in scanned.terms(range(10))]
        tails += [it.whole.neg_log10_p for it in tests]
    yield "ancestry's effects under 0.05 with smoking", np.mean(np.greater(tails, 1.301)), 0, 0.09


def sibships() -> Iterator[Result]:
    """300 sibships of five share a background and an exposure. No SNP interacts with it."""
    random, family = np.random.default_rng(2), np.arange(300).repeat(5)
    parents = cohort(random, [600], 1200)
    genotypes = genotypes_of(child(random, parents[family], parents[300 + family]))
    exposure = Variable("e", 1.0 * (random.random(300) < 0.4)[family], ["no", "yes"])
    y = 0.5 * exposure.values + random.normal(size=300)[family] + 1.4 * random.normal(size=1500)
    for kind, values in ("quantitative", y), ("binary", 1 * (y > 1)):
        scanned = search_of(genotypes, values).scanned
        model, snps = InteractionModel.of(scanned.null), scanned.terms(range(600))
        tails = [model.with_exposure(it, exposure, "codominant").whole.neg_log10_p for it in snps]
        yield f"sibships, {kind}: under 0.05", np.mean(np.greater(tails, 1.301)), 0.02, 0.075


def sizes() -> Iterator[Result]:
    """Single tests, beside a recessive and an overdominant effect and one of the exposure."""
    random = np.random.default_rng(1)
    for kind, (n, frequency) in product(
        ("binary", "normal", "skewed"), ((2000, 0.35), (400, 0.15))
    ):
        tails = []
        for _ in range(1000):
            calls, exposed = random.binomial(2, frequency, (2, n)), 1.0 * (random.random(n) < 0.3)
            mean = 1.5 * (calls[0] == 2) + 1.0 * (calls[1] == 1) + 0.7 * exposed
            y = mean + (random.lognormal(size=n) if kind == "skewed" else random.normal(size=n))
            family = Gaussian(normal_scores(y), y) if kind == "skewed" else Gaussian(y)
            if kind == "binary":
                family = Multinomial(1.0 * (random.random(n) < expit(mean - 2)))
            basis = extend_basis(intercept(n), [exposed, 1.0 * (calls[1] == 1)])
            model, snps = InteractionModel(Fit.of(family, basis), basis[:1]), terms_of(calls)
            exposure = model.with_exposure(snps[0], Variable("exposed", exposed), "codominant")
            tails.append([it.whole.neg_log10_p for it in (model.with_snp(*snps), exposure)])
        for what, own in zip(("two SNPs", "exposure"), np.transpose(tails), strict=True):
            for level, most in (0.05, 0.07), (0.005, 0.012):
                about = f"{kind}, n = {n}, MAF {frequency}, {what}: under {level}"
                yield about, np.mean(own > -np.log10(level)), 0, most


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    every = errors, losses, families, boost, edges, exposures, sibships, sizes
    checks = {it.__name__: it for it in every}
    run_checks(*(checks[name] for name in sys.argv[1:] or checks))
