"""A study as its rules see it: their paths, settings, scatter and the user's files."""

import hashlib
import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
from snakemake.io import ancient

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.files import companions
from lmlpipe.pipeline import hand_over
from lmlpipe.pipeline.engine import Engine
from lmlpipe.pipeline.fingerprint import code_fingerprint
from lmlpipe.pipeline.folder import Folder
from lmlpipe.pipeline.ledger import is_work
from lmlpipe.pipeline.order import Order
from lmlpipe.pipeline.sizing import Sizing
from lmlpipe.settings.config import Config, is_file_setting, plain
from lmlpipe.settings.fields import declared

# The job comes on standard input, which has no limit on its length, and from a variable, as the
# shell quotes a command that was killed.
# -P keeps a file such as socket.py in the output folder from being imported.
START = shlex.join([sys.executable, "-P", "-S", hand_over.__file__])
STEP = (
    'lmlpipe_job={params.job:q}; printf %s "$lmlpipe_job" | '
    + START.replace("{", "{{").replace("}", "}}")
    + " {log:q}"
)
SETTINGS = {name: kind for name, kind, _ in declared(Config)}
FILE_SETTINGS = [name for name, kind in SETTINGS.items() if is_file_setting(kind)]
WILDCARD = re.compile(r"\{(\w+)\}")
Key = str | Callable[[Config], Sequence[str]]


class Study:
    """`traits` holds each trait's config by its folder. A module has no study `file`."""

    def __init__(self, engine: Engine, traits: Mapping[str, Config], file: Path | None) -> None:
        self.engine, self.traits, self.file = engine, traits, file
        # For the settings that all traits share.
        self.config = next(iter(traits.values()))
        self.several = "" not in traits
        self.trait_pattern = "|".join(map(re.escape, traits))
        self.folder = Folder(Path() if file else self.config.outdir)
        if _has_braces(self.folder.path):
            raise InputError(
                f"outdir: Snakemake would take the braces in {self.folder.path} for a wildcard. "
                "A module needs an outdir with none."
            )
        self.genotype_files = [[path, *companions(path)] for path in self.config.genotypes.path]
        for path, *others in self.genotype_files if file else ():
            if absent := [other for other in others if not other.is_file()]:
                raise InputError(f"{path} needs {absent[0]} beside it, and there is no such file.")
        self.sizing = Sizing(
            self.genotype_files, bool(file), self.folder.path / "work/samples/facts.json"
        )
        self.threads, self.resources = self.sizing.threads, self.sizing.resources
        self.plain_traits = {name: plain(config) for name, config in traits.items()}
        self._steps: dict[str, Step] = {}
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
            pattern.format_map({"trait": "{trait}"} | dict(zip(names, values, strict=True)))
            for values in product(*(self._scatter[name] for name in names))
        ]

    def batch(self, wildcards: Any) -> list[int]:
        """The numbers of the genotype files that an ingest job reads."""
        return list(self.batches[int(wildcards.batch)])

    def trait_of(self, wildcards: Any) -> str:
        """A job that all traits share has the settings of the first."""
        trait = wildcards.get("trait")
        return str(trait) if trait in self.traits else next(iter(self.traits))

    def config_of(self, wildcards: Any) -> Config:
        return self.traits[self.trait_of(wildcards)]

    def input_files(self) -> list[Path]:
        """Every file of the user's that the study reads."""
        named = filter(None, map(self.config.get, FILE_SETTINGS))
        return list(dict.fromkeys([*(it for own in self.genotype_files for it in own), *named]))

    def is_made(self, path: Path) -> bool:
        """Whether one of the `input_files` is an output of the workflow that has this module."""
        return not self.file and self.engine.makes(str(path))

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
        step = self._steps[name] = Step(self, name, keys, reads, stale, unwatched, checks, values)
        return {"job": step.order_text}

    def step_of(self, params: Mapping[str, Any]) -> "Step | None":
        """The step behind a rule's `params`, if the rule is one of this study's."""
        step = getattr(params.get("job"), "__self__", None)
        return (
            step if isinstance(step, Step) and step.study.folder.path == self.folder.path else None
        )

    def files_of(self, name: str) -> Callable[[Any], list[str]]:
        """The input `files` of a step's rule: the user's files that it reads."""

        def files(wildcards: Any) -> list[str]:
            # Content decides, not a time, unless the file is a rule's to remake. Snakemake cannot
            # be told of a path with braces, which the ledger watches all the same.
            paths = (it for it in self._steps[name].files(wildcards) if not _has_braces(it))
            return [str(path) if self.is_made(path) else ancient(str(path)) for path in paths]

        return files

    def outputs(self) -> list[str]:
        """Every file that the study's rules make."""
        return [file for pattern in self._patterns() for file in self.gather(pattern, traits=True)]

    def results_of_each_trait(self) -> list[str]:
        """The names that each trait's folder has, and the output folder itself has not."""
        patterns = self._patterns()
        names = (it.removeprefix("{trait}/") for it in patterns if it.startswith("{trait}/"))
        return [it for it in names if not (it in patterns or is_work(it) or WILDCARD.search(it))]

    def name_of(self, path: str) -> str:
        """A result's path, from the output folder."""
        return os.path.relpath(path, self.folder.path)

    def _patterns(self) -> list[str]:
        ours = (outputs for params, outputs in self.engine.rules() if self.step_of(params))
        return list(dict.fromkeys(pattern for outputs in ours for pattern in outputs))


