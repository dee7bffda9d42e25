"""Run local jobs in workers, which fork from one process that has the libraries loaded.

Loading them is three quarters of a small job, and a worker keeps its kernels and fonts for the
next. The process that Snakemake starts still stands for the job: it ends with the job's status, and
the worker ends if it is killed.

Once a job has had to compile a kernel, as in the first run after installing, the spare cores
compile those that later jobs will want.
"""

import atexit
import contextlib
import gc
import json
import marshal
import os
import resource
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from importlib import import_module

from lmlpipe.compute import turns
from lmlpipe.pipeline.hand_over import SOCKET_VARIABLE, Request, send
from lmlpipe.pipeline.runner import run_job, use_one_blas_thread

# A worker that has grown larger ends, and so gives its memory back. A new one takes a second or two
# to load the steps, kernels and fonts again.
MOST_WORKER_KB = 1_000_000
MOST_COMPILERS = 4
# A job that begins to compile does not say so.
SECONDS_BETWEEN_LOOKS = 0.2
# What every whole run needs, and its steps import only as they go.
LIBRARIES = (
    "pyarrow.parquet",
    "pyarrow.compute",
    "lmlpipe.compute.compiled",
    "pandas",
    "pyarrow.pandas_compat",
    "pyarrow.dataset",
    "scipy.special",
    "scipy.linalg",
    "matplotlib.figure",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_svg",
)


def start(whole_run: bool, cores: int = 1) -> None:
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
        os.environ[turns.LOCKS_VARIABLE] = folder
        code = f"from {__name__} import serve; serve({listener.fileno()}, {whole_run}, {cores})"
        server = subprocess.Popen(
            [sys.executable, "-P", "-c", code], stdin=subprocess.PIPE, pass_fds=[listener.fileno()]
        )
    os.environ[SOCKET_VARIABLE] = path
    atexit.register(server.communicate)


def serve(descriptor: int, whole_run: bool, cores: int) -> None:
    """Pass each job to a worker, until standard input closes."""
    use_one_blas_thread()
    gc.disable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    server = _Server(socket.socket(fileno=descriptor), list(LIBRARIES) if whole_run else [])
    spare_cores = min(cores - 1, MOST_COMPILERS) if whole_run else 0
    while server.take_turn(SECONDS_BETWEEN_LOOKS if spare_cores else None):
        _reap(os.WNOHANG)
        if spare_cores and server.is_loaded and turns.any_taken():
            for _ in range(spare_cores):
                server.fork_compiler()
            spare_cores = 0
    shutil.rmtree(server.listener.getsockname().rpartition("/")[0], ignore_errors=True)
    server.close()
    _reap(0)
    os._exit(0)


class _Server:
    """It holds a channel to each worker, on which that says when it is idle again."""

    def __init__(self, listener: socket.socket, to_load: list[str]) -> None:
        self.listener, self._to_load = listener, to_load
        self._workers: list[socket.socket] = []
        self._idle: list[socket.socket] = []

    @property
    def is_loaded(self) -> bool:
        return not self._to_load

    def take_turn(self, patience: float | None) -> bool:
        watched = [sys.stdin, *self._workers, self.listener]
        ready = select.select(watched, [], [], 0 if self._to_load else patience)[0]
        if sys.stdin in ready:
            return False
        if workers := [it for it in self._workers if it in ready]:
            self._hear(workers[0])
        elif ready:
            with contextlib.suppress(OSError, EOFError):
                self._pass_on()
        elif self._to_load:
            _preload(self._to_load.pop(0))
        return True

    def fork_compiler(self) -> None:
        if os.fork():
            return
        try:
            self.close()
            threading.Thread(target=_end_with_the_run, daemon=True).start()
            import_module("lmlpipe.compute.ahead").compile_usual_kernels()
        finally:
            os._exit(0)

    def close(self) -> None:
        for each in (self.listener, *self._workers):
            each.close()

    def _hear(self, worker: socket.socket) -> None:
        with contextlib.suppress(ConnectionError):
            if worker.recv(1):
                self._idle.append(worker)
                return
        self._workers.remove(worker)
        self._idle = [it for it in self._idle if it is not worker]
        worker.close()

    def _pass_on(self) -> None:
        with self.listener.accept()[0] as caller:
            request, streams = _receive(caller)
            try:
                worker = self._idle.pop() if self._idle else self._fork(request, caller, streams)
                send(worker, request, [caller.fileno(), *streams])
            finally:
                for stream in streams:
                    os.close(stream)

    def _fork(self, request: Request, caller: socket.socket, streams: list[int]) -> socket.socket:
        _preload(f"lmlpipe.pipeline.steps.{json.loads(request[0])['step']}")
        gc.freeze()
        ours, theirs = socket.socketpair()
        self._workers.append(ours)
        if os.fork():
            theirs.close()
            return ours
        try:
            self.close()
            for descriptor in (caller.detach(), *streams):
                os.close(descriptor)
            # A worker that lacks some libraries would load them a second time.
            while _work(theirs, may_stay=self.is_loaded):
                gc.collect()
        finally:
            os._exit(0)


def _work(server: socket.socket, may_stay: bool) -> bool:
    """Run the next job as its caller would have. Returns whether this worker stays."""
    (job, log, folder, environment), (descriptor, *streams) = _receive(server)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    caller, done = socket.socket(fileno=descriptor), threading.Event()

    def end_with_the_caller() -> None:
        with contextlib.suppress(OSError):
            caller.recv(1)
        if not done.is_set():
            os._exit(1)

    threading.Thread(target=end_with_the_caller, daemon=True).start()
    with _standard_streams(streams):
        status = run_job(job, log)
    done.set()
    is_small = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < MOST_WORKER_KB
    # The server hears first, as the caller's end lets Snakemake start the next job.
    if stays := may_stay and is_small and status == 0:
        with contextlib.suppress(ConnectionError):
            server.sendall(b" ")
    caller.sendall(bytes([status]))
    return stays


def _receive(connection: socket.socket) -> tuple[Request, list[int]]:
    """Raises `EOFError` if the other end has closed."""
    descriptors = socket.recv_fds(connection, 1, 3)[1]
    with connection.makefile("rb") as stream:
        return marshal.load(stream), descriptors


def _end_with_the_run() -> None:
    select.select([sys.stdin], [], [])
    os._exit(0)


@contextlib.contextmanager
def _standard_streams(streams: list[int]) -> Iterator[None]:
    def take(descriptors: list[int]) -> None:
        sys.stdout.flush()
        for descriptor, place in zip(descriptors, (1, 2), strict=True):
            os.dup2(descriptor, place)
            os.close(descriptor)

    own = [os.dup(1), os.dup(2)]
    take(streams)
    yield
    take(own)


def _preload(module: str) -> None:
    # A fault here is the job's to report, when it imports the module itself.
    with contextlib.suppress(Exception):
        import_module(module)


def _reap(options: int) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass
