"""How often planted null alleles are named, and how often other SNPs are, with pass marks."""

from collections.abc import Iterator

import msprime
import numpy as np

from tests.snp_graphs.studies import null_alleles_of, with_null_allele
from validation.marks import Result, run_checks

SAMPLES, SNPS, PLANTED, STUDIES = 1000, 5000, 50, 6


def haplotypes(seed: int, split: int) -> np.ndarray:
    """(SNPS, 2, SAMPLES) in coalescent LD, from two populations that split so long ago."""
    demography = msprime.Demography()
    for name in "ABC":
        demography.add_population(name=name, initial_size=1e4)
    demography.add_population_split(time=split, derived=["A", "B"], ancestral="C")
    sizes = dict.fromkeys("AB", SAMPLES // 2)
    parts = []
    for trees in msprime.sim_ancestry(
        sizes,
        demography=demography,
        sequence_length=5e5,
        recombination_rate=1e-8,
        random_seed=seed,
        num_replicates=16,
    ):
        alleles = msprime.sim_mutations(
            trees, 6e-9, model="binary", random_seed=seed
        ).genotype_matrix()
        parts.append(alleles[np.abs(alleles.mean(axis=1) - 0.5) < 0.45].astype(np.int8))
    return np.vstack(parts)[:SNPS].reshape(SNPS, SAMPLES, 2).transpose(0, 2, 1)


def study(
    seed, alleles, inbreeding=0.0, failing=(0.005,) * 3, dropout=0.0, covariates=(), uneven=0
):
    """Each planted frequency with its estimate or NaN, and the number of false names."""
    rng = np.random.default_rng(seed)
    copied = rng.random(SAMPLES) < inbreeding
    copies = np.where(copied, 2 * alleles[:, 0], alleles.sum(axis=1))
    places = np.arange(PLANTED) * (SNPS // PLANTED)
    truth = np.resize([0.05, 0.1, 0.2, 0.075, 0.15], PLANTED)
    for place, frequency in zip(places, truth, strict=True):
        copies[place : place + 2] = with_null_allele(rng, SAMPLES, frequency, 0.5, copied)
    miscalled = (copies == 1) & (rng.random(copies.shape) < dropout * rng.random((SNPS, 1)))
    copies = np.where(miscalled, 2 * rng.integers(2, size=copies.shape), copies)
    lost = rng.random(copies.shape) < np.take(failing, copies) * 2 * rng.random((SNPS, 1))
    # Poor samples, which are commoner in the second population, and plates that fail at a SNP.
    second = np.arange(SAMPLES) >= SAMPLES // 2
    lost |= rng.random(copies.shape) < uneven * rng.random(SAMPLES) ** np.where(second, 2, 8)
    lost |= (rng.random((SNPS, SAMPLES // 100)) < uneven / 20).repeat(100, axis=1)
    named = null_alleles_of(np.where(lost, -1, copies), covariates).set_index("snp").frequency
    found = named.reindex([f"v{place + 1}" for place in places]).to_numpy()
    return truth, found, len(named) - np.isfinite(found).sum()


def planted() -> Iterator[Result]:
    one, two = ([haplotypes(seed + 1, split) for seed in range(STUDIES)] for split in (1, 3000))
    lines, both = {"inbreeding": 0.98}, {"covariates": [np.arange(SAMPLES) < SAMPLES // 2]}
    for name, panels, least, options in (
        ("random mating", one, 0.9, {}),
        ("up to 20% of heterozygotes uncalled", one, 0.9, {"failing": (0.005, 0.1, 0.005)}),
        ("up to 40% of one homozygote uncalled", one, 0.9, {"failing": (0.005, 0.005, 0.2)}),
        ("up to 20% of heterozygotes miscalled", one, 0, {"dropout": 0.2}),
        ("inbreeding 0.1", one, 0.9, {"inbreeding": 0.1}),
        ("inbreeding 0.3", one, 0.9, {"inbreeding": 0.3}),
        ("inbreeding 0.6", one, 0.9, {"inbreeding": 0.6}),
        ("the same, with miscalls", one, 0, {"inbreeding": 0.6, "dropout": 0.2}),
        ("inbred lines", one, 0.9, {"inbreeding": 0.98}),
        ("pure lines", one, 0.9, {"inbreeding": 1}),
        ("lines, heterozygotes uncalled", one, 0.9, lines | {"failing": (0.005, 0.5, 0.005)}),
        ("lines, one homozygote uncalled", one, 0.9, lines | {"failing": (0.005, 0.005, 0.2)}),
        (
            "lines of two populations, poor samples and plates",
            two,
            0.9,
            lines | both | {"uneven": 0.5},
        ),
        ("two populations", two, 0.9, both),
        ("two populations, not adjusted for", two, 0.9, {}),
    ):
        studies = [study(seed, alleles, **options) for seed, alleles in enumerate(panels)]
        truth, found, false = map(np.hstack, zip(*studies, strict=True))
        yield f"{name}: false names in a study", false.mean(), 0, 0.99
        yield f"{name}: named", np.isfinite(found).mean(), least, 1
        if least:
            yield f"{name}: named at 0.05", np.isfinite(found[truth == 0.05]).mean(), 0, 1
            yield f"{name}: estimate over truth", np.nanmedian(found / truth), 0.85, 1.15


if __name__ == "__main__":
    run_checks(planted)
