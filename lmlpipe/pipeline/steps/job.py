"""What a step is told about the job it runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lmlpipe.settings.config import Config

if TYPE_CHECKING:
    from lmlpipe.genotypes.dataset import Dataset
    from lmlpipe.pipeline.ledger import Content
    from lmlpipe.qc.analysis import Analysis


@dataclass(frozen=True)
class Job:
    """The rule's named files, its settings and values, its wildcards and its threads.

    Output paths are temporary: they get their real names once the step has returned, and so does
    any other file that it writes beside or below them.

    Attributes:
        config: reading a setting that the rule does not name is an error.
        genotype_files: where the user's genotype files are now.
        reads: the user's files that the rule names, with their content.
    """

    inputs: dict[str, list[Path]]
    outputs: dict[str, Path]
    config: Config = field(default_factory=Config)
    values: dict[str, Any] = field(default_factory=dict)
    wildcards: dict[str, str] = field(default_factory=dict)
    threads: int = 1
    genotype_files: Sequence[Path] = ()
    reads: dict[Path, Content] = field(default_factory=dict)

    def input(self, name: str) -> Path:
        """The path of an input that is one file or folder."""
        (path,) = self.inputs[name]
        return path

    @cached_property
    def dataset(self) -> Dataset:
        """From the input `samples`."""
        from lmlpipe.genotypes.dataset import Dataset

        return Dataset.load(self.input("samples"), self.genotype_files)

    @cached_property
    def analysis(self) -> Analysis:
        """From the inputs `samples` and `analysis`."""
        from lmlpipe.qc.analysis import Analysis

        return Analysis.load(self.input("analysis"), self.dataset.genotypes)
