"""How many jobs, threads, megabytes and minutes a study needs, from the size of its data."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from lmlpipe.genotypes.formats.files import format_of, variant_memory_mb

GIGABYTES_A_SHARD = 2
GIGABYTES_A_BATCH = 0.02
GIGABYTES_A_SCREEN = 0.05
MOST_JOBS = 64
JOBS_OF_UNKNOWN_SIZE = 2
GIGABYTES_FOR_THREADS = 0.005
# About one and a half times what the largest jobs take; see docs/benchmarks.md.
MB_A_SAMPLE, MB_A_VARIANT = 0.01, 0.0003
PAIRED_CALLS_A_MINUTE = 3e12
MOST_MB_OF_VARIANTS = 12_000
SAMPLES_THAT_DOUBLE_TIME, VARIANTS_THAT_DOUBLE_TIME = 200_000, 5_000_000

Resources = dict[str, Callable[..., int]]


class Sizing:
    """`files` holds each genotype file with its companions, and `facts` is written by `samples`.

    Where another rule may make them, their size is not `known`, and no count of jobs rests on it:
    the count would change between the first run and the second.
    """

    def __init__(self, files: Sequence[Sequence[Path]], known: bool, facts: Path) -> None:
        self._files, self._known, self._facts = files, known, facts
        self.gigabytes = sum(map(_gigabytes, self._present(range(len(files))))) if known else 0

    def shards(self, fewest: int) -> int:
        by_size = round(self.gigabytes / GIGABYTES_A_SHARD) if self._known else JOBS_OF_UNKNOWN_SIZE
        return min(max(by_size, fewest), MOST_JOBS)

    def screen_shards(self, all_pairs: bool) -> int:
        by_size = math.ceil(self.gigabytes / GIGABYTES_A_SCREEN) if all_pairs else 1
        return min(max(by_size, self.shards(1)), MOST_JOBS)

    def batches(self) -> list[range]:
        """The files that each ingest job reads. Small ones share a job."""
        count = len(self._files)
        wanted = math.ceil(self.gigabytes / GIGABYTES_A_BATCH) if self._known else 8
        jobs = min(max(wanted, 1), count, MOST_JOBS)
        return [range(count * job // jobs, count * (job + 1) // jobs) for job in range(jobs)]

    def threads(self, most: int) -> int:
        """A small study's jobs are mostly start-up, so they finish sooner side by side."""
        return 1 if self._known and self.gigabytes < GIGABYTES_FOR_THREADS else most

    def resources(
        self,
        mem_mb: int = 1000,
        minutes: int = 10,
        minutes_per_gb: float = 0,
        shards: int = 1,
    ) -> Resources:
        """The `resources` of a rule that follows `samples`, from the shape that it has counted.

        `mem_mb` and `minutes` are for a small study. `minutes_per_gb` is for a rule that goes
        through all the calls, which take two bits each, in so many `shards`.
        """

        def needs(wildcards: Any, input: Any) -> tuple[float, float]:
            samples, variants = self._shape()
            # Calls are streamed; what a job holds grows with one side of the matrix or the other.
            held = MB_A_SAMPLE * samples + MB_A_VARIANT * variants + min(_megabytes(input), 2000)
            slower = 1 + samples / SAMPLES_THAT_DOUBLE_TIME + variants / VARIANTS_THAT_DOUBLE_TIME
            streaming = minutes_per_gb * samples * variants / 4e9 / shards
            return mem_mb + held, minutes * slower + streaming + _megabytes(input) / 200

        return _retried(needs)

    def screen_resources(self, all_pairs: bool, shards: int, has_trait: bool) -> Resources:
        """For the screen of pairs, whose time grows with the square of the variants."""

        def needs(wildcards: Any, input: Any) -> tuple[float, float]:
            samples, variants = self._shape()
            pairs = variants * (variants / 2 if all_pairs else 300)
            minutes = pairs * samples / PAIRED_CALLS_A_MINUTE / shards * (1 if has_trait else 16)
            return 2000 + MB_A_SAMPLE * samples + MB_A_VARIANT * variants, 30 + minutes

        return _retried(needs)

    def ingest_resources(self, batch: Callable[[Any], Iterable[int]]) -> Resources:
        """For a job that reads a `batch` of the files, one at a time."""

        def needs(wildcards: Any, input: Any) -> tuple[float, float]:
            files = self._present(batch(wildcards))
            # A .bed is read in place, so it only has its checksum taken.
            rates = (0.5 if format_of(own[0]) == "bed" else 30 for own in files)
            minutes = sum(it * _gigabytes(own) for it, own in zip(rates, files, strict=True))
            return 1000 + _list_mb(max, files), 30 + minutes

        return _retried(needs)

    def joining_resources(self) -> Resources:
        """For `samples`, which holds the variants of all files."""

        def needs(wildcards: Any, input: Any) -> tuple[float, float]:
            return 2000 + _list_mb(sum, self._present(range(len(self._files)))), 30

        return _retried(needs)

    def _shape(self) -> tuple[int, int]:
        """Samples and variants. Snakemake asks again as a job starts, when they are known."""
        try:
            samples, variants = json.loads(self._facts.read_bytes())["shape"]
        except FileNotFoundError:
            return 0, 0
        return samples, variants

    def _present(self, numbers: Iterable[int]) -> list[Sequence[Path]]:
        return [own for at in numbers if all(map(Path.is_file, own := self._files[at]))]


def _retried(needs: Callable[[Any, Any], tuple[float, float]]) -> Resources:
    """Megabytes and minutes, doubled with each retry."""
    return {
        "mem_mb": lambda wildcards, input, attempt: (
            math.ceil(needs(wildcards, input)[0]) << (attempt - 1)
        ),
        "runtime": lambda wildcards, input, attempt: (
            math.ceil(needs(wildcards, input)[1]) << (attempt - 1)
        ),
    }


def _gigabytes(files: Sequence[Path]) -> float:
    return files[0].stat().st_size / 1e9


def _list_mb(join: Callable[[Iterable[int]], int], files: Iterable[Sequence[Path]]) -> int:
    return min(join([0, *map(variant_memory_mb, files)]), MOST_MB_OF_VARIANTS)


def _megabytes(inputs: Any) -> float:
    """Of the results among the inputs that exist; Snakemake asks again as a job starts."""
    files = set(inputs) - set(inputs.get("files") or ())
    return sum(Path(file).stat().st_size for file in files if Path(file).is_file()) / 1e6
