"""All that is known of a job before it runs: what the ledger judges, and the runner is handed."""

from typing import Any

import msgspec


class Order(msgspec.Struct):
    """Results are named from the output folder, and the user's files as the config names them.

    Attributes:
        name: the step and its wildcards, which no other job of the study has.
        keys: the settings that the step may read in `config`.
        recipe: a digest of each setting and value on which the results depend, and of the code.
        reads: the user's files on whose content the results depend.
        checks: whether the settings of later stages are checked first.
        stale: the rule has a reason of its own to run the job again.
    """

    step: str
    name: str
    outdir: str
    outputs: dict[str, str]
    inputs: dict[str, list[str]] = {}
    reads: list[str] = []
    recipe: dict[str, str] = {}
    config: dict[str, Any] = {}
    keys: list[str] = []
    values: dict[str, Any] = {}
    wildcards: dict[str, str] = {}
    threads: int = 1
    checks: bool = False
    stale: bool = False

    @property
    def input_names(self) -> list[str]:
        return [name for names in self.inputs.values() for name in names]

    @property
    def whose(self) -> str:
        """What a message starts with, in a study of several traits."""
        return f"{self.config['phenotype']['column']}: " if "trait" in self.wildcards else ""

    @property
    def file_name(self) -> str:
        return self.name.replace("/", ".")
