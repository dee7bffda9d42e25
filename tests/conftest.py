import fcntl
import os
import sys

import pytest

from tests.pipeline.small_study import SmallStudy
from tests.support import ROOT, Run, run_command


def pytest_itemcollected(item):
    if {"hapmap", "small", "wide"} & set(item.fixturenames):
        item.add_marker(pytest.mark.slow)


def once(tmp_path_factory, name, make):
    """A folder that `make` fills one time, shared by all test workers, and what `make` printed."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    folder.mkdir(exist_ok=True)
    printed = folder / "terminal.txt"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not printed.exists():
            run = make(folder)
            assert run.returncode == 0, run.text
            printed.write_text(run.text)
    return folder, printed.read_text()


@pytest.fixture(scope="session")
def hapmap(tmp_path_factory):
    """The bundled study, run as the README runs it."""
    command = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile", "--cores", "2"]
    folder, text = once(tmp_path_factory, "hapmap", lambda it: run_command(command, it, it))
    return Run(folder / "results" / "hapmap", 0, text)


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A simulated study that has been run once. Tests that write work on a `copy` of it."""
    folder, _ = once(tmp_path_factory, "a small study", lambda it: SmallStudy(it).create())
    return SmallStudy(folder)
