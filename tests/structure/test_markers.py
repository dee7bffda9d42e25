import numpy as np
import pandas as pd
import pytest

from lmlpipe.genotypes.variants import OUTSIDE_REGIONS
from lmlpipe.structure import products, survey
from lmlpipe.structure.marker_matrix import MarkerMatrix
from lmlpipe.structure.result import Coverage
from tests.structure.cohorts import cohort, draw, genotypes_of, with_missing


def standardised(calls):
    copies = np.where(calls < 0, np.nan, 2.0 - calls)
    p = np.nanmean(copies, axis=0) / 2
    return np.nan_to_num((copies - 2 * p) / np.sqrt(2 * p * (1 - p))).T


@pytest.mark.parametrize(("samples", "snps"), [(37, 1), (64, 9), (101, 30), (8300, 7)])
def test_products_are_those_of_the_dense_matrix(samples, snps):
    random = np.random.default_rng(snps)
    calls = with_missing(random, cohort(random, [samples + 3], snps), 0.1)
    order = random.permutation(samples + 3)[:samples]
    matrix = MarkerMatrix.read(genotypes_of(calls).subset(order), np.arange(snps))
    dense = standardised(calls[order])
    v, u = random.normal(size=(samples, products.LANES + 1)), random.normal(size=(snps, 3))
    np.testing.assert_allclose(matrix.dot(v), dense @ v, atol=1e-3)
    np.testing.assert_allclose(matrix.combine(u), dense.T @ u, atol=1e-4)
    np.testing.assert_allclose(matrix.diagonal(), (dense**2).sum(axis=0), rtol=1e-5)
    chosen = random.permutation(snps)[: snps // 2 + 1]
    np.testing.assert_allclose(matrix.take(chosen).dot(v), dense[chosen] @ v, atol=1e-3)
    threaded = MarkerMatrix(matrix.quads, snps, threads=3)
    np.testing.assert_array_equal(threaded.combine(u), matrix.combine(u))


def test_pruning_is_the_plain_greedy_rule():
    random = np.random.default_rng(1)
    calls = cohort(random, [150], 120)
    for snp in range(1, 120):
        copied = random.random(150) < random.uniform(0.2, 0.8)
        calls[copied, snp] = calls[copied, snp - 1]
    calls = with_missing(random, calls, 0.05)
    genotypes = genotypes_of(calls, chromosomes=3)
    found = survey.survey(genotypes)
    chromosomes = survey.chromosomes_of(genotypes, found.rows)[1]
    r2, kept = np.corrcoef(standardised(calls[:, found.rows])) ** 2, []
    for at, chromosome in enumerate(chromosomes):
        if all(r2[at, other] <= 0.2 for other in kept if chromosomes[other] == chromosome):
            kept.append(at)
    assert np.flatnonzero(found.pruned).tolist() == kept and 30 < len(kept) < 100


def test_shards_agree_and_count_every_missing_call():
    random = np.random.default_rng(2)
    calls = with_missing(random, cohort(random, [45], 5000), np.linspace(0, 0.3, 45)[:, None])
    genotypes = genotypes_of(calls)
    whole = survey.survey(genotypes)
    parts = survey.Survey.joined([survey.survey(genotypes, at, 5) for at in range(5)], 45)
    for name, values in vars(whole).items():
        np.testing.assert_array_equal(values, getattr(parts, name))
    np.testing.assert_array_equal(whole.missing.sum(axis=0), (calls < 0).sum(axis=1))


def test_more_is_read_where_most_snps_are_rare(monkeypatch):
    for name, value in {"MOST_PIECES": 2, "SNPS_A_PIECE": 100, "MOST_MARKERS": 160}.items():
        monkeypatch.setattr(survey, name, value)
    random = np.random.default_rng(3)
    common = random.random(6000) < 0.1
    found = survey.survey(genotypes_of(draw(random, np.tile(np.where(common, 0.4, 1e-3), (80, 1)))))
    assert common[found.rows].all() and 100 < len(found.rows) <= 160


def test_what_counts_as_the_whole_genome():
    def coverage(genotypes):
        return survey.survey(genotypes).coverage(genotypes)

    calls = cohort(np.random.default_rng(4), [100], 1500)
    genotypes = genotypes_of(calls)
    assert coverage(genotypes) == Coverage.GENOME
    assert coverage(genotypes.excluding(np.arange(1500) > 9, OUTSIDE_REGIONS)) == Coverage.GENOME
    assert coverage(genotypes.excluding(np.arange(1500) > 9, "dropped")) == Coverage.FEW_SNPS
    assert coverage(genotypes.subset(np.arange(12))) == Coverage.FEW_SAMPLES
    assert coverage(genotypes_of(calls, chromosomes=1)) == Coverage.PARTIAL
    # The same long LD is a few sequenced genes within 1.5 Mb, and a cross over 1,500 Mb.
    linked = calls[:, :100].repeat(15, axis=1)
    assert coverage(genotypes_of(linked)) == Coverage.FEW_SNPS
    snps = pd.DataFrame({"snp": range(1500), "chromosome": np.arange(1500) // 150 + 1})
    cross = type(genotypes).from_array(linked, snps.assign(position=snps.index * 10**6))
    assert coverage(cross) == Coverage.GENOME
