"""All the settings of one trait's study."""

import copy
from collections.abc import Collection
from dataclasses import dataclass, field, fields, is_dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from lmlpipe.settings.bayesnet import Bayesnet
from lmlpipe.settings.fields import attribute, declared, setting
from lmlpipe.settings.genotypes import GenotypeFiles
from lmlpipe.settings.loglinear import Loglinear
from lmlpipe.settings.panel import Panel
from lmlpipe.settings.phenotype import Phenotype
from lmlpipe.settings.qc import Qc
from lmlpipe.settings.selection import Selection
from lmlpipe.settings.signals import Annotation, Haplotypes, Interactions, Signals
from lmlpipe.settings.structure import StructureSettings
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
    structure: StructureSettings = field(default_factory=StructureSettings)
    selection: Selection = field(default_factory=Selection)
    signals: Signals = field(default_factory=Signals)
    annotation: Annotation = field(default_factory=Annotation)
    interactions: Interactions = field(default_factory=Interactions)
    haplotypes: Haplotypes = field(default_factory=Haplotypes)
    union: Union = field(default_factory=Union)
    uncertainty: Uncertainty = field(default_factory=Uncertainty)
    panel: Panel = field(default_factory=Panel)
    bayesnet: Bayesnet = field(default_factory=Bayesnet)
    loglinear: Loglinear = field(default_factory=Loglinear)

    def get(self, name: str) -> Any:
        """The value of a dotted name, such as "qc.min_maf"."""
        return attrgetter(attribute(name))(self)

    def only(self, names: Collection[str]) -> "Config":
        """A copy in which reading any other setting is an error. A name may be a whole section."""
        kept = copy.deepcopy(self)
        for name, _, _ in declared(Config):
            section, _, last = name.rpartition(".")
            if name not in names and section not in names:
                delattr(kept.get(section) if section else kept, attribute(last))
        return kept


def plain(value: Any) -> Any:
    """Settings, or anything that holds them, as JSON holds them."""
    if is_dataclass(value):
        return {it.name.removesuffix("_"): plain(getattr(value, it.name)) for it in fields(value)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return str(value) if isinstance(value, Path) else value


def from_plain(content: dict[str, Any]) -> Config:
    named = {
        name: {attribute(key): it for key, it in value.items()}
        if isinstance(value, dict)
        else value
        for name, value in content.items()
    }
    return msgspec.convert(named, Config, dec_hook=lambda kind, value: kind(value))


def is_file_setting(kind: Any) -> bool:
    return kind == Path | None
