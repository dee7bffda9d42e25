import numpy as np
import pandas as pd
import pytest

from lmlpipe import Genotypes
from lmlpipe.qc.inferred_sex import infer_sex
from lmlpipe.qc.sample_checks import Failure, SampleChecks
from lmlpipe.qc.samples import check_samples
from lmlpipe.qc.tables import relatives_table, sample_table, summary
from lmlpipe.settings.qc import Qc
from tests.structure.cohorts import child, cohort, draw, frequencies, genotypes_of, with_missing


def failures(checks):
    return {at: Failure(it) for at, it in enumerate(checks.measures["failure"]) if it}


@pytest.fixture(scope="module")
def faulty():
    random = np.random.default_rng(1)
    calls, male = cohort(random, [120, 80], 4200), np.arange(200) % 2 == 1
    calls[male, 4000:] = 2 * random.binomial(1, calls[male, 4000:] / 2)
    calls[2] = np.where((calls[2] != calls[50]) & (random.random(4200) < 0.4), 1, calls[2])
    calls[4] = np.where(random.random(4200) < 0.4, 2 * random.binomial(1, calls[4] / 2), calls[4])
    calls[10] = calls[12] = calls[8]
    rates = np.full((200, 1), 0.005)
    rates[[0, 1, 8, 10, 12, 199], 0] = 0.6, 0.1, 0.02, 0.0, 0.01, 1
    male[[5, 6]] = False, True
    return genotypes_of(with_missing(random, calls, rates), 200, np.where(male, "M", "F"))


def test_each_failed_sample_has_its_reason(faulty, tmp_path):
    check_samples(faulty).save(tmp_path / "checks")
    checks = SampleChecks.load(tmp_path / "checks")
    assert failures(checks) == {
        0: Failure.FEW_CALLS,
        1: Failure.CALL_RATE,
        2: Failure.TOO_HETEROZYGOUS,
        4: Failure.TOO_HOMOZYGOUS,
        5: Failure.NOT_FEMALE,
        6: Failure.NOT_MALE,
        199: Failure.FEW_CALLS,
    }
    for lacking, kept in ([], "10"), ([10], "12"), ([10, 12], "8"):
        left_out = checks.left_out(~np.isin(range(200), lacking), faulty.ids)
        copies = {name: why for name, why in left_out.items() if why.startswith("duplicate")}
        assert copies == dict.fromkeys({"8", "10", "12"} - {kept}, f"duplicate of {kept}")
        assert left_out["0"] == "call rate below 0.5"

    table = sample_table(checks, faulty).to_pandas()
    assert table.loc[5, ["sex_recorded", "sex_inferred"]].tolist() == ["female", "male"]
    assert table["duplicate_of"].dropna().to_dict() == {8: "10", 12: "10"}
    assert table.loc[4, "inbreeding_given_ancestry"] == pytest.approx(0.4, abs=0.05)
    assert relatives_table(checks, faulty)["relation"].to_pylist() == ["duplicate"] * 3
    assert summary(checks, faulty)["duplicates"] == 2


def test_each_check_can_be_turned_off(faulty):
    qc = Qc(
        min_sample_call_rate=0, drop_outliers=False, drop_wrong_sex=False, drop_duplicates=False
    )
    assert check_samples(faulty, qc=qc).left_out(np.ones(200, bool), faulty.ids) == {}


def test_a_candidate_gene_study_loses_only_samples_under_the_flat_limit(faulty):
    genotypes = faulty.excluding(np.arange(4200) >= 300, "dropped")
    checks = check_samples(genotypes)
    assert failures(checks) == dict.fromkeys([0, 199], Failure.FEW_CALLS)
    assert "ancestry could not be checked" in summary(checks, genotypes)["notes"][0]
    assert "PC1" not in sample_table(checks, genotypes).column_names


def test_a_call_rate_at_the_limit_passes():
    calls = np.ones((3, 10), np.int8)
    calls[0, :3], calls[1, :4] = -1, -1
    assert list(check_samples(genotypes_of(calls), qc=Qc(min_sample_call_rate=0.7)).reasons()) == [
        1
    ]


def test_heterozygosity_is_judged_given_ancestry():
    random = np.random.default_rng(2)
    common = frequencies(random, 5000)[0]
    drifted = random.beta(2 * common, 2 * (1 - common))
    calls = draw(random, np.array([common, drifted]).repeat([285, 15], axis=0))
    checks = check_samples(genotypes_of(calls))
    assert checks.measures["inbreeding"][285:].mean() > 0.25
    assert checks.measures["inbreeding_given_ancestry"][285:].mean() == pytest.approx(0, abs=0.03)
    assert failures(checks) == {}


def test_the_children_of_two_populations_stay():
    random = np.random.default_rng(3)
    own = frequencies(random, 5000, 2, fst=0.2)
    hybrids = random.binomial(1, own, (6, 2, 5000)).sum(axis=1)
    checks = check_samples(
        genotypes_of(np.vstack([draw(random, own.repeat(100, axis=0)), hybrids]))
    )
    assert checks.measures["inbreeding_given_ancestry"][200:].mean() < -0.1
    assert failures(checks) == {}


