"""The mixed model's null fit, against plain dense algebra."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special

from lmlpipe.association.null_model import Adjustment, NullModel
from lmlpipe.stats.basis import extend_basis, intercept
from lmlpipe.structure import mixed
from lmlpipe.structure.mixed_blocks import family_labels
from lmlpipe.structure.mixed_kinship import NO_FOLD, Kinship

N = 260


@pytest.fixture(scope="module")
def study():
    random = np.random.default_rng(0)
    family = random.integers(60, size=N)
    shared = random.random((2, 600, 60)) < 0.4
    copies = np.where(random.random((2, 600, N)) < 0.7, shared[:, :, family], False).sum(axis=0)
    codes = np.array([0, 2, 3], dtype=np.uint8)[copies]
    age = random.normal(size=N)
    y = copies.T @ random.normal(0, 0.08, 600) + age + random.normal(size=N)
    return SimpleNamespace(
        family=family,
        copies=copies,
        calls=lambda rows: codes[rows],
        y=y,
        basis=extend_basis(intercept(N), [age]),
        chromosomes=np.repeat(["1", "2", "3"], 200),
    )


def kinship_of(study, labels):
    return Kinship.of_markers(study.calls, np.arange(600), study.chromosomes, labels, intercept(N))


def plain_matrix(copies, labels):
    z = (copies - copies.mean(axis=1, keepdims=True)) / copies.std(axis=1, keepdims=True)
    matrix = z.T @ z / len(z) * (labels[:, None] == labels)
    if labels.any():
        matrix /= np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
    return matrix


def projection(covariance, basis):
    inverse = np.linalg.inv(covariance)
    return inverse - inverse @ basis.T @ np.linalg.solve(basis @ inverse @ basis.T, basis @ inverse)


@pytest.mark.parametrize("dense", [True, False])
def test_a_chromosomes_fit_maximises_the_restricted_likelihood(study, dense, monkeypatch, tmp_path):
    monkeypatch.setattr(mixed, "SETTLED_RATIO", 1e-3)
    labels = study.family * (not dense)
    null = NullModel.plain(study.y, 0, study.basis)
    null = replace(null, adjustment=Adjustment.MIXED, kinship=kinship_of(study, labels), ratio=0.1)
    null.save(tmp_path / "null")
    fit = NullModel.load(tmp_path / "null").whitening(study, "2")
    matrix = plain_matrix(study.copies[study.chromosomes != "2"], labels)

    def loss(ratio):
        covariance = np.eye(N) + ratio * matrix
        fixed = study.basis @ np.linalg.solve(covariance, study.basis.T)
        left = study.y @ projection(covariance, study.basis) @ study.y
        return (
            np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(fixed)[1] + (N - 2) * np.log(left)
        )

    assert fit.ratio == pytest.approx(optimize.minimize_scalar(loss, bounds=(0, 20)).x, rel=2e-3)
    expected, columns = projection(np.eye(N) + fit.ratio * matrix, study.basis), study.copies[:3].T
    np.testing.assert_allclose(fit.scores(), expected @ study.y, atol=1e-4)
    projected = fit.project(columns)
    np.testing.assert_allclose(projected.T @ projected, columns.T @ expected @ columns, atol=1e-3)


def test_a_binary_fit_solves_the_quasi_likelihood_equations(study, monkeypatch):
    monkeypatch.setattr(mixed, "SETTLED_RATIO", 1e-3)
    monkeypatch.setattr(mixed, "SETTLED_LOG_ODDS", 1e-4)
    y = 1.0 * (study.y > np.median(study.y))
    blocks = kinship_of(study, study.family).without(NO_FOLD, study.calls)
    fit = mixed.fit_mixed(blocks, y, study.basis, 1.0, np.zeros(N))
    matrix, errors = plain_matrix(study.copies, study.family), y - special.expit(fit.predictor)
    np.testing.assert_allclose(fit.scores(), errors, atol=1e-3)
    fixed = fit.predictor - fit.ratio * matrix @ errors
    assert sm.OLS(fixed, study.basis.T).fit().resid.std() < 1e-3
    expected = projection(np.diag(1 / fit.weights) + fit.ratio * matrix, study.basis)
    assert errors @ matrix @ errors == pytest.approx((expected * matrix).sum(), rel=1e-3)


def test_with_no_kinship_the_fit_is_a_logistic_regression(study):
    y, included = 1.0 * (study.y > np.median(study.y)), np.arange(N) % 3 > 0
    fit = NullModel.plain(y, 2, study.basis).fit_without(study, NO_FOLD, included)
    peer = sm.Logit(y[included], study.basis.T[included]).fit(disp=False)
    np.testing.assert_allclose(fit.scores()[included], peer.resid_response, atol=1e-3)
    assert not fit.scores()[~included].any()


def test_a_family_that_is_too_large_is_cut_at_its_weakest_link():
    a, kinship = np.arange(5), np.array([0.25, 0.25, 0.1, 0.25, 0.25])
    assert family_labels(7, a, a + 1, kinship, 6).tolist() == [0] * 6 + [6]
    assert family_labels(7, a, a + 1, kinship, 4).tolist() == [0, 0, 0, 3, 3, 3, 6]
