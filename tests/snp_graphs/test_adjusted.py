"""The adjusted tests against plain references, and the rule for a finding."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2
from statsmodels.discrete.discrete_model import MNLogit

from lmlpipe.snp_graphs.adjusted import pairs as adjusted_pairs
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.adjusted.phenotype import PhenotypeFit
from lmlpipe.snp_graphs.adjusted.relatives import (
    Places,
    Reference,
    clear_factor,
    inflation_from_kinship,
)
from lmlpipe.snp_graphs.adjusted.residuals import fit_genotypes
from lmlpipe.snp_graphs.pairs.groups import mantel_haenszel
from lmlpipe.snp_graphs.pairs.verdicts import Verdict
from lmlpipe.snp_graphs.phenotype import phenotype_graphs
from tests.snp_graphs.studies import (
    CODES,
    analysed,
    design_of,
    drifted,
    families,
    ordinary_ld,
    partial,
    unlinked,
)


def vertices(codes, covariates):
    """(n, 2) indicators and probabilities of D and R, by Newton's method in double precision."""
    fit = MNLogit(codes, np.vstack([np.ones(len(codes)), covariates]).T).fit(disp=0)
    return np.eye(3)[codes, 1:], fit.predict()[:, 1:]


def test_the_scores_are_those_of_the_formulas():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(3, 6000))
    copies = ordinary_ld(
        rng, 3, 6000, 1 / (1 + np.exp(0.7 - x[0] / 3)), 0.4 + np.tanh(x[1]) / 9, 0.03
    )
    for row, (a, b) in zip(
        analysed(copies, x).itertuples(), CODES[copies].reshape(3, 2, -1), strict=True
    ):
        (ya, pa), (yb, pb) = vertices(a, x), vertices(b, x)
        ca, cb = (p[:, :, None] * (np.eye(2) - p[:, None]) for p in (pa, pb))
        scores = ((ya - pa).T @ (yb - pb)).ravel()
        variance = np.einsum("nac,nbd->abcd", ca, cb).reshape(4, 4)
        statistic = scores @ np.linalg.solve(variance, scores)
        assert chi2.isf(row.adjusted_p, 4) == pytest.approx(statistic, rel=0.04)
        assert row.adjusted_gamma_DR == pytest.approx(
            np.log((ya.T @ yb) / (pa.T @ pb))[0, 1], abs=1e-4
        )

        count, het = np.array([-1, 1]), np.array([-1, -1])
        g = [(y - p) @ count for y, p in ((ya, pa), (yb, pb))]
        d = [
            (y - p) @ het - (c @ het @ count) / (c @ count @ count) * ((y - p) @ count)
            for y, p, c in ((ya, pa, ca), (yb, pb, cb))
        ]
        terms = np.array(
            [(g[i] - g[0] @ g[1] / (g[j] @ g[j]) * g[j]) * d[j] for i, j in ((0, 1), (1, 0))]
        )
        departure = terms.sum(1) @ np.linalg.solve(terms @ terms.T, terms.sum(1))
        assert 0.85 * departure < chi2.isf(row.nonadditive_p, 2) < 1.01 * departure


def test_with_no_covariates_the_pooled_results_come_back():
    rng = np.random.default_rng(2)
    copies = ordinary_ld(rng, 200, 2000, 0.25, 0.35, rng.uniform(0, 0.2, (200, 1)))
    pairs = analysed(np.where(rng.random(copies.shape) < 0.1, -1, copies))
    assert (pairs.adjusted_missing_edges == pairs.missing_edges).mean() > 0.96
    np.testing.assert_allclose(pairs.neg_log10_adjusted_p, pairs.neg_log10_pooled_p, 0.03, 0.03)
    for name in ("gamma_DD", "gamma_RR", "gamma_DR_low", "gamma_RD_high"):
        np.testing.assert_allclose(pairs[f"adjusted_{name}"], pairs[name], atol=2e-3)


def test_with_groups_alone_it_is_the_mantel_haenszel_test():
    rng, group = np.random.default_rng(3), np.arange(6000) // 60
    copies = unlinked(rng, drifted(rng, np.full(8, 0.4), 0.05, 100)[:, group])
    pairs = analysed(copies, np.eye(100)[:, group])
    tables = np.zeros((4, 100, 3, 3))
    np.add.at(tables, (np.arange(4)[:, None], group, CODES[copies[::2]], CODES[copies[1::2]]), 1)
    np.testing.assert_allclose(chi2.isf(pairs.adjusted_p, 4), mantel_haenszel(tables)[0], rtol=0.04)


