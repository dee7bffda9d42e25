"""Open the study that Snakemake was started on, plan its run, and begin and end that."""

import atexit
import logging
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lmlpipe.bundle import EXAMPLE_CONFIG
from lmlpipe.compute.progress import FOLDER_VARIABLE
from lmlpipe.errors import InputError, plain_errors
from lmlpipe.pipeline import warm
from lmlpipe.pipeline.closing import closing_text, failure_text
from lmlpipe.pipeline.engine import Engine, Planned
from lmlpipe.pipeline.folder import PROGRESS, SUMMARY, Folder
from lmlpipe.pipeline.order import Order
from lmlpipe.pipeline.study import Study
from lmlpipe.settings.config import from_plain
from lmlpipe.settings.loading import load_traits, module_traits, parse_yaml


@plain_errors()
def open_study(engine: Engine, given: Mapping[str, Any]) -> Study:
    """Check the config and, unless this is a module of another workflow, move into `outdir`.

    A target is then named as in the output folder, whichever folder a run is started from.
    """
    if engine.is_module:
        return Study(engine, module_traits(given), None)
    traits = load_traits(engine.configfiles, engine.overrides)
    start, outdir = Path.cwd(), next(iter(traits.values())).outdir
    if engine.is_cluster_job and (begun := Folder(outdir).last_run().get("traits")):
        # A queued job keeps to the settings its run began with, even if the file was edited since.
        traits = {name: from_plain(content) for name, content in begun.items()}
    file = Path(next(iter(engine.configfiles), EXAMPLE_CONFIG)).absolute()
    engine.on_report(lambda path: _beside_our_report(start / path, outdir))
    # Snakemake would make it too, and say so.
    outdir.mkdir(parents=True, exist_ok=True)
    engine.work_in(outdir)
    return Study(engine, traits, file)


class Run:
    """What one Snakemake process does with a study whose rules it has read."""

    @plain_errors()
    def __init__(self, study: Study) -> None:
        self.study, self.engine, self.folder = study, study.engine, study.folder
        self.outputs = set(map(study.name_of, study.outputs()))
        self._jobs: list[Planned] = []
        # The results that were up to date at the latest review.
        self._current: set[str] = set()
        if not self.engine.is_cluster_job:
            self._claim_folder()
        # A trait that cannot be analysed must not stop the others.
        self.engine.plan(study.step_of, self._judge, self._planned, keep_going=study.several)
        self.engine.on_deletion(self._delete_the_rest)

    @plain_errors()
    def begin(self, logger: logging.Logger, logs: Sequence[str]) -> None:
        assert self.study.file
        ledger = self.folder.ledger
        to_run = self._orders(self.engine.jobs_to_run())
        ledger.refuse_foreign(name for order in to_run for name in ledger.files_of(order.name))
        self.folder.begin_run(self.study.file, self.study.plain_traits, self.outputs)
        where = self.folder.path.absolute()
        os.environ[FOLDER_VARIABLE] = str(where / PROGRESS)
        (where / PROGRESS).mkdir(parents=True, exist_ok=True)
        # For our logger plugin.
        logger.info(f"Running in {where}", extra={"progress": where / PROGRESS, "logs": logs})
        self.engine.keep_one_timer()
        self.engine.end_without_deadlock()
        # On a cluster, a job must stay within what the scheduler has given it.
        if self.engine.runs_locally:
            whole_run = any(SUMMARY in order.outputs.values() for order in to_run)
            warm.start(whole_run, self.engine.cores)

    @plain_errors()
    def succeed(self) -> None:
        due = [f"{it.whose}{it.step} is due, as {why}" for it, why in self._review() if why]
        self.folder.mark(finished=self._current >= self.outputs)
        _say_last(closing_text(self.folder, self.study.traits, self._current, *due[:1]))
        self.folder.end_run()

    def fail(self, logger: logging.Logger) -> None:
        failed = self._orders(self.engine.failed_jobs())
        self._review()
        _say_last(failure_text(self.folder, self.study.traits, self._current, failed))
        logger.info("The run has failed.", extra={"explained": True})

    def _claim_folder(self) -> None:
        """Before any job starts, see that the output folder is free and safe to write in."""
        study, engine = self.study, self.engine
        if study.file:
            layers = [*map(parse_yaml, engine.configfiles), engine.overrides]
            if engine.configfiles and not any(layer.get("outdir") for layer in layers):
                self.folder.check_owner(study.file)
            if not engine.is_dry:
                self.folder.lock(shlex.quote(str(study.file)), unlocking="--unlock" in sys.argv)
        self.folder.claim(self.outputs, study.input_files(), engine.is_dry)

    @plain_errors()
    def _judge(self, jobs: list[Planned]) -> list[str | None]:
        if self.engine.runs_jobs and not self._jobs:
            given = (path for path in self.study.input_files() if not self.study.is_made(path))
            self.folder.ledger.pin(given)
        self._jobs += jobs
        reasons = [why for _, why in self._review()][len(self._jobs) - len(jobs) :]
        reported = (why for job, why in zip(jobs, reasons, strict=True) if job.is_in_report)
        if self.engine.is_reporting and any(reported):
            raise InputError("The results are not up to date. Run the study before --report.")
        return reasons

    @plain_errors()
    def _planned(self) -> None:
        to_run = self._orders(self.engine.jobs_to_run())
        sound = self._current.union(*(order.outputs.values() for order in to_run))
        for order in to_run:
            if doubtful := [name for name in order.input_names if name not in sound]:
                raise InputError(
                    f"{order.step} needs {doubtful[0]}, which may be out of date and would not be "
                    "made again. Leave out --allowed-rules and --consider-ancient, and see that "
                    "all input files are there."
                )
        # Snakemake calls no handler if there is nothing to do.
        if self.study.file and self.engine.runs_jobs and not self.engine.jobs_to_run():
            self.succeed()

    def _review(self) -> list[tuple[Order, str | None]]:
        """Each job, after those whose results it reads, with the reason if it is due."""
        verdicts, self._current = [], set()
        for order in self._orders(self._jobs):
            why: str | None = "a job before it is due"
            if self._current.issuperset(order.input_names):
                why = self.folder.ledger.why_due(order)
            verdicts.append((order, why))
            self._current.update(() if why else order.outputs.values())
        return verdicts

    def _orders(self, jobs: Sequence[Planned]) -> list[Order]:
        steps = ((self.study.step_of(job.params), job) for job in jobs)
        return [step.order(job.wildcards, job.input, job.output) for step, job in steps if step]

    @plain_errors()
    def _delete_the_rest(self, jobs: list[Planned]) -> None:
        """Snakemake knows nothing of the files that a step writes beside its outputs."""
        ledger, orders = self.folder.ledger, self._orders(jobs)
        logs = (log for job in jobs if self.study.step_of(job.params) for log in job.log)
        ledger.discard(map(self.study.name_of, logs))
        for order in orders:
            ledger.discard(ledger.files_of(order.name))
        if {name for order in orders for name in order.outputs.values()} >= self.outputs:
            self.folder.clear()


def _beside_our_report(path: Path, outdir: Path) -> Path:
    """`--report` writes where the command was given, and never over a page of the results."""
    is_ours = path.name == "report.html" and path.resolve().is_relative_to(outdir.resolve())
    return path.with_name("snakemake-report.html") if is_ours else path


def _say_last(text: str) -> None:
    """After Snakemake's own closing lines, if it shows any."""
    atexit.register(print, f"\n{text}", file=sys.stderr, flush=True)
