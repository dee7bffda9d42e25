"""The process that Snakemake starts for a job: `python -S hand_over.py LOG`, with the job on
standard input.

It has the warm process run the job, if one is there, and ends with the job's status. As it starts
for every job, it is run as a file and imports next to nothing.
"""

import marshal
import os
import socket
import sys

SOCKET_VARIABLE = "LMLPIPE_WARM"


def hand_over(log: str) -> int:
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(os.environ[SOCKET_VARIABLE])
        except (KeyError, OSError):
            os.execv(sys.executable, [sys.executable, "-P", "-m", "lmlpipe.pipeline.steps", log])
        request = sys.stdin.read(), log, os.getcwd(), dict(os.environ)  # noqa: PTH109
        socket.send_fds(connection, [b" "], [1, 2])
        connection.sendall(marshal.dumps(request))
        return next(iter(connection.recv(1)), 1)


if __name__ == "__main__":
    try:
        sys.exit(hand_over(sys.argv[1]))
    except (KeyboardInterrupt, ConnectionError):
        sys.exit(1)
