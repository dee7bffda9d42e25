"""Loci, conditional signals and credible sets."""

import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from scipy.special import expit
from scipy.stats import f, multivariate_normal
from statsmodels.regression.linear_model import OLS

from lmlpipe.association.records import locations_of
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.model.description import Description, Reason
from lmlpipe.model.null import Plan
from lmlpipe.model.outcome import Polygenic
from lmlpipe.signals import bayes, region
from lmlpipe.signals.coding import coded
from lmlpipe.signals.conditional import Search
from lmlpipe.signals.loci import Joined, clumps
from lmlpipe.signals.panel import strongest_leads
from lmlpipe.signals.scanned import Scanned
from lmlpipe.structure.parts import WHOLE
from tests.signals.studies import GENOME_WIDE, linked, null_of, scan_of, signals_of
from tests.support import program

N = 2000


def two_loci(seed, levels=0):
    """An additive and a recessive SNP on one chromosome, and a dominant one on another."""
    rng = np.random.default_rng(seed)
    calls, age = np.vstack([linked(rng, 20, N), linked(rng, 10, N)]), rng.normal(size=N)
    mean = 0.6 * calls[5] + 1.2 * (calls[11] == 2) + 0.8 * (calls[25] > 0) + age
    trait = mean + rng.normal(size=N)
    if levels:
        trait = rng.binomial(levels - 1, expit(1.6 * mean - 1.8))
    return calls, null_of(trait, levels, age), ["1"] * 20 + ["2"] * 10


@pytest.mark.parametrize("levels", [0, 2, 3])
def test_each_causal_snp_is_one_signal_with_its_own_mode(levels):
    found = signals_of(scan_of(*two_loci(1, levels)))
    leads = found.leads
    assert leads["snp"].tolist() == ["s5", "s11", "s25"]
    assert leads["locus"].tolist() == [1, 1, 2] and found.loci["signals"].tolist() == [2, 1]
    assert leads["mode"].tolist() == ["additive", "recessive", "dominant"]
    np.testing.assert_allclose(leads.filter(regex="^probability_").sum(axis=1), 1)
    assert leads["credible_set"].tolist() == leads["snp"].tolist()
    assert found.locus_snps.query("is_lead")["signal"].tolist() == leads["signal"].tolist()


def test_a_conditional_effect_is_that_of_the_regression_on_both_leads():
    calls, null, chromosomes = two_loci(1)
    leads = signals_of(scan_of(calls, null, chromosomes)).leads.set_index("snp")
    given = null.unrelated(None).design.T
    design = np.c_[calls[11] == 2, calls[5] == 1, calls[5] == 2, given]
    fit = OLS(null.trait.phenotype.values, design).fit()
    found = leads.filter(like="conditional_")
    np.testing.assert_allclose(found.loc["s11"], [fit.params[0], *fit.conf_int()[0]], rtol=1e-5)
    assert found.loc["s25"].isna().all()


def test_r2_is_over_the_samples_with_both_calls_however_the_region_is_read(monkeypatch):
    calls, null, chromosomes = two_loci(2)
    calls[np.random.default_rng(0).random(calls.shape) < 0.05] = -1
    scanned = scan_of(calls, null, chromosomes)
    found = signals_of(scanned)
    expected = pd.DataFrame(np.where(calls < 0, np.nan, calls)[20:].T).corr()[5] ** 2
    np.testing.assert_allclose(found.locus_snps.query("locus == 2")["r2"], expected, rtol=1e-9)
    monkeypatch.setattr(region, "CALLS_A_BLOCK", 3 * N)
    pd.testing.assert_frame_equal(signals_of(scanned).leads, found.leads)


