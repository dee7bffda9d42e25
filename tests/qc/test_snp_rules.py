import numpy as np
import pandas as pd
import pytest

from lmlpipe import Genotypes, scan
from lmlpipe.genotypes.counting import count_snps
from lmlpipe.qc.hardy_weinberg import HardyWeinbergRule
from lmlpipe.qc.missingness import MissingnessRule
from lmlpipe.qc.samples import check_samples
from lmlpipe.samples.variables import Variable
from tests.structure.cohorts import child, cohort, draw, frequencies, genotypes_of, with_missing


def apply(rule, genotypes):
    """How many SNPs have p under 1e-6, and which fail."""
    snps = genotypes.variants
    p, failed = rule(count_snps(genotypes, snps, np.array(rule.masks)), snps)
    return (p < 1e-6).sum(), np.flatnonzero(failed).tolist()


def hardy_weinberg(calls, controls=None, groups=None):
    genotypes = genotypes_of(calls)
    structure = check_samples(genotypes).structure
    return apply(HardyWeinbergRule(genotypes, controls, groups, structure, 1e-6), genotypes)


def lose_heterozygotes(random, calls, share):
    lost = (calls == 1) & (random.random(len(calls)) < share)
    calls[lost] = 2 * random.integers(2, size=lost.sum())


@pytest.mark.parametrize("case_groups", [False, True])
def test_true_hits_stay_and_failed_assays_go(case_groups):
    random = np.random.default_rng(1)
    calls = draw(random, np.full((20_000, 6), 0.4))
    predictor = 2 * (calls[:, 0] == 2) + 1.5 * (calls[:, 1] == 1) - 2
    controls = predictor + random.logistic(size=20_000) < 0
    lose_heterozygotes(random, calls[:, 2], 0.1)
    calls[random.random(20_000) < 0.1, 3] = 1
    groups = Variable("centre", controls * 1.0, ["clinic", "panel"]) if case_groups else None
    assert hardy_weinberg(calls, controls, groups) == (4, [2, 3])


def test_mixed_and_admixed_samples_keep_their_snps():
    random = np.random.default_rng(2)
    own = frequencies(random, 2000, 3, fst=0.2)
    own[:, 7] = 0.4
    shares = np.vstack([np.eye(3).repeat(250, axis=0), random.dirichlet([1, 1, 1], 250)])
    calls = draw(random, shares @ own)
    lose_heterozygotes(random, calls[:, 7], 0.4)
    suspects, failed = hardy_weinberg(calls, np.arange(1000) % 4 > 0)
    assert suspects > 150 and failed == [7]


def test_large_families_keep_their_snps():
    random = np.random.default_rng(3)
    parents = cohort(random, [40], 1500)
    calls = np.array([child(random, *parents[at % 20 :: 20]) for at in range(800)])
    calls[:, 7] = 2 * random.integers(2, size=800)
    suspects, failed = hardy_weinberg(calls)
    assert suspects > 20 and failed == [7]


def test_partial_inbreeding_is_allowed_for():
    random = np.random.default_rng(4)
    calls = cohort(random, [800], 300)
    for snp in range(300):
        lose_heterozygotes(random, calls[:, snp], 0.3 if snp else 0.9)
    suspects, failed = hardy_weinberg(calls)
    assert suspects > 280 and failed == [0]


@pytest.mark.parametrize("categorical", [True, False])
def test_missing_calls_that_go_with_the_trait(categorical):
    random = np.random.default_rng(5)
    values = random.normal(size=2000)
    calls = with_missing(random, cohort(random, [2000], 200), random.uniform(0, 0.02, 200))
    calls[np.argsort(values)[-109:], 3] = -1
    calls[:, 4] = with_missing(random, calls[:, 4], 0.15)
    genotypes, trait = genotypes_of(calls), 1.0 * (values > 0) if categorical else values
    assert apply(MissingnessRule(genotypes, trait, categorical, 1e-6), genotypes) == (1, [3])
    assert not MissingnessRule(genotypes, trait, categorical, 0).masks


def test_a_difference_that_all_snps_share_removes_none():
    random = np.random.default_rng(6)
    cases = np.arange(3000) < 1000
    rates = np.where(cases, 0.06, 0.01)[:, None] * np.ones(200)
    rates[:, 5], rates[:, 6] = np.where(cases, 0.01, 0.1), 0.1
    genotypes = genotypes_of(with_missing(random, cohort(random, [3000], 200), rates))
    suspects, failed = apply(MissingnessRule(genotypes, cases * 1.0, True, 1e-6), genotypes)
    assert suspects > 190 and failed == [5]


def test_on_x_males_are_not_missing_calls():
    random = np.random.default_rng(7)
    cases = np.arange(600) < 300
    male = random.random(600) < np.where(cases, 0.9, 0.1)
    genotypes = genotypes_of(cohort(random, [600], 20), 5, np.where(male, "M", "F"))
    assert apply(MissingnessRule(genotypes, cases * 1.0, True, 1e-6), genotypes) == (0, [])


