"""How kernels are compiled and kept."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from lmlpipe.compute import ahead, turns
from lmlpipe.compute.compiled import kernel, vectorised
from lmlpipe.compute.intrinsics import scratch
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
        return np.zeros(max(count, np.int8(2)), np.int16)

    assert kernel(lambda count: max(count, np.int8(2)))(3) == 3
    assert numba.njit(zeros)(3).tolist() == [0, 0, 0]


@pytest.mark.slow
def test_scratch_is_zero_aligned_and_freed_at_each_call_and_each_return():
    @kernel
    def use(rows, turns, early):
        seen = 0.0
        for turn in range(turns):
            own = scratch((rows, 1024), np.float32)
            seen += own[-1, -1] + own.ctypes.data % 64 + own.size
            for row in range(rows):
                own[row, -1] = 1
            if turn == early:
                return -seen
        return seen

    def resident_mb():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6

    assert (use(3, 2, 9), use(3, 2, 0), use(3, 0, 0)) == (6144, -3072, 0)
    with pytest.raises(MemoryError):
        use(2**50, 1, 9)
    if sys.platform == "linux":
        before = resident_mb()
        assert sum(use(2048, 3, early) for early in (2, 9) * 20) == 0
        assert resident_mb() < before + 50


@pytest.mark.slow
def test_a_kernel_keeps_exact_arithmetic_beside_a_vectorised_one():
    loose = vectorised(lambda x, y: max(x, y))
    both = kernel(lambda x, y: (loose(y, y), max(x, y), max(y, x)))
    np.testing.assert_equal(both(np.nan, 1.0), (1, max(np.nan, 1.0), max(1.0, np.nan)))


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
def test_the_usual_kernels_load_from_the_cache_without_starting_the_compiler(tmp_path):
    script = (
        "from lmlpipe.compute import ahead; from numba.core.runtime import rtsys\n"
        "for line in ahead.USUAL_KERNELS.read_text().splitlines():\n"
        "    kernel, arguments = ahead.read_line(line); kernel.compile(arguments)\n"
        "print(rtsys._init)"
    )
    runs = [run_command([sys.executable, "-c", script], tmp_path, tmp_path) for _ in range(2)]
    assert runs[1].text.split() == ["False"]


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