def test_conditional_p_values_are_those_of_plink2(tmp_path):
    calls, null, _ = two_loci(3)
    calls = calls[:20]
    calls[np.random.default_rng(0).random(calls.shape) < 0.03] = -1
    leads = signals_of(scan_of(calls, null)).leads.set_index("snp")
    assert len(leads) == 2
    ids, names = [f"i{at}" for at in range(N)], [f"s{row}" for row in range(20)]
    about = {"iid": ids, "sid": names, "chromosome": ["1"] * 20, "bp_position": range(1, 21)}
    to_bed(tmp_path / "g.bed", np.where(calls < 0, np.nan, calls).T, about)

    def plink(snp, covariates, *options):
        sheet = pd.DataFrame(
            {"#IID": ids, "y": null.trait.phenotype.values, "age": null.basis[1]} | covariates
        )
        sheet.to_csv(tmp_path / "p.tsv", sep="\t", index=False, na_rep="NA")
        command = [
            program("plink2"),
            "--bfile",
            "g",
            "--pheno",
            "p.tsv",
            "--pheno-name",
            "y",
            "--covar",
            "p.tsv",
            "--threads",
            "1",
        ]
        command += ["--memory", "700", "--covar-name", "age", *covariates, "--glm", *options]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        results = pd.read_table(tmp_path / "plink2.y.glm.linear")
        return results[results["ID"] == snp].set_index("TEST")

    for snp, other in (leads.index, leads.index[::-1]):
        additive = plink(snp, {}, "--condition", other).at["ADD", "P"]
        assert 10 ** -leads.at[snp, "additive_neg_log10_p"] == pytest.approx(additive, 1e-5, 0)
        own = calls[names.index(other)]
        heterozygous = {"wm": np.where(own < 0, np.nan, own == 1)}
        both = plink(snp, heterozygous, "genotypic", "--condition", other).loc["GENO_2DF"]
        # plink2 gives this F statistic all n degrees of freedom, though six went into the fit.
        statistic, n = both["T_OR_F_STAT"], both["OBS_CT"]
        assert both["P"] == pytest.approx(f.sf(statistic, 2, n), 1e-3, 0)
        expected = -np.log10(f.sf(statistic, 2, n - 6))
        assert leads.at[snp, "neg_log10_p"] == pytest.approx(expected, 1e-5)


def test_a_snp_that_tags_two_causal_ones_makes_way_for_them():
    rng = np.random.default_rng(4)
    alleles = rng.random((2, 2, N)) < 0.2
    tag = alleles.any(axis=0) ^ (rng.random((2, N)) < 0.02)
    calls = np.array([alleles[0], tag, alleles[1]]).sum(axis=1).astype(np.int8)
    scanned = scan_of(calls, null_of(calls[0] + calls[2] + rng.normal(size=N)))
    assert scanned.snps["neg_log10_p"].idxmax() == 1
    assert signals_of(scanned).leads["snp"].tolist() == ["s0", "s2"]


def test_tags_of_a_recessive_snp_are_no_second_signal_in_an_additive_scan():
    rng = np.random.default_rng(5)
    calls = linked(rng, 12, N)
    calls[7] = calls[6] == 2
    null = null_of(2.0 * (calls[6] == 2) + rng.normal(size=N))
    assert len(signals_of(scan_of(calls, null, model="additive"), "additive").leads) == 1


def test_a_signal_that_another_hides_in_the_scan_is_found():
    rng = np.random.default_rng(6)
    calls = linked(rng, 4, N, keep=0.7)
    scanned = scan_of(calls, null_of(calls[1] - 0.7 * calls[2] + rng.normal(size=N)))
    assert scanned.snps["neg_log10_p"][2] < 2
    assert signals_of(scanned).leads["snp"].tolist() == ["s1", "s2"]


def test_two_snps_that_hide_each_other_are_found_together():
    rng = np.random.default_rng(11)
    calls = np.vstack([linked(rng, 1, N), linked(rng, 2, N, keep=0.95)])
    scanned = scan_of(calls, null_of(calls[0] + 4 * (calls[1] - calls[2]) + rng.normal(size=N)))
    assert scanned.snps["neg_log10_p"][1:].max() < 7
    assert signals_of(scanned).leads["snp"].tolist() == ["s0", "s1", "s2"]


def test_two_tags_that_add_up_to_a_causal_snp_do_not_replace_it():
    rng = np.random.default_rng(12)
    alleles, side = rng.random((2, N)) < 0.4, rng.random((2, N)) < 0.5
    calls = np.array([alleles & side, alleles, alleles & ~side]).sum(axis=1).astype(np.int8)
    scanned = scan_of(calls, null_of(calls[1] + rng.normal(size=N)))
    assert signals_of(scanned).leads["snp"].tolist() == ["s1"]


def test_copies_share_a_credible_set_even_if_the_causal_one_lacks_calls():
    rng = np.random.default_rng(7)
    calls = linked(rng, 6, N)[[0, 1, 2, 2, 2, 3, 4, 5]]
    null = null_of(calls[2] + rng.normal(size=N))
    calls[3, :200] = -1
    found = signals_of(scan_of(calls, null))
    assert found.leads["credible_set"].tolist() == ["s2,s3,s4"]
    assert found.leads["probability"][0] == pytest.approx(1 / 3)


