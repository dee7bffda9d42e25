"""List the SNPs that pass quality control, in a study with no trait."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lmlpipe.association.accounts import EXCLUDED_COLUMNS, Accounts
from lmlpipe.association.columns import identity_columns
from lmlpipe.association.records import Exclusion, take_records
from lmlpipe.association.scan import Scanner
from lmlpipe.io.arrow import to_arrow
from lmlpipe.io.exports import write_json, write_tsv, write_tsv_batches
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import as_table

QUALITY = ("call_rate", "maf", "info", "hwe_p")

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    scanner, accounts = (
        Scanner(job.analysis, None, job.config.qc),
        Accounts(job.analysis, job.config.qc),
    )
    tables, locations, start = [], [], 0
    for records in scanner.run(threads=job.threads):
        accounts.add(records)
        passed = records["exclusion"] == Exclusion.TESTED
        variants = job.analysis.genotypes.variants.slice(start, len(records)).filter(
            to_arrow(passed)
        )
        start, own = start + len(records), take_records(records, passed)
        tables.append(as_table(identity_columns(variants, own) | {it: own[it] for it in QUALITY}))
        locations.append(own["location"].copy())
    write_tsv_batches(EXCLUDED_COLUMNS, accounts.excluded(), job.outputs["excluded"])
    warnings = scanner.equilibrium.warnings + accounts.warnings()
    if job.values["selects"]:
        warnings.append(
            "With no trait, selection.snps and selection.chromosomes are not used. To narrow the "
            "graphs, set qc.keep_snps or qc.regions."
        )
    for warning in warnings:
        log.warning(warning)
    snps = pa.concat_tables(tables).combine_chunks()
    pq.write_table(snps, job.outputs["table"], row_group_size=1 << 16, store_schema=False)
    write_tsv(snps, job.outputs["snps"])
    np.save(job.outputs["locations"], np.concatenate(locations))
    notes = [*warnings, *scanner.equilibrium.notes]
    write_json(accounts.summary() | {"notes": notes}, job.outputs["summary"])
