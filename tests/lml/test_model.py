import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize
from statsmodels.stats.contingency_tables import Table

from lmlpipe import CountTable, InputError
from lmlpipe.lml import fit_graph, mu_from_gamma, probabilities_from_mu
from lmlpipe.lml.checks import check_fit
from tests.lml.tables import HOUSING_MISSING, housing, named, random_counts, snp_table

MODELS = {
    "saturated": ([], []),
    "expanded": (HOUSING_MISSING, []),
    "further zeros": (
        [("Sat", "Cont")],
        [
            ("Type", "Infl", "Sat", "Cont"),
            ("Type=Atrium", "Infl", "Sat=High"),
            ("Infl=Low", "Cont"),
        ],
    ),
}


def probabilities(fit, free):
    gamma = np.zeros(fit.table.shape)
    gamma[~fit.constrained] = free
    return probabilities_from_mu(mu_from_gamma(gamma)).ravel()


@pytest.mark.parametrize("model", MODELS)
def test_the_score_is_zero_and_the_errors_come_from_the_information(model):
    fit = fit_graph(housing(), *MODELS[model])
    free, counts = fit.gamma[~fit.constrained], fit.table.dense().ravel()
    p = probabilities(fit, free)
    np.testing.assert_allclose(p * 1681, fit.fitted.ravel(), rtol=1e-7)
    steps = 1e-6 * np.eye(len(free))
    slopes = np.array([probabilities(fit, free + h) - probabilities(fit, free - h) for h in steps])
    slopes /= 2e-6
    assert np.abs(slopes @ (counts / p)).max() < 0.01
    covariance = np.linalg.inv(1681 * (slopes / p) @ slopes.T)
    errors = fit.standard_errors
    np.testing.assert_allclose(errors[~fit.constrained], np.sqrt(covariance.diagonal()), rtol=1e-5)
    assert np.isnan(errors[fit.constrained]).all()
    assert fit.df == 71 - len(free)


def test_no_three_way_term_against_a_direct_maximisation():
    counts = random_counts(np.random.default_rng(0), (3, 2, 3), 900, evenness=20)
    fit = fit_graph(named(counts), zeros=[("A", "B", "C")])

    def deviance(free):
        p = probabilities(fit, free)
        return 2 * counts.ravel() @ np.log(counts.ravel() / 900 / p) if p.min() > 0 else 1e9

    start = fit_graph(named(counts), combinations("ABC", 2)).gamma[~fit.constrained]
    direct = minimize(deviance, start, method="SLSQP", options={"ftol": 1e-12})
    assert (fit.deviance, fit.df) == (pytest.approx(direct.fun, abs=1e-5), 4)


def test_residuals_against_statsmodels():
    table = housing().margin(["Type", "Sat"])
    cells, expected = fit_graph(table, [("Type", "Sat")]).cells(), Table(table.dense())
    np.testing.assert_allclose(cells.pearson_residual, expected.resid_pearson.ravel(), atol=1e-4)
    np.testing.assert_allclose(
        cells.adjusted_residual, expected.standardized_resids.ravel(), atol=1e-4
    )
    assert cells.observed["Atrium", "High"] == 96
    assert fit_graph(table).cells().adjusted_residual.isna().all()


def test_edge_intervals_are_those_of_the_saturated_model():
    fit = fit_graph(housing())
    edges, terms = fit.edges(), fit.parameters().set_index("term")
    columns = ["gamma", "lower", "upper"]
    np.testing.assert_allclose(edges[columns], terms.loc[edges.a + ":" + edges.b, columns])


def test_undefined_parameters_are_marked():
    fit = fit_graph(named(np.array([[9.0, 4, 3], [5, 8, 2], [6, 1, 0]])))
    terms = fit.parameters().set_index("term")
    assert terms.status["A=2:B=2"] == "undefined"
    assert terms.loc["A=2:B=2", ["gamma", "standard_error", "lower"]].isna().all()
    assert (terms.status.drop("A=2:B=2") == "estimated").all()
    assert "boundary" in fit.boundary_notes[0]


def test_unobserved_levels_and_constant_variables_are_reported():
    counts = np.zeros((3, 2, 3))
    counts[:2, 0] = [[5, 6, 7], [9, 3, 4]]
    fit = fit_graph(named(counts), [("A", "C=1")])
    assert (fit.df, fit.table.variables) == (1, ("A", "C"))
    assert fit.not_estimable == (("A=2", "C=1"),)
    assert fit.notes == ("Left out, as they do not vary: 'B'.", "A has no subject at '2'.")


def test_a_model_that_only_sparseness_lets_pass_is_flagged():
    table = named(snp_table(np.random.default_rng(0), 4, 40))
    fit = fit_graph(table, combinations("ABCD", 2))
    checks = check_fit(fit, 199, seed=1)
    assert fit.p_value > 0.05 > max(checks.bootstrap_p, fit.constraint_p)
    assert checks.verdict == check_fit(fit).verdict == "rejected"
    assert "against the graph" in checks.notes[0]


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        (("Sat", "Price"), "no variable 'Price'"),
        (("Sat=Happy", "Cont"), "no level 'Happy'"),
        (("Sat=Medium", "Cont"), "is the baseline of Sat"),
        (("Sat=Low", "Sat=High"), "different variables"),
        (("Sat", "Cont", "Type"), "two ends"),
    ],
)
def test_a_wrong_edge_is_explained(missing, message):
    with pytest.raises(InputError, match=message):
        fit_graph(housing(), [missing])


def test_a_wide_table_is_refused_without_being_laid_out():
    codes = np.random.default_rng(0).integers(3, size=(100, 40))
    table = CountTable.from_codes(codes, {f"v{index}": "abc" for index in range(40)})
    with pytest.raises(InputError, match="the limit for a log-mean linear model is 262,144"):
        fit_graph(table, [("v0", "v1")])


def test_importing_the_package_is_light():
    code = "import sys, lmlpipe.lml; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
