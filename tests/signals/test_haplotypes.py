from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import softmax

from lmlpipe.errors import InputError
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.pipeline.checks import _check_haplotypes
from lmlpipe.settings.signals import Haplotypes
from lmlpipe.signals.coding import coded
from lmlpipe.signals.haplotypes import em, sets
from lmlpipe.signals.haplotypes.em import estimate_haplotypes
from lmlpipe.signals.haplotypes.find import find_haplotypes
from lmlpipe.signals.haplotypes.loci import Phase, Verdict
from lmlpipe.signals.interactions import PairTests, products
from lmlpipe.structure.result import Structure
from tests.signals.studies import linked, null_of, scan_of
from tests.support import shared

NO_LEADS = pd.DataFrame(columns=["locus", "row"])
NO_LOCI = pd.DataFrame(columns=["snp", "signals"])


def carried(rng, frequencies, samples):
    """(2, samples) haplotypes, and their (SNPs, 2, samples) alleles: the first SNP's is bit 0."""
    drawn = rng.choice(len(frequencies), (2, samples), p=frequencies)
    return drawn, drawn >> np.arange(len(frequencies).bit_length() - 1)[:, None, None] & 1


def by_number(found):
    frequencies = np.zeros(2 ** found.alleles.shape[1])
    frequencies[found.alleles @ 2 ** np.arange(found.alleles.shape[1])] = found.frequencies
    return frequencies


def found_in(scanned, leads=NO_LEADS, **settings):
    tester = sets.Tester(scanned.null, Structure.unchecked(len(scanned.null.genotypes)))
    return find_haplotypes(scanned, tester, leads, NO_LOCI, Haplotypes(**settings), 500_000)


@pytest.mark.parametrize("seed", range(3))
def test_em_reaches_the_maximum_of_the_plain_likelihood(seed):
    rng = np.random.default_rng(seed)
    calls = carried(rng, rng.dirichlet(np.full(8, 2)), 150)[1].sum(axis=1)
    calls[rng.random(calls.shape) < 0.1] = -1
    pairs = np.array(list(product(range(8), repeat=2))).T
    genotypes = (pairs >> np.arange(3)[:, None, None] & 1).sum(axis=1)
    fits = ((calls[:, :, None] == genotypes[:, None]) | (calls[:, :, None] < 0)).all(axis=0)
    best = minimize(lambda it: -np.log(fits @ softmax(it)[pairs].prod(axis=0)).sum(), np.zeros(8))
    found = estimate_haplotypes(calls)
    assert found.log_likelihood == pytest.approx(-best.fun, abs=1e-3)
    assert by_number(found) == pytest.approx(softmax(best.x), abs=1e-3)
    posteriors = fits * by_number(found)[pairs].prod(axis=0)
    copies = posteriors @ (pairs == by_number(found).argmax()).sum(axis=0) / posteriors.sum(axis=1)
    assert found.expected(1)[0] == pytest.approx(copies, abs=1e-6)


def test_known_phases_and_haploids_are_counted_as_they_are():
    rng = np.random.default_rng(1)
    drawn, alleles = carried(rng, np.full(8, 1 / 8), 200)
    males = np.arange(200) < 80
    alleles[:, 1, males] = alleles[:, 0, males]
    found = estimate_haplotypes(alleles.sum(axis=1), alleles[:, 0] - alleles[:, 1], haploid=males)
    assert by_number(found) == pytest.approx(np.bincount(np.r_[drawn[0], drawn[1, ~males]]) / 320)


def test_phase_is_inferred_within_each_population():
    rng = np.random.default_rng(2)
    parts = [carried(rng, it, 500) for it in ([0.5, 0, 0, 0.5], [0, 0.5, 0.5, 0])]
    drawn, alleles = (np.concatenate(it, axis=-1) for it in zip(*parts, strict=True))
    errors = []
    for strata in (np.repeat([0, 1], 500), None):
        found = estimate_haplotypes(alleles.sum(axis=1), strata=strata)
        truth = (drawn == found.alleles[0] @ [1, 2]).sum(axis=0)
        errors.append(np.abs(found.expected(1)[0] - truth).mean())
    assert errors[0] < 0.01 and errors[1] > 0.2


