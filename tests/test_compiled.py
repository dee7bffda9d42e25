"""How kernels are compiled and kept."""

import os
import resource
import subprocess
import sys

import numba
import numpy as np
import pytest

from lmlpipe.compute import ahead, turns
from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.progress import Loop
from tests.support import run_command

SOURCE = "from lmlpipe.compute.compiled import kernel\n\n@kernel\ndef f(x):\n    return x + {}\n"


@pytest.mark.slow
def test_a_failed_write_neither_stops_a_job_nor_leaves_old_code_in_use(tmp_path):
    def call(limit=resource.RLIM_INFINITY):
        script = "from probe import f; print(f(1), sum(f.stats.cache_hits.values()))"
        return run_command(
            [sys.executable, "-B", "-c", script],
            tmp_path,
            tmp_path,
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        ).text.split()

    (tmp_path / "probe.py").write_text(SOURCE.format(1))
    assert call() == ["2", "0"]
    (tmp_path / "probe.py").write_text(SOURCE.format(2))
    assert [call(3000), call(), call()] == [["3", "0"], ["3", "0"], ["3", "1"]]


@pytest.mark.slow
def test_two_processes_of_a_run_compile_a_kernel_once(tmp_path):
    (tmp_path / "probe.py").write_text(SOURCE.format(1))
    script = "from probe import f; print(f(1), sum(f.stats.cache_hits.values()))"
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), turns.LOCKS_VARIABLE: str(tmp_path)}
    options = {"cwd": tmp_path, "env": os.environ | variables, "stdout": subprocess.PIPE}
    both = [subprocess.Popen([sys.executable, "-B", "-c", script], **options) for _ in range(2)]
    assert sorted(it.communicate()[0].strip() for it in both) == [b"2 0", b"2 1"]


@pytest.mark.slow
def test_a_users_own_numba_code_may_share_functions_with_a_kernel():
    def zeros(count):
        return np.zeros(max(count, 2), np.int16)

    ours = kernel(lambda count: np.zeros(max(count, 2), np.int16))
    assert ours(3).tolist() == numba.njit(zeros)(3).tolist() == [0, 0, 0]


def test_the_list_of_usual_kernels_holds_any_type_of_argument():
    fixed = np.frombuffer(bytes(8))
    values = (
        Loop(np.zeros((2, 2), np.uint8).T, 1, 1.0),
        (fixed, fixed),
        np.zeros(4, bool)[::2],
        True,
    )
    arguments = tuple(map(numba.typeof, values))
    line = ahead.write_line("lmlpipe.compute.compiled.kernel", arguments)
    assert ahead.read_line(line) == (kernel, arguments)


@pytest.mark.slow
def test_the_usual_kernels_exist_with_so_many_arguments():
    for line in ahead.USUAL_KERNELS.read_text().splitlines():
        found, arguments = ahead.read_line(line)
        count = found.py_func.__code__.co_argcount
        assert count == len(arguments), "Run python -m benchmarks.list_kernels"


@pytest.mark.slow
def test_a_kernel_compiles_when_one_that_it_calls_is_in_the_cache(tmp_path):
    caller = "\n@kernel\ndef g(x):\n    return 2 * f(x)\n"
    (tmp_path / "probe.py").write_text(SOURCE.format(1) + caller)
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def call(script):
        command = [sys.executable, "-B", "-c", f"from probe import f, g; print({script})"]
        return run_command(command, tmp_path, tmp_path, env=variables).text.split()

    assert call("f(1)") == ["2"]
    assert call("g(1), f(1), sum(f.stats.cache_hits.values())") == ["4", "2", "1"]
