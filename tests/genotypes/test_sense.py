import numpy as np
import pytest

from lmlpipe.errors import InputError
from lmlpipe.genotypes.sense import check_samples, check_scan
from lmlpipe.samples.joining import NO_GENOTYPES, NOT_IN_SHEET


@pytest.mark.parametrize(
    ("counts", "cause"), [([70, 0, 30], "a column for each allele"), ([5, 90, 5], "a homozygote")]
)
def test_too_few_or_too_many_heterozygotes_are_named(counts, cause):
    (note,) = check_scan(np.array([counts] * 10), {}, 10)
    assert cause in note


def test_only_losses_that_hint_at_a_misreading_are_named():
    counts = np.array([[49, 42, 9]] * 10)
    assert check_scan(counts, {"not in the regions": 900, "monomorphic": 90}, 10) == []
    (note,) = check_scan(counts, {"call rate below 0.8": 90}, 10)
    assert "90 of 100 SNPs" in note and "read as no call" in note


def test_a_run_with_no_snp_to_test_is_refused():
    with pytest.raises(InputError, match=r"No SNP is left to test \(monomorphic: 8\)"):
        check_scan(np.empty((0, 3), int), {"monomorphic": 8}, 0)


def test_the_loss_of_most_samples_is_named():
    assert check_samples([NO_GENOTYPES] * 90 + ["call rate below 0.5"], 10) == []
    assert "leading zeros" in check_samples([NO_GENOTYPES, NOT_IN_SHEET] * 90, 10)[0]
    assert "read as no call" in check_samples(["call rate below 0.5"] * 90, 10)[0]
