"""Only what a run really wrote is ours, file by file, also in a folder of format 1."""

import base64
import json
import os

import pytest

from lmlpipe.errors import InputError
from lmlpipe.pipeline.folder import RUN_RECORD, RUN_VARIABLE, UNFINISHED, Folder
from lmlpipe.pipeline.ledger import Entry

OUTPUTS = {"selected.tsv", "pairs.tsv", "bayesnet/result.json"}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(RUN_VARIABLE, "")
    (tmp_path / "out").mkdir()
    return Folder(tmp_path / "out")


def put(root, *names, text="ours"):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def job(folder, name, output, *extras, inputs=(), reads=()):
    staged, ledger = folder.path.parent / "staged", folder.ledger
    put(staged, output, *extras)
    entry = Entry(
        ledger.token(name, reads),
        os.urandom(4).hex(),
        {it: ledger.revision(it) for it in inputs},
        [(str(path), ledger.content(path)) for path in reads],
        [output],
        {},
    )
    ledger.publish(name, entry, staged)
    return entry.token


def results(folder):
    names = (str(it.relative_to(folder.path)) for it in folder.path.rglob("*") if it.is_file())
    return {name for name in names if not name.startswith(".")} - {UNFINISHED}


def test_a_name_that_was_planned_but_never_written_is_not_ours(folder):
    folder.claim(OUTPUTS, [], dry=False)
    folder.begin_run(folder.path, {}, OUTPUTS)
    job(folder, "select", "selected.tsv")
    put(folder.path, "pairs.tsv", "bayesnet/mine.R", text="mine")
    with pytest.raises(InputError, match=r"already holds 'pairs\.tsv'"):
        folder.claim(OUTPUTS, [], dry=False)
    folder.begin_run(folder.path, {}, {"selected.tsv"})
    assert results(folder) == {"selected.tsv", "pairs.tsv", "bayesnet/mine.R"}


def test_an_edited_result_is_neither_replaced_nor_removed(folder):
    job(folder, "select", "selected.tsv")
    os.utime(folder.path / "selected.tsv", (1e9, 1e9))
    folder.claim(OUTPUTS, [], dry=False)
    put(folder.path, "selected.tsv", text="mine")
    with pytest.raises(InputError, match="edited since"):
        folder.claim(OUTPUTS, [], dry=False)
    folder.begin_run(folder.path, {}, set())
    assert results(folder) == {"selected.tsv"}


def test_a_job_replaces_its_own_further_files_and_no_others(folder):
    job(folder, "net", "bayesnet/result.json", "bayesnet/a.svg", "bayesnet/b.svg")
    put(folder.path, "bayesnet/c.svg", text="mine")
    job(folder, "net", "bayesnet/result.json", "bayesnet/a.svg")
    assert results(folder) == {"bayesnet/result.json", "bayesnet/a.svg", "bayesnet/c.svg"}
    with pytest.raises(InputError, match=r"c\.svg"):
        job(folder, "net", "bayesnet/result.json", "bayesnet/c.svg")
    folder.begin_run(folder.path, {}, set())
    assert results(folder) == {"bayesnet/c.svg"}


def test_a_token_changes_with_an_input_or_a_content_and_with_nothing_else(folder, tmp_path):
    put(tmp_path, "a", "b")
    job(folder, "select", "selected.tsv")
    token = job(folder, "pairs", "pairs.tsv", inputs=["selected.tsv"], reads=[tmp_path / "a"])
    assert folder.ledger.token("pairs", [tmp_path / "b"]) == token
    put(tmp_path, "b", text="OURS")
    assert folder.ledger.token("pairs", [tmp_path / "b"]) != token
    job(folder, "select", "selected.tsv")
    assert folder.ledger.token("pairs", [tmp_path / "a"]) != token


@pytest.mark.parametrize("finished", [True, False])
def test_a_folder_of_format_1_is_taken_over(folder, finished):
    claimed = ["bayesnet", "loglinear", "pairs.tsv", "selected.tsv", "sets", "work"]
    (folder.path / RUN_RECORD).write_text(json.dumps({"study": "s.yaml", "results": claimed}))
    put(folder.path, "selected.tsv", "pairs.tsv", "work/cohort/summary.json", "sets/1.svg")
    put(folder.path, "bayesnet/result.json", "bayesnet/multidag_1.svg", "loglinear/edges.tsv")
    put(folder.path, "bayesnet/mine.R", "loglinear/mine.tsv", "notes.txt", text="mine")
    if not finished:
        put(folder.path, UNFINISHED)
        for name in (b"selected.tsv", b"bayesnet", b"loglinear", b"sets"):
            put(folder.path / ".snakemake/metadata", base64.urlsafe_b64encode(name).decode())
        with pytest.raises(InputError, match=r"already holds 'pairs\.tsv',"):
            folder.claim(OUTPUTS, [], dry=False)
        (folder.path / "pairs.tsv").unlink()
    for _ in range(2):
        folder.claim(OUTPUTS, [], dry=False)
    folder.begin_run(folder.path, {}, OUTPUTS - {"pairs.tsv"})
    job(folder, "bayesnet", "bayesnet/result.json")
    kept = {"selected.tsv", "bayesnet/result.json", "bayesnet/mine.R", "loglinear/mine.tsv"}
    assert results(folder) == {*kept, "notes.txt"}