@pytest.mark.parametrize("keep", [0.7, 0.3])
def test_a_distant_shadow_of_a_signal_belongs_to_its_locus(keep):
    rng = np.random.default_rng(8)
    calls = np.vstack([linked(rng, 2, N, keep), linked(rng, 1, N)])
    null = null_of(2 * calls[0] + 0.8 * calls[2] + rng.normal(size=N))
    found = signals_of(scan_of(calls, null, positions=[10**6, 10**7, 10**8]))
    assert found.leads["snp"].tolist() == ["s0", "s2"]
    assert found.loci["hits"].tolist() == [2, 1]
    assert found.loci.loc[0, ["start", "end", "merged"]].tolist() == [
        10**6,
        10**7,
        "s1" * (keep < 0.5),
    ]
    shadow = found.locus_snps.set_index("snp").loc["s1"]
    assert shadow["joined"] == (Joined.BEST if keep > 0.5 else Joined.EXPLAINED)
    assert shadow["r2"] == pytest.approx(np.corrcoef(calls[:2])[0, 1] ** 2)


def test_the_strongest_locus_is_given_a_weaker_one_in_ld():
    rng = np.random.default_rng(8)
    calls = linked(rng, 2, N, 0.3)
    trait = 0.8 * calls[0] + 0.5 * calls[1] + rng.normal(size=N)
    leads = signals_of(scan_of(calls, null_of(trait), positions=[10**6, 10**7])).leads
    assert leads["locus"].tolist() == [1, 2]
    for own, other in ((0, 1), (1, 0)):
        fit = OLS(trait, np.c_[calls[own], calls[other] == 1, calls[other] == 2, np.ones(N)]).fit()
        found = leads.filter(like="conditional_").loc[own]
        np.testing.assert_allclose(found, [fit.params[0], *fit.conf_int()[0]], rtol=1e-5)


def test_the_strongest_hit_is_no_signal_if_weaker_loci_explain_it():
    rng = np.random.default_rng(8)
    causes = rng.normal(size=(4, 2, N))
    tag = causes.sum(axis=0, keepdims=True) / 2
    calls = (np.concatenate([causes, tag]) > 0).sum(axis=1).astype(np.int8)
    trait = calls[:4].sum(axis=0) + rng.normal(size=N)
    scanned = scan_of(calls, null_of(trait), positions=10**7 * np.arange(1, 6))
    assert scanned.snps["neg_log10_p"].argmax() == 4
    found = signals_of(scanned)
    assert found.leads["snp"].tolist() == ["s0", "s1", "s2", "s3"]
    assert found.locus_snps.set_index("snp").loc["s4", "joined"] == Joined.EXPLAINED


def test_a_shadow_whose_allele_count_is_uncorrelated_is_no_signal():
    rng = np.random.default_rng(8)
    cause = rng.binomial(2, 0.5, N)
    alike = np.where(cause == 1, 1, 2 * rng.integers(2, size=N))
    shadow = np.where(rng.random(N) < 0.5, alike, rng.binomial(2, 0.5, N))
    null = null_of(2 * (cause == 2) + rng.normal(size=N))
    scanned = scan_of(np.array([cause, shadow]), null, positions=[10**6, 10**7])
    assert scanned.snps["neg_log10_p"].min() > GENOME_WIDE
    assert signals_of(scanned).leads["snp"].tolist() == ["s0"]


def test_loci_that_ld_interleaves_are_one():
    rng = np.random.default_rng(13)
    calls = np.vstack([linked(rng, 2, N), linked(rng, 2, N), linked(rng, 1, N)])[[0, 2, 4, 1, 3]]
    null = null_of(calls[0] + calls[1] + rng.normal(size=N))
    found = signals_of(scan_of(calls, null, positions=10**7 * np.arange(1, 6)))
    assert found.loci[["hits", "snps", "signals"]].to_numpy().tolist() == [[4, 5, 2]]
    assert found.locus_snps.query("peak != ''").groupby("peak").size().tolist() == [2, 2]


