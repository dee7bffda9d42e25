"""All the settings of one trait's study."""

import copy
from collections.abc import Collection
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from lmlpipe.settings.bayesnet import Bayesnet
from lmlpipe.settings.fields import declared, setting
from lmlpipe.settings.genotypes import GenotypeFiles
from lmlpipe.settings.loglinear import Loglinear
from lmlpipe.settings.panel import Panel
from lmlpipe.settings.phenotype import Phenotype
from lmlpipe.settings.qc import Qc
from lmlpipe.settings.selection import Selection
from lmlpipe.settings.uncertainty import Uncertainty
from lmlpipe.settings.union import Union


@dataclass(slots=True)
class Config:
    outdir: Path = setting(Path("results"), "The folder for the results. Give each study its own.")
    seed: int = setting(
        1, "Seeds every bootstrap, sampler and heuristic search.", least=0, most=4_294_967_295
    )
    shards: int | None = setting(
        None,
        "How many jobs share the scan, the pair search and the window fits. It changes no "
        "result. Default: one for each 2 GB of genotype files, from 2 to 64; a small scan with "
        "no covariates takes one.",
        least=1,
        most=1000,
    )
    genotypes: GenotypeFiles = field(default_factory=GenotypeFiles)
    phenotype: Phenotype = field(default_factory=Phenotype)
    qc: Qc = field(default_factory=Qc)
    selection: Selection = field(default_factory=Selection)
    union: Union = field(default_factory=Union)
    uncertainty: Uncertainty = field(default_factory=Uncertainty)
    panel: Panel = field(default_factory=Panel)
    bayesnet: Bayesnet = field(default_factory=Bayesnet)
    loglinear: Loglinear = field(default_factory=Loglinear)

    def get(self, name: str) -> Any:
        """The value of a dotted name, such as "qc.min_maf"."""
        return attrgetter(name)(self)

    def only(self, names: Collection[str]) -> "Config":
        """A copy in which reading any other setting is an error. A name may be a whole section."""
        kept = copy.deepcopy(self)
        for name, _, _ in declared(Config):
            section, _, last = name.rpartition(".")
            if name not in names and section not in names:
                delattr(kept.get(section) if section else kept, last)
        return kept


def plain(value: Any) -> Any:
    """Settings as JSON holds them."""
    return msgspec.to_builtins(value, enc_hook=str)


def from_plain(content: Any) -> Config:
    return msgspec.convert(content, Config, dec_hook=lambda kind, value: kind(value))


def is_file_setting(kind: Any) -> bool:
    return kind == Path | None
