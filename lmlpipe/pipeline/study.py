"""A study as its rules see it: each rule's settings, resources and scatter."""

import json
import math
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.files import companions
from lmlpipe.pipeline.config import schema, settings
from lmlpipe.pipeline.fingerprint import code_fingerprint, file_stamp

# -P keeps a file such as numpy.py in the output folder from being imported.
STEP = (
    shlex.quote(sys.executable)
    + " -P -m lmlpipe.pipeline.steps {params.step:q} {params.job:q} {log:q}"
)
GIGABYTES_A_SHARD = 2
MOST_DEFAULT_SHARDS = 64
GIGABYTES_FOR_THREADS = 0.005
FILE_SETTINGS = tuple(name for name, rule in settings(schema()) if rule.get("format") == "file")


class Study:
    """The checked config, and what follows from it and from the size of the genotype files."""

    def __init__(self, file: Path, config: dict[str, Any]) -> None:
        self.file, self.config = file, config
        self.genotype_files = [_with_companions(path) for path in config["genotypes"]["path"]]
        size = sum(Path(files[0]).stat().st_size for files in self.genotype_files)
        self.gigabytes = size / 1e9
        by_size = min(round(self.gigabytes / GIGABYTES_A_SHARD), MOST_DEFAULT_SHARDS)
        self._scatter: dict[str, range] = {}
        self.parts = self.scatter("part", len(self.genotype_files))
        self.shards = self.scatter("shard", config["shards"] or max(by_size, 2))
        # With no covariates, starting a second job takes longer than scanning a gigabyte.
        fewest = 2 if config["phenotype"]["covariates"] else 1
        self.scan_shards = self.scatter("scan_shard", config["shards"] or max(by_size, fewest))

    def scatter(self, wildcard: str, count: int) -> range:
        """Declare the values of a wildcard: one job for each."""
        self._scatter[wildcard] = range(count)
        return self._scatter[wildcard]

    def threads(self, most: int) -> int:
        """A small study's jobs are mostly start-up, so they finish sooner side by side."""
        return most if self.gigabytes >= GIGABYTES_FOR_THREADS else 1

    def setting(self, name: str) -> Any:
        value = self.config
        for key in name.split("."):
            value = value[key]
        return value

    @property
    def input_files(self) -> list[str]:
        """Every file of the user's that the study reads."""
        named = [self.setting(name) for name in FILE_SETTINGS]
        genotypes = [path for files in self.genotype_files for path in files]
        return list(dict.fromkeys(genotypes + [path for path in named if path]))

    def step(
        self,
        name: str,
        *keys: str,
        reads: Callable[[Any], Sequence[str]] = lambda _wildcards: (),
        **values: Any,
    ) -> dict[str, Callable[..., str]]:
        """The `params` of a rule that runs `lmlpipe.pipeline.steps.<name>`.

        The step sees only the dotted config `keys` and the `values`, each of which may be a
        function of the wildcards. It runs again when those change, or its code, or a file that
        the keys name or that `reads` lists.
        """
        chosen: dict[str, Any] = {}
        for key in keys:
            *sections, last = key.split(".")
            place = chosen
            for section in sections:
                place = place.setdefault(section, {})
            place[last] = self.setting(key)
        named_files = [
            self.setting(setting)
            for setting in FILE_SETTINGS
            if any(f"{setting}.".startswith(f"{key}.") for key in keys)
        ]

        def describe_step(wildcards: Any) -> str:
            own = {key: it(wildcards) if callable(it) else it for key, it in values.items()}
            return json.dumps(
                {
                    "name": name,
                    "settings": chosen | own,
                    "code": code_fingerprint(f"lmlpipe.pipeline.steps.{name}"),
                    "files": [
                        file_stamp(path) for path in (*named_files, *reads(wildcards)) if path
                    ],
                }
            )

        return {"step": describe_step, "job": _describe_job}

    def resources(
        self, mem_mb: int = 1000, minutes: int = 10, minutes_per_gb: float = 5
    ) -> dict[str, Callable[..., int]]:
        """The `resources` of a rule. They grow with its data, and double with each retry.

        `mem_mb` and `minutes` are for a small study; `minutes_per_gb` is added for each gigabyte
        of genotypes and of the job's own inputs.
        """

        def memory(wildcards: Any, input: Any, attempt: int) -> int:
            # Genotypes are streamed, but their variant lists and the job's tables are held.
            growth = 20 * self.gigabytes + 4 * min(_megabytes(input), 2000)
            return math.ceil(mem_mb + growth) << (attempt - 1)

        def runtime(wildcards: Any, input: Any, attempt: int) -> int:
            gigabytes = self.gigabytes + _megabytes(input) / 1000
            return math.ceil(minutes + minutes_per_gb * gigabytes) << (attempt - 1)

        return {"mem_mb": memory, "runtime": runtime}

    def outputs(self, rules: Iterable[Any]) -> list[str]:
        """Every file that the rules make.

        The default target names them all. Snakemake would not remake a missing intermediate file,
        and would then take the old results behind a failed job for current ones.
        """
        files = []
        for rule in rules:
            names = sorted(rule.wildcard_names)
            for numbers in product(*(self._scatter[name] for name in names)):
                wildcards = dict(zip(names, map(str, numbers), strict=True))
                files += [str(file.apply_wildcards(wildcards)) for file in rule.output]
        return files


def _with_companions(path: str) -> list[str]:
    files = [path, *map(str, companions(Path(path)))]
    for file in files[1:]:
        if not Path(file).is_file():
            raise InputError(f"{path} needs {file} beside it, and there is no such file.")
    return files


def _megabytes(files: Iterable[str]) -> float:
    """Of those that exist; Snakemake asks again when a job is about to start."""
    return sum(Path(file).stat().st_size for file in files if Path(file).is_file()) / 1e6


def _describe_job(wildcards: Mapping[str, str], input: Any, output: Any, threads: int) -> str:
    """Snakemake reruns nothing for a change in here, such as another number of threads."""
    return json.dumps(
        {
            "inputs": {key: [it] if isinstance(it, str) else list(it) for key, it in input.items()},
            "outputs": dict(output.items()),
            "wildcards": dict(wildcards.items()),
            "threads": threads,
        }
    )