@pytest.mark.parametrize("levels", [0, 2])
def test_signals_under_a_mixed_model_are_not_those_of_the_families(levels):
    rng, family = np.random.default_rng(14), np.repeat(np.arange(100), 20)
    # The last SNP is the same within each family, and goes with its background by chance.
    background = rng.normal(size=100)
    marker = rng.binomial(2, expit(0.5 * background))[family]
    calls = np.vstack([linked(rng, 12, N), marker]).astype(np.int8)
    mean = 1.2 * calls[2] + 1.0 * calls[9] + 1.5 * background[family] - 1.5
    trait = rng.binomial(1, expit(mean)) * 1.0 if levels else mean + rng.normal(size=N)
    scanned = scan_of(calls, null_of(trait, levels))
    correlations = np.where(family[:, None] == family, 0.25 if levels else 0.69, 0)
    np.fill_diagonal(correlations, 1)
    cholesky = np.asfortranarray(np.linalg.cholesky(correlations), np.float32)
    plain, snps = scanned.fit(0), region.Region(scanned, np.arange(len(calls)))
    for fit, expected in (plain, {2, 9, 12}), (plain.with_polygenic([Polygenic(cholesky)]), {2, 9}):
        search = Search(fit, snps, "codominant", GENOME_WIDE, snps.terms([]))
        assert set(search.leads(2, 10)) == expected
    assert search.describe(9, [2, 9]).credible_set.tolist() == [9]
    effect = fit.given(coded(snps.terms([2]))).test(coded(snps.terms([9]), "additive"))
    # Odds ratios are those of the population, which lie nearer 1 than those within a family.
    assert abs(effect.effects[0, 0] - (0.75 if levels else 1)) < 3 * effect.variances**0.5 < 0.3


def test_candidates_follow_ld_far_beyond_the_hits():
    rng = np.random.default_rng(15)
    calls = linked(rng, 40, 300, keep=0.95, frequency=0.5)
    null = null_of(0.62 * calls[20] + rng.normal(size=300))
    found = signals_of(scan_of(calls, null, positions=2 * 10**6 * np.arange(1, 41)))
    assert found.loci["hits"].item() + 10 < found.loci["snps"].item() < 40
    assert "s20" in found.leads["credible_set"].item().split(",")


def test_a_hit_that_a_filter_removed_joins_the_credible_set():
    rng = np.random.default_rng(16)
    calls = linked(rng, 6, N, keep=0.9)
    whole = scan_of(calls, null_of(0.6 * calls[3] + rng.normal(size=N)))
    kept, places = np.arange(6) != 3, pd.DataFrame(whole.locations[3:4])
    without = Scanned(whole.snps[kept].reset_index(drop=True), whole.locations[kept], whole.null)
    assert "s3" not in signals_of(without).leads["credible_set"][0]
    removed = whole.snps[3:4].reset_index(drop=True).join(places).assign(reason="call rate")
    found = signals_of(replace(without, removed=removed))
    assert found.leads["credible_set"][0].startswith("s3,") and found.leads["probability"][0] < 0.05
    assert found.locus_snps.set_index("snp")["withheld"]["s3"] == "call rate"


def test_a_removed_hit_in_weak_ld_counts_only_if_it_explains_the_lead():
    rng = np.random.default_rng(17)
    cause, other, noise = rng.binomial(2, 0.3, (3, N))
    calls = np.array([cause, np.where(rng.random(N) < 0.5, cause, noise), other])
    whole = scan_of(calls, null_of(0.8 * cause + 1.2 * other + rng.normal(size=N)))
    assert np.corrcoef(calls)[0, 1] ** 2 < 0.35
    tested = Scanned(whole.snps[1:2].reset_index(drop=True), whole.locations[1:2], whole.null)
    removed = whole.snps.join(pd.DataFrame(whole.locations)).assign(reason="imputation r²")
    for rows, members in (([0, 2], "s0,s1"), ([2], "s1")):
        found = signals_of(replace(tested, removed=removed.iloc[rows].reset_index(drop=True)))
        assert found.leads["credible_set"].tolist() == [members]


def test_one_outlier_is_no_further_signal():
    rng = np.random.default_rng(9)
    calls = np.vstack([linked(rng, 1, N), linked(rng, 1, N, frequency=0.01)])
    trait = calls[0] + rng.normal(size=N)
    calls[1, 0], trait[0] = 2, 14
    assert signals_of(scan_of(calls, null_of(trait))).leads["snp"].tolist() == ["s0"]


