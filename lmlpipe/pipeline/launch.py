"""Open the study that Snakemake was started on, and begin and end its run."""

import logging
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lmlpipe.bundle import EXAMPLE_CONFIG
from lmlpipe.errors import plain_errors
from lmlpipe.pipeline import warm
from lmlpipe.pipeline.closing import closing_text
from lmlpipe.pipeline.folder import Folder
from lmlpipe.pipeline.study import Study
from lmlpipe.pipeline.terminal import Terminal
from lmlpipe.settings.config import from_plain, plain
from lmlpipe.settings.loading import load_traits, module_traits, parse_yaml


@plain_errors()
def open_study(workflow: Any, given: Mapping[str, Any]) -> Study:
    """Check the config and, unless this is a module of another workflow, move into `outdir`.

    Snakemake keeps its records in its working directory. With that set to `outdir`, they stay with
    the results they describe, whichever folder or command a run is started from.
    """
    if not workflow.modifier.is_main_snakefile():
        return Study(workflow, module_traits(given), None)
    traits = load_traits(workflow.configfiles, workflow.config_settings.config)
    outdir = next(iter(traits.values())).outdir
    if workflow.remote_exec and (begun := Folder(outdir).last_run().get("traits")):
        # A queued job keeps to the settings its run began with, even if the file was edited since.
        traits = {name: from_plain(content) for name, content in begun.items()}
    file = Path(next(iter(workflow.configfiles), EXAMPLE_CONFIG)).absolute()
    _place_snakemake_report(workflow, Path.cwd(), outdir)
    # Snakemake would make it too, and say so.
    outdir.mkdir(parents=True, exist_ok=True)
    # --directory would otherwise turn `workdir` off.
    workflow.overwrite_workdir = None
    workflow.workdir(str(outdir))
    return Study(workflow, traits, file)


@plain_errors()
def claim_folder(study: Study) -> None:
    """Before any job starts, see that the output folder is free and safe to write in."""
    workflow, dry = study.workflow, study.workflow.output_settings.dryrun
    if not workflow.is_main_process:
        return
    if study.file:
        layers = [*map(parse_yaml, workflow.configfiles), workflow.config_settings.config]
        if workflow.configfiles and not any(layer.get("outdir") for layer in layers):
            study.folder.check_owner(study.file)
        if not dry:
            study.folder.lock(shlex.quote(str(study.file)), unlocking="--unlock" in sys.argv)
    study.folder.claim(_names(study), study.input_files(), dry)


def open_terminal(study: Study, logger: logging.Logger) -> Terminal:
    """A module of another workflow, and a job on a cluster, leave Snakemake's log alone."""
    terminal = Terminal(study.folder, lambda: _closing(study))
    if study.file and study.workflow.is_main_process:
        terminal.take_over(logger, study.workflow.output_settings)
    return terminal


def begin_run(study: Study, terminal: Terminal, logs: list[str]) -> None:
    assert study.file
    study.folder.begin_run(study.file, plain(study.traits), _names(study))
    terminal.begin(logs)
    # On a cluster, a job must stay within what the scheduler has given it.
    if study.workflow.local_exec:
        warm.start(_current(study).issuperset(study.outputs()))


def end_run(study: Study, terminal: Terminal) -> None:
    terminal.succeed()
    study.folder.end_run(_current(study).issuperset(study.outputs()))


def _current(study: Study) -> set[str]:
    return {str(file) for job in study.workflow.dag.jobs for file in job.output}


def _closing(study: Study) -> str:
    return closing_text(study.folder, study.traits, _current(study))


def _names(study: Study) -> set[str]:
    """The outputs, as the folder names them."""
    own = (Path(file) for file in study.outputs() if file != study.records)
    return {str(file.relative_to(study.folder.path)) for file in own}


def _place_snakemake_report(workflow: Any, start: Path, outdir: Path) -> None:
    """`--report` writes where the command was given, and never over a page of the results."""
    create = workflow.create_report

    @plain_errors()
    def create_report(report_settings: Any, **others: Any) -> None:
        if path := getattr(report_settings, "path", None):
            path = start / path
            if path.name == "report.html" and path.resolve().is_relative_to(outdir.resolve()):
                path = path.with_name("snakemake-report.html")
            report_settings.path = path
        create(report_settings=report_settings, **others)

    workflow.create_report = create_report
