"""The kernels under the fits."""

import numpy as np
import pytest

from lmlpipe.stats.information import weighted_products
from lmlpipe.stats.sweep import eliminate, sweep


@pytest.mark.parametrize("rows", [0, 1, 2, 5, 12, 23])
def test_weighted_products_are_those_of_numpy(rows):
    *design, weights = np.random.default_rng(rows).normal(size=(rows + 1, 2101))
    design = np.reshape(design, (rows, 2101))
    expected = (design * weights) @ design.T
    np.testing.assert_allclose(weighted_products(design, weights), expected, atol=1e-10)


def test_elimination_gives_what_a_sweep_does():
    columns = np.random.default_rng(1).normal(size=(4, 9, 30))
    columns[1, 3] = columns[1, 0] - columns[1, 2]
    swept = columns @ columns.mT
    eliminated = swept.copy()
    assert (eliminate(eliminated, 6, 1e-9) == sweep(swept, 0, 6, 1e-9)).all()
    np.testing.assert_allclose(eliminated[:, 6:], swept[:, 6:], atol=1e-10)
    np.testing.assert_allclose(eliminated[:, :, 6:], swept[:, :, 6:], atol=1e-10)
