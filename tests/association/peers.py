"""The five models, fitted one by one with statsmodels."""

import warnings

import numpy as np
import statsmodels.api as sm
from scipy import stats

CODINGS = {
    "codominant": lambda g: [g == 1, g == 2],
    "dominant": lambda g: [g >= 1],
    "recessive": lambda g: [g == 2],
    "overdominant": lambda g: [g == 1],
    "additive": lambda g: [g],
}


def regress(phenotype, genotypes, covariates=(), quantitative=False):
    """(5,) p-values, and (6, outcomes, 3) effects with their limits. -1 is no call."""
    called = genotypes >= 0
    y, base = phenotype[called], np.column_stack([np.ones(len(called)), *covariates])[called]

    def fit(design):
        with warnings.catch_warnings(action="ignore"):
            if quantitative:
                return sm.OLS(y, design).fit()
            return sm.MNLogit(y, design).fit(disp=False, tol=1e-12, maxiter=100)

    null, p_values, effects = fit(base), [], []
    for coding in CODINGS.values():
        columns = coding(genotypes[called])
        full = fit(np.column_stack([base, *columns]))
        estimates = full.params.reshape(len(full.params), -1).T
        limits = full.conf_int().reshape(*estimates.shape, 2)
        effects += list(np.dstack([estimates, limits]).transpose(1, 0, 2)[-len(columns) :])
        df = len(columns) * len(estimates)
        ratio_test = stats.chi2.sf(2 * (full.llf - null.llf), df)
        p_values.append(full.compare_f_test(null)[1] if quantitative else ratio_test)
    return np.array(p_values), np.array(effects)


def with_limits(results):
    """Our (..., 6, outcomes, 3) effects, in the layout of `regress`."""
    margins = results["error"] * results["quantile"][..., None]
    return results["effect"][..., None] + margins[..., None] * np.array([0, -1, 1])
