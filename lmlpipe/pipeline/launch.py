"""Open the study that Snakemake was started on."""

import atexit
import logging
import shlex
import sys
from pathlib import Path
from typing import Any

from lmlpipe.bundle import EXAMPLE_CONFIG
from lmlpipe.errors import plain_errors
from lmlpipe.pipeline import folder
from lmlpipe.pipeline.config import load_config, parse_yaml
from lmlpipe.pipeline.study import Study


@plain_errors()
def open_study(workflow: Any) -> Study:
    """Check the config, and move into the output folder.

    Snakemake keeps its records in its working directory. With that set to `outdir`, they stay with
    the results they describe, whichever folder or command a run is started from.
    """
    config = load_config(workflow.configfiles, workflow.config_settings.config)
    if workflow.remote_exec:
        # A queued job keeps to the settings its run began with, even if the file was edited since.
        config = folder.last_run(Path(config["outdir"])).get("config", config)
    study = Study(Path(next(iter(workflow.configfiles), EXAMPLE_CONFIG)).absolute(), config)
    # --directory would otherwise turn `workdir` off.
    workflow.overwrite_workdir = None
    workflow.workdir(config["outdir"])
    return study


def say_last(text: str) -> None:
    """Print the text after Snakemake's own closing lines."""
    atexit.register(print, f"\n{text}", file=sys.stderr)


def worth_showing(record: logging.LogRecord) -> bool:
    """A filter for Snakemake's log, which would bury a run's summary or a job's own message."""
    if getattr(record, "rule_name", None) in ("all", "default"):
        return False
    dumps = ("RuleException", "Error in rule", "Exiting because a job")
    return not (str(record.msg).startswith(dumps) and any(folder.FAILURES.glob("*")))


@plain_errors()
def claim_folder(workflow: Any, study: Study) -> None:
    """Before any job starts, see that the output folder is free and safe to write in."""
    if workflow.remote_exec:
        return
    layers = [*map(parse_yaml, workflow.configfiles), workflow.config_settings.config]
    if workflow.configfiles and not any(layer.get("outdir") for layer in layers):
        folder.check_owner(study.file)
    folder.check_outputs(study.outputs(workflow.rules), study.input_files)
    if not workflow.output_settings.dryrun:
        folder.lock(shlex.quote(str(study.file)), unlocking="--unlock" in sys.argv)
