"""All that lmlpipe uses of Snakemake beyond its documented language and plugins.

Snakemake has no public way to be told which jobs are due, nor to leave a job's old outputs alone.
pyproject.toml admits only the versions that tests/pipeline has passed with.
"""

import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snakemake.io import WILDCARD_REGEX, Mtime, is_flagged
from snakemake.jobs import Job, Reason
from snakemake.settings.enums import RerunTrigger


@dataclass(frozen=True)
class Planned:
    """A job of the run, in the terms that a rule's functions get."""

    params: Mapping[str, Any]
    wildcards: Any
    input: Any
    output: Any
    log: Sequence[str]

    @property
    def is_in_report(self) -> bool:
        return any(is_flagged(file, "report") for file in self.output)


class Engine:
    """Snakemake, from the moment that it reads the Snakefile."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.is_module = not workflow.modifier.is_main_snakefile()
        self.has_default_target = workflow.default_target is not None
        # A cluster's job starts a Snakemake of its own.
        self.is_cluster_job = not workflow.is_main_process
        self.is_dry = workflow.output_settings.dryrun
        self.configfiles: Sequence[Path] = workflow.configfiles
        self.overrides: Mapping[str, Any] = workflow.config_settings.config
        self.is_reporting = False

    @property
    def runs_jobs(self) -> bool:
        """Rather than list, report or delete. Known once planning has begun."""
        return self._workflow.executor_plugin is not None and not self.is_dry

    @property
    def runs_locally(self) -> bool:
        return bool(self._workflow.local_exec and not self._workflow.touch)

    @property
    def cores(self) -> int:
        return int(self._workflow.cores)

    def work_in(self, outdir: Path) -> None:
        # --directory would otherwise turn `workdir` off.
        self._workflow.overwrite_workdir = None
        self._workflow.workdir(str(outdir))

    def rules(self) -> Iterator[tuple[Mapping[str, Any], list[str]]]:
        """The `params` and the output patterns of each rule so far."""
        for rule in self._workflow.rules:
            patterns = [WILDCARD_REGEX.sub(r"{\g<name>}", it) for it in rule.output]
            yield dict(rule.params.items()), patterns

    def makes(self, path: str) -> bool:
        return any(rule.is_producer(path) for rule in self._workflow.rules)

    def plan(
        self,
        is_ours: Callable[[Mapping[str, Any]], object],
        judge: Callable[[list[Planned]], list[str | None]],
        planned: Callable[[], None],
        keep_going: bool,
    ) -> None:
        """Let `judge` decide which of our jobs run, whatever the files' times and the options say.

        It gets the jobs, earliest first, and gives the reason why each is due, or None.
        `is_ours` tells them by their `params`. `planned` is called when the plan stands.
        """
        build = self._workflow._build_dag

        def build_dag() -> None:
            if not (self.is_module or self.is_cluster_job):
                self._set_options(keep_going)
            dag, decide = self._workflow.dag, self._workflow.dag.update_needrun

            # Called again after each checkpoint of a workflow that has ours as a module.
            async def update_needrun(*arguments: Any, **options: Any) -> None:
                jobs = [job for level in dag.toposorted() for job in level if type(job) is Job]
                jobs = [job for job in jobs if is_ours(dict(job.rule.params.items()))]
                for job in jobs:
                    job.__class__ = _JobThatKeepsOutputs
                if not self.is_cluster_job:
                    self._tell(dag, jobs, judge(list(map(_planned, jobs))))
                await decide(*arguments, **options)

            dag.update_needrun = update_needrun
            build()
            if not self.is_cluster_job:
                planned()

        self._workflow._build_dag = build_dag

    def jobs_to_run(self) -> list[Planned]:
        return list(map(_planned, self._workflow.dag.needrun_jobs()))

    def failed_jobs(self) -> list[Planned]:
        """Those that have no retry left. An interrupted run has none."""
        groups = (it if it.is_group() else [it] for it in self._workflow.scheduler.failed)
        return [_planned(job) for group in groups for job in group]

    def keep_one_timer(self) -> None:
        """Each round of the scheduler sets a timer for another, and each job's end adds a round.

        So it would wake once a second for every job that has ever ended, and fill a core.
        """
        scheduler, timer_is_set = self._workflow.scheduler, threading.Lock()

        def wake() -> None:
            timer_is_set.release()
            scheduler._open_jobs.release()

        def wake_after(seconds: float) -> None:
            if timer_is_set.acquire(blocking=False):
                timer = threading.Timer(seconds, wake)
                timer.daemon = True
                timer.start()

        scheduler._schedule_reevalutation = wake_after

    def end_without_deadlock(self) -> None:
        """The scheduler's answer to SIGTERM waits for a lock, which the thread that the signal
        interrupts may hold. So another thread gives that answer."""
        end = self._workflow.scheduler.exit_gracefully
        if signal.getsignal(signal.SIGTERM) == end:
            signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=end).start())

    def on_report(self, place: Callable[[Path], Path]) -> None:
        """Let `place` say where the file of `--report` goes."""
        create = self._workflow.create_report

        def create_report(report_settings: Any, **others: Any) -> None:
            self.is_reporting = True
            if path := getattr(report_settings, "path", None):
                report_settings.path = place(path)
            create(report_settings=report_settings, **others)

        self._workflow.create_report = create_report

    def on_deletion(self, deleted: Callable[[list[Planned]], None]) -> None:
        """Tell `deleted` of the jobs whose outputs `--delete-all-output` has deleted."""
        delete = self._workflow.delete_output

        def delete_output(only_temp: bool = False, dryrun: bool = False) -> None:
            delete(only_temp=only_temp, dryrun=dryrun)
            if not (only_temp or dryrun):
                deleted(list(map(_planned, self._workflow.dag.jobs)))

        self._workflow.delete_output = delete_output

    def _set_options(self, keep_going: bool) -> None:
        """The ledger knows better than Snakemake's notes, and needs the handlers to be called."""
        planning, running = self._workflow.dag_settings, self._workflow.execution_settings
        planning.rerun_triggers = frozenset([RerunTrigger.MTIME])
        planning.force_incomplete = True
        if running:
            running.no_hooks = False
            running.keep_going |= keep_going

    def _tell(self, dag: Any, jobs: Sequence[Any], reasons: Sequence[str | None]) -> None:
        times: dict[Any, float] = {}
        for job, reason in zip(jobs, reasons, strict=True):
            if reason:
                dag._reason[job] = _Due(reason)
                continue
            # After a copy, a current job's outputs may be older than its inputs.
            earlier = (times.get(it, 0) for it in dag.job_dependencies(job))
            times[job] = max([*earlier, *(Path(it).stat().st_mtime for it in job.output)])
            for file in job.output:
                self._workflow.iocache.mtime[file] = Mtime(local=times[job])


class _JobThatKeepsOutputs(Job):
    """Only the ledger deletes a result, as it knows whether the user has edited that."""

    __slots__ = ()

    async def remove_existing_output(self) -> None:
        for log in self.log:
            Path(log).unlink(missing_ok=True)

    async def cleanup(self, skip_outputs: Any) -> None:
        """A job that has failed has replaced nothing."""


class _Due(Reason):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.forced, self.text = True, text

    def get_names(self) -> Iterator[str]:
        yield self.text

    def __str__(self) -> str:
        return self.text


def _planned(job: Any) -> Planned:
    return Planned(dict(job.rule.params.items()), job.wildcards, job.input, job.output, job.log)
