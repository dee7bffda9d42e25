import numpy as np
import pytest

from lmlpipe.genotypes.counting import count_genotypes, genotype_masks, sum_over_masks
from lmlpipe.genotypes.packing import HET, HOM_ALLELE1, HOM_ALLELE2, MISSING_CALL, pack


def words(fields):
    return np.ascontiguousarray(pack(fields.astype(np.uint8))).view(np.uint64)


@pytest.mark.parametrize("width", [1, 2, 3, 40, 41])
def test_counts_and_sums_match_unpacked_genotypes(width):
    random = np.random.default_rng(width)
    codes, sets = random.integers(4, size=(30, 32 * width)), random.random((3, 32 * width)) < 0.6
    expected = [(codes == code) * 1 @ sets.T for code in (HOM_ALLELE1, HET, HOM_ALLELE2)]
    np.testing.assert_array_equal(count_genotypes(words(codes), words(sets)), np.dstack(expected))

    wild_first, values = random.random(30) < 0.5, random.integers(-99, 99, (2, 32 * width, 8))
    mutant = np.where(wild_first, HOM_ALLELE2, HOM_ALLELE1)[:, None]
    masks = genotype_masks(words(codes), wild_first, words(sets)[0])
    for mask, code in zip(masks, (HET, mutant, MISSING_CALL), strict=True):
        expected = ((codes == code) & sets[0]) @ np.hstack(list(values))
        np.testing.assert_array_equal(sum_over_masks(mask, values), expected)
