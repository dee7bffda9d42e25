"""The whole scan of one trait, with no files."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lmlpipe.association.merging import Scan
from lmlpipe.association.records import Exclusion
from lmlpipe.association.scan import Scanner
from lmlpipe.association.selected import withheld_hits
from lmlpipe.association.tally import Tally
from lmlpipe.errors import InputError
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.model.fitting import fit_null_model
from lmlpipe.model.null import NullModel
from lmlpipe.qc.analysis import Analysis
from lmlpipe.qc.samples import check_samples
from lmlpipe.samples.from_values import trait_of
from lmlpipe.samples.trait import Trait
from lmlpipe.settings.config import Config, from_plain
from lmlpipe.settings.values import read_section
from lmlpipe.stats.arrays import Records

log = logging.getLogger(__name__)

# These name the data to read, which here are the arguments.
FOR_FILES = ("keep_samples", "drop_samples", "keep_snps", "drop_snps", "regions")


def scan(
    genotypes: Genotypes,
    phenotype: Any,
    covariates: Any = None,
    *,
    groups: Any = None,
    control: object = None,
    type: str | None = None,
    levels: Sequence[object] | None = None,
    time: Any = None,
    model: str | None = None,
    exact: bool | None = None,
    adjust: str | None = None,
    transform: str | None = None,
    qc: Mapping[str, float] | None = None,
) -> pd.DataFrame:
    """Check the samples, adjust for their structure, and test each SNP, as the pipeline does.

    Args:
        genotypes: from `Genotypes.open` or `Genotypes.from_array`.
        phenotype: a value for each sample, in the samples' order or indexed by their IDs.
        covariates: one or several columns to adjust for, ordered or indexed in the same way.
        groups: each sample's stratum, such as its centre.
        control: the baseline level of a categorical phenotype.
        type: "categorical", "ordinal" or "quantitative", where the values do not show it.
        levels: the levels of an ordinal phenotype, from the lowest to the highest.
        time: each sample's time to an event; `phenotype` then says whether it happened.
        model: the genetic model that gives `neg_log10_p`, which by default is "codominant".
        exact: false turns off Fisher's test of an unadjusted table with an empty cell.
        adjust: "auto", "mixed", "pcs" or "none", as the setting `structure.adjust`.
        transform: "auto", "rank" or "none", as the setting `phenotype.transform`.
        qc: any limits of the settings' `qc` section, such as `{"min_maf": 0.05}`.

    Returns:
        The rows of `association.parquet`. `attrs` holds the `summary`, with what was adjusted for
        and why, and the reason for each sample and SNP `excluded`.
    """
    sections = {
        "selection": {"model": model, "exact": exact},
        "structure": {"adjust": adjust},
        "phenotype": {"transform": transform, "type": type},
    }
    config = config_of(genotypes, sections, qc)
    trait = trait_of(
        genotypes.ids, phenotype, covariates, groups, control, config.phenotype.type, levels, time
    )
    return scan_trait(genotypes, trait, config)[0]


def config_of(
    genotypes: Genotypes, sections: dict[str, Any], qc: Mapping[str, float] | None
) -> Config:
    """From a function's arguments, which are checked."""
    if not isinstance(genotypes, Genotypes):
        raise InputError("The genotypes must come from Genotypes.from_array or Genotypes.open.")
    if unused := [name for name in FOR_FILES if name in (qc or {})]:
        raise InputError(f"qc.{unused[0]} is for the pipeline. Pass only the data to be tested.")
    return from_plain(read_section(sections | {"qc": qc}, Config, Path()))


def scan_trait(
    genotypes: Genotypes, trait: Trait, config: Config
) -> tuple[pd.DataFrame, NullModel, Records]:
    """What `scan` returns, its null model, and where its SNPs are among the genotypes."""
    # In order of ID, as in the pipeline.
    order = np.array(sorted(range(len(genotypes)), key=genotypes.ids.__getitem__))
    genotypes = genotypes.subset(order)
    checks = check_samples(genotypes, qc=config.qc, pcs=config.structure.pcs)
    analysis = Analysis.of(genotypes, trait.among(order), checks)
    null = fit_null_model(analysis, config.structure.adjust, config.phenotype.transform)
    scanner = Scanner(analysis, null, config.qc, config.selection.exact)
    records = np.concatenate(list(scanner.run()))

    def read(sizes: Iterable[int]) -> Iterator[Records]:
        return iter(np.split(records, np.cumsum(list(sizes))[:-1]))

    finished = Scan(null, read, config.selection.model)
    finished.settle(int((records["exclusion"] == Exclusion.TESTED).sum()), config.selection.exact)
    tally = Tally(finished, analysis, config.qc)
    table = pa.concat_tables(map(_with_plain_text, tally.tables()))
    excluded = pa.Table.from_batches(tally.excluded()).to_pydict()
    withheld, notes = withheld_hits(tally.removed())
    notes += scanner.equilibrium.warnings + tally.warnings() + null.description.notes
    for note in notes:
        log.warning(note)
    frame: pd.DataFrame = table.to_pandas()
    frame.attrs = {
        "summary": tally.summary() | {"withheld": withheld.to_pylist(), "notes": notes},
        "excluded": _Shared(zip(excluded["id"], excluded["reason"], strict=True)),
    }
    return frame, null, tally.locations()


class _Shared(dict[str, str]):
    """pandas deep-copies `attrs` at every operation, which for a million reasons takes a second."""

    def __deepcopy__(self, _memo: object) -> "_Shared":
        return self


def _with_plain_text(table: pa.Table) -> pa.Table:
    fields = [
        field.with_type(pa.string()) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    ]
    return table.cast(pa.schema(fields))