@dataclass(frozen=True)
class Step:
    """What `Study.step` was told."""

    study: Study
    name: str
    keys: Sequence[Key]
    reads: Callable[[Any], Sequence[Path]] | None
    stale: Callable[[], bool]
    unwatched: Mapping[str, Any]
    checks: bool
    values: Mapping[str, Any]

    def files(self, wildcards: Any) -> list[Path]:
        config = self.study.config_of(wildcards)
        named = (config.get(it) for it in self._settings(config) if it in FILE_SETTINGS)
        return [*filter(None, named), *(self.reads(wildcards) if self.reads else ())]

    def order_text(self, wildcards: Any, input: Any, output: Any, threads: int) -> str:
        return json.dumps(msgspec.structs.asdict(self.order(wildcards, input, output, threads)))

    def order(self, wildcards: Any, input: Any, output: Any, threads: int = 1) -> Order:
        study, config = self.study, self.study.config_of(wildcards)
        keys, values = self._settings(config), _evaluated(self.values, wildcards)
        # The content of a file counts, and not its place.
        settings = {
            key: bool(config.get(key)) if key in FILE_SETTINGS else config.get(key)
            for key in keys
            if key != "genotypes.path"
        }
        sections = {type(config.get(key.partition(".")[0])).__module__ for key in keys}
        code = code_fingerprint(f"lmlpipe.pipeline.steps.{self.name}", *sorted(sections))
        inputs = {key: [it] if isinstance(it, str) else it for key, it in input.items()}
        inputs.pop("files", None)
        return Order(
            step=self.name,
            name="/".join([self.name, *(value for _, value in sorted(wildcards.items()))]),
            outdir=str(study.folder.path),
            outputs={key: study.name_of(path) for key, path in output.items()},
            inputs={key: list(map(study.name_of, paths)) for key, paths in inputs.items()},
            reads=list(map(str, self.files(wildcards))),
            recipe=_digests(plain(settings) | values | {"the code": code}),
            config=study.plain_traits[study.trait_of(wildcards)],
            keys=keys,
            values=values | _evaluated(self.unwatched, wildcards),
            wildcards=dict(wildcards.items()),
            threads=threads,
            checks=self.checks,
            stale=self.stale(),
        )

    def _settings(self, config: Config) -> list[str]:
        named = {name for key in self.keys for name in (key(config) if callable(key) else [key])}
        return [name for name in SETTINGS if name in named or name.partition(".")[0] in named]


def _evaluated(given: Mapping[str, Any], wildcards: Any) -> Any:
    return plain({key: it(wildcards) if callable(it) else it for key, it in given.items()})


def _digests(values: Mapping[str, Any]) -> dict[str, str]:
    # A cluster's job reads its settings back from JSON, where a default of 0 becomes 0.0.
    alike = json.loads(json.dumps(values), parse_int=float)
    return {key: hashlib.sha256(repr(it).encode()).hexdigest()[:16] for key, it in alike.items()}


def _has_braces(path: Path) -> bool:
    return bool(re.search(r"[{}]", str(path)))
