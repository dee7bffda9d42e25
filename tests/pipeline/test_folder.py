"""Only what a run really wrote is ours, file by file, also in a folder of an earlier format."""

import base64
import errno
import hashlib
import json
import os

import pytest
from msgspec.structs import replace

from lmlpipe.errors import InputError
from lmlpipe.pipeline.folder import RUN_RECORD, RUN_VARIABLE, UNFINISHED, Folder
from lmlpipe.pipeline.ledger import Entry
from lmlpipe.pipeline.order import Order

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
    """Publish as a job does, and give its order."""
    staged, ledger, recipe = folder.path.parent / "staged", folder.ledger, {"seed": "1"}
    put(staged, output, *extras)
    revisions, sources = {it: ledger.revision(it) for it in inputs}, [*map(ledger.content, reads)]
    ledger.publish(
        name, Entry(os.urandom(4).hex(), revisions, [output], {}, recipe, sources), staged
    )
    return Order(name, name, "", {"": output}, {"": [*inputs]}, [*map(str, reads)], recipe)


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


def test_a_job_is_due_for_a_change_in_what_it_used_and_for_nothing_else(folder, tmp_path):
    put(tmp_path, "a", "b")
    job(folder, "select", "selected.tsv")
    order = job(
        folder, "pairs", "pairs.tsv", "x.svg", inputs=["selected.tsv"], reads=[tmp_path / "a"]
    )

    def why(**changes):
        return folder.ledger.why_due(replace(order, **changes))

    moved = [str(tmp_path / "b")]
    assert why() is why(reads=moved) is None
    assert why(recipe={"seed": "2"}) == why(recipe={}) == "seed has changed"
    assert why(inputs={}) == why(reads=[]) == why(stale=True) == "it has other inputs now"
    put(tmp_path, "b", text="OURS")
    assert why(reads=moved) == f"{moved[0]} has changed"
    job(folder, "select", "selected.tsv")
    assert why() == "selected.tsv was made again"
    (folder.path / "x.svg").unlink()
    assert why() == "x.svg is missing"


def test_work_on_a_file_that_changed_during_the_run_is_refused(folder, tmp_path):
    ledger, bed = folder.ledger, tmp_path / "g.bed"
    put(tmp_path, "g.bed")
    ledger.pin([bed])
    ledger.content(bed)
    os.utime(bed, (1e9, 1e9))
    with ledger.unchanged([bed]):
        pass
    with pytest.raises(InputError, match=r"g\.bed has changed"), ledger.unchanged([bed]):
        put(tmp_path, "g.bed", text="OURS")
        put(tmp_path, "g.bed")
        raise IndexError
    put(tmp_path, "g.bed", text="OURS")
    with pytest.raises(InputError, match=r"g\.bed has changed"), ledger.unchanged([bed]):
        pytest.fail("the work began")


def test_an_edit_made_while_the_job_ran_stays_and_so_do_the_other_old_files(folder):
    job(folder, "net", "bayesnet/result.json", "bayesnet/arcs.tsv")
    put(folder.path, "bayesnet/arcs.tsv", text="mine")
    with pytest.raises(InputError, match=r"arcs\.tsv"):
        job(folder, "net", "bayesnet/result.json", "bayesnet/arcs.tsv")
    left = {path.name: path.read_text() for path in (folder.path / "bayesnet").iterdir()}
    assert left == {"result.json": "ours", "arcs.tsv": "mine"}


@pytest.mark.parametrize("kind", ["jobs", "files", "digests"])
def test_stray_and_emptied_records_lose_no_result(folder, kind):
    order = job(folder, "select", "selected.tsv")
    folder.claim(OUTPUTS, [], dry=False)
    records = folder.ledger.folder / kind
    put(records, *(path.name for path in records.iterdir()), "empty.json", "0.json", text="")
    (records / "._x.json").write_bytes(b"\0\5\x16\7\xff")
    put(folder.path, RUN_RECORD, text="")
    folder.claim(OUTPUTS, [], dry=False)
    assert bool(folder.ledger.why_due(order)) == (kind == "jobs")
    job(folder, "select", "selected.tsv")
    assert folder.ledger.why_due(order) is None


def test_work_may_lead_to_another_disk(folder, tmp_path, monkeypatch):
    def rename(source, target):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    (tmp_path / "disk").mkdir()
    (folder.path / "work").symlink_to(tmp_path / "disk")
    monkeypatch.setattr(os, "rename", rename)
    folder.claim(OUTPUTS, [], dry=False)
    job(folder, "select", "selected.tsv", "work/selected.parquet")
    assert (tmp_path / "disk/selected.parquet").exists() and "selected.tsv" in results(folder)
    folder.clear()
    assert [*folder.path.iterdir(), *(tmp_path / "disk").iterdir()] == [folder.path / "work"]


def test_a_folder_of_format_2_is_taken_over(folder):
    """The entries are as 0.2.0 wrote them."""
    ours = {"size": 4, "sha256": hashlib.sha256(b"ours").hexdigest()}
    written = {
        "select": {"selected.tsv": ours, "work/old.npy": None},
        "net": {"bayesnet/result.json": ours, "bayesnet/a.svg": ours, "bayesnet/b.svg": ours},
        "dropped": {"old.tsv": ours},
    }
    for name, files in written.items():
        put(folder.path, *files)
        entry = {"token": "new", "revision": name, "inputs": {}, "reads": [["g.bed", ours]]}
        entry |= {"outputs": [next(iter(files))], "files": files}
        record = f".lmlpipe/jobs/{hashlib.sha256(name.encode()).hexdigest()[:32]}.json"
        put(folder.path, record, text=json.dumps([name, entry]))
    put(folder.path, RUN_RECORD, text=json.dumps({"format": 2, "study": "s.yaml"}))
    put(folder.path, "bayesnet/b.svg", "notes.txt", text="mine")
    folder.claim(OUTPUTS, [], dry=True)
    folder = Folder(folder.path)
    folder.claim(OUTPUTS, [], dry=False)
    folder.begin_run(folder.path, {}, OUTPUTS)
    order = Order("select", "select", "", {"": "selected.tsv"})
    assert folder.ledger.why_due(order) == "an earlier lmlpipe ran it"
    folder = Folder(folder.path)
    job(folder, "select", "selected.tsv")
    job(folder, "net", "bayesnet/result.json")
    assert results(folder) == {*OUTPUTS - {"pairs.tsv"}, "bayesnet/b.svg", "notes.txt"}
    assert folder.last_run()["format"] == 3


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
