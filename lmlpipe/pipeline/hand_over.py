"""The process that Snakemake starts for a job: `python -S hand_over.py LOG`, with the job on
standard input.

It has a warm process run the job, if one is there, and ends with the job's status. As it starts
for every job, it is run as a file and imports next to nothing.
"""

import marshal
import os
import socket
import sys

SOCKET_VARIABLE = "LMLPIPE_WARM"

# The job, its log, the working directory and the environment.
Request = tuple[str, str, str, dict[str, str]]


def send(connection: socket.socket, request: Request, descriptors: list[int]) -> None:
    socket.send_fds(connection, [b" "], descriptors)
    connection.sendall(marshal.dumps(request))


def receive(connection: socket.socket) -> tuple[Request, list[int]]:
    """Raises `EOFError` if the other end has closed."""
    descriptors = socket.recv_fds(connection, 1, 3)[1]
    with connection.makefile("rb") as stream:
        return marshal.load(stream), descriptors


def hand_over(log: str) -> int:
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(os.environ[SOCKET_VARIABLE])
        except (KeyError, OSError):
            os.execv(sys.executable, [sys.executable, "-P", "-m", "lmlpipe.pipeline.steps", log])
        request = sys.stdin.read(), log, os.getcwd(), dict(os.environ)  # noqa: PTH109
        send(connection, request, [1, 2])
        return next(iter(connection.recv(1)), 1)


if __name__ == "__main__":
    try:
        sys.exit(hand_over(sys.argv[1]))
    except (KeyboardInterrupt, ConnectionError):
        sys.exit(1)
