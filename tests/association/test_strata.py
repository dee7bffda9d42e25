"""The shortcuts for many centres change no result."""

from dataclasses import replace

import numpy as np
import pytest

from lmlpipe.association.adjusted import LogitTest
from lmlpipe.association.choose import calls_of
from lmlpipe.association.null_model import NullModel
from lmlpipe.association.records import locations_of
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.basis import extend_basis, intercept
from lmlpipe.stats.strata import Strata
from lmlpipe.stats.sweep import eliminate, sweep
from tests.association.studies import draw


@pytest.mark.parametrize(("levels", "covariates"), [(2, 0), (2, 2), (3, 1)])
def test_fits_by_stratum_are_the_plain_fits(levels, covariates):
    random = np.random.default_rng(levels + covariates)
    centre, y = random.integers(12, size=500), random.integers(levels, size=500)
    calls = draw(random, np.geomspace(0.01, 0.5, 8), 500, missing=0.02)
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
    plain, quick = (LogitTest(genotypes, replace(null, strata=it))(tested) for it in (None, centre))
    assert np.isfinite(plain["neg_log10_p"]).sum() > 20
    for name in plain.dtype.names:
        np.testing.assert_allclose(quick[name], plain[name], rtol=1e-4, atol=1e-6, err_msg=name)


def test_categories_that_are_not_adjusted_for_are_no_strata():
    random = np.random.default_rng(1)
    basis = extend_basis(intercept(200), random.normal(size=(15, 200)))
    assert Strata.of(basis, random.integers(12, size=200)) is None


def test_elimination_gives_what_a_sweep_does():
    columns = np.random.default_rng(1).normal(size=(4, 9, 30))
    columns[1, 3] = columns[1, 0] - columns[1, 2]
    swept = columns @ columns.mT
    eliminated = swept.copy()
    assert (eliminate(eliminated, 6, 1e-9) == sweep(swept, 0, 6, 1e-9)).all()
    np.testing.assert_allclose(eliminated[:, 6:], swept[:, 6:], atol=1e-10)
    np.testing.assert_allclose(eliminated[:, :, 6:], swept[:, :, 6:], atol=1e-10)
