"""What a run says in the terminal."""

import json
import logging
import re
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from lmlpipe.compute import progress
from lmlpipe.pipeline.closing import closing_text
from lmlpipe.pipeline.folder import WARNINGS, Folder
from lmlpipe.pipeline.progress_display import ProgressDisplay
from lmlpipe.pipeline.terminal import Terminal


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
    display, states = ProgressDisplay(), []
    display.total, display.done, display.running = 5, 2, {7: "merge_scan"}
    for label in ("Scan", "Exact fits"):
        for _ in progress.progress(range(4), label):
            assert list(progress.progress("ab", "Inner")) == ["a", "b"]
            states.append(display.state(tmp_path))
    assert [reached for reached, _ in states] == [2, 2.25, 2.5, 2.75, *[2.75] * 4]
    assert states[5][1] == "2 of 5 jobs; merge scan; Exact fits 25%"
    assert not list(tmp_path.iterdir())


def test_a_terminal_gets_one_line_that_is_redrawn(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv(progress.FOLDER_VARIABLE, "")
    monkeypatch.setattr("lmlpipe.pipeline.progress_display.SECONDS_BETWEEN_UPDATES", 0.01)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    display, shown = ProgressDisplay(), ""
    display.total, display.done = 4, 1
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


@pytest.mark.parametrize(
    ("first", "words"),
    [("Terminating processes", "was interrupted"), ("Other", "a job (scan) was stopped")],
)
def test_a_stopped_job_is_named_and_not_dumped(tmp_path, monkeypatch, capsys, first, words):
    monkeypatch.setenv(progress.FOLDER_VARIABLE, "")
    monkeypatch.setattr("atexit.register", lambda say, text: say(text))
    logger, screen = logging.Logger("run"), logging.StreamHandler()
    screen.name = "DefaultStreamHandler"
    logger.addHandler(screen)
    terminal = Terminal(Folder(tmp_path), str)
    options = dict.fromkeys(["dryrun", "verbose", "printshellcmds", "debug_dag"])
    terminal.take_over(logger, SimpleNamespace(**options))
    terminal.begin([])
    logger.info(first)
    logger.error("RuleException:\nCalledProcessError: printf")
    job = {"event": "job_error", "rule_name": "scan", "rule_msg": None}
    logger.error("Error in rule scan: printf", extra=job)
    terminal.fail()
    shown = capsys.readouterr().err
    assert words in shown and "printf" not in shown
