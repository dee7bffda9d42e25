"""The search of all pairs, with no files."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from lmlpipe.association import thresholds
from lmlpipe.association.in_memory import config_of, scan_trait
from lmlpipe.association.selection import cutoff
from lmlpipe.epistasis.plan import refuse_too_many
from lmlpipe.epistasis.search import Search
from lmlpipe.epistasis.tables import found_by
from lmlpipe.errors import InputError
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.samples.from_values import trait_of
from lmlpipe.signals.find import find_signals
from lmlpipe.signals.scanned import SNP_COLUMNS, Scanned

log = logging.getLogger(__name__)


def scan_epistasis(
    genotypes: Genotypes,
    phenotype: Any,
    covariates: Any = None,
    *,
    groups: Any = None,
    control: object = None,
    type: str | None = None,
    levels: Sequence[object] | None = None,
    time: Any = None,
    adjust: str | None = None,
    transform: str | None = None,
    qc: Mapping[str, float] | None = None,
    threads: int = 1,
) -> pd.DataFrame:
    """Search all pairs of the SNPs that `scan` would test, as the pipeline does.

    The arguments are those of `scan`, and the number of `threads` for the screen.

    Returns:
        The rows of `epistasis.tsv`. `attrs["summary"]` says how many pairs were searched.
    """
    sections = {
        "structure": {"adjust": adjust},
        "phenotype": {"transform": transform, "type": type},
        "interactions": {"pairs": "all"},
    }
    config = config_of(genotypes, sections, qc)
    refuse_too_many(genotypes.variants["excluded"].null_count)
    kind = config.phenotype.type
    trait = trait_of(genotypes.ids, phenotype, covariates, groups, control, kind, levels, time)
    frame, null, locations = scan_trait(genotypes, trait, config)
    scanned, tails = Scanned(frame[SNP_COLUMNS], locations, null), frame["neg_log10_p"].to_numpy()
    least = cutoff(tails, thresholds.threshold(config.selection), config.selection.correction)
    leads = find_signals(scanned, tails >= least, least, "codominant", config.signals).leads
    search = Search.of(scanned, leads, config.interactions)
    if search.why_not:
        raise InputError(search.why_not)
    found = found_by(search, search.survivors(threads=threads))
    for note in found.summary["notes"]:
        log.warning(note)
    found.pairs.attrs = {"summary": found.summary}
    return found.pairs
