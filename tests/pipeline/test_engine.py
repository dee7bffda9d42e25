"""What lmlpipe changes in Snakemake itself."""

import sys

import pytest

from tests.support import run_command

SNAKEFILE = """
import time
from lmlpipe.pipeline.engine import Engine

rounds = []

rule all:
    input: expand("{at}.out", at=range(12))

rule each:
    output: "{at}.out"
    priority: lambda wildcards: 20 - int(wildcards.at)
    shell: "test {wildcards.at} != 10 || sleep 2; touch {output}"

onstart:
    Engine(workflow).keep_one_timer()
    select = workflow.scheduler.job_selector
    workflow.scheduler.job_selector = lambda jobs: rounds.append(time.monotonic()) or select(jobs)

onsuccess:
    print("rounds", len(rounds), rounds[-1] - rounds[0])
"""


@pytest.mark.slow
def test_the_scheduler_wakes_once_a_job_and_once_a_second(tmp_path):
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    command = [sys.executable, "-m", "snakemake", "--cores", "1", "--scheduler", "greedy"]
    text = run_command(command, tmp_path, tmp_path, check=True).text
    rounds, seconds = text.partition("rounds ")[2].split()[:2]
    assert 13 <= int(rounds) <= 14 + float(seconds)


SIGNALLED = """
import signal
from lmlpipe.pipeline.engine import Engine

rule all:
    input: "second"

rule first:
    output: touch("first")

rule second:
    input: "first"
    output: touch("second")

onstart:
    Engine(workflow).end_without_deadlock()
    select = workflow.scheduler.job_selector

    def select_when_signalled(jobs):
        with workflow.scheduler._lock:
            signal.raise_signal(signal.SIGTERM)
        return select(jobs)

    workflow.scheduler.job_selector = select_when_signalled
    signal.alarm(30)
"""


@pytest.mark.slow
def test_a_signal_that_comes_while_the_scheduler_holds_its_lock_ends_the_run(tmp_path):
    (tmp_path / "Snakefile").write_text(SIGNALLED)
    command = [sys.executable, "-m", "snakemake", "--cores", "1", "--scheduler", "greedy"]
    assert "Will exit after finishing" in run_command(command, tmp_path, tmp_path).text
    assert not (tmp_path / "second").exists()
