"""The process that Snakemake starts for a job: `python -S hand_over.py LOG`, with the job on
standard input.

It has a warm process run the job, if one is there, and ends with the job's status. As it starts
for every job, it is run as a file and imports next to nothing: `socket` would double its time.
"""

import _socket
import marshal
import os
import sys

SOCKET_VARIABLE = "LMLPIPE_WARM"

# The job, its log, the working directory and the environment.
Request = tuple[str, str, str, dict[str, str]]


def send(connection: _socket.socket, request: Request, descriptors: list[int]) -> None:
    packed = b"".join(it.to_bytes(4, sys.byteorder) for it in descriptors)
    connection.sendmsg([b" "], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
    connection.sendall(marshal.dumps(request))


def hand_over(log: str) -> int:
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect(os.environ[SOCKET_VARIABLE])
    except (KeyError, OSError):
        os.execv(sys.executable, [sys.executable, "-P", "-m", "lmlpipe.pipeline.steps", log])
    request = sys.stdin.read(), log, os.getcwd(), dict(os.environ)  # noqa: PTH109
    send(connection, request, [1, 2])
    return next(iter(connection.recv(1)), 1)


if __name__ == "__main__":
    try:
        os._exit(hand_over(sys.argv[1]))
    except (KeyboardInterrupt, ConnectionError):
        sys.exit(1)
