import math

import numpy as np
import pytest
from scipy import integrate, special, stats

from lmlpipe.stats.tails import chi_squared_tail, f_tail


@pytest.mark.parametrize("df", [1, 2, 3, 4, 11, 22, 199])
def test_chi_squared_matches_scipy(df):
    statistics = np.r_[0, np.geomspace(1e-8, 1300, 200)]
    expected = -stats.chi2.logsf(statistics, df) / math.log(10)
    found = chi_squared_tail(statistics, np.full(len(statistics), df))
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-12)


def log_tail_by_quadrature(distribution, start):
    """Integrates the density relative to its value at the start, so nothing underflows."""
    at_start = distribution.logpdf(start)
    scale = 1e-3 * start / (at_start - distribution.logpdf(1.001 * start))
    area, _ = integrate.quad(
        lambda step: math.exp(distribution.logpdf(start + step * scale) - at_start), 0, np.inf
    )
    return -(at_start + math.log(area * scale)) / math.log(10)


@pytest.mark.parametrize("df", [1, 2, 5, 22])
@pytest.mark.parametrize("statistic", [1201.0, 5000.0, 1e6])
def test_chi_squared_far_below_the_smallest_float(df, statistic):
    (found,) = chi_squared_tail(np.array([statistic]), np.array([df]))
    assert found == pytest.approx(log_tail_by_quadrature(stats.chi2(df), statistic), abs=1e-7)


def test_no_degrees_of_freedom_is_no_test():
    assert np.isnan(chi_squared_tail(np.array([3.0, np.nan]), np.array([0, 1]))).all()


@pytest.mark.parametrize("df", [1, 2])
@pytest.mark.parametrize("residual_df", [3, 117, 10_000, 1_000_000])
def test_f_matches_scipy(df, residual_df):
    f = np.geomspace(1e-9, 500, 60)
    found = f_tail(f * df / residual_df, np.full(60, df), np.full(60, residual_df))
    # In older SciPy, fdtrc loses digits near 1.
    expected = np.where(
        f < 1, 1 - special.fdtr(df, residual_df, f), special.fdtrc(df, residual_df, f)
    )
    np.testing.assert_allclose(10**-found, expected, rtol=1e-8)


@pytest.mark.parametrize("df", [1, 2])
@pytest.mark.parametrize(("residual_df", "f"), [(200, 1e7), (5000, 4000.0), (1_000_000, 1500.0)])
def test_f_far_below_the_smallest_float(df, residual_df, f):
    (found,) = f_tail(np.array([f * df / residual_df]), np.array([df]), np.array([residual_df]))
    assert found > 308
    assert found == pytest.approx(log_tail_by_quadrature(stats.f(df, residual_df), f), abs=1e-6)
