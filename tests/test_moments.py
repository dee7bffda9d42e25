import numpy as np
import pytest

from lmlpipe.stats.moments import moments


@pytest.mark.parametrize(("samples", "count"), [(50, 3), (2048, 1), (3001, 4), (3001, 7)])
def test_single_precision_agrees_with_double(samples, count):
    rng = np.random.default_rng(1)
    columns, rows = rng.random((5, 2, samples), "f"), rng.random((count, samples), "f")
    squares, sums = moments(columns, rows)
    exact = columns.astype(float)
    np.testing.assert_allclose(squares, exact @ exact.mT, rtol=1e-6)
    np.testing.assert_allclose(sums, exact @ rows.T, rtol=1e-6)
    columns[3, 1, -1] = np.nan
    assert np.isnan(moments(columns, rows)[0]).any(axis=(1, 2)).tolist() == [0, 0, 0, 1, 0]
