"""Run local jobs as forks of one process that has the libraries loaded.

Loading them, and starting numba, is three quarters of a small job. The process that Snakemake
starts still stands for the job: it ends with the fork's status, and the fork ends if it is killed.
"""

import atexit
import contextlib
import gc
import json
import marshal
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from importlib import import_module

from lmlpipe.pipeline.hand_over import SOCKET_VARIABLE
from lmlpipe.pipeline.runner import run_job, use_one_blas_thread

# What every whole run needs, and its steps import only as they go.
LIBRARIES = (
    "pyarrow.parquet",
    "pyarrow.compute",
    "lmlpipe.compute.started",
    "pandas",
    "pyarrow.pandas_compat",
    "pyarrow.dataset",
    "scipy.special",
    "scipy.linalg",
    "matplotlib.figure",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_svg",
)


def start(whole_run: bool) -> None:
    """From Snakemake's process, for as long as that lives."""
    # Forking a process with these libraries loaded is not safe on macOS.
    if sys.platform != "linux":
        return
    folder = tempfile.mkdtemp(prefix="lmlpipe-")
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(path := f"{folder}/jobs")
        except OSError:
            shutil.rmtree(folder)
            return
        listener.listen(1024)
        code = f"from {__name__} import serve; serve({listener.fileno()}, {whole_run})"
        server = subprocess.Popen(
            [sys.executable, "-P", "-c", code], stdin=subprocess.PIPE, pass_fds=[listener.fileno()]
        )
    os.environ[SOCKET_VARIABLE] = path
    atexit.register(server.communicate)


def serve(descriptor: int, whole_run: bool) -> None:
    """Fork for each job, until standard input closes."""
    use_one_blas_thread()
    gc.disable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    listener = socket.socket(fileno=descriptor)
    waiting = list(LIBRARIES) if whole_run else []
    while True:
        ready = select.select([sys.stdin, listener], [], [], 0 if waiting else None)[0]
        if sys.stdin in ready:
            break
        if ready:
            with contextlib.suppress(OSError, EOFError):
                _fork_job(listener)
        else:
            _preload(waiting.pop(0))
        _reap()
    shutil.rmtree(listener.getsockname().rpartition("/")[0], ignore_errors=True)
    _reap()
    os._exit(0)


def _preload(module: str) -> None:
    # A fault here is the job's to report, when it imports the module itself.
    with contextlib.suppress(Exception):
        import_module(module)


def _reap() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _fork_job(listener: socket.socket) -> None:
    with listener.accept()[0] as connection, contextlib.ExitStack() as closing:
        streams = socket.recv_fds(connection, 1, 2)[1]
        for stream in streams:
            closing.callback(os.close, stream)
        with connection.makefile("rb") as request:
            job, log, folder, environment = marshal.load(request)
        _preload(f"lmlpipe.pipeline.steps.{json.loads(job)['step']}")
        if "numba" in sys.modules:
            _preload("lmlpipe.compute.started")
        gc.freeze()
        if os.fork():
            return
        try:
            listener.close()
            for stream, place in zip(streams, (1, 2), strict=True):
                os.dup2(stream, place)
            os.chdir(folder)
            os.environ.update(environment)
            connection.sendall(bytes([_run_for(connection, job, log)]))
        finally:
            os._exit(0)


def _run_for(connection: socket.socket, job: str, log: str) -> int:
    def end_with_the_caller() -> None:
        with contextlib.suppress(OSError):
            connection.recv(1)
        os._exit(1)

    tempfile.tempdir = None
    threading.Thread(target=end_with_the_caller, daemon=True).start()
    status = run_job(job, log)
    sys.stdout.flush()
    return status
