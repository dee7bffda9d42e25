"""Designs in which adjusting by the trait, or with the tested chromosome, goes wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.duration.hazard_regression import PHReg

import lmlpipe
from lmlpipe.association.in_memory import config_of, scan_trait
from lmlpipe.samples.from_values import trait_of
from lmlpipe.signals.find import find_signals
from lmlpipe.signals.scanned import Scanned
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


@pytest.mark.parametrize(
    ("kind", "sizes"), [("ordinal", [1300, 300]), ("time", [1300, 300]), ("time", [130, 45])]
)
def test_a_minority_whose_levels_or_ages_of_onset_are_more_spread(kind, sizes):
    random = np.random.default_rng(3)
    copies, minority = cohorts.populations(random, sizes, 3000)
    copies[: sizes[0], ::3] = 0
    latent = random.normal(size=len(copies)) * (1 + minority)
    onset, end = 70 - 15 * minority + 7 * latent, random.uniform(45, 85, len(copies))
    y, settings = 1 * (onset < end), {"time": np.minimum(onset, end)}
    if kind == "ordinal":
        y, settings = np.digitize(latent, [-1.5, -0.6, 0.6, 1.5]), {"type": "ordinal"}
    table = lmlpipe.scan(mapped(copies), y, **settings)
    assert said(table)["strata"] == 2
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


def affected_families(random, families, children, snps=2000):
    """Children and parents. Every hundredth SNP multiplies the risk of a rare disease by 1.5."""

    def drawn(count):
        alleles = random.random((2, 2, families, count)) < 0.3
        passed = random.random((children, 2, families, count)) < 0.5
        own = np.where(passed, alleles[:, 0], alleles[:, 1]).sum(axis=1)
        return np.vstack([own, alleles.sum(axis=1)])

    copies = drawn(snps)
    for snp in range(0, snps, 100):
        # The best of many tries, with Gumbel noise, is a draw in proportion to the risks.
        tries = drawn(60)
        risks = np.log(1.5) * tries[:children].sum(axis=0) + random.gumbel(size=(families, 60))
        copies[:, :, snp] = tries[:, np.arange(families), risks.argmax(axis=1)]
    return np.vstack(copies[:children]), np.vstack(copies[children:])


def mean_log_ratio(table):
    return np.log(table["odds_ratio_additive"][::100]).mean()


def test_affected_sib_pairs_against_unrelated_controls():
    random = np.random.default_rng(7)
    cases = affected_families(random, 200, 2)[0]
    genotypes = mapped(np.vstack([cases, random.binomial(2, 0.3, (400, 2000))]))
    y = np.arange(800) < 400
    table, plain = (lmlpipe.scan(genotypes, y, adjust=it) for it in ("auto", "none"))
    np.testing.assert_allclose(lambdas(table), 1, atol=0.15)
    assert mean_log_ratio(plain) > 1.4 * np.log(1.5)
    assert mean_log_ratio(table) == pytest.approx(np.log(1.5), rel=0.3)


def test_follow_up_that_differs_by_ancestry_is_no_heritability():
    random = np.random.default_rng(8)
    copies, labels = cohorts.populations(random, [300, 300], 1500)
    onset, end = random.exponential(1 / (1 + 4 * labels)), random.exponential(0.15 + 2 * labels)
    table = lmlpipe.scan(mapped(copies), onset < end, time=np.minimum(onset, end))
    assert said(table)["heritability"] < 0.3
    np.testing.assert_allclose(lambdas(table), 1, atol=0.18)


@pytest.mark.parametrize("snps", [400, 1500])
def test_families_of_lines_with_a_small_genome_or_a_thin_map(snps):
    random, family = np.random.default_rng(9), np.repeat(np.arange(8), 40)
    founders, switches = random.random((9, snps)) < 0.5, random.random((320, snps)) < 15 / snps
    copies = 2 * np.where(switches.cumsum(axis=1) % 2, founders[family], founders[8])
    places = {"chromosome": 1 + np.arange(snps) // (snps // 5), "snp": range(snps)}
    places["position"] = (1 + np.arange(snps) % (snps // 5)) * (10**8 // snps)
    genotypes = lmlpipe.Genotypes.from_array(copies, pd.DataFrame(places))
    y = 1.5 * random.normal(size=8)[family] + random.normal(size=320)
    table, plain = (lmlpipe.scan(genotypes, y, adjust=it) for it in ("auto", "none"))
    assert table["neg_log10_p"].max() < 6 < plain["neg_log10_p"].max()


def test_imputation_that_is_worse_in_the_cases_is_no_dominance():
    random, y = np.random.default_rng(10), np.arange(2000) < 1000
    copies = random.binomial(2, 0.4, (2000, 100))
    dosages = copies + np.where(y, 0.5, 0.1)[:, None] * (0.8 - copies)
    table = lmlpipe.scan(lmlpipe.Genotypes.from_array(dosages), y)
    assert table["note"].str.contains("additive only").all() and table["neg_log10_p"].max() < 4
    np.testing.assert_allclose(table["neg_log10_p"], table["neg_log10_p_additive"], atol=1e-4)
    even = lmlpipe.scan(lmlpipe.Genotypes.from_array(dosages), np.arange(2000) % 2)
    assert even["neg_log10_p_dominance"].notna().all()


@pytest.mark.parametrize("children", [1, 2])
def test_affected_children_against_their_parents_give_the_relative_risk(children):
    copies = np.vstack(affected_families(np.random.default_rng(11), 200, children))
    table = lmlpipe.scan(mapped(copies), np.arange(len(copies)) < 200 * children)
    assert lambdas(table)[4] == pytest.approx(1, abs=0.15) and lambdas(table).max() < 1.15
    assert mean_log_ratio(table) == pytest.approx(np.log(1.5), rel=0.2)


@pytest.mark.parametrize("unplaced", [0.25, 1])
def test_linked_scaffolds_are_left_out_together(unplaced):
    random = np.random.default_rng(0)
    copies = gametes(random, 250) + gametes(random, 250)
    y = 0.8 * copies[:, 450] + random.normal(size=250)
    markers = np.arange(1200)
    scaffolds = np.char.add("scaffold", random.permutation(240).astype(str))[markers // 5]
    names = np.where(random.random(240).repeat(5) < unplaced, scaffolds, 1 + markers // 100)
    snps = pd.DataFrame({"snp": [f"s{at}" for at in markers], "chromosome": names})
    genotypes = lmlpipe.Genotypes.from_array(copies, snps.assign(position=1 + markers * 10**6))
    table, null, locations = scan_trait(
        genotypes, trait_of(genotypes.ids, y), config := config_of(genotypes, {}, None)
    )
    alone = -np.log10(stats.f_oneway(*(y[copies[:, 450] == it] for it in range(3))).pvalue)
    assert table.set_index("snp")["neg_log10_p"]["s450"] > 0.85 * alone
    scanned, hits = Scanned(table, locations, null), table["neg_log10_p"].to_numpy() > 7.3
    found = find_signals(scanned, hits, 7.3, "codominant", config.signals)
    assert len(found.loci) > 1 and len(found.leads) == 1 and "linked scaffold" in found.notes[0]


@pytest.mark.parametrize("n", [90, 250])
def test_a_binary_trait_of_a_backcross_has_its_plain_tests(n):
    random = np.random.default_rng(n)
    copies = gametes(random, n, 19, 150)
    for qtl in 100, 700, 1300:
        y = 2 * copies[:, qtl] + random.normal(size=n) > 1.5
        table, plain = (lmlpipe.scan(mapped(copies, 19), y, adjust=it) for it in ("auto", "none"))
        assert said(table)["adjustment"] == "mixed"
        assert table["neg_log10_p"][qtl] == pytest.approx(plain["neg_log10_p"][qtl], rel=0.15)
        assert table["neg_log10_p"][table["chromosome"] != table["chromosome"][qtl]].max() < 4.5


@pytest.mark.parametrize("missing", [0, 0.01])
def test_a_diallel_keeps_its_additive_effects(missing):
    random = np.random.default_rng(3)
    lines, (a, b) = 1 * (random.random((24, 2000)) < 0.5), np.triu_indices(24, 1)
    copies, combining = lines[a] + lines[b], random.normal(size=24) / 2
    y = combining[a] + combining[b] + 2 * copies[:, 7] + random.normal(size=len(a))
    copies[random.random(copies.shape) < missing] = -1
    table = lmlpipe.scan(mapped(copies), y)
    assert table["snp"][table["neg_log10_p_additive"].idxmax()] == "v7"
    assert table["beta_additive"].abs().max() == pytest.approx(2, abs=0.5)
    assert lambdas(table)[4] < 1.3
    parents = pd.DataFrame(np.eye(24)[a] + np.eye(24)[b]).add_prefix("parent") * 1.5
    given = said(lmlpipe.scan(mapped(copies), y, parents))
    assert all(it["se"] > 0.2 for it in given["heritabilities"])


@pytest.mark.parametrize(("controls", "as_groups"), [(1, True), (1, False), (3, True)])
def test_matched_sets_get_the_figures_of_a_conditional_regression(controls, as_groups):
    random, y = np.random.default_rng(1), np.tile([1] + [0] * controls, 100)
    sets = np.char.add("set", np.arange(100).astype(str)).repeat(controls + 1)
    copies = random.binomial(2, np.where(y, 0.46, 0.3)[:, None], (len(y), 3))
    given = {"groups" if as_groups else "covariates": sets}
    table = lmlpipe.scan(lmlpipe.Genotypes.from_array(copies), y, **given)
    for at, row in table.iterrows():
        fit = ConditionalLogit(y, copies[:, [at]] * 1.0, groups=sets).fit(disp=0)
        ratio = 2 * (fit.llf - fit.model.loglike(np.zeros(1)))
        assert np.log(row["odds_ratio_additive"]) == pytest.approx(fit.params[0], rel=0.07)
        assert row["se_additive"] == pytest.approx(fit.bse[0], rel=0.07)
        tail = -np.log10(stats.chi2.sf(ratio, 1))
        assert row["neg_log10_p_additive"] == pytest.approx(tail, rel=0.07)


@pytest.mark.parametrize("size", [2, 6])
def test_times_in_small_sets_get_the_figures_of_a_stratified_regression(size):
    random, sets = np.random.default_rng(1), np.arange(180) // size
    copies = random.binomial(2, 0.4, (180, 3))
    times = random.exponential(np.exp(random.normal(size=180)[sets] - 0.7 * copies[:, 0]))
    events, times = times < 2, np.minimum(times, 2).round(1) + 0.1
    table = lmlpipe.scan(lmlpipe.Genotypes.from_array(copies), events, groups=sets, time=times)
    for at, row in table.iterrows():
        fit = PHReg(times, copies[:, [at]] * 1.0, events, strata=sets, ties="efron").fit()
        assert np.log(row["hazard_ratio_additive"]) == pytest.approx(fit.params[0], abs=1e-4)
        assert row["se_additive"] == pytest.approx(fit.bse[0], rel=1e-4)


@pytest.mark.parametrize("given_as", ["groups", "covariates"])
def test_cases_and_controls_that_were_sampled_from_risk_sets(given_as):
    random, y = np.random.default_rng(1), np.tile([1, 0, 0], 80)
    sets = np.char.add("set", np.arange(80).astype(str)).repeat(3)
    copies = random.binomial(2, np.where(y, 0.46, 0.3)[:, None])
    given = {given_as: sets, "time": random.exponential(size=80).repeat(3)}
    table = lmlpipe.scan(lmlpipe.Genotypes.from_array(copies), y, **given)
    fit = ConditionalLogit(y, copies * 1.0, groups=sets).fit(disp=0, method="newton")
    assert np.log(table["hazard_ratio_additive"][0]) == pytest.approx(fit.params[0], abs=1e-4)


@pytest.mark.parametrize("levels", [3, 9])
def test_ordinal_pairs_keep_their_odds_ratio(levels):
    random, pairs, found = np.random.default_rng(levels), np.arange(240) // 2, []
    for _ in range(12):
        copies = random.binomial(2, 0.35, (240, 1))
        latent = copies[:, 0] + random.normal(size=120)[pairs] + random.logistic(size=240)
        y = np.searchsorted(np.quantile(latent, np.arange(1, levels) / levels), latent)
        table = lmlpipe.scan(lmlpipe.Genotypes.from_array(copies), y, groups=pairs, type="ordinal")
        found.append(np.log(table["odds_ratio_additive"][0]))
    assert np.mean(found) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("kind", ["binary", "time"])
def test_relatives_in_small_cages_are_not_corrected_twice(kind):
    random = np.random.default_rng(2)
    copies, family = cohorts.sibships(random, 80, 4, random.uniform(0.2, 0.5, 3000))
    cages, latent = random.permutation(320) // 3, random.normal(size=80)[family] / 2
    latent = latent + random.logistic(size=320)
    settings = {"time": np.exp(-latent).clip(max=1)} if kind == "time" else {}
    table = lmlpipe.scan(mapped(copies), latent > 0, groups=cages, **settings)
    assert said(table)["adjustment"] == "mixed"
    assert lambdas(table)[4] == pytest.approx(1, abs=0.15)


def test_standardising_neither_breaks_ties_nor_absorbs_a_qtl():
    random = np.random.default_rng(0)
    copies, _ = cohorts.sibships(random, 12, 60, random.uniform(0.2, 0.5, 3000))
    genotypes, batch = mapped(copies), random.integers(2, size=720)
    zeros = (random.random(720) < np.where(batch, 0.15, 0.01)) * random.lognormal(size=720)
    table = lmlpipe.scan(genotypes, zeros, groups=batch, type="quantitative")
    assert said(table)["standardised"] and lambdas(table)[4] == pytest.approx(1, abs=0.15)
    y = 0.7 * (copies[:, 0] - copies[:, 0].mean()) + random.normal(size=720)
    even, uneven = (lmlpipe.scan(genotypes, it, groups=batch) for it in (y, y * (1 + 3 * batch)))
    assert said(uneven)["standardised"]
    assert uneven["neg_log10_p"][0] > 0.85 * even["neg_log10_p"][0]


def test_a_single_chromosome_is_left_out_in_segments():
    random = np.random.default_rng(1)
    copies, labels = cohorts.populations(random, [150, 150], 2000, fst=0.03)
    turned = random.binomial(2, 0.4, 300)
    copied = random.random((300, 100)) < 0.6
    copies[:, 320:420] = np.where(copied, turned[:, None], copies[:, 320:420])
    copies[:, 370], y = turned, turned + labels + random.normal(size=300)
    table = lmlpipe.scan(mapped(copies, 1), y, adjust="mixed")
    known = lmlpipe.scan(mapped(copies, 1), y, labels, adjust="none")
    assert table["neg_log10_p"][370] == pytest.approx(known["neg_log10_p"][370], rel=0.1)
    np.testing.assert_allclose(lambdas(table[500:]), 1, atol=0.2)
    assert "eighth" in said(table)["notes"][0]


@pytest.mark.parametrize("spread", [0, 0.2])
def test_a_group_that_hardly_varies_hides_no_effect(spread):
    random, placebo = np.random.default_rng(1), np.arange(2000) < 400
    copies = random.binomial(2, 0.3, (2000, 400))
    y = np.where(placebo, spread, 1) * random.normal(size=2000) + ~placebo * (3 + copies[:, 0] / 2)
    table = lmlpipe.scan(mapped(copies), y, groups=placebo)
    plain = lmlpipe.scan(mapped(copies), y, placebo, transform="none")
    assert table["neg_log10_p"][0] > 0.65 * plain["neg_log10_p"][0]
    assert table["beta_additive"][0] == pytest.approx(0.4 if spread else 0.5, abs=0.1)
    np.testing.assert_allclose(table[cohorts.TESTS][1:].mean(), np.log10(np.e), rtol=0.15)


def test_the_qtl_of_selected_extremes_passes_hardy_weinberg():
    random = np.random.default_rng(1)
    copies = random.binomial(2, 0.4, (20_000, 40))
    y = copies[:, 0] / 2 + random.normal(size=20_000)
    kept = np.argsort(y)[np.r_[:1000, -1000:0]]
    lost = (copies[:, 1] == 1) & (random.random(20_000) < 0.2)
    copies[lost, 1] = 2 * random.integers(2, size=lost.sum())
    table = lmlpipe.scan(mapped(copies[kept]), y[kept])
    assert list(table.attrs["excluded"]) == ["v1"] and table["neg_log10_p"][0] > 50


def test_intervals_in_own_units_cover_where_a_minority_has_larger_values():
    random = np.random.default_rng(1)
    copies, site = random.binomial(2, 0.3, (1200, 1500)), random.random(1200) < 0.2
    y = random.lognormal(0, 0.5, 1200) * np.where(site, 5, 1)
    table = lmlpipe.scan(mapped(copies), y, groups=site)
    assert said(table)["ranked"] and said(table)["unequal_variances"]
    covered = (table["ci_lower_additive"] < 0) & (table["ci_upper_additive"] > 0)
    assert covered.mean() == pytest.approx(0.95, abs=0.02)
