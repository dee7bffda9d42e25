"""What a run says in the terminal."""

import json
import logging
import re
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from lmlpipe.compute import progress
from lmlpipe.pipeline.closing import closing_text, failure_text
from lmlpipe.pipeline.folder import WARNINGS, Folder
from lmlpipe.pipeline.order import Order
from lmlpipe.pipeline.progress_display import ProgressDisplay
from snakemake_logger_plugin_lmlpipe import LogHandler


@pytest.mark.slow
def test_the_bundled_study_is_brief_and_keeps_the_full_log(hapmap):
    assert len(hapmap.text.splitlines()) < 70
    assert "localrule" not in hapmap.text and "Job stats" not in hapmap.text
    assert hapmap.text.endswith(f"Report: {hapmap.outdir / 'report.html'}\n")
    (log,) = re.findall("--verbose shows: (.*)", hapmap.text)
    assert "localrule report:" in Path(log).read_text()


def test_the_display_moves_within_a_job_and_never_back(tmp_path, monkeypatch):
    monkeypatch.setenv(progress.FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_UPDATES", 0)
    display, states = ProgressDisplay(5), []
    display.done, display.running = 2, {7: "merge_scan"}
    for label in ("Scan", "Exact fits"):
        for _ in progress.progress(range(4), label):
            assert list(progress.progress("ab", "Inner")) == ["a", "b"]
            states.append(display.state(tmp_path))
    assert [reached for reached, _ in states] == [2, 2.25, 2.5, 2.75, *[2.75] * 4]
    assert states[5][1] == "2 of 5 jobs; merge scan; Exact fits 25%"
    assert not list(tmp_path.iterdir())


def test_a_terminal_gets_one_line_that_is_redrawn(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("lmlpipe.pipeline.progress_display.SECONDS_BETWEEN_UPDATES", 0.01)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    display, shown = ProgressDisplay(4), ""
    display.done = 1
    display.start(tmp_path)
    deadline = time.monotonic() + 10
    while "1 of 4 jobs" not in shown and time.monotonic() < deadline:
        time.sleep(0.01)
        shown += capsys.readouterr().err
    display.stop()
    assert " 25%|" in shown and "\n" not in shown


def test_notes_come_once_and_first_and_names_stay_text(tmp_path):
    (tmp_path / WARNINGS).mkdir(parents=True)
    (tmp_path / WARNINGS / "samples").write_text("Two lines\nof warning.\0A note.\0")
    (tmp_path / WARNINGS / "analysis").write_text("height: A note.\0")
    summary = {"headline": "Hit: \x1b[2Jrs1.", "points": {"Loci": ["One."]}, "notes": ["A note."]}
    (tmp_path / "work" / "summary.json").write_text(json.dumps(summary))
    assert closing_text(Folder(tmp_path), [""], {"work/summary.json"}).split("\n\n") == [
        "Notes and warnings\n- Two lines of warning.\n- A note.",
        "Hit:  [2Jrs1.",
        "Loci\n- One.",
        f"Report: {tmp_path / 'report.html'}",
    ]
    assert "rs1" not in closing_text(Folder(tmp_path), [""], set())


def test_every_failed_job_is_accounted_for(tmp_path):
    folder, whose = Folder(tmp_path), {"config": {"phenotype": {"column": "b"}}}
    killed, refused, silent = (
        Order(step, step, "", {}, wildcards={"trait": "b"}, **whose) for step in ("x", "y", "z")
    )
    folder.failure(refused).parent.mkdir(parents=True)
    folder.failure(refused).write_text("b: No cases.")
    folder.failure(silent).touch()
    text = failure_text(folder, ["a", "b"], {"a/report.html"}, [killed, refused, silent])
    finished, errors = text.split("\n\n")
    assert "a/report.html" in finished and "b/report.html" not in finished
    for line, words in zip(
        errors.splitlines(), ["(x) was stopped", "No cases", "disk full"], strict=True
    ):
        assert line.startswith("Error: b: ") and words in line
    assert "was interrupted" in failure_text(folder, [""], set(), [])


def test_the_plugin_shows_warnings_and_a_clusters_words_but_no_dump_of_a_job(tmp_path, capsys):
    options = dict.fromkeys(["dryrun", "verbose", "printshellcmds", "debug_dag", "quiet"])
    logger, handler = logging.Logger("run"), LogHandler(SimpleNamespace(**options), None)
    logger.addHandler(handler)
    logger.info("Building")
    logger.info("Stats", extra={"event": "run_info", "stats": {"total": 2}})
    logger.info("Running", extra={"progress": tmp_path, "logs": []})
    job = {"jobid": 1, "rule_name": "scan", "rule_msg": "Job 7 timed out."}
    logger.info("A job", extra={"event": "job_info"} | job)
    logger.error("printf", extra={"event": "error", "exception": "RuleException"})
    for _ in range(2):
        logger.error("printf", extra={"event": "job_error"} | job)
    logger.warning("A warning.")
    logger.error("Traceback\nNo space left", extra={"event": "error", "exception": "OSError"})
    logger.error("Exiting")
    handler.close()
    lines = ["Running: 2 jobs", "Job 7 timed out.", "A warning.", "Error: No space left"]
    assert capsys.readouterr().err.splitlines() == lines
