import csv

import numpy as np
import pandas as pd
import pytest

from lmlpipe.errors import InputError
from lmlpipe.io.exports import read_json, write_json, write_tsv
from lmlpipe.io.staging import staged_folder


@pytest.mark.parametrize("kind", ["str", "category"])
def test_text_stays_text_and_numbers_keep_every_digit(tmp_path, kind):
    names = ["=1+1", "@x", "-A1", "-9", "-", 'a"\tb', "007", None]
    numbers = [-1.5, 1 / 3, 1e-300, np.nan, 0, 1, 2, 3]
    write_tsv(pd.DataFrame({"=id": pd.Series(names, dtype=kind), "x": numbers}), tmp_path / "t.tsv")
    with (tmp_path / "t.tsv").open(newline="") as file:
        ids, values = zip(*csv.reader(file, delimiter="\t"), strict=True)
    assert ids == ("'=id", "'=1+1", "'@x", "'-A1", "-9", "-", 'a"\tb', "007", "")
    np.testing.assert_array_equal([float(value or "nan") for value in values[1:]], numbers)


def test_json_is_strict(tmp_path):
    write_json({"a": np.array([1.0, np.nan]), "b": (np.int64(2), np.inf)}, tmp_path / "x.json")
    assert read_json(tmp_path / "x.json") == {"a": [1.0, None], "b": [2, None]}


def test_json_holds_a_graph_of_sixteen_variables(tmp_path):
    write_json({np.str_("graph"): 2**119 + 1}, tmp_path / "x.json")
    assert read_json(tmp_path / "x.json") == {"graph": 2**119 + 1}


def stage(out, *names, fail=False):
    with staged_folder(out) as folder:
        for name in names:
            (folder / name).write_text("new")
        if fail:
            raise OSError("disk full")


def visible(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def test_a_command_replaces_its_own_earlier_files_and_no_others(tmp_path):
    (tmp_path / "mine.tsv").write_text("mine")
    stage(tmp_path, "result.json", "extra.svg")
    stage(tmp_path, "result.json")
    with pytest.raises(OSError, match="disk full"):
        stage(tmp_path, "half.tsv", fail=True)
    with pytest.raises(InputError, match=r"your own 'mine\.tsv'"):
        stage(tmp_path, "mine.tsv")
    assert visible(tmp_path) == {"mine.tsv": "mine", "result.json": "new"}
