"""The shortcuts for many centres change no result."""

from dataclasses import replace

import numpy as np
import pytest

from lmlpipe.association.choose import calls_of, choose_test
from lmlpipe.association.models import Method
from lmlpipe.association.null_model import NullModel
from lmlpipe.association.records import locations_of
from lmlpipe.association.skew import normal_scores
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.basis import extend_basis, intercept
from lmlpipe.stats.information import weighted_products
from lmlpipe.stats.strata import Strata
from lmlpipe.stats.sweep import eliminate, sweep
from tests.association.studies import draw


@pytest.mark.parametrize("screen", [False, True])
@pytest.mark.parametrize(("levels", "covariates"), [(2, 0), (2, 2), (3, 1), (0, 0), (0, 2)])
def test_tests_by_stratum_are_the_plain_ones(levels, covariates, screen):
    random = np.random.default_rng(levels + covariates)
    centre, y = random.integers(12, size=500), random.integers(levels or 50, size=500)
    calls = draw(random, np.geomspace(0.01, 0.5, 16), 500, missing=0.02)
    # A centre of controls, one with no call, a separated genotype and a SNP that is a centre.
    y[centre == 0] = 0
    calls[-1, centre == 1] = -1
    calls[-2, (calls[-2] == 2) & (y == 0)] = 1
    calls[-3] = centre == 2
    rows = [*random.normal(size=(covariates, 500)), *(1.0 * (centre == it) for it in range(12))]
    null = NullModel.plain(y, levels, extend_basis(intercept(500), rows))
    null, genotypes = replace(null, calibrated=False), Genotypes.from_array(calls.T)
    assert Strata.of(null.basis, centre) is not None
    snps = locations_of(genotypes.variants)
    tested = calls_of(genotypes, null, snps, genotypes.variants["chromosome"].combine_chunks())
    if screen and not levels:
        null = replace(null, phenotype=normal_scores(null.measured), ranked=True)
    plain, quick = (
        choose_test(genotypes, replace(null, strata=it), screen=screen)(tested)
        for it in (None, centre)
    )
    assert not (screen and levels) or (plain["method"] == Method.SCORE).any()
    assert np.isfinite(plain["neg_log10_p"]).sum() > 20
    # The step of a centre of controls is arbitrary, and the bound follows it.
    for name in set(plain.dtype.names) - {"reach"}:
        np.testing.assert_allclose(quick[name], plain[name], rtol=1e-4, atol=1e-6, err_msg=name)


def test_strata_leave_the_screens_bound_as_it_is():
    random = np.random.default_rng(1)
    centre, y = random.integers(12, size=900), random.integers(2, size=900)
    genotypes = Genotypes.from_array(draw(random, np.geomspace(0.1, 0.5, 16), 900, 0.02).T)
    rows = [*random.normal(size=(2, 900)), *(1.0 * (centre == it) for it in range(12))]
    null = NullModel.plain(y, 2, extend_basis(intercept(900), rows))
    snps = locations_of(genotypes.variants)
    tested = calls_of(genotypes, null, snps, genotypes.variants["chromosome"].combine_chunks())
    plain, quick = (
        choose_test(genotypes, replace(null, strata=it))(tested)["reach"] for it in (None, centre)
    )
    assert np.isfinite(plain).sum() > 12
    np.testing.assert_allclose(quick, plain, rtol=1e-8)


def test_categories_that_are_not_adjusted_for_are_no_strata():
    random = np.random.default_rng(1)
    basis = extend_basis(intercept(200), random.normal(size=(15, 200)))
    assert Strata.of(basis, random.integers(12, size=200)) is None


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