def test_trimming_a_long_set_finds_the_same_haplotypes(monkeypatch):
    rng = np.random.default_rng(3)
    founders = rng.random((6, 14)) < 0.4
    calls = founders[rng.integers(6, size=(2, 300))].sum(axis=0).T
    calls[rng.random(calls.shape) < 0.03] = -1
    whole = estimate_haplotypes(calls)
    monkeypatch.setattr(em, "PAIRS_UNTRIMMED", 0)
    trimmed = estimate_haplotypes(calls)
    assert trimmed.log_likelihood == pytest.approx(whole.log_likelihood, abs=1e-3)
    assert {*map(tuple, trimmed.alleles[:6])} == {*map(tuple, founders)}


def test_the_figures_of_snpassocs_vignette():
    data = pd.read_csv(shared("data/asthma/asthma.tsv"), sep="\t")
    snps = pd.DataFrame({"snp": ["rs714588", "rs1023555", "rs898070"], "chromosome": "7"})
    snps = snps.assign(position=[1, 2, 3], ref=list("ATG"), alt=list("GAA"))
    calls = np.array([data[it.snp].str.count(it.alt).fillna(-1) for it in snps.itertuples()], int)
    scanned = scan_of(calls, null_of(data["casecontrol"], 2))
    null = replace(scanned.null, genotypes=Genotypes.from_array(calls.T, snps))
    found = found_in(replace(scanned, null=null), sets=[snps["snp"].tolist()])
    table = found.haplotypes.set_index("haplotype")
    assert table["frequency"][["ATG", "GTA"]].tolist() == pytest.approx([0.4405, 0.2080], abs=1e-4)
    effect = table.loc["GTA", ["odds_ratio", "ci_lower", "ci_upper"]].tolist()
    assert effect == pytest.approx([1.06, 0.84, 1.34], abs=0.005)
    assert table["log_likelihood"].iloc[0] == pytest.approx(-4102.691, abs=5e-4)
    assert table["frequency"].sum() == pytest.approx(1)
    assert set(table.index[table["pooled"]]) == {"ATA", "AAA", "AAG"}


def test_effects_are_those_of_one_regression_on_the_phases_in_a_vcf(tmp_path):
    rng = np.random.default_rng(4)
    drawn, alleles = carried(rng, [0.1, 0.45, 0.2, 0.25], 300)
    counts, age = (drawn == np.c_[[3, 2, 0]][:, None]).sum(axis=1), rng.normal(size=300)
    trait = rng.normal(size=300) + age + 0.5 * counts[0]
    lines = ["##fileformat=VCFv4.2", "##contig=<ID=1>"]
    lines.append('##FORMAT=<ID=GT,Number=1,Type=String,Description="">')
    lines.append("#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".replace(" ", "\t"))
    lines[-1] += "".join(f"\tp{at}" for at in range(300))
    for at, (own, ref, alt) in enumerate(zip(alleles, "AC", ["G", "CT"], strict=True)):
        fields = [1, at + 1, f"s{at}", ref, alt, ".", ".", ".", "GT", *map("{}|{}".format, *own)]
        lines.append("\t".join(map(str, fields)))
    (tmp_path / "a.vcf").write_text("\n".join(lines) + "\n")
    scanned = scan_of(alleles.sum(axis=1), null_of(trait, covariates=age))
    null = replace(scanned.null, genotypes=Genotypes.open(tmp_path / "a.vcf"))
    table = found_in(replace(scanned, null=null), sets=[["s0", "s1"]]).haplotypes
    assert table["haplotype"].tolist() == ["G-C", "G-CT", "A-CT", "A-C"]
    fit = sm.OLS(trait, np.c_[counts.T, age, np.ones(300)]).fit()
    figures = np.c_[fit.params, fit.conf_int(), -np.log10(fit.pvalues)][:3]
    np.testing.assert_allclose(table[["beta", "ci_lower", "ci_upper", "neg_log10_p"]][1:], figures)
    assert 10 ** -table["global_neg_log10_p"][0] == pytest.approx(fit.f_test(np.eye(3, 5)).pvalue)


def test_a_window_finds_a_haplotype_that_no_snp_shows():
    rng = np.random.default_rng(5)
    drawn, alleles = carried(rng, [0.4, 0.1, 0.1, 0.4], 1500)
    calls = np.vstack([linked(rng, 9, 1500), alleles.sum(axis=1), linked(rng, 9, 1500)])
    trait = rng.normal(size=1500) + 0.6 * np.isin(drawn, [1, 2]).sum(axis=0)
    scanned = scan_of(calls, null_of(trait), chromosomes=["1"] * 5 + ["2"] * 15)
    assert scanned.snps["neg_log10_p"].max() < 7.3
    found = found_in(scanned, window=2)
    windows = found.haplotype_windows
    assert len(windows) == 4 + 14 and windows["snps"][windows["finding"]].tolist() == ["s9,s10"]
    corrected = (18 * 10 ** -windows["neg_log10_p"]).clip(upper=1)
    assert windows["corrected_p"].tolist() == pytest.approx(corrected.tolist())
    assert set(found.haplotypes["snps"]) == {"s9,s10"}