def test_call_rates_that_differ_by_ancestry_remove_no_snp():
    random = np.random.default_rng(8)
    minority = np.arange(2000) >= 1500
    cases = random.random(2000) < np.where(minority, 0.8, 0.3)
    rates = np.full((2000, 1500), 0.002)
    rates[minority, :100], rates[cases, 200] = 0.3, 0.1
    genotypes = genotypes_of(with_missing(random, cohort(random, [1500, 500], 1500), rates))
    rule = MissingnessRule(genotypes, cases * 1.0, True, 1e-6, check_samples(genotypes).structure)
    suspects, failed = apply(rule, genotypes)
    assert suspects > 90 and failed == [200]


@pytest.mark.parametrize(("samples", "markers"), [(160, 40), (250, 76), (2000, 76), (400, 1200)])
def test_a_backcross_keeps_its_map(samples, markers):
    calls = np.random.default_rng(9).integers(2, size=(samples, markers), dtype=np.int8)
    suspects, failed = hardy_weinberg(calls)
    assert suspects > markers / 10 and failed == []


@pytest.mark.parametrize("on_x", [1, 4, 20])
def test_an_f2_keeps_its_x_and_loses_a_failed_assay(on_x):
    random = np.random.default_rng(10)
    calls = draw(random, np.full((600, 76 + on_x), 0.5))
    female = np.arange(600) < 300
    calls[:, 76:] = random.integers(2, size=(600, on_x)) * np.where(female, 1, 2)[:, None]
    lose_heterozygotes(random, calls[:, 7], 0.5)
    genotypes = genotypes_of(calls, on_x, np.where(female, "F", "M"))
    rule = HardyWeinbergRule(genotypes, None, None, None, 1e-6)
    assert apply(rule, genotypes) == (1 + on_x, [7])


@pytest.mark.parametrize("own_groups", [False, True])
def test_heterozygotes_lost_in_the_cases_are_told_from_true_effects(own_groups):
    random = np.random.default_rng(11)
    calls = draw(random, np.tile(np.linspace(0.4, 0.15, 200), (40_000, 1)))
    predictor = 1.5 * (calls[:, 0] == 2) + 1.5 * (calls[:, 1] == 0) + 0.7 * calls[:, 2] - 5
    ill = predictor + random.logistic(size=len(calls)) > 0
    calls = np.vstack([calls[ill][:1500], calls[~ill][:1500]])
    controls, faulty = np.arange(len(calls)) >= len(calls) - 1500, list(range(10, 200, 10))
    for snp in faulty:
        lose_heterozygotes(random, calls[:-1500, snp], 0.3)
    groups = Variable("status", 1.0 * ~controls, ["control", "case"]) if own_groups else None
    assert hardy_weinberg(calls, controls, groups)[1] == faulty


def test_inbred_cases_and_controls_keep_their_snps():
    random = np.random.default_rng(12)
    calls = cohort(random, [1500], 1000)
    for snp in range(1000):
        lose_heterozygotes(random, calls[:, snp], 0.4)
    assert hardy_weinberg(calls, np.arange(1500) < 750)[1] == []


@pytest.mark.parametrize("share_of_males", [0.5, 1])
def test_the_calls_of_males_are_judged_on_x(share_of_males):
    random = np.random.default_rng(8)
    male, case = np.arange(2000) < 2000 * share_of_males, np.arange(2000) % 2 == 1
    calls = random.binomial(2, 0.3, (2000, 8))
    calls[male, 4:] = 2 * random.binomial(1, 0.3, (male.sum(), 4))
    calls[male & case & (calls[:, 4] == 2) & (random.random(2000) < 0.6), 4] = -1
    calls[male & (random.random(2000) < 0.75), 5] = calls[male, 6] = -1
    calls[:20, 7] = 1
    snps = pd.DataFrame(
        {"snp": [*"abcdefgh"], "chromosome": [*"1111XXXX"], "position": range(1, 9)}
    )
    found = scan(Genotypes.from_array(calls, snps, sex=np.where(male, "M", "F")), 1 * case)
    expected = {**dict.fromkeys("abcd" + "g" * (share_of_males < 1), 1), "h": 0.99}
    assert found.set_index("snp").call_rate.to_dict() == pytest.approx(expected)


def test_an_array_may_count_the_one_allele_of_males_as_one():
    random, male = np.random.default_rng(9), np.arange(400) % 2 == 1
    calls = random.binomial(np.where(male, 1, 2), 0.4, (3, 400)).T
    snps = pd.DataFrame({"snp": [*"abc"], "chromosome": "X", "position": range(1, 4)})
    genotypes = Genotypes.from_array(calls, snps, sex=np.where(male, "M", "F"))
    assert np.array_equal(genotypes.to_array(), calls * (1 + male[:, None]))
