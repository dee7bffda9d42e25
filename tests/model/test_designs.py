"""Designs in which adjusting by the trait, or with the tested chromosome, goes wrong."""

import numpy as np
import pytest
from scipy import stats

import lmlpipe
from tests.association import cohorts
from tests.association.cohorts import lambdas, mapped


def said(table):
    return table.attrs["summary"]["null_model"]


def gametes(random, n, chromosomes=12, each=100):
    switches = random.random((n, chromosomes, each)) < 0.008
    switches[..., 0] = random.random((n, chromosomes)) < 0.5
    return (switches.cumsum(axis=2) % 2).reshape(n, -1)


def test_a_large_qtl_of_a_cross_is_not_adjusted_away():
    random = np.random.default_rng(0)
    copies = gametes(random, 250) + gametes(random, 250)
    y = 0.8 * copies[:, 450] + random.normal(size=250)
    table = lmlpipe.scan(mapped(copies, 12), y)
    alone = -np.log10(stats.f_oneway(*(y[copies[:, 450] == it] for it in range(3))).pvalue)
    assert table["neg_log10_p"][450] > 0.85 * alone


def test_an_inversion_stays_out_of_its_own_components():
    random = np.random.default_rng(1)
    copies, labels = cohorts.populations(random, [150, 150], 2000, fst=0.02)
    turned = random.binomial(2, 0.4, 300)
    copies[:, 420:520] = np.where(
        random.random((300, 100)) < 0.6, turned[:, None], copies[:, 420:520]
    )
    copies[:, 470], y = turned, turned + labels + random.normal(size=300)
    table = lmlpipe.scan(mapped(copies), y)
    assert said(table)["components"] >= 1
    known = lmlpipe.scan(mapped(copies), y, labels, adjust="none")
    assert table["neg_log10_p"][470] == pytest.approx(known["neg_log10_p"][470], rel=0.1)


def test_more_subpopulations_than_ten_components_hold():
    random = np.random.default_rng(2)
    copies, labels = cohorts.populations(random, [40] * 20, 2000, fst=0.1)
    table = lmlpipe.scan(mapped(copies), random.normal(size=20)[labels] + random.normal(size=800))
    assert said(table)["components"] == 19
    np.testing.assert_allclose(lambdas(table), 1, atol=0.15)


def test_siblings_who_share_more_than_few_markers_predict():
    random = np.random.default_rng(6)
    copies, family = cohorts.sibships(random, 300, 5, random.uniform(0.2, 0.5, 1200))
    table = lmlpipe.scan(mapped(copies), random.normal(size=300)[family] + random.normal(size=1500))
    assert said(table)["family_environment"] and not said(table)["components"]
    np.testing.assert_allclose(table[cohorts.TESTS].mean(), np.log10(np.e), rtol=0.08)


def test_a_more_variable_minority_is_weighted():
    random = np.random.default_rng(3)
    copies, minority = cohorts.populations(random, [700, 150], 2400)
    copies[:700, ::3] = 0
    table = lmlpipe.scan(mapped(copies), random.normal(size=850) * (1 + 2 * minority))
    assert said(table)["unequal_variances"] and not said(table)["ranked"]
    assert table["test"].str.startswith("weighted").all()
    own = table["snp"].str[1:].astype(int) % 3 == 0
    assert lambdas(table[own])[[0, 4]] == pytest.approx(1, abs=0.2)


def test_inbreeding_depression_is_no_dominance_of_any_snp():
    random = np.random.default_rng(4)
    first, second = random.random((2, 800, 2000)) < random.uniform(0.2, 0.5, 2000)
    inbreeding = random.uniform(0, 0.4, 800)
    copies = 1 * first + np.where(random.random(first.shape) < inbreeding[:, None], first, second)
    y = -8 * inbreeding + random.normal(size=800)
    table, plain = (lmlpipe.scan(mapped(copies), y, adjust=it) for it in ("auto", "none"))
    assert said(table)["heterozygosity"]
    assert lambdas(plain)[-1] > 3 and lambdas(table) == pytest.approx(1, abs=0.15)


def test_the_polygenic_term_gains_power_among_the_unrelated():
    random = np.random.default_rng(5)
    copies = random.binomial(2, 0.4, (2500, 1100))
    y = copies[:, :550] @ random.normal(0, 0.08, 550) + random.normal(size=2500)
    table, plain = (lmlpipe.scan(mapped(copies), y, adjust=it) for it in ("auto", "none"))
    assert said(table)["reason"] == "polygenic"
    ours, theirs = (stats.chi2.isf(10 ** -it["neg_log10_p_additive"], 1) for it in (table, plain))
    assert ours[:550].mean() - 1 > 1.2 * (theirs[:550].mean() - 1)
    assert ours[550:].mean() == pytest.approx(1, abs=0.15)
