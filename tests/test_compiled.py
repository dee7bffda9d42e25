"""The kernels' cache after a failed write."""

import os
import resource
import sys

import pytest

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
