"""What a run says in the terminal."""

import atexit
import logging
import sys

from lmlpipe.pipeline.folder import SUMMARY, Folder


def begin(logger: logging.Logger, folder: Folder) -> None:
    def worth_showing(record: logging.LogRecord) -> bool:
        """Snakemake's log would bury a run's summary or a job's own message."""
        if getattr(record, "rule_name", None) in ("all", "default"):
            return False
        dumps = ("RuleException", "Error in rule", "Exiting because a job")
        return not (str(record.msg).startswith(dumps) and folder.failures())

    logger.addFilter(worth_showing)


def succeed(folder: Folder, whole: bool) -> None:
    where = folder.path.absolute()
    if whole:
        _say_last(f"{(where / SUMMARY).read_text('utf-8')}\nReport: {where / 'report.html'}")
    else:
        _say_last(f"The files you asked for are in {where}.")


def fail(folder: Folder) -> None:
    _say_last(
        "\n".join(f"Error: {reason}" for reason in folder.failures())
        or "Error: a job was stopped from outside, perhaps cancelled or out of memory or time. "
        "Run the study again to go on from there."
    )


def _say_last(text: str) -> None:
    """Print the text after Snakemake's own closing lines."""
    atexit.register(print, f"\n{text}", file=sys.stderr)
