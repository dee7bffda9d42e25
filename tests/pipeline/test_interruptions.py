"""Killed runs, failed writes and rival runs leave no partial or stale result."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import time

import pytest

from lmlpipe.pipeline import folder
from tests.pipeline.small_study import assert_same_results, own_copy, result_files, run_and_list
from tests.support import LMLPIPE, run_command, run_study, write_study

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def started(study, until, *targets):
    """A run in the background, once the job whose log is named `until` has begun."""
    command = [*LMLPIPE, "run", study, *targets, "--cores", "2"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **quiet) as process:
        try:
            while not list(study.parent.glob(f"results/work/tmp/{until}.*")):
                assert process.poll() is None
                time.sleep(0.01)
            yield process
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise


def test_a_run_killed_again_and_again_ends_as_an_undisturbed_one(small, tmp_path):
    study, whole = write_study(tmp_path, small.config()), result_files(small.outdir)
    # Killing Snakemake alone leaves its jobs running.
    for step, kill in (
        ("ingest", os.killpg),
        ("merge_scan", os.kill),
        ("merge_pairs", os.killpg),
        ("bayesnet", os.kill),
        ("report", os.killpg),
    ):
        if step == "bayesnet" and (tmp_path / "results" / "bayesnet/result.json").exists():
            continue
        with started(study, step) as process:
            kill(process.pid, signal.SIGKILL)
        left = result_files(tmp_path / "results")
        assert left.pop("UNFINISHED.txt")
        assert [name for name in left if left[name] != whole[name]] == []
    assert "report" in run_and_list(tmp_path, small.config())
    assert_same_results(tmp_path / "results", small.outdir)


def test_a_bed_replaced_during_a_run_yields_no_result(small, tmp_path):
    config, bed = own_copy(small, tmp_path), tmp_path / "data/genotypes.bed"
    config["qc"]["min_maf"], calls = 0.05, bed.read_bytes()
    with started(write_study(tmp_path, config), "scan", "association.parquet") as run:
        os.killpg(run.pid, signal.SIGSTOP)
        bed.write_bytes(calls[:3] + calls[:2:-1])
        os.killpg(run.pid, signal.SIGCONT)
        assert "genotypes.bed has changed since this run began" in run.communicate()[1]
    name = "association.parquet"
    assert run.returncode
    assert (tmp_path / "results" / name).read_bytes() == (small.outdir / name).read_bytes()


def test_notes_saved_into_a_result_during_a_run_are_kept(small, tmp_path):
    small.copy(tmp_path)
    config, selected = small.config({"qc.min_maf": 0.05}), tmp_path / "results/selected.tsv"
    with started(write_study(tmp_path, config), "scan", "selected.tsv") as run:
        selected.write_text("my notes")
        assert "already holds 'selected.tsv'" in run.communicate()[1]
    assert run.returncode and selected.read_text() == "my notes"
    assert (tmp_path / "results/clumps.tsv").exists()


def test_an_edited_further_file_is_refused_before_any_job(small, tmp_path):
    small.copy(tmp_path)
    (tmp_path / "results/bayesnet/arcs.tsv").write_text("mine")
    before = result_files(tmp_path / "results")
    run = run_study(tmp_path, small.config({"bayesnet.ess": 3}))
    assert run.returncode and "arcs.tsv" in run.text and len(run.text.splitlines()) == 1
    assert result_files(run.outdir) == before


def test_a_failed_write_is_named_and_the_next_run_makes_it_good(small, tmp_path):
    small.copy(tmp_path)
    for name in ("union.svg", "union.png"):
        (tmp_path / "results" / name).unlink()
    failed = run_command(
        [*LMLPIPE, "run", write_study(tmp_path, small.config()), "--cores", "1"],
        tmp_path,
        tmp_path / "results",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
    )
    assert failed.returncode != 0
    assert "File too large" in failed.text and "Traceback" not in failed.text
    assert not (failed.outdir / "union.svg").exists()
    assert (failed.outdir / "UNFINISHED.txt").exists()
    assert "union_graph" in run_and_list(tmp_path, small.config())
    assert_same_results(failed.outdir, small.outdir)


def test_a_second_run_cannot_enter_a_live_one(small, tmp_path):
    small.copy(tmp_path)
    (tmp_path / "results" / "union.svg").unlink()
    rival = small.config({"union.window": 5, "outdir": tmp_path / "results"})
    with started(write_study(tmp_path, small.config()), "union_graph") as live:
        os.killpg(live.pid, signal.SIGSTOP)
        refusals = [run_study(tmp_path / "rival", rival, *more) for more in ([], ["--unlock"])]
        os.killpg(live.pid, signal.SIGCONT)
        # Leaving the block would close the pipe that the run may still write to.
        errors = live.communicate()[1]
    assert all("Another run is using" in run.text and run.returncode for run in refusals)
    assert live.returncode == 0, errors
    assert_same_results(tmp_path / "results", small.outdir)


def test_a_lock_from_another_machine_names_the_way_out(small, tmp_path):
    small.copy(tmp_path)
    (tmp_path / "results" / folder.LOCK).write_text("another-machine")
    (tmp_path / "results" / folder.SNAKEMAKE_LOCKS).mkdir(exist_ok=True)
    (tmp_path / "results" / folder.SNAKEMAKE_LOCKS / "0.output.lock").write_text("pairs.tsv\n")
    refused = run_study(tmp_path, small.config())
    assert f"lmlpipe run {tmp_path / 'study.yaml'} --unlock" in refused.text
    assert run_study(tmp_path, small.config(), "--unlock").returncode == 0
    assert "report" in run_and_list(tmp_path, small.config())


def test_two_studies_that_name_no_outdir_do_not_share_the_default(small, tmp_path):
    small.copy(tmp_path)
    record = json.loads((tmp_path / "results" / folder.RUN_RECORD).read_text())
    record["study"] = str(write_study(tmp_path, small.config()).rename(tmp_path / "first.yaml"))
    (tmp_path / "results" / folder.RUN_RECORD).write_text(json.dumps(record))
    run = run_study(tmp_path, small.config({"union.window": 4}))
    assert run.returncode != 0 and "Give study.yaml an outdir" in run.text
    assert_same_results(run.outdir, small.outdir)


def test_a_job_of_an_earlier_run_publishes_nothing(tmp_path):
    (tmp_path / folder.RUN_RECORD).write_text(json.dumps({"id": "new"}))
    job = {"step": "provenance", "name": "p", "outdir": ".", "outputs": {"provenance": "out"}}
    job |= {"values": {"versions": {}, "config": {"seed": 1}}}
    for run_id in ("old", "new"):
        command = [sys.executable, "-m", "lmlpipe.pipeline.steps", "log"]
        environment = os.environ | {folder.RUN_VARIABLE: run_id}
        run_command(command, tmp_path, tmp_path, env=environment, input=json.dumps(job))
        assert (tmp_path / "out").exists() == (run_id == "new")


def test_bad_input_stops_every_run_with_one_message_and_leaves_the_results_whole(small, tmp_path):
    small.copy(tmp_path)
    for suffix, size in ((".bed", 1000), (".bim", None), (".fam", None)):
        content = (small.folder / "data" / f"genotypes{suffix}").read_bytes()
        (tmp_path / f"cut{suffix}").write_bytes(content[:size])
    for _ in range(2):
        run = run_study(tmp_path, small.config({"genotypes.path": "cut.bed"}))
        messages = [line for line in run.text.splitlines() if line.startswith("Error")]
        assert run.returncode != 0 and "Traceback" not in run.text
        assert len(messages) == 1 and "cut.bed" in messages[0]
    left = result_files(run.outdir)
    assert left.pop("UNFINISHED.txt")
    assert left == result_files(small.outdir)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"selection.treshold": 0.1}, "Did you mean selection.threshold?"),
        ({"phenotype.path": "absent.tsv"}, "there is no file"),
        ({"outdir": "."}, "already holds 'pairs.tsv'"),
        ({"outdir": ".", "selection.snps": "pairs.tsv"}, "is an input"),
    ],
)
def test_a_faulty_study_is_refused_before_any_job(small, tmp_path, changes, message):
    (tmp_path / "pairs.tsv").write_text("mine")
    run = run_study(tmp_path, small.config(changes))
    assert run.returncode != 0
    assert message in run.text and len(run.text.splitlines()) <= 3
    assert (tmp_path / "pairs.tsv").read_text() == "mine"
