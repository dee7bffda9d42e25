"""The workers that run local jobs, and the process from which they fork."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from lmlpipe.pipeline import hand_over, warm

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="Linux only")]

# Stands for Snakemake, whose steps here include the one below.
HOST = """
import os, sys
from lmlpipe.pipeline import warm
warm.start(whole_run=False)
print(os.environ[warm.SOCKET_VARIABLE], flush=True)
sys.stdin.read()
"""
CUSTOM = "import lmlpipe.pipeline.steps as steps; steps.__path__.append({!r})"
PROBE = """
import json, os, time, warnings
seen = []

def run(job):
    seen.append(1)
    warnings.warn("Careful")
    found = [os.getpid(), os.getppid(), os.getcwd(), os.environ.get("MARK"), len(seen)]
    print(json.dumps(found), flush=True)
    time.sleep(job.values["seconds"])
    job.outputs["out"].write_text(str(1 / job.values["divisor"]))
"""


@pytest.fixture
def host(tmp_path, monkeypatch):
    (tmp_path / "probe.py").write_text(PROBE)
    (tmp_path / "sitecustomize.py").write_text(CUSTOM.format(str(tmp_path)))
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{Path(warm.__file__).parents[2]}")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOST], **pipes) as process:
        monkeypatch.setenv(warm.SOCKET_VARIABLE, process.stdout.readline().strip())
        yield process


def start_job(folder, seconds=0, divisor=1, **environment):
    """The process that Snakemake would start, and what the step saw."""
    folder.mkdir()
    order = {"step": "probe", "name": "probe", "outdir": ".", "outputs": {"out": "out"}}
    order["values"] = {"seconds": seconds, "divisor": divisor}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-P", "-S", hand_over.__file__, "log"]
    job = subprocess.Popen(command, cwd=folder, env=os.environ | environment, text=True, **pipes)
    job.stdin.write(json.dumps(order))
    job.stdin.close()
    return job, json.loads(job.stdout.readline())


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_worker_has_its_callers_streams_folder_and_variables_and_no_others(host, tmp_path):
    first, (worker, _, *seen) = start_job(tmp_path / "a", MARK="a")
    assert first.wait() == 0 and first.stdout.read() == "" and "Careful" in first.stderr.read()
    assert worker != first.pid and seen == [str(tmp_path / "a"), "a", 1]
    second, (same, _, *seen) = start_job(tmp_path / "b", divisor=0)
    assert (same, seen) == (worker, [str(tmp_path / "b"), None, 2])
    said = second.stderr.read()
    assert second.wait() == 1 and "Careful" in said and "probe failed: division by zero" in said
    assert (tmp_path / "a/out").read_text() == "1.0"
    assert "division" not in (tmp_path / "a/log").read_text()
    third, (other, *_) = start_job(tmp_path / "c")
    assert third.wait() == 0 and other != worker, "a worker whose job has failed is not used again"


def test_jobs_run_side_by_side_and_an_idle_workers_death_harms_none(host, tmp_path):
    slow, (busy, server, *_) = start_job(tmp_path / "a", seconds=100)
    quick, (idle, same_server, *_) = start_job(tmp_path / "b")
    assert quick.wait() == 0 and idle != busy and same_server == server
    os.kill(idle, signal.SIGKILL)
    with contextlib.suppress(ProcessLookupError):
        select.select([os.pidfd_open(idle)], [], [], 60)
    assert start_job(tmp_path / "c")[0].wait() == 0
    slow.kill()


def test_a_worker_and_its_caller_end_together(host, tmp_path):
    job, (fork, *_) = start_job(tmp_path / "a", seconds=100)
    os.kill(fork, signal.SIGKILL)
    assert job.wait() == 1
    job, _ = start_job(tmp_path / "b", seconds=100)
    job.kill()
    # The pipe closes only when the fork has ended too.
    assert job.stdout.read() == "" and not (tmp_path / "b/out").exists()


def test_the_server_ends_with_snakemake_and_a_job_then_runs_by_itself(host, tmp_path):
    host.kill()
    wait_until(lambda: not Path(os.environ[warm.SOCKET_VARIABLE]).parent.exists())
    job, (pid, *_) = start_job(tmp_path / "a")
    assert job.wait() == 0 and pid == job.pid
