import numpy as np
import pytest

from lmlpipe.errors import InputError
from tests.association.studies import analyse, bed_study, draw

HARDY_WEINBERG = "Hardy-Weinberg p-value below 1e-06"


@pytest.fixture
def random():
    return np.random.default_rng(5)


def test_each_snp_left_out_has_its_reason(tmp_path, random):
    y = np.arange(200) % 2
    genotypes = draw(random, [0.3] * 20, 200)
    genotypes[0, :40], genotypes[1, :41] = -1, -1
    genotypes[2], genotypes[3], genotypes[4], genotypes[5] = 2, 1, 0, 0
    genotypes[4, :4], genotypes[5, :3] = 1, 1
    genotypes[6, y == 0] = 2 * random.integers(2, size=100)
    genotypes[7, y == 1] = 2 * random.integers(2, size=100)
    results = analyse(tmp_path, bed_study(tmp_path, genotypes, y))
    assert results.reasons == {
        "v1": "call rate below 0.8",
        "v2": "monomorphic",
        "v3": "all heterozygous",
        "v5": "minor allele frequency below 0.01",
        "v6": HARDY_WEINBERG,
        "v7": HARDY_WEINBERG,
    }
    summary = results.summary("association")
    assert summary["tested"] + sum(summary["excluded_snps"].values()) == summary["snps_read"] == 20
    assert results.tested["sparse"][["v4", "v8"]].tolist() == [True, False]


def test_a_scan_with_no_snp_left_is_refused_with_the_reasons(tmp_path, random):
    y = np.arange(40) % 2
    genotypes = np.array([np.full(40, -1), np.where(y, -1, draw(random, [0.5], 40)[0]), 0 * y])
    qc = {"min_call_rate": 0, "min_sample_call_rate": 0}
    reasons = "call rate of 0: 1; called in only one phenotype level: 1; monomorphic: 1"
    with pytest.raises(InputError, match=f"No SNP is left to test .{reasons}"):
        analyse(tmp_path, bed_study(tmp_path, genotypes, y), shards=3, qc=qc)


def test_hits_that_a_rule_removes_are_named(tmp_path, random):
    y, genotypes = np.arange(2000) % 2, draw(random, [0.4] * 30, 2000)
    # Heterozygous cases fail at v0. v1 and v2 have no heterozygotes, and v1 has an effect.
    genotypes[0, (y == 1) & (genotypes[0] == 1) & (random.random(2000) < 0.6)] = -1
    genotypes[1:3] = 2 * (random.random((2, 2000)) < [0.2 + 0.3 * y, 0.3 + 0 * y])
    results = analyse(tmp_path, bed_study(tmp_path, genotypes, y))
    uneven = "missingness goes with the trait, p-value below 1e-06"
    assert results.reasons == {"v0": uneven, "v1": HARDY_WEINBERG, "v2": HARDY_WEINBERG}
    withheld = results.table("withheld.tsv")[["snp", "reason"]].values.tolist()
    assert withheld == [["v1", HARDY_WEINBERG], ["v0", uneven]]
    assert results.selected == []
    assert "'v1', 'v0'" in results.summary("selection")["notes"][0]


def test_on_a_tie_the_wild_allele_is_the_first_by_name(tmp_path):
    genotypes = np.tile([0, 1, 1, 2], (2, 10))
    bim = {"allele_1": ["T", "A"], "allele_2": ["C", "G"]}
    tested = analyse(tmp_path, bed_study(tmp_path, genotypes, np.arange(40) // 20, bim=bim)).tested
    assert tested[["wild", "mutant"]].values.tolist() == [["C", "T"], ["A", "G"]]


@pytest.mark.parametrize("quantitative", [False, True])
def test_hardy_weinberg_is_tested_within_groups(tmp_path, random, quantitative):
    group, case = np.repeat(["north", "south", "NA"], [400, 400, 100]), np.arange(900) % 2
    genotypes = draw(random, [0.3] * 30, 900)
    # Pooling makes the first SNP fail. The second fails in one group, the third in its cases.
    genotypes[0] = random.binomial(
        2, np.where((group == "north") | (np.arange(900) > 850), 0.05, 0.9)
    )
    genotypes[1, group == "south"] = 2 * random.integers(2, size=400)
    genotypes[2, (group == "south") & (case == 1)] = 2 * random.integers(2, size=200)
    y = random.normal(size=900).round(3) if quantitative else case
    results = analyse(tmp_path, bed_study(tmp_path, genotypes, y, {"pop": group}, groups="pop"))
    assert results.reasons == dict.fromkeys(["v1", "v2"], HARDY_WEINBERG)


def test_tiny_groups_are_never_pooled(tmp_path, random):
    family = np.arange(400) // 8
    genotypes = 2 * random.integers(2, size=(10, 50))[:, family]
    columns = {"family": [f"f{index}" for index in family]}
    study = bed_study(tmp_path, genotypes, np.arange(400) % 2, columns, groups="family")
    results = analyse(tmp_path, study, structure={"adjust": "none"})
    assert results.reasons == {}
    assert "50 of the 50 groups" in results.summary("association")["notes"][-1]


@pytest.mark.parametrize("inbreeding", [1, 0.9, 0.3])
def test_inbred_lines_keep_their_snps(tmp_path, random, caplog, inbreeding):
    genotypes = draw(random, [0.3] * 40, 400)
    selfed = (genotypes == 1) & (random.random(genotypes.shape) < inbreeding)
    genotypes[selfed] = 2 * random.integers(2, size=selfed.sum())
    results = analyse(tmp_path, bed_study(tmp_path, genotypes, random.normal(size=400).round(3)))
    assert len(results.tested) == 40
    assert "inbred lines" in caplog.text


def test_x_is_judged_in_females_alone(tmp_path, random):
    genotypes, female = draw(random, [0.3] * 6, 400), np.arange(400) < 150
    genotypes[5, ~female] = 2 * random.integers(2, size=250)
    bim = {"chromosome": ["1"] * 5 + ["X"], "sex": 1 + female}
    tested = analyse(tmp_path, bed_study(tmp_path, genotypes, np.arange(400) % 2, bim=bim)).tested
    assert tested.loc["v5", ["n", "call_rate"]].tolist() == [400, 1]
