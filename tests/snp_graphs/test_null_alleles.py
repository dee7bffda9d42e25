"""Null alleles, and what the assay and the sampling explain of a pair."""

import numpy as np
import pytest
from scipy.special import gammaln
from scipy.stats import hypergeom

from lmlpipe.snp_graphs.null_alleles.evidence import exact_tests
from lmlpipe.snp_graphs.pairs.verdicts import Verdict
from tests.snp_graphs.studies import (
    analysed,
    null_alleles_of,
    of_cases,
    ordinary_ld,
    partial,
    unlinked,
    with_null_allele,
)


def test_the_tails_are_sums_over_all_tables_with_those_margins():
    table = np.array([[12, 90, 1], [60, 100, 3], [14, 20, 1], [1, 2, 4]], float)
    (tail,), (no_call_tail,) = exact_tests(table[None])
    steps = np.arange(-14, 7)
    tables = table[:3, :2] + steps[:, None, None] * [[-2, 2], [1, -1], [1, -1]]
    chances = np.exp(gammaln(table[:3, :2] + 1).sum() - gammaln(tables + 1).sum(axis=(1, 2)))
    assert 10**-tail == pytest.approx(chances @ (np.sign(steps) + 1) / 2 / chances.sum())
    uncalled = hypergeom(table.sum(), 7, 9)
    assert 10**-no_call_tail == pytest.approx(2 * uncalled.sf(4) + uncalled.pmf(4))


@pytest.mark.parametrize("tag_allele_is_counted", [True, False])
def test_a_deletion_of_two_snps_is_named_and_measured(tag_allele_is_counted):
    rng = np.random.default_rng(1)
    copies = rng.binomial(2, 0.3, (40, 3000))
    copies[3:6] = with_null_allele(rng, 3000, 0.15, snps=2)
    copies[30:32] = with_null_allele(rng, 3000, 0.06)
    copies[3] = copies[3] if tag_allele_is_counted else 2 - copies[3]
    found = null_alleles_of(copies)
    assert found[["snp", "tag", "deletion"]].values.tolist() == [
        ["v4", "v3", 1],
        ["v5", "v3", 1],
        ["v31", "v30", 2],
    ]
    assert (found.tag_allele[0] == found.tag_allele[2]) == tag_allele_is_counted
    np.testing.assert_allclose(found.frequency, [0.15, 0.15, 0.06], atol=0.015)
    np.testing.assert_allclose(found.tag_r2, 0.5, atol=0.13)


@pytest.mark.parametrize("failing", [(0, 0.3, 0), (0, 0, 0.6)])
@pytest.mark.parametrize("inbreeding", [0, 0.3])
def test_genotypes_that_are_harder_to_call_hide_no_allele_and_make_no_finding(failing, inbreeding):
    rng = np.random.default_rng(2)
    copies = ordinary_ld(rng, 40, 3000, 0.3, 0.35, 0.6, inbreeding)
    copies[::2][rng.random((40, 3000)) < np.take(failing, copies[::2])] = -1
    assert null_alleles_of(copies).empty
    assert not analysed(copies).finding.any()


def test_ancestry_hides_no_allele():
    rng, group = np.random.default_rng(3), np.arange(2000) % 3
    copies = unlinked(
        rng, np.array([[0.0, 0.05, 0.05], [0.5, 0.02, 0.98]])[:, group * (np.arange(2000) < 600)]
    )
    assert len(null_alleles_of(copies)) == 1
    assert null_alleles_of(copies, np.eye(3)[:, group * (np.arange(2000) < 600)]).empty


def test_the_assay_explains_a_null_allele_and_not_a_true_model():
    rng = np.random.default_rng(4)
    hidden = analysed(np.vstack([with_null_allele(rng, 3000, 0.2, 0.9) for _ in range(20)]))
    assert not hidden.finding.any() and (hidden.verdict == Verdict.ASSAY).mean() > 0.5
    copies = partial(rng, 50, 3000, "DR+RR")
    copies[rng.random(copies.shape) < 0.03] = -1
    assert analysed(copies).finding.mean() > 0.9
    assert null_alleles_of(copies).empty


def test_a_pattern_that_the_controls_lack_is_put_down_to_sampling():
    rng, case = np.random.default_rng(5), np.repeat([1, 0], 2000)
    cases = partial(rng, 40, 2000, "DR+RR")
    controls = rng.binomial(2, 0.4, cases.shape), partial(rng, 40, 2000, "DR+RR", 0.3, 0.45)
    lacking, sharing = (
        analysed(np.hstack([cases, it]), adjustment=of_cases(case)) for it in controls
    )
    assert (lacking.verdict == Verdict.SAMPLING).mean() > 0.5 and lacking.finding.mean() < 0.15
    assert sharing.finding.mean() > 0.9


def test_inbreeding_does_not_mask_a_null_allele():
    rng = np.random.default_rng(6)
    copied = rng.random(1000) < 0.35
    copies = np.vstack([with_null_allele(rng, 1000, 0.1, copied=copied) for _ in range(20)])
    assert len(named := set(null_alleles_of(copies).snp)) >= 17
    assert named <= {f"v{snp}" for snp in range(1, 40, 2)}


def test_inbred_lines_show_a_null_allele_by_their_calls_alone():
    rng, lines = np.random.default_rng(7), np.ones(1000, bool)
    copies = np.vstack([with_null_allele(rng, 1000, 0.05, copied=lines) for _ in range(10)])
    # Beside them, SNPs in strong LD whose calls fail by genotype, and so go with their neighbour.
    linked = ordinary_ld(rng, 20, 1000, 0.1, 0.1, 0.9, 1)
    linked[::2][rng.random((20, 1000)) < np.take([0, 0, 0.6], linked[::2])] = -1
    copies = np.vstack([copies, linked])
    copies[rng.random(copies.shape) < 0.05] = -1
    found = null_alleles_of(copies)
    assert found.snp.tolist() == [f"v{snp}" for snp in range(1, 20, 2)]
    assert found.frequency.mean() == pytest.approx(0.05, abs=0.008)


def test_poor_samples_hide_no_allele_in_inbred_lines():
    rng, poor = np.random.default_rng(8), np.arange(600) < 150
    copies = 2 * (rng.random((200, 600)) < 0.3)
    copies[::10] = 2 * (rng.random((20, 600)) < np.where(poor, 0.9, 0.05))
    copies[rng.random(copies.shape) < 0.4 * poor] = -1
    assert null_alleles_of(copies).empty
