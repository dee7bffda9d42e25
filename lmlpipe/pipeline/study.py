"""A study as its rules see it: their paths, settings, scatter and the user's files."""

import hashlib
import json
import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from snakemake.io import ancient, sourcecache_entry

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.files import companions
from lmlpipe.pipeline.fingerprint import code_fingerprint
from lmlpipe.pipeline.folder import Folder
from lmlpipe.pipeline.sizing import Sizing
from lmlpipe.settings.config import Config, is_file_setting, plain
from lmlpipe.settings.fields import declared

# The job comes on standard input, which has no limit on its length, and from a variable, as the
# shell quotes a command that was killed.
# -P keeps a file such as numpy.py in the output folder from being imported.
STEP = (
    'lmlpipe_job={params.job:q}; printf %s "$lmlpipe_job" | '
    + shlex.quote(sys.executable)
    + " -P -m lmlpipe.pipeline.steps {params.state:q} {log:q}"
)
FILE_SETTINGS = [name for name, kind, _ in declared(Config) if is_file_setting(kind)]
Key = str | Callable[[Config], Sequence[str]]


@dataclass(frozen=True)
class _Step:
    keys: Sequence[Key]
    reads: Callable[[Any], Sequence[Path]] | None

    def names(self, config: Config) -> list[str]:
        return [name for key in self.keys for name in (key(config) if callable(key) else [key])]

    def files(self, config: Config, wildcards: Any) -> list[Path]:
        names = self.names(config)
        named = (config.get(it) for it in FILE_SETTINGS if {it, it.partition(".")[0]} & set(names))
        return [*filter(None, named), *(self.reads(wildcards) if self.reads else ())]