def test_ancestry_gives_no_finding_and_the_size_holds_where_mm_is_rare():
    rng, group = np.random.default_rng(4), np.arange(500) % 2
    copies = unlinked(rng, drifted(rng, rng.uniform(0.05, 0.3, 250), 0.2)[:, group])
    pairs = analysed(copies, [group, *rng.normal(size=(3, 500))], np.triu_indices(250, 1))
    assert (pairs.pooled_p < 0.05).mean() > 0.2
    for level in (0.05, 0.001):
        assert 0.5 < (pairs.adjusted_p.dropna() < level).mean() / level < 2
    assert not pairs.finding.any()
    assert (pairs.verdict == Verdict.POOLED_ONLY).mean() > 0.1


@pytest.mark.parametrize(
    ("r", "inbreeding", "verdict"),
    [
        (0.15, 0.2, Verdict.ORDINARY_LD),
        ([0.7, 0.1], 0, Verdict.ORDINARY_LD),
        (0.3, 0.99, Verdict.INBRED),
    ],
)
def test_ordinary_ld_is_no_finding(r, inbreeding, verdict):
    rng, group = np.random.default_rng(5), np.arange(1000) % 2
    copies = ordinary_ld(rng, 40, 1000, 0.25, 0.3, np.resize(r, 2)[group], inbreeding)
    pairs = analysed(copies, [group])
    assert not pairs.finding.any()
    assert (pairs.verdict == verdict).mean() > 0.75


@pytest.mark.parametrize("model", ["DR+RR", "DR+RD+RR"])
def test_true_partial_models_are_found_in_two_populations(model):
    rng = np.random.default_rng(6)
    halves = partial(rng, 60, 1500, model, 0.3, 0.45), partial(rng, 60, 1500, model, 0.45, 0.3)
    pairs = analysed(np.hstack(halves), [np.repeat([0, 1], 1500)])
    assert (pairs.finding & (pairs.adjusted_missing_edges == model)).mean() > 0.85
    assert (pairs.missing_edges == model).mean() < 0.7
    assert pairs.finding.equals(pairs.verdict.str.contains("partial association"))


def test_a_handful_of_samples_is_no_finding():
    table = np.array([[300, 420, 0], [130, 180, 0], [60, 90, 9]])
    (pair,) = analysed(np.array(np.divmod(np.repeat(np.arange(9), table.ravel()), 3))).itertuples()
    assert pair.adjusted_q < 0.05 and pair.nonadditive_p < 0.05
    assert pair.verdict == Verdict.FEW_SAMPLES


def test_snps_that_the_groups_fix_have_no_adjusted_model():
    rng, group = np.random.default_rng(7), np.arange(200) % 2
    copies = rng.binomial(2, 0.5, (4, 200)) * [group, 1 - group, group, 0 * group]
    pairs = analysed(copies, [group])
    assert pairs.verdict.tolist() == [Verdict.CONFOUNDED, Verdict.NO_MODEL]
    assert pairs.adjusted_p.isna().all() and pairs.nonadditive_p.isna().all()


def test_tiles_change_nothing(monkeypatch):
    rng = np.random.default_rng(8)
    arguments = rng.integers(-1, 3, (9, 300)), rng.normal(size=(2, 300)), np.triu_indices(9, 1)
    whole = analysed(*arguments)
    monkeypatch.setattr(adjusted_pairs, "BYTES_OF_FITS", 1)
    pd.testing.assert_frame_equal(analysed(*arguments), whole, check_exact=True)


def test_sibships_are_allowed_for():
    copies, design = families(np.random.default_rng(9), 260, 100, 8), design_of(800)
    fits = fit_genotypes(CODES[copies[:160]], design)
    inflation = Reference.of([fits], Places(np.arange(160), np.ones(160)), design).inflation()
    by_pedigree = inflation_from_kinship(np.full(100 * 28, 0.25), 800)
    for found in (inflation, by_pedigree):
        assert list(vars(found).values()) == pytest.approx([2.75, 1.875, 1.4375], rel=0.08)
    every = np.triu_indices(100, 1)
    assert (analysed(copies[160:], (), every).adjusted_p < 0.05).mean() > 0.2
    pairs = analysed(copies[160:], (), every, Adjustment(design, inflation))
    assert 0.04 < (pairs.adjusted_p < 0.05).mean() < 0.07
    assert (pairs.nonadditive_p < 0.05).mean() < 0.07


