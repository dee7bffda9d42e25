import numpy as np
import pytest

from lmlpipe.qc.samples import check_samples
from lmlpipe.structure.components import principal_components
from lmlpipe.structure.marker_matrix import MarkerMatrix
from lmlpipe.structure.relatives import Relatives
from tests.structure.cohorts import child, cohort, genotypes_of, with_missing
from tests.structure.test_markers import standardised


def components(calls, fitted=None, count=10):
    matrix = MarkerMatrix.read(genotypes_of(calls), np.arange(calls.shape[1]))
    fitted = np.ones(len(calls), bool) if fitted is None else fitted
    return principal_components(matrix, np.ones(len(matrix), bool), fitted, Relatives.none(), count)


@pytest.mark.parametrize(("sizes", "count"), [([21], 10), ([12, 12], 40), ([120, 60, 40], 10)])
def test_they_are_the_eigenvectors_of_the_dense_matrix(sizes, count):
    calls = cohort(np.random.default_rng(1), sizes, 2001)
    calls = calls[:, np.ptp(calls, axis=0) > 0]
    found, dense = components(calls, count=count), standardised(calls)
    values, vectors = np.linalg.eigh(dense.T @ dense / len(dense))
    count = min(count, len(calls) - 2)
    np.testing.assert_allclose(found.eigenvalues, values[::-1][:count], rtol=1e-4)
    np.testing.assert_allclose(
        found.variance_explained, found.eigenvalues / values.sum(), rtol=1e-4
    )
    for at in range(4):
        assert abs(np.corrcoef(found.scores[:, at], vectors[:, -1 - at])[0, 1]) > 0.999
    assert found.ancestry == len(sizes) - 1


def test_a_stretch_of_ld_is_no_ancestry():
    random = np.random.default_rng(2)
    calls = cohort(random, [300])
    calls[:, 100:250] = np.where(random.random((300, 150)) < 0.4, calls[:, :1], calls[:, 100:250])
    found = components(calls)
    assert found.eigenvalues[0] > 1.5 * found.eigenvalues[1] and found.ancestry == 0


def test_projected_and_ill_called_samples_lie_with_their_own_population():
    random = np.random.default_rng(3)
    calls, fitted = cohort(random, [200, 200], 6000, fst=0.015), np.arange(400) % 2 == 0
    calls[1::4] = with_missing(random, calls[1::4], 0.4)
    scores = components(calls, fitted).scores[:, 0] * np.repeat([1, -1], 200)
    for projected in scores[1::4], scores[3::4]:
        assert projected.mean() / scores[fitted].mean() == pytest.approx(1, abs=0.07)


def test_families_do_not_become_components():
    random = np.random.default_rng(4)
    calls = cohort(random, [150])
    children = [child(random, calls[2 * (at % 3)], calls[2 * (at % 3) + 1]) for at in range(45)]
    calls = np.vstack([calls, children])
    assert components(calls).ancestry == 3
    assert check_samples(genotypes_of(calls)).structure.ancestry_pcs == 0