class Study:
    """`traits` holds each trait's config by its folder. A module has no study `file`."""

    def __init__(self, workflow: Any, traits: Mapping[str, Config], file: Path | None) -> None:
        self.workflow, self.traits, self.file = workflow, traits, file
        # For the settings that all traits share.
        self.config = next(iter(traits.values()))
        self.several = "" not in traits
        self.trait_pattern = "|".join(map(re.escape, traits))
        self.folder = Folder(Path() if file else self.config.outdir)
        outdir = hashlib.sha256(str(self.folder.path).encode()).hexdigest()[:12]
        self.records = f".snakemake/lmlpipe-{outdir}"
        self.genotype_files = [[path, *companions(path)] for path in self.config.genotypes.path]
        for path, *others in self.genotype_files if file else ():
            if absent := [other for other in others if not other.is_file()]:
                raise InputError(f"{path} needs {absent[0]} beside it, and there is no such file.")
        self.sizing = Sizing(
            self.genotype_files, bool(file), self.folder.path / "work/samples/facts.json"
        )
        self.threads, self.resources = self.sizing.threads, self.sizing.resources
        self._steps: dict[str, _Step] = {}
        self._scatter: dict[str, Sequence[Any]] = {"trait": list(traits)}
        self.batches = self.sizing.batches()
        self.scatter("batch", len(self.batches))
        self.shards = self.scatter("shard", self.config.shards or self.sizing.shards(2))
        # With no covariates, starting a second job takes longer than scanning a gigabyte.
        fewest = 2 if any(config.phenotype.covariates for config in traits.values()) else 1
        self.scan_shards = self.scatter(
            "scan_shard", self.config.shards or self.sizing.shards(fewest)
        )

    def shared(self, name: str) -> str:
        """The path of a file that all traits share."""
        return str(self.folder.path / name)

    def own(self, name: str) -> str:
        """The path of a file that each trait has."""
        return self.shared(f"{{trait}}/{name}" if self.several else name)

    def scatter(self, wildcard: str, count: int) -> int:
        """Declare a wildcard that numbers this many jobs."""
        self._scatter[wildcard] = range(count)
        return count

    def gather(self, pattern: str, traits: bool = False) -> list[str]:
        """The file of every job of a scatter, and with `traits`, of every trait too."""
        names = [it for it in self._scatter if f"{{{it}}}" in pattern and (traits or it != "trait")]
        return [
            re.sub(r"\{(\w+)\}", lambda it: str(own.get(it[1], it[0])), pattern)  # noqa: B023
            for own in self._combinations(names)
        ]

    def batch(self, wildcards: Any) -> list[int]:
        """The numbers of the genotype files that an ingest job reads."""
        return list(self.batches[int(wildcards.batch)])

    def config_of(self, wildcards: Any) -> Config:
        return self.traits.get(wildcards.get("trait"), self.config)

    def input_files(self) -> list[Path]:
        """Every file of the user's that the study reads."""
        named = filter(None, map(self.config.get, FILE_SETTINGS))
        return list(dict.fromkeys([*(it for own in self.genotype_files for it in own), *named]))

    def environment(self, wildcards: Any) -> None:
        """For `conda:`, which Snakemake's lint asks of every rule: no environment of its own.

        Jobs run in Snakemake's. Given its name, Snakemake would call `conda` to record each job.
        """

    def step(
        self,
        name: str,
        *keys: Key,
        reads: Callable[[Any], Sequence[Path]] | None = None,
        stale: Callable[[], bool] = bool,
        unwatched: Mapping[str, Any] = {},
        checks: bool = False,
        **values: Any,
    ) -> dict[str, Callable[..., str]]:
        """The `params` of the one rule that runs `lmlpipe.pipeline.steps.<name>`.

        The step sees only the settings that the dotted `keys` name, and the `values`. A key may be
        a function of the trait's config, and a value one of the wildcards. The job runs again when
        those change, or its code, or the content of a file that the keys name or that `reads`
        lists, or when `stale` says so; not for a change in the `unwatched` values.
        With `checks`, the settings of the later stages are checked before it starts.
        """
        step = self._steps[name] = _Step(keys, reads)

        def evaluated(given: Mapping[str, Any], wildcards: Any) -> Any:
            return plain({key: it(wildcards) if callable(it) else it for key, it in given.items()})

        def settings(wildcards: Any) -> str:
            config = self.config_of(wildcards)
            sections = step.names(config)
            chosen = {
                key: bool(config.get(key)) if is_file_setting(kind) else config.get(key)
                for key, kind, _ in declared(Config)
                if {key, key.partition(".")[0]} & set(sections) and key != "genotypes.path"
            }
            return json.dumps(plain(chosen) | evaluated(values, wildcards))

        def state(wildcards: Any) -> str:
            files = step.files(self.config_of(wildcards), wildcards)
            return self.folder.ledger.token(_job_name(name, wildcards), files, stale())

        # Snakemake reruns nothing for a change in a parameter that takes the job's files.
        def job(wildcards: Any, input: Any, output: Any, threads: int) -> str:
            config, job_name = self.config_of(wildcards), _job_name(name, wildcards)
            files = step.files(config, wildcards)
            inputs = {key: [it] if isinstance(it, str) else list(it) for key, it in input.items()}
            inputs.pop("files", None)
            description = {
                "step": name,
                "name": job_name,
                "outdir": self.folder.path,
                "inputs": {key: list(map(str, paths)) for key, paths in inputs.items()},
                "outputs": {key: str(path) for key, path in output.items()},
                "reads": list(zip(self._recorded(job_name, files), files, strict=True)),
                "config": config,
                "keys": step.names(config),
                "values": evaluated({**values, **unwatched}, wildcards),
                "wildcards": dict(wildcards.items()),
                "threads": threads,
                "checks": checks,
            }
            return json.dumps(plain(description))

        def code(wildcards: Any) -> str:
            return code_fingerprint(f"lmlpipe.pipeline.steps.{name}")

        return {"settings": settings, "code": code, "state": state, "job": job}

    def files_of(self, name: str) -> Callable[[Any], list[str]]:
        """The input `files` of a step's rule: the user's files that it reads."""

        def files(wildcards: Any) -> list[str]:
            paths = self._steps[name].files(self.config_of(wildcards), wildcards)
            flagged = []
            for path, recorded in zip(
                map(str, paths), self._recorded(_job_name(name, wildcards), paths), strict=True
            ):
                # Content decides, not a time or a place, unless the file is a rule's to remake.
                file = path if self._is_made(path) else ancient(path)
                flagged.append(file if recorded == path else sourcecache_entry(file, recorded))
            return flagged

        return files

    def outputs(self) -> list[str]:
        """Every file that the study's rules make.

        The default target names them all. Snakemake would not remake a missing intermediate file,
        and would then take the old results behind a failed job for current ones.
        """
        files = (
            str(file.apply_wildcards({key: str(value) for key, value in own.items()}))
            for rule in self.workflow.rules
            if rule.shellcmd == STEP and Path(rule.log[0]).is_relative_to(self.folder.path)
            for own in self._combinations(sorted(rule.wildcard_names))
            for file in rule.output
        )
        return list(dict.fromkeys([self.records, *files]))

    def _combinations(self, names: Sequence[str]) -> list[dict[str, Any]]:
        values = product(*(self._scatter[name] for name in names))
        return [dict(zip(names, each, strict=True)) for each in values]

    def _recorded(self, job: str, files: Sequence[Path]) -> list[str]:
        return self.folder.ledger.recorded_paths(job, files) if files else []

    def _is_made(self, path: str) -> bool:
        return not self.file and any(rule.is_producer(path) for rule in self.workflow.rules)


def _job_name(step: str, wildcards: Any) -> str:
    return "/".join([step, *(value for _, value in sorted(wildcards.items()))])