@pytest.mark.parametrize("levels", [2, 4, 7])
def test_a_snp_with_the_phenotype(levels):
    rng, group = np.random.default_rng(levels), np.arange(3000) % 2
    y = np.where(rng.random(3000) < 0.4 * group, 1, rng.integers(levels, size=3000))
    codes = CODES[unlinked(rng, np.tile(0.25 + 0.25 * group, (60, 1)))]
    codes[0, (y == 1) & (rng.random(3000) < 0.3)] = 2
    tables = np.zeros((60, levels, 3))
    np.add.at(tables, (np.arange(60)[:, None], y, codes), 1)
    observed = np.ones((60, 2 * levels - 2), dtype=bool)
    plain, adjusted = (
        PhenotypeFit.of(y, levels, design_of(3000, given)).graphs(
            codes.__getitem__, tables, observed
        )
        for given in ((), [group])
    )
    assert (plain.missing == phenotype_graphs(tables).missing.reshape(60, -1)).mean() > 0.93
    assert (plain.neg_log10_p > 2).mean() > 0.75
    assert adjusted.neg_log10_p[0] > 10 and not adjusted.missing[0, 1]
    assert (adjusted.neg_log10_p[1:] > -np.log10(0.05)).mean() < 0.15
    assert adjusted.missing[1:].all(axis=1).mean() > 0.8


def test_linked_pairs_among_the_unlinked_are_not_taken_for_relatives():
    squares = np.random.default_rng(0).chisquare(1, 40_000)
    squares[:2000] += 50
    assert clear_factor(squares, len(squares)) == 1
    assert clear_factor(3 * squares, len(squares)) == pytest.approx(3, rel=0.03)


def measured(copies, chromosomes, positions):
    design = design_of(copies.shape[1])
    return Reference.of(
        [fit_genotypes(CODES[copies], design)], Places(chromosomes, positions), design
    )


def test_crossbred_samples_give_no_finding_and_purebred_ones_keep_theirs():
    rng, pairs, n = np.random.default_rng(31), 150, 2000

    def gametes(frequencies):
        haplotypes = (rng.random((pairs, n, 1)) > frequencies.cumsum(axis=1)[:, None]).sum(axis=2)
        return np.stack(np.divmod(haplotypes.clip(max=3), 2), axis=1).reshape(-1, n)

    sires, dams = rng.dirichlet([3, 1, 1, 3], (2, pairs))
    places = np.arange(2 * pairs) // 2, np.ones(2 * pairs)
    crossed, pure = gametes(sires) + gametes(dams), gametes(sires) + gametes(sires)
    assert measured(pure, *places).excess_heterozygotes == 0
    excess = measured(crossed, *places).excess_heterozygotes
    fits = fit_genotypes(CODES[crossed], design := design_of(n))
    imputed = Reference.of([fits], Places(*places), design, np.zeros(2 * pairs, bool))
    assert imputed.excess_heterozygotes == 0 < excess
    told = Adjustment(design, excess_heterozygotes=excess)
    assert analysed(crossed).departs.sum() > 10
    assert not analysed(crossed, adjustment=told).departs.any()


def test_families_with_their_own_parents_are_no_one_cross():
    rng = np.random.default_rng(32)
    copies, family = families(rng, 300, 20, 50), np.repeat(np.eye(20), 50, axis=1)[1:]
    design = design_of(1000, family)
    fits, places = fit_genotypes(CODES[copies], design), Places(np.arange(300), np.ones(300))
    excess = Reference.of([fits], places, design).excess_heterozygotes
    assert 0 < excess < 0.03
    assert Adjustment(design, excess_heterozygotes=excess).linked < 1 + 49 / 4


def test_linkage_along_the_one_chromosome_of_a_cross_is_not_taken_for_kinship():
    switches = np.random.default_rng(33).random((2, 120, 1000)) < np.c_[[0.5] + [0.01] * 119]
    copies = (switches.cumsum(axis=1) % 2).sum(axis=0)
    found = measured(copies, np.zeros(120), 10**6 * np.arange(1, 121)).inflation()
    assert max(vars(found).values()) < 1.3


@pytest.mark.parametrize(
    ("errors", "verdict"), [(0.002, Verdict.PARTIAL), (0.4, Verdict.IMPUTATION)]
)
def test_a_departure_must_exceed_the_errors_of_imputation(errors, verdict):
    copies = partial(np.random.default_rng(34), 1, 5000, "DD+DR+RD")
    assert analysed(copies, errors=errors).verdict.item() == verdict
