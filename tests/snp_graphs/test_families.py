"""Large sibships on a thin map, in which nothing but Mendel's laws is at work."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.contingency_tables import StratifiedTable

import lmlpipe
from lmlpipe.epistasis.tables import found_by
from lmlpipe.epistasis.unlinked import UnlinkedSearch
from lmlpipe.qc.samples import check_samples
from lmlpipe.samples.trait import Trait
from lmlpipe.snp_graphs.adjusted.families import families_of, linked_inflation, within_families
from lmlpipe.snp_graphs.adjusted.study import ancestry_adjustment
from lmlpipe.snp_graphs.null_alleles.search import NullAlleleSearch

CHROMOSOMES, EACH = 20, 30


def sibships(random, count, size):
    snps, family = CHROMOSOMES * EACH, np.repeat(np.arange(count), size)
    parents = random.random((2, 2, count, snps)) < random.uniform(0.1, 0.9, snps)
    chances = np.tile(np.r_[0.5, [0.03] * (EACH - 1)], CHROMOSOMES)
    sides = (random.random((2, len(family), snps)) < chances).cumsum(axis=2) % 2
    return np.where(sides, parents[0][:, family], parents[1][:, family]).sum(axis=0), family


def on_a_map(calls):
    at = np.arange(calls.shape[1])
    places = {"snp": at, "chromosome": 1 + at // EACH, "position": (1 + at % EACH) * 3_000_000}
    return lmlpipe.Genotypes.from_array(calls, pd.DataFrame(places))


def adjusted(genotypes):
    structure = check_samples(genotypes).structure
    return ancestry_adjustment(genotypes, Trait.none(len(genotypes), [], None), structure)


def test_the_scan_allows_for_them():
    random = np.random.default_rng(1)
    calls, family = sibships(random, 60, 10)
    y = random.normal(size=60)[family] + random.normal(size=600)
    table, plain = (lmlpipe.scan(on_a_map(calls), y, adjust=it) for it in ("auto", "none"))
    assert table["neg_log10_p"].max() < 4.5 < plain["neg_log10_p"].max()


@pytest.mark.parametrize(("count", "size"), [(10, 50), (2, 900)])
def test_they_are_found_whole_and_hide_no_null_allele(count, size):
    calls, _ = sibships(np.random.default_rng(2), count, size)
    genotypes = on_a_map(calls)
    adjustment = adjusted(genotypes)
    assert adjustment.linked == pytest.approx(1 + (size - 1) / 4, rel=0.2)
    assert len(NullAlleleSearch(genotypes, adjustment).run()) == 0


def test_a_cross_has_none():
    random = np.random.default_rng(3)
    at = np.arange(1200)
    switches = random.random((2, 500, 1200)) < np.where(at % 60, 0.02, 0.5)
    places = {"snp": at, "chromosome": 1 + at // 60, "position": (1 + at % 60) * 2_000_000}
    calls = (switches.cumsum(axis=2) % 2).sum(axis=0)
    genotypes = lmlpipe.Genotypes.from_array(calls, pd.DataFrame(places))
    relatives = check_samples(genotypes).structure.relatives
    assert len(relatives) > 500
    assert linked_inflation(families_of(relatives, 500)) < 1.3


def test_only_a_misplaced_marker_joins_their_chromosomes():
    calls, _ = sibships(np.random.default_rng(4), 25, 20)
    calls[:, 5] = calls[:, 305]
    genotypes = on_a_map(calls)
    snps = genotypes.variants.to_pandas().assign(wild="A", mutant="B")
    snps["wild_is_allele1"] = calls.mean(axis=0) > 1
    search = UnlinkedSearch(genotypes, snps, adjusted(genotypes), "auto")
    found = found_by(search, search.survivors()).pairs.query("finding")
    assert set(found["snp_a"]) == {"5"}


def test_the_test_within_families_is_cochran_mantel_haenszels():
    random, family = np.random.default_rng(5), np.repeat(np.arange(12), 9)
    first, second = random.random((2, 2, 108)) < 0.4
    scores, covariance = within_families(first * 1.0, second * 1.0, family)
    cells = np.bincount(4 * family + 2 * first[0] + second[1], minlength=48).reshape(12, 2, 2)
    theirs = StratifiedTable(list(cells)).test_null_odds(correction=False).statistic
    assert scores[1] ** 2 / covariance[1, 1] == pytest.approx(theirs)
