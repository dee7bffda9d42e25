"""A job in a process of its own: `python -m lmlpipe.pipeline.steps LOG < ORDER`."""

import sys

from lmlpipe.pipeline.runner import run_job

try:
    sys.exit(run_job(sys.stdin.read(), sys.argv[1]))
except KeyboardInterrupt:
    sys.exit(130)
