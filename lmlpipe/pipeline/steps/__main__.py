"""A job's process: `python -m lmlpipe.pipeline.steps LOG`, with the job on standard input."""

import sys

from lmlpipe.pipeline.warm import hand_over

try:
    text, log = sys.stdin.read(), sys.argv[1]
    if (status := hand_over(text, log)) is None:
        from lmlpipe.pipeline.runner import run_job

        status = run_job(text, log)
except KeyboardInterrupt:
    status = 130
sys.exit(status)
