"""How many jobs, threads, megabytes and minutes a study needs, from the size of its files."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from lmlpipe.genotypes.formats.files import variant_memory_mb

GIGABYTES_A_SHARD = 2
GIGABYTES_A_BATCH = 0.02
MOST_JOBS = 64
JOBS_OF_UNKNOWN_SIZE = 2
GIGABYTES_FOR_THREADS = 0.005


class Sizing:
    """`files` holds each genotype file with its companions.

    Where another rule may make them, their size is not `known`, and no count of jobs rests on it:
    the count would change between the first run and the second.
    """

    def __init__(self, files: Sequence[Sequence[Path]], known: bool) -> None:
        self._files, self._known = files, known
        self._gigabytes = self._measure() if known else None

    @property
    def gigabytes(self) -> float:
        return self._measure() if self._gigabytes is None else self._gigabytes

    def shards(self, fewest: int) -> int:
        by_size = round(self.gigabytes / GIGABYTES_A_SHARD) if self._known else JOBS_OF_UNKNOWN_SIZE
        return min(max(by_size, fewest), MOST_JOBS)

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
        minutes_per_gb: float = 5,
        variant_lists: Callable[[Iterable[int]], int] | None = None,
    ) -> dict[str, Callable[..., int]]:
        """The `resources` of a rule. They grow with its data, and double with each retry.

        `mem_mb` and `minutes` are for a small study; `minutes_per_gb` is added for each gigabyte
        of genotypes and of the job's own inputs. `variant_lists` is `max` for a job that holds one
        file's list of variants, and `sum` for one that holds them all.
        """

        def memory(wildcards: Any, input: Any, attempt: int) -> int:
            # Genotypes are streamed, but their variant lists and the job's tables are held.
            growth = 20 * self.gigabytes + 4 * min(_megabytes(input), 2000)
            if variant_lists:
                present = (own for own in self._files if all(map(Path.is_file, own)))
                growth += min(variant_lists([0, *map(variant_memory_mb, present)]), 32_000)
            return math.ceil(mem_mb + growth) << (attempt - 1)

        def runtime(wildcards: Any, input: Any, attempt: int) -> int:
            gigabytes = self.gigabytes + _megabytes(input) / 1000
            return math.ceil(minutes + minutes_per_gb * gigabytes) << (attempt - 1)

        return {"mem_mb": memory, "runtime": runtime}

    def _measure(self) -> float:
        return sum(own[0].stat().st_size for own in self._files if own[0].is_file()) / 1e9


def _megabytes(inputs: Any) -> float:
    """Of the results among the inputs that exist; Snakemake asks again as a job starts."""
    files = set(inputs) - set(inputs.get("files") or ())
    return sum(Path(file).stat().st_size for file in files if Path(file).is_file()) / 1e6
