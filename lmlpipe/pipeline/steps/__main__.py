"""A job's process: `python -m lmlpipe.pipeline.steps TOKEN LOG`, with the job on standard input."""

import sys

from lmlpipe.pipeline.warm import hand_over

try:
    text, token, log = sys.stdin.read(), *sys.argv[1:]
    if (status := hand_over(text, token, log)) is None:
        from lmlpipe.pipeline.runner import run_job

        status = run_job(text, token, log)
except KeyboardInterrupt:
    status = 130
sys.exit(status)
