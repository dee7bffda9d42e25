import numpy as np
import pytest
import statsmodels.api as sm

from lmlpipe.samples.lists import read_snp_list, read_snp_pairs
from lmlpipe.settings.signals import Interactions
from lmlpipe.signals.follow_up import targets, with_listed
from lmlpipe.signals.interaction_tables import find_interactions
from tests.signals.studies import linked, null_of, scan_of, signals_of


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(1)
    calls = np.vstack([linked(rng, 3, 800), linked(rng, 3, 800, keep=0)])
    trait = rng.normal(size=800) + 0.6 * calls[0]
    scanned = scan_of(calls, null_of(trait), chromosomes=list("111222"))
    return calls, trait, scanned, signals_of(scanned)


def test_a_listed_snp_has_a_row_whatever_its_p_value(study):
    calls, trait, scanned, found = study
    table = with_listed(scanned, found.leads, found.loci, [0, 1, 4], "codominant")
    assert table[["snp", "locus", "signal"]].values.tolist() == [
        ["s0", 1, 1],
        ["s1", 1, 0],
        ["s4", 0, 0],
    ]
    given_lead = sm.OLS(trait, np.c_[calls[1], calls[0], np.ones(800)]).fit().pvalues[0]
    assert 10 ** -table["additive_neg_log10_p"][1] == pytest.approx(given_lead)
    assert table["neg_log10_p"][1] < 2 < 7 < table["marginal_neg_log10_p"][1]
    assert table["neg_log10_p"][2] == scanned.snps["neg_log10_p"][4]


def test_listed_pairs_are_tested_however_weak_their_snps(study, tmp_path):
    _, _, scanned, found = study
    path = tmp_path / "follow_up.tsv"
    lines = ["snp partner kind", "s0  signal", "s5 s3 x", "s3 s5 x", "s4 unknown x"]
    path.write_text("\n".join(lines).replace(" ", "\t"))
    assert read_snp_list(path) == ["s0", "s5", "s3", "s4"]
    snps = targets(scanned, found.leads, [0, 3, 4, 5])[0]
    tests = find_interactions(scanned, snps, [], Interactions(max_signals=0), read_snp_pairs(path))
    assert tests.tests[["a", "b"]].values.tolist() == [["s3", "s5"]]
