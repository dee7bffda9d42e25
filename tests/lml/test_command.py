import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from lmlpipe import InputError
from lmlpipe.cli import app
from tests.lml.tables import BASELINES, HOUSING, HOUSING_MISSING

PAPER = [word for name, level in BASELINES.items() for word in ("--baseline", f"{name}={level}")]


def lml(table, out, *options):
    arguments = ["lml", str(table), "--out", str(out), *options]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).output
    return printed, json.loads((out / "result.json").read_text())


@pytest.mark.slow
def test_the_search_of_housing(tmp_path):
    printed, result = lml(HOUSING, tmp_path, *PAPER)
    assert "Deviance 34.3440 on 23 df" in printed
    assert "Type=Apartment is independent of (Infl, Sat, Cont)" in printed
    assert list(map(tuple, result["missing_edges"])) == HOUSING_MISSING
    assert (result["p_value"], result["bic"]) == pytest.approx((0.0603, -136.4803), abs=1e-4)
    parameters = pd.read_csv(tmp_path / "parameters.tsv", sep="\t")
    assert parameters.status.value_counts().to_dict() == {"estimated": 48, "zero": 23}
    assert pd.read_csv(tmp_path / "cells.tsv", sep="\t").fitted.sum() == pytest.approx(1681)
    assert pd.read_csv(tmp_path / "edges.tsv", sep="\t").missing.sum() == 9
    assert all(
        (tmp_path / name).stat().st_size for name in ("graph.svg", "graph.png", "report.html")
    )


def test_a_graph_of_your_own_with_a_further_zero(tmp_path):
    options = ["--missing", "Sat:Cont", "--zero", "Type=Atrium:Infl:Cont"]
    _, result = lml(HOUSING, tmp_path, *PAPER, *options)
    assert (result["df"], result["search"]) == (4, None)
    assert result["deviance"] > 5.1259
    assert result["zeros"] == [f"Type=Atrium:Infl={level}:Cont=High" for level in ("High", "Low")]


def test_baselines_that_are_not_given_are_chosen(tmp_path):
    options = ["--columns", "Type,Sat", "--baseline", "Type=Tower", "--choose-baselines"]
    _, result = lml(HOUSING, tmp_path, *options)
    tried = pd.read_csv(tmp_path / "baselines.tsv", sep="\t")
    assert tried.baselines.str.startswith("Type=Tower").tolist() == [True] * 3
    assert result["bic"] == pytest.approx(tried.bic.min())


def test_awkward_names_stay_text_and_a_sparse_table_is_bootstrapped(tmp_path):
    rows = {"1:55": ["<b>", "a:b", "=x+1"] * 8, "fitted": ["no", "no", "no", "yes"] * 6}
    pd.DataFrame(rows).to_csv(tmp_path / "t.csv", index=False)
    _, result = lml(tmp_path / "t.csv", tmp_path / "out", "--missing", "1:55=a:b:fitted")
    assert result["missing_edges"] == [["1:55=a:b", "fitted=yes"]]
    assert (result["resamples"], result["bootstrap_p"]) == (999, 1)
    assert "<b>" not in (tmp_path / "out/report.html").read_text()
    assert "\n'=x+1\t" in (tmp_path / "out/cells.tsv").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--missing", "Sat:Cont", "--search", "stepwise"], "cannot go with a search"),
        (["--missing", "Sat"], "two ends"),
        (["--missing", "Sat:Contact"], "no variable 'Contact'"),
        (["--baseline", "Type=Hut"], "no level 'Hut'"),
        (["--expand", "Kind"], "no variable 'Kind'"),
    ],
)
def test_wrong_options_write_nothing(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        lml(HOUSING, tmp_path / "out", *options)
    assert not (tmp_path / "out").exists()
