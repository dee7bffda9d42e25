"""The polygenic term, against plain dense algebra."""

import numpy as np
import pytest

import lmlpipe
from lmlpipe.model.fitting import fit_null_model
from lmlpipe.model.lanczos import Lanczos
from lmlpipe.model.null import NullModel
from lmlpipe.qc.analysis import Analysis
from lmlpipe.qc.samples import check_samples
from lmlpipe.samples.from_values import trait_of
from lmlpipe.structure.marker_matrix import MarkerMatrix
from tests.association import cohorts
from tests.association.cohorts import TESTS, mapped
from tests.signals.studies import terms_of

N, SNPS = 400, 1500


@pytest.fixture(scope="module")
def study():
    random = np.random.default_rng(1)
    copies, _ = cohorts.sibships(random, N // 2, 2, random.uniform(0.2, 0.4, SNPS))
    age = random.normal(size=N)
    y = copies @ random.normal(0, 0.05, SNPS) + (copies[:, 0] == 2) + age + random.normal(size=N)
    return copies, age, y - y.mean()


def analysis_of(copies, y, age):
    genotypes = mapped(copies)
    return Analysis.of(genotypes, trait_of(genotypes.ids, y, age), check_samples(genotypes))


def test_lanczos_solves_for_every_shift_at_once():
    random = np.random.default_rng(0)
    roots, vectors = random.normal(size=(60, 90)), random.normal(size=(3, 60))
    matrix, shifts = roots @ roots.T / 90 - np.eye(60), np.array([0.0, 0.4, 0.9])
    run = Lanczos(lambda rows: rows @ matrix, vectors, kept=3)
    run.run(shifts.max)
    for shift, vector, solved in zip(shifts, vectors, run.solve(shifts), strict=True):
        expected = np.linalg.solve(np.eye(60) + shift * matrix, vector)
        np.testing.assert_allclose(solved, expected, atol=0.02)


def test_the_gram_matrix_is_that_of_the_standardised_markers(study):
    copies = study[0][:50, :30]
    z = (copies - copies.mean(0)) / np.sqrt(copies.mean(0) * (1 - copies.mean(0) / 2))
    gram = MarkerMatrix.read(mapped(copies), np.arange(30)).gram()
    np.testing.assert_allclose(gram, np.tril(z @ z.T), atol=1e-4)


def test_every_model_matches_a_plain_dense_fit(study, tmp_path):
    copies, age, y = study
    analysis = analysis_of(copies, y, age)
    fit_null_model(analysis).save(tmp_path / "null")
    null = NullModel.load(tmp_path / "null", analysis)
    assert null.description.exact_variances
    fit, matrix = null.fit(null.key("1")), cohorts.relationship_matrix(copies[:, SNPS // 10 :])
    whitener = cohorts.dense_whitener(matrix, y, fit.design.T)
    table = lmlpipe.scan(mapped(copies), y, age)
    for row, calls in enumerate(copies.T[:6]):
        tails, effect = cohorts.dense_tests(whitener, y, fit.design.T, calls)
        np.testing.assert_allclose(table.loc[row, TESTS].astype(float), tails, rtol=0.04, atol=0.03)
        assert table["beta_additive"][row] == pytest.approx(effect, abs=0.01)
        assert fit.test(terms_of(calls)).neg_log10_p == pytest.approx(
            table["neg_log10_p"][row], 1e-4
        )


def test_samples_that_lack_a_column_leave_the_whitened_fit(study):
    copies, age, y = study
    null = fit_null_model(analysis_of(copies, y, age))
    fit = null.fit(null.key("1"))
    known, root = np.arange(N) % 3 > 0, fit.polygenic[0].cholesky.astype(float)
    whitener = np.linalg.inv(np.linalg.cholesky((root @ root.T)[known][:, known]))
    tails, _ = cohorts.dense_tests(whitener, y[known], fit.design.T[known], copies[known, 0])
    found = fit.test(terms_of(np.where(known, copies[:, 0], -1)))
    assert (found.n, found.neg_log10_p) == (known.sum(), pytest.approx(tails[0], 1e-4))


@pytest.mark.parametrize("kind", ["normal", "skewed", "binary"])
def test_variance_ratios_give_nearly_the_exact_variances_answers(study, kind, monkeypatch):
    copies, age, y = study
    y = {"normal": y, "skewed": np.exp(y / 2), "binary": y > 0}[kind]
    exact = lmlpipe.scan(mapped(copies), y, age)
    monkeypatch.setattr("lmlpipe.limits.MOST_ENTRIES", 0)
    by_ratio = lmlpipe.scan(mapped(copies), y, age)
    assert not by_ratio.attrs["summary"]["null_model"]["exact_variances"]
    np.testing.assert_allclose(by_ratio[TESTS].mean(), exact[TESTS].mean(), rtol=0.03)
    np.testing.assert_allclose(by_ratio[TESTS], exact[TESTS], rtol=0.15, atol=0.1)
    errors = by_ratio["se_additive"] / exact["se_additive"]
    assert errors.median() == pytest.approx(1, abs=0.06 if kind == "skewed" else 0.03)
    np.testing.assert_allclose(by_ratio["ci_lower_wm"], exact["ci_lower_wm"], rtol=0.1, atol=0.1)


def test_heritability_is_unbiased_with_the_stated_error():
    random = np.random.default_rng(2)
    copies = random.binomial(2, random.uniform(0.1, 0.5, 1100), (500, 1100))
    z, genotypes = (copies - copies.mean(0)) / copies.std(0), mapped(copies)
    checks, found = check_samples(genotypes), []
    for _ in range(30):
        y = z @ random.normal(0, (0.4 / 1100) ** 0.5, 1100) + random.normal(0, 0.6**0.5, 500)
        null = fit_null_model(Analysis.of(genotypes, trait_of(genotypes.ids, y), checks))
        found += [(it.heritability, it.se) for it in null.description.heritabilities]
    estimates, errors = np.transpose(found)
    assert estimates.mean() == pytest.approx(0.4, abs=0.05)
    assert estimates.std() == pytest.approx(errors.mean(), rel=0.3)
