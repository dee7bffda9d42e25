"""The three model families are called alike."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import lmlpipe
from lmlpipe import CountTable, InputError
from lmlpipe.bayesnet import Search, learn_dag
from lmlpipe.bundle import RESOURCES
from lmlpipe.lml import search_graph
from lmlpipe.loglinear import Settings, analyse
from tests.support import ROOT

CELLS = pd.read_csv(RESOURCES / "housing.tsv", sep="\t")
SUBJECTS = CELLS.loc[CELLS.index.repeat(CELLS["count"]), ["Infl", "Sat", "Cont"]]
FAMILIES = [
    (search_graph, "is independent of Cont"),
    (learn_dag, "Infl -- Sat"),
    (analyse, "Infl:Sat"),
]


@pytest.mark.parametrize(("family", "printed"), FAMILIES)
def test_every_layout_gives_one_readable_result(family, printed):
    expected = repr(family(lmlpipe.read_count_table(RESOURCES / "housing.tsv", [*SUBJECTS])))
    assert printed in expected and len(expected) < 600
    rows = SUBJECTS.reset_index(drop=True)
    crosstab = pd.crosstab([rows.Infl, rows.Sat], rows.Cont).iloc[::-1]
    for frame in (SUBJECTS, CELLS[[*SUBJECTS, "count"]], crosstab):
        assert repr(family(frame)) == expected


@pytest.mark.parametrize("family", [search_graph, learn_dag, analyse])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones((2, 2)), "data frame or a CountTable"),
        ("housing.tsv", "read_count_table"),
        (CELLS.assign(count=-1), "not negative"),
        (CELLS.assign(count=np.nan), "finite"),
        (CELLS.rename(columns={"count": "Freq"}), "looks like the counts"),
        (CELLS.rename(columns={"Sat": "Infl"}), "more than one column"),
        (SUBJECTS.assign(Sat=None), "no subject"),
        (SUBJECTS.assign(age=np.arange(len(SUBJECTS))), "the limit is 50"),
        (pd.crosstab(CELLS.Sat, CELLS.Cont, margins=True), "without margins"),
    ],
)
def test_bad_data_is_refused(family, data, message):
    with pytest.raises(InputError, match=message):
        family(data)


def test_keywords_are_the_settings():
    assert learn_dag(CELLS, ess=2).log_score == learn_dag(CELLS, Search(2)).log_score
    assert learn_dag(CELLS, ess=2).log_score != learn_dag(CELLS).log_score
    assert analyse(SUBJECTS, Settings(seed=3), prior_scale=2).settings == Settings(2, seed=3)
    assert search_graph(SUBJECTS, baselines={"Sat": "Low"}).fit.baselines["Sat"] == "Low"


@pytest.mark.parametrize(
    "call",
    [
        lambda: learn_dag(CELLS, 9),
        lambda: learn_dag(CELLS, ess="9"),
        lambda: learn_dag(CELLS, max_parents=1.5),
        lambda: learn_dag(CELLS, required=["Sat->Infl"]),
        lambda: analyse(CELLS, 2),
        lambda: analyse(CELLS, iterations=1e4),
        lambda: analyse(SUBJECTS).posterior.edge("Sat", "Type"),
        lambda: CountTable.from_codes([[0, np.nan]], {"a": "01", "b": "01"}),
        lambda: CountTable.from_array([[1, 2], [3]], {"a": "01", "b": "01"}),
        lambda: CountTable.from_frame(CELLS, count="Freq"),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(InputError):
        call()


def test_importing_the_package_is_light_and_every_export_exists():
    code = "import sys, lmlpipe.lml, lmlpipe.loglinear; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
    for package in (lmlpipe, lmlpipe.lml, lmlpipe.loglinear):
        assert all(hasattr(package, name) for name in package.__all__)