def test_limits_are_noted_and_the_panel_takes_each_locus_first():
    scanned = scan_of(*two_loci(1))
    leads = signals_of(scanned).leads
    assert {row // 20 for row in strongest_leads(leads, 2)} == {0, 1}
    found = signals_of(scanned, max_loci=1)
    assert found.loci["signals"].tolist() == [2, 0] and "1 of 2 loci" in found.notes[0]
    assert found.locus_snps.query("peak != ''")["locus"].value_counts().to_dict() == dict(
        found.loci[["locus", "hits"]].to_numpy()
    )
    plan = Plan(Description(N, reason=Reason.TRAIT_IS_ANCESTRY))
    ancestry = replace(scanned, null=replace(scanned.null, plan=plan))
    assert signals_of(ancestry).loci["signals"].tolist() == [1, 1]


def test_no_hit_gives_empty_tables_with_their_types():
    rng = np.random.default_rng(10)
    empty = signals_of(scan_of(linked(rng, 5, 200), null_of(rng.normal(size=200))))
    full = signals_of(scan_of(*two_loci(1)))
    for name in "loci", "leads", "locus_snps":
        assert getattr(empty, name).empty
        assert getattr(empty, name).dtypes.equals(getattr(full, name).dtypes)


@pytest.mark.parametrize("seed", range(10))
def test_clumps_share_out_the_hits_and_never_overlap(seed):
    rng = np.random.default_rng(seed)
    chromosomes = np.repeat([0, 1, 2], 200)
    positions = np.sort(np.maximum(rng.integers(-100, 3000, (3, 200)), 0)).ravel()
    tails = rng.exponential(size=600)
    hits = tails > rng.uniform(0.2, 3)
    loci = clumps(chromosomes, positions, tails, hits, 50)
    assert sorted(np.concatenate([it.hits for it in loci])) == np.flatnonzero(hits).tolist()
    assert np.bincount(np.concatenate([it.rows for it in loci])).max() == 1
    for locus in loci:
        assert tails[locus.best] == tails[locus.rows].max()
        assert len(set(chromosomes[locus.rows])) == 1
        assert np.diff(positions[locus.hits]).max(initial=0) <= 50
        assert positions[locus.best] or len(locus.rows) == 1


def test_bayes_factors_are_ratios_of_normal_densities():
    information, score = np.array([[50.0, -10], [-10, 20]]), np.array([12.0, 9])
    variance = np.linalg.inv(information)
    effect = variance @ score
    shapes = [np.outer(coding, coding) for coding in bayes.MODE_CODING] + [bayes.FREE_COVARIANCE]
    densities = [
        [multivariate_normal.pdf(effect, cov=variance + it * size**2) for it in shapes]
        for size in bayes.EFFECT_SIZES
    ]
    ratio = np.mean(densities @ bayes.MODE_PRIOR) / multivariate_normal.pdf(effect, cov=variance)
    found = bayes.log_bayes_factors(score[None, None], information[None, None])
    assert found[0] == pytest.approx(np.log(ratio))


def test_the_size_of_a_mendelian_effect_does_not_count_against_its_mode():
    statistics, information = np.array([590.0, 50, 620, 290]), np.array([50.0, 25, 8, 30])
    assert bayes.MODES[bayes.mode_probabilities(statistics, information, 8).argmax()] == "recessive"


def test_ld_is_judged_within_the_populations_that_hide_it():
    rng, home = np.random.default_rng(15), np.arange(N) % 2
    lead, other = rng.random((2, 2, N)) < [[0.3 + 0.4 * home], [0.75 - 0.5 * home]]
    calls = np.array([lead, np.where(rng.random((2, N)) < 0.25, lead, other)]).sum(axis=1)
    assert N * np.corrcoef(calls)[0, 1] ** 2 < 6
    null = null_of(2.5 * calls[0] + rng.normal(size=N), 0, home)
    scanned = scan_of(calls, null, positions=[10**6, 10**7])
    assert scanned.snps["neg_log10_p"].min() > GENOME_WIDE
    assert signals_of(scanned).leads["snp"].tolist() == ["s0"]


def test_the_mode_on_x_does_not_rest_on_how_males_are_counted():
    rng, male = np.random.default_rng(16), np.arange(N) % 2
    copies = rng.binomial(2 - male, 0.4)
    snps = pd.DataFrame({"snp": ["x"], "chromosome": "X", "position": 10**7})
    on_x = Genotypes.from_array((copies * (1 + male))[:, None], snps, sex=2 - male)
    null = null_of(copies + rng.normal(size=N), 0, male)
    scanned = scan_of((copies * (1 + male))[None], null)
    located = locations_of(on_x.variants)
    scanned = replace(scanned, locations=located, null=replace(scanned.null, genotypes=on_x))
    fit, snp = null.fit(WHOLE), region.Region(scanned, np.arange(1))
    figures = Search(fit, snp, "codominant", GENOME_WIDE, snp.terms([])).figures(0, [])
    assert figures["probability_additive"] > 0.99 and figures["n"] == N
