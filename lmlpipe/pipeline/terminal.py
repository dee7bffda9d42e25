"""What a run says in the terminal. Snakemake's own log goes to its file, and behind --verbose."""

import atexit
import logging
import sys
from collections.abc import Callable
from typing import Any

from lmlpipe.pipeline.closing import notes_text
from lmlpipe.pipeline.folder import PROGRESS, Folder
from lmlpipe.pipeline.progress_display import ProgressDisplay

# What Snakemake says before the first job, by its event or its first words.
OPENING_EVENTS = ("workflow_started", "resources_info", "run_info")
OPENING_LINES = (
    "Assuming unrestricted shared",
    "Building DAG",
    "Conda environments: ignored",
    "Using shell",
    "host:",
)
INTERRUPTIONS = ("Terminating processes", "Will exit after finishing")
# These bury the reason under the job's whole description.
DUMPS = (
    "RuleException:\nCalledProcessError",
    "Error in rule",
    "Exiting because a job",
    "WorkflowError:\nAt least one",
)


class Terminal:
    """`closing` gives the last words of a run in which no job failed."""

    def __init__(self, folder: Folder, closing: Callable[[], str]) -> None:
        self.folder, self.closing = folder, closing
        self.display = ProgressDisplay()
        self._screen: logging.Handler | None = None
        self._begun = self._interrupted = False
        self._stopped: dict[str, str] = {}

    def take_over(self, logger: logging.Logger, settings: Any) -> None:
        """Stand in for Snakemake's log, unless its output `settings` ask for that."""
        if settings.dryrun or settings.verbose or settings.printshellcmds or settings.debug_dag:
            return
        for handler in logger.handlers:
            if handler.name == "DefaultStreamHandler":
                self._screen = handler
                handler.addFilter(self._divert)

    def begin(self, logs: list[str]) -> None:
        self._begun = True
        if self._screen:
            if self.display.total:
                jobs = f"{self.display.total} job{'s' * (self.display.total > 1)}"
                _say(f"Running {jobs} in {self.folder.path.absolute()}")
                for log in logs:
                    _say(f"Snakemake's log, which --verbose shows: {log}")
            self.display.start(self.folder.path / PROGRESS)

    def succeed(self) -> None:
        self._end(self.closing())

    def fail(self) -> None:
        reasons = [f"Error: {reason}" for reason in self.folder.failures()] or [
            *self._why_stopped(),
            "Run the study again to go on from there.",
        ]
        self._end("\n".join([notes_text(self.folder.warnings()), "", *reasons]).strip())

    def _why_stopped(self) -> list[str]:
        """When no job gave a reason."""
        if self._interrupted:
            return ["The run was interrupted."]
        jobs = f" ({', '.join(self._stopped)})" if self._stopped else ""
        return [
            f"Error: a job{jobs} was stopped from outside, perhaps cancelled or out of memory or "
            "time.",
            *filter(None, self._stopped.values()),
        ]

    def _end(self, text: str) -> None:
        self.display.stop()
        # After Snakemake's own closing lines, if it shows any.
        atexit.register(_say, f"\n{text}")

    def _divert(self, record: logging.LogRecord) -> bool:
        """A filter for the screen that lets nothing by, and itself shows what is worth seeing."""
        assert self._screen
        self._follow(record)
        if self._is_worth_showing(record):
            with self.display.aside():
                self._screen.emit(record)
        if str(record.msg).startswith("Nothing to be done"):
            self.succeed()
        return False

    def _follow(self, record: Any) -> None:
        self._interrupted |= str(record.msg).startswith(INTERRUPTIONS)
        match getattr(record, "event", None):
            case "run_info":
                self.display.total = record.stats["total"]
            case "job_info":
                self.display.running[record.jobid] = record.rule_name
            case "job_finished":
                self.display.running.pop(record.job_id, None)
            case "job_error":
                # A cluster's own account of the job is in the message.
                self._stopped[record.rule_name] = record.rule_msg or ""
            case "progress":
                self.display.done = record.done

    def _is_worth_showing(self, record: logging.LogRecord) -> bool:
        message = str(record.msg)
        if record.levelno >= logging.WARNING:
            return not (self._begun and message.startswith(DUMPS))
        if self._begun:
            return message.startswith(INTERRUPTIONS)
        is_opening = getattr(record, "event", None) in OPENING_EVENTS
        return not (is_opening or message.startswith(OPENING_LINES))


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
