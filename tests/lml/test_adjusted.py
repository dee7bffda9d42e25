import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import chi2_contingency, poisson, skellam
from statsmodels.stats.contingency_tables import StratifiedTable

from lmlpipe import CountTable, InputError, pair_graph
from lmlpipe.lml import fit_adjusted, fit_graph, search_adjusted, search_graph
from lmlpipe.lml.adjusted.events import count_p
from tests.lml.test_command import lml


def confounded(seed, n=3000, numeric=True):
    """z acts on all three; besides, only level 2 of A is tied to C."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=n) if numeric else rng.integers(-1, 2, n)
    c = rng.random(n) < expit(z)
    chances = np.exp(np.outer(z, [0, 0.8, -0.8]))
    chances /= chances.sum(axis=1, keepdims=True)
    shift = 0.8 * np.minimum(chances[:, 0], chances[:, 2]) * (c - expit(z))
    chances += np.outer(shift, [-1, 0, 1])
    a = (rng.random(n)[:, None] > chances.cumsum(axis=1)[:, :2]).sum(axis=1)
    return pd.DataFrame({"A": a, "B": (rng.random(n) < expit(z)) * 1, "C": c * 1, "z": z})


@pytest.mark.parametrize("numeric", [False, True])
def test_only_the_edge_that_the_covariate_does_not_explain_is_left(numeric):
    frame = confounded(1, numeric=numeric)
    assert ("B=1", "C=1") not in search_graph(frame.drop(columns="z")).fit.missing_edges
    fit = search_adjusted(frame, "z").fit
    assert fit.edges().query("not missing")[["a", "b"]].values.tolist() == [["A=2", "C=1"]]
    assert fit.independences[0] == "B is independent of (A, C), given z"
    assert ("regression" in fit.adjustment) == numeric


def test_small_strata_give_the_mantel_haenszel_statistic():
    frame = confounded(2, 300).drop(columns="A").sort_values("z")
    frame["z"] = [f"set {row // 4}" for row in range(300)]
    tables = [np.histogram2d(it.B, it.C, [[0, 1, 2]] * 2)[0] for _, it in frame.groupby("z")]
    expected = StratifiedTable(tables).test_null_odds(correction=False)
    fit = fit_adjusted(frame, ["z"], [("B", "C")])
    assert (fit.deviance, fit.p_value) == pytest.approx(
        (expected.statistic, expected.pvalue), rel=0.02
    )


@pytest.mark.parametrize("numeric", [False, True])
def test_a_pair_of_snps_gets_the_same_answer_from_both_doors(numeric):
    rng = np.random.default_rng(8)
    z = rng.normal(size=400) if numeric else rng.integers(3, size=400)
    a, b = rng.binomial(2, expit(0.4 * z - 2), (2, 400))
    b[:25] = a[:25] = np.minimum(a[:25] + 1, 2)
    frame = pd.DataFrame({"a": a, "b": b, "z": z if numeric else z.astype(str)})
    fit = fit_adjusted(frame, "z", [("a", "b")], baselines={"a": "1", "b": "1"})
    graph = pair_graph(a, b, frame.z)
    assert fit.p_value == pytest.approx(graph.adjusted_p, rel=0.005) and fit.p_value < 0.01
    ours = graph.edges[["adjusted_gamma", "adjusted_gamma_low", "adjusted_gamma_high"]]
    np.testing.assert_allclose(fit.edges()[["gamma", "lower", "upper"]], ours, atol=0.005)


def test_one_stratum_gives_the_deviance_and_the_pooled_gammas():
    frame = confounded(3, 400)
    frame = frame[["A"]].assign(B=frame.B + frame.C)
    fit = fit_adjusted(frame.assign(z="all"), "z", [("A", "B")])
    deviance = chi2_contingency(pd.crosstab(frame.A, frame.B), lambda_=0).statistic
    assert (fit.deviance, fit.df) == (pytest.approx(deviance * 399 / 400, rel=1e-3), 4)
    columns = ["subjects", "gamma", "lower", "upper"]
    np.testing.assert_allclose(fit.edges()[columns], fit_graph(frame).edges()[columns])


def test_counts_and_subjects_give_one_result():
    frame = confounded(4, 600).assign(z=lambda it: it.z.round(1) + it.index % 2 / 100)
    cells = frame.value_counts().reset_index()
    assert search_adjusted(cells, "z").fit.deviance == pytest.approx(
        search_adjusted(frame, "z").fit.deviance
    )
    frame = confounded(4, 600, numeric=False)
    table = CountTable.from_frame(frame)
    assert repr(search_adjusted(table, "z")) == repr(search_adjusted(frame, "z"))


def test_associations_of_opposite_sign_do_not_cancel():
    cells = pd.DataFrame(np.indices((2, 2, 2)).reshape(3, 8).T, columns=["A", "B", "z"])
    cells["count"] = np.where(cells.sum(axis=1) % 2, 70, 30)
    fit = fit_adjusted(cells, "z", [("A", "B")])
    assert (fit.p_value, fit.verdict) == (pytest.approx(1), "rejected")
    assert search_adjusted(cells, "z").fit.missing_edges == []


def test_a_three_way_tie_is_found_given_a_number():
    frame = confounded(5, 600)
    frame["A"], frame["B"] = np.random.default_rng(5).integers(2, size=(2, 600))
    frame["C"] = frame.A ^ frame.B
    fit = fit_adjusted(frame, "z", [("A", "B"), ("A", "C"), ("B", "C")])
    assert fit.constraint_p < 1e-10 and "&" in "".join(fit.failing_constraints[0][:2])


def test_a_variable_that_the_covariate_determines_is_not_called_independent():
    frame = confounded(6, 500, numeric=False).assign(A=lambda it: it.z > 0)
    fit = search_adjusted(frame, "z").fit
    assert fit.missing_edges == [("B=1", "C=1")]
    assert fit.not_estimable == (("A=True", "B=1"), ("A=True", "C=1"))


def test_the_tail_of_a_count():
    def p(*cumulants):
        return count_p(*(np.array([it]) for it in cumulants))[0]

    assert p(3.8, 0.2, 0.2) == pytest.approx(2 * poisson.sf(3, 0.2))
    assert p(-5.0, 6.0, 6.0) == pytest.approx(2 * poisson.cdf(1, 6))
    assert p(-7.0, 8.0, 2.0) == pytest.approx(2 * skellam.cdf(-5, 5, 3))


@pytest.mark.slow
def test_the_command(tmp_path):
    frame = confounded(1).assign(site=lambda it: np.array(["x", "y"])[it.index % 2])
    frame.loc[:9, "z"] = np.nan
    frame.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    printed, result = lml(tmp_path / "t.csv", tmp_path / "out", "--given", "z,site")
    assert (result["variables"], result["given"]) == (["A", "B", "C"], ["z", "site"])
    assert (result["n"], result["dropped"], result["df"]) == (2990, 10, 4)
    assert "logistic regression on z (a number), site (levels)" in printed
    assert len(pd.read_csv(tmp_path / "out/edges.tsv", sep="\t")) == 5
    options = ["--given", "z", "--cut", "z=-1,0,1", "--columns", "A,C", "--missing", "A:C"]
    _, result = lml(tmp_path / "t.csv", tmp_path / "out", *options)
    assert (result["adjustment"], result["verdict"]) == ("within 4 strata of z", "rejected")


@pytest.mark.parametrize(
    ("change", "given", "message"),
    [
        ({}, "age", "no column 'age'"),
        ({}, ["z", "A", "B"], "at least two"),
        ({"z": np.nan}, "z", "No subject"),
        ({"z": lambda it: it.index.astype(str)}, "z", "nothing can be tested"),
        ({"z": lambda it: it.z.where(it.index > 0, np.inf)}, "z", "infinite"),
    ],
)
def test_what_cannot_be_given_is_refused(change, given, message):
    with pytest.raises(InputError, match=message):
        search_adjusted(confounded(7, 200).assign(**change), given)