def only(drawn, haplotype):
    return (drawn == haplotype).sum(axis=0)


@pytest.mark.parametrize(
    ("frequencies", "effect", "phase", "verdict"),
    [
        ([0.5, 0.15, 0.15, 0.2], lambda h, g: only(h, 3), Phase.SAME, Verdict.BETTER),
        ([0.5, 0.15, 0.15, 0.2], lambda h, g: only(h, 3) == 2, Phase.SAME, Verdict.BETTER),
        ([0.6, 0.2, 0, 0.2], lambda h, g: only(h, 1), Phase.OPPOSITE, Verdict.AS_WELL),
        ([0.3, 0.3, 0.3, 0.1], lambda h, g: g[0] + g[1], Phase.OPPOSITE, Verdict.SEPARATE),
        (
            [0.25] * 4,
            lambda h, g: g.sum(0) + (g == 1).all(0),
            Phase.UNLINKED,
            Verdict.INTERACTION_REMAINS,
        ),
        (
            [0.25] * 4,
            lambda h, g: g.sum(0) + only(h, 3),
            Phase.UNLINKED,
            Verdict.INTERACTION_IS_PHASE,
        ),
    ],
)
def test_the_verdict_on_two_signals(frequencies, effect, phase, verdict):
    rng = np.random.default_rng(6)
    drawn, alleles = carried(rng, frequencies, 6000)
    calls = alleles.sum(axis=1)
    scanned = scan_of(calls, null_of(rng.normal(size=6000) + effect(drawn, calls)))
    leads = pd.DataFrame({"locus": 1, "row": [0, 1], "signal": [2, 1], "mode": "additive"})
    (row,) = found_in(scanned, leads).signal_haplotypes.to_dict("records")
    assert (row["phase"], row["verdict"]) == (phase, verdict)
    assert row["test_correlation"] == pytest.approx(np.corrcoef(calls)[0, 1])
    if verdict == Verdict.BETTER:
        assert (row["haplotype"], row["risk_a"], row["risk_b"]) == ("GG", "G", "G")
        assert row["d_prime"] == pytest.approx((0.2 - 0.35**2) / (0.35 - 0.35**2), abs=0.03)


def test_the_verdict_on_an_interaction_is_that_of_the_one_test():
    """Here an untyped effect makes the variance follow both SNPs, which misleads a plain F test."""
    rng = np.random.default_rng(6)
    calls = linked(rng, 2, 3000, 0.3, 0.15)
    trait = calls.sum(axis=0) + rng.normal(size=3000) * (1 + calls.sum(axis=0)) ** 1.5
    scanned = scan_of(calls, null_of(trait))
    leads = pd.DataFrame({"locus": 1, "row": [0, 1], "signal": [1, 2], "mode": "additive"})
    (row,) = found_in(scanned, leads).signal_haplotypes.to_dict("records")
    plain = scanned.fit(0).given(coded(terms := scanned.terms([0, 1]))).test(products(*terms))
    assert plain.neg_log10_p > 2 > row["interaction_neg_log10_p"]
    assert row["interaction_neg_log10_p"] == pytest.approx(
        PairTests(scanned)(0, 1).whole.neg_log10_p
    )


def test_snps_that_do_not_vary_have_one_haplotype_and_no_test():
    scanned = scan_of(np.zeros((2, 50), int), null_of(np.arange(50.0)))
    names = scanned.null.genotypes.variants["snp"].to_pylist()
    found = found_in(scanned, sets=[names], window=2)
    assert found.haplotypes[["frequency", "df"]].values.tolist() == [[1, 0]]
    assert found.haplotype_windows.empty


def test_a_set_lies_on_one_chromosome():
    snps = pd.DataFrame({"snp": ["a", "b"], "chromosome": ["1", "2"], "position": 5})
    with pytest.raises(InputError, match="chromosomes '1', '2'"):
        _check_haplotypes(["a", "b"], Genotypes.from_array(np.eye(9, 2), snps))
