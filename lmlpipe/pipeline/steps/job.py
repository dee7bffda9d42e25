"""What a step is told about the job it runs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    """The rule's named files, its slice of the config, its wildcards and its threads.

    Output paths are temporary: they get their real names once the step has returned.
    """

    inputs: dict[str, list[Path]]
    outputs: dict[str, Path]
    settings: dict[str, Any]
    wildcards: dict[str, str] = field(default_factory=dict)
    threads: int = 1

    def input(self, name: str) -> Path:
        """The path of an input that is one file or folder."""
        (path,) = self.inputs[name]
        return path