def test_a_herd_of_half_sibs_keeps_its_samples():
    random = np.random.default_rng(6)
    parents = cohort(random, [820], 4000)
    calls = child(random, parents[:20].repeat(40, axis=0), parents[20:])
    checks = check_samples(genotypes_of(calls))
    assert np.abs(checks.measures["inbreeding_given_ancestry"]).max() < 0.1
    assert failures(checks) == {}


@pytest.mark.parametrize("kind", ["sequenced", "two arrays", "some inbred"])
def test_a_study_of_another_kind_keeps_its_samples(kind):
    random = np.random.default_rng(4)
    calls, rates = cohort(random, [200]), np.zeros(200)
    if kind == "sequenced":
        rates = np.minimum(0.18 * random.lognormal(0, 0.4, 200), 0.45)
    elif kind == "two arrays":
        rates[:60] = 0.2
    else:
        calls[:60] = 2 * random.binomial(1, calls[:60] / 2)
    assert failures(check_samples(genotypes_of(with_missing(random, calls, rates[:, None])))) == {}


def test_an_autosome_numbered_23_makes_nobody_female():
    calls = cohort(np.random.default_rng(5), [80], 2200)
    checks = check_samples(genotypes_of(calls, 200, ["M", "F"] * 40))
    assert failures(checks) == {} and not checks.measures["inferred_female"].any()


def test_hybrids_of_one_tester_are_distinct_and_a_copy_with_errors_is_not():
    random = np.random.default_rng(7)
    first, second, tester = (random.random((3, 4000)) < 0.4).astype(np.int8)
    from_first = random.random((120, 40)) < 0.5
    from_first[1] = from_first[0] ^ (np.arange(40) == 3)
    calls = np.where(from_first.repeat(100, axis=1), first, second) + tester
    calls = np.vstack([calls, cohort(random, [80], 4000), calls[[5, 6]]])
    wrong = random.random(4000) < 0.04
    calls[-1, wrong] = np.where(calls[-1, wrong] == 1, 0, 1)
    checks = check_samples(genotypes_of(calls))
    assert (calls[0] != calls[1]).mean() < 0.02
    copies = checks.measures["copy_of"]
    assert {at: it for at, it in enumerate(copies) if at != it} == {200: 5, 201: 6}


def test_call_rates_are_judged_within_ancestry():
    random = np.random.default_rng(8)
    rates = np.r_[np.full(460, 0.005), np.full(40, 0.08)]
    rates[:25], rates[-1] = 0.2, 0.4
    calls = with_missing(random, cohort(random, [460, 40], fst=0.1), rates[:, None])
    assert failures(check_samples(genotypes_of(calls))) == dict.fromkeys(
        [*range(25), 499], Failure.CALL_RATE
    )


def test_a_minority_that_lacks_heterozygotes_stays():
    random = np.random.default_rng(9)
    calls = cohort(random, [460, 40], fst=0.1)
    shares = np.r_[0.4, np.zeros(459), np.full(39, 0.25), 0.7][:, None]
    lost = (calls == 1) & (random.random(calls.shape) < shares)
    calls[lost] = 2 * random.integers(2, size=lost.sum())
    checks = check_samples(genotypes_of(calls))
    assert failures(checks) == dict.fromkeys([0, 499], Failure.TOO_HOMOZYGOUS)


@pytest.mark.parametrize(("spacing", "called_male"), [(10_000, 0), (500_000, 3)])
def test_a_run_of_homozygosity_on_a_short_x_is_no_wrong_sex(spacing, called_male):
    random = np.random.default_rng(11)
    haplotypes = random.random((2, 400, 200)) < 0.4
    haplotypes[1, :3], haplotypes[1, 3:10, :130] = haplotypes[0, :3], haplotypes[0, 3:10, :130]
    snps = pd.DataFrame({"snp": range(200), "chromosome": "X"})
    snps["position"] = spacing * (snps.index + 1)
    genotypes = Genotypes.from_array(haplotypes.sum(axis=0), snps, sex=["F"] * 400)
    assert infer_sex(genotypes).males.sum() == called_male


def test_males_with_many_false_heterozygotes_on_x_are_not_called_female():
    random, male = np.random.default_rng(12), np.arange(400) >= 200
    haplotypes = random.random((2, 400, 400)) < 0.4
    errors = np.where(male, random.uniform(0, 0.6, 400), 1)[:, None]
    errors[-1] = 1
    second = np.where(random.random((400, 400)) < errors, haplotypes[1], haplotypes[0])
    snps = pd.DataFrame(
        {"snp": range(400), "chromosome": "X", "position": range(1, 10**8, 250_000)}
    )
    copies, sex = haplotypes[0].astype(int) + second, np.where(male, "M", "F")
    found = infer_sex(Genotypes.from_array(copies, snps, sex=sex))
    assert (found.inbreeding[male] < 0.5).sum() > 10
    assert np.flatnonzero(found.females & male).tolist() == [399]
