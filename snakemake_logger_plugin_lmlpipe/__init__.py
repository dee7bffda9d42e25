"""`--logger lmlpipe`: one progress display in place of Snakemake's log, which stays in its file.

Snakemake finds a plugin by this package's name, and imports it for every workflow. So lmlpipe is
imported only once one of its runs has begun.
"""

import contextlib
import logging
import sys
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent


class LogHandler(LogHandlerBase):
    writes_to_file = has_formatter = needs_rulegraph = False
    # Under --quiet, Snakemake's filter would hide the events that tell how a run stands.
    has_filter = True

    def __post_init__(self) -> None:
        self._display: Any = None
        self._held: list[logging.LogRecord] = []
        self._total = 0
        self._is_planning = self._has_failed = self._is_explained = False

    @property
    def writes_to_stream(self) -> bool:
        """If not, Snakemake shows its own log."""
        asked = self.common_settings
        return not (asked.dryrun or asked.verbose or asked.printshellcmds or asked.debug_dag)

    def emit(self, record: Any) -> None:
        self._is_explained |= hasattr(record, "explained")
        if self._is_explained or not self.writes_to_stream:
            return
        if hasattr(record, "progress"):
            self._begin(record)
        elif record.levelno >= logging.WARNING:
            self._warn(record)
        elif self._display:
            self._follow(record)
        else:
            self._hold(record)

    def close(self) -> None:
        if self._display:
            self._display.stop()
        for record in self._held:
            self._say(self.format(record))
        self._display, self._held = None, []
        super().close()

    def _hold(self, record: Any) -> None:
        """Until a run begins. If none does, as under --unlock, these lines are the answer.

        Of those said in planning, the last is enough: that there is nothing to do.
        """
        event = getattr(record, "event", None)
        if event == LogEvent.RUN_INFO:
            self._total, self._held = record.stats["total"], []
        elif event == LogEvent.WORKFLOW_STARTED:
            self._is_planning = True
        elif event is None and not self.common_settings.quiet:
            self._held = [record] if self._is_planning else [*self._held, record]

    def _begin(self, record: Any) -> None:
        from lmlpipe.pipeline.progress_display import ProgressDisplay

        self._display = ProgressDisplay(self._total)
        if not self.common_settings.quiet:
            self._say(f"{record.getMessage()}: {self._total} job{'s' * (self._total > 1)}")
            for log in record.logs:
                self._say(f"Snakemake's log, which --verbose shows: {log}")
            self._display.start(record.progress)

    def _follow(self, record: Any) -> None:
        match getattr(record, "event", None):
            case LogEvent.JOB_INFO:
                self._display.running[record.jobid] = record.rule_name
            case LogEvent.JOB_FINISHED:
                self._display.running.pop(record.job_id, None)
            case LogEvent.PROGRESS:
                self._display.done = record.done

    def _warn(self, record: Any) -> None:
        """The run ends by saying why each job failed. Snakemake's account would bury that."""
        event, kind = getattr(record, "event", None), getattr(record, "exception", None)
        if record.levelno > logging.WARNING:
            self._held.clear()
        if event == LogEvent.JOB_ERROR and self._display:
            # Snakemake repeats the event at the end. Its message is a cluster's own account.
            if self._display.running.pop(record.jobid, None) and record.rule_msg:
                self._say(record.rule_msg)
            self._has_failed = True
        elif kind == "OSError":
            cause = record.getMessage().strip().splitlines()[-1].removeprefix("OSError: ")
            self._say(f"Error: {cause}")
        elif not (self._display and self._is_about_a_job(record.levelno, kind)):
            self._say(self.format(record))

    def _is_about_a_job(self, level: int, kind: str | None) -> bool:
        return kind == "RuleException" if kind else self._has_failed and level > logging.WARNING

    def _say(self, text: str) -> None:
        with self._display.aside() if self._display else contextlib.nullcontext():
            print(text, file=sys.stderr, flush=True)
