"""Associations between chromosomes in crosses and mixed cohorts, with no trait."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lmlpipe.epistasis import plan
from lmlpipe.epistasis.tables import found_by
from lmlpipe.epistasis.unlinked import UnlinkedSearch
from lmlpipe.qc.samples import check_samples
from lmlpipe.samples.trait import Trait
from lmlpipe.samples.variables import Variable
from lmlpipe.snp_graphs.adjusted.study import ancestry_adjustment
from tests.association.studies import bed_study
from tests.structure.cohorts import cohort, genotypes_of
from tests.support import run_study


def cross(random, samples, gametes):
    """Ten chromosomes of 12 markers. Two gametes make an F2, and one a backcross."""
    switches = random.random((gametes, samples, 10, 12)) < np.r_[0.5, [0.08] * 11]
    return (switches.cumsum(axis=3) % 2).sum(axis=0).reshape(samples, -1)


def search_of(calls):
    genotypes = genotypes_of(calls)
    wild_first = (calls == 2).sum(axis=0) > (calls == 0).sum(axis=0)
    snps = genotypes.variants.to_pandas().assign(
        wild_is_allele1=wild_first,
        wild=np.where(wild_first, "2", "0"),
        mutant=np.where(wild_first, "0", "2"),
    )
    trait = Trait(Variable("", np.zeros(len(calls))))
    adjustment = ancestry_adjustment(genotypes, trait, check_samples(genotypes).structure)
    return UnlinkedSearch(genotypes, snps, adjustment, "auto")


def found_in(calls):
    search = search_of(calls)
    return found_by(search, search.survivors())


@pytest.mark.parametrize("gametes", [1, 2])
def test_a_lethal_pair_is_told_from_a_misplaced_marker(gametes):
    calls = cross(np.random.default_rng(gametes), 1200, gametes)
    calls = calls[(calls[:, [5, 40]] != gametes).any(axis=1)]
    calls[:, 65] = calls[:, 100]
    calls[:, 100] = calls[:, 101]
    found = found_in(calls)
    assert found.summary["pairs"] == 120 * 108 // 2
    lethal, misplaced = found.pairs.query("finding").to_dict("records")
    assert (lethal["snp_a"], lethal["snp_b"]) == ("v5", "v40")
    assert (lethal["cause"], lethal["lacking"]) == (
        "a combination is lacking",
        "R, R" if gametes == 2 else "not D, not D",
    )
    assert (misplaced["cause"], misplaced["misplaced"]) == ("misplaced marker", "v65")
    assert misplaced["chromosome_b"] == "9"

    table = pd.crosstab(calls[:, 5], calls[:, 40])
    test = stats.chi2_contingency(table, False, "log-likelihood")
    assert lethal["df"] == test.dof
    assert lethal["neg_log10_p"] == pytest.approx(-np.log10(test.pvalue), rel=0.05)
    cells = found.cells.query("snp_a == 'v5' and expected > 1")
    assert sorted(cells["n"]) == sorted(table.to_numpy().ravel())
    np.testing.assert_allclose(sorted(cells["expected"]), sorted(test.expected_freq.ravel()), 1e-3)


def test_a_dominant_incompatibility_is_named():
    calls = cross(np.random.default_rng(3), 1000, 2)
    calls = calls[~((calls[:, 5] == 2) & (calls[:, 40] > 0))]
    (found,) = found_in(calls).pairs.query("finding").to_dict("records")
    assert (found["snp_a"], found["snp_b"], found["lacking"]) == ("v5", "v40", "R, not D")


def test_ancestry_makes_no_finding_and_shards_change_nothing(monkeypatch):
    monkeypatch.setattr(plan, "SNPS_A_TILE", 128)
    calls = cohort(np.random.default_rng(4), [200, 200], 1100, fst=0.2)
    calls[:, 900] = calls[:, 7]
    search = search_of(calls)
    whole = search.survivors()
    assert np.concatenate([search.survivors(it, 3) for it in range(3)]).tobytes() == whole.tobytes()
    pairs = found_by(search, whole).pairs.query("finding")
    assert pairs[["snp_a", "snp_b"]].to_numpy().tolist() == [["v7", "v900"]]


@pytest.mark.slow
def test_a_run_with_no_trait_says_what_is_lacking(tmp_path):
    calls = cross(np.random.default_rng(5), 900, 2)
    calls = calls[(calls[:, [5, 40]] != 2).any(axis=1), :48]
    bim = {"chromosome": np.repeat(list("1234"), 12)}
    study = bed_study(tmp_path, calls.T, np.full(len(calls), np.nan), bim=bim)
    run = run_study(tmp_path, study | {"phenotype": {"enabled": False}})
    assert run.table("epistasis.tsv").query("finding")["edges"].tolist() == ["RR"]
    assert "Too few samples have T/T at v5 together with T/T at v40" in " ".join(run.text.split())
