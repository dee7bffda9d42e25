"""Write the association table, and account for every SNP and sample left out."""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lmlpipe.association import models, thresholds
from lmlpipe.association.columns import association_table
from lmlpipe.association.merging import Scan
from lmlpipe.association.records import Exclusion, exclusion_texts
from lmlpipe.association.selection import genomic_control
from lmlpipe.io.arrow import text, text_array, to_arrow
from lmlpipe.io.exports import read_json, write_json, write_tsv_batches
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.samples.analysis import Analysis

log = logging.getLogger(__name__)

VARIANT_COLUMNS = ["snp", "chromosome", "position", "allele1", "allele2"]
EXCLUDED_COLUMNS = ["kind", "id", "reason"]
# Genotyping faults seldom cost more than this share of a study's SNPs.
USUAL_HARDY_WEINBERG_LOSS = 0.05


def run(job: Job) -> None:
    analysis, selection = job.analysis, job.config.selection
    scanned = [read_json(path) for path in job.inputs["summaries"]]
    shared = scanned[0]
    scan = Scan(analysis, job.inputs["records"], selection.model, shared["adjusted"])
    small = 0 < sum(shard["tested"] for shard in scanned) <= thresholds.ALWAYS_EXACT
    if scan.screened and (small or job.values["refits"]):
        scan.refit(selection, job.values["refits"], job.threads)
    summary, exclusions = _write_association(scan, job)

    reasons: dict[str, Counter[str]] = {"sample": Counter(), "snp": Counter()}
    excluded = _excluded(analysis, exclusions, exclusion_texts(job.config.qc), reasons)
    write_tsv_batches(EXCLUDED_COLUMNS, excluded, job.outputs["excluded"])
    warnings = shared["warnings"] + _warnings(exclusions, reasons["snp"])
    for warning in warnings:
        log.warning(warning)
    summary |= {
        "snps_read": len(exclusions),
        "excluded_snps": dict(reasons["snp"].most_common()),
        "samples_read": len(analysis.genotypes) + len(analysis.excluded),
        "samples_analysed": len(analysis.genotypes),
        "excluded_samples": dict(reasons["sample"].most_common()),
        "notes": warnings + shared["notes"],
    }
    log.info("%s", summary)
    write_json(summary, job.outputs["summary"])


def _write_association(scan: Scan, job: Job) -> tuple[dict[str, Any], NDArray[np.uint8]]:
    """Returns the summary of the tests, and each variant's `Exclusion`."""
    exclusions, locations, tails, model_tails = [], [], [], []
    methods, sparse = np.zeros(len(models.Method), dtype=np.int64), 0
    writer = None
    for variants, codes, records in scan.blocks(VARIANT_COLUMNS):
        results = records["results"]
        chosen, values = scan.choose(results, records["counts"])
        tested = variants.filter(to_arrow(codes == Exclusion.TESTED))
        table = association_table(tested, records, chosen, values, scan.trait)
        writer = writer or _writer(job, table.schema)
        writer.write_table(table)
        exclusions.append(codes)
        locations.append(records["location"].copy())
        tails.append(values)
        model_tails.append(results["neg_log10_p"].T.astype(np.float32, order="C"))
        used = results["method"][np.arange(len(chosen)), chosen]
        methods += np.bincount(used, minlength=len(methods))
        sparse += int(records["sparse"].sum())
    assert writer is not None
    writer.close()
    np.save(job.outputs["locations"], np.concatenate(locations))
    summary = {
        "model": scan.model,
        "lambda": genomic_control(np.concatenate(tails)),
        "lambda_by_model": {
            model: genomic_control(np.concatenate([block[index] for block in model_tails]))
            for index, model in enumerate(models.MODELS)
        },
        "tested": methods.sum(),
        "tests": {name: n for name, n in zip(models.METHOD_NAMES, methods, strict=True) if n},
        "sparse": sparse,
    }
    return summary, np.concatenate(exclusions)


def _writer(job: Job, schema: pa.Schema) -> pq.ParquetWriter:
    # Floats hardly compress, and trying takes longer than the scan.
    labels = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    return pq.ParquetWriter(
        job.outputs["association"],
        schema,
        compression="none",
        use_dictionary=[*labels, "chromosome"],
        write_statistics=["position", "neg_log10_p"],
        store_schema=False,
        write_batch_size=1 << 16,
    )


def _excluded(
    analysis: Analysis,
    exclusions: NDArray[np.uint8],
    texts: dict[Exclusion, str],
    reasons: dict[str, Counter[str]],
) -> Iterator[pa.RecordBatch]:
    """The rows of `excluded.tsv`, which are also counted in `reasons`."""

    def rows(kind: str, names: pa.Array, why: pa.Array) -> pa.RecordBatch:
        reasons[kind].update({row["values"]: row["counts"] for row in why.value_counts().tolist()})
        kinds = pa.repeat(text(kind), len(names))
        return pa.RecordBatch.from_arrays([kinds, names, why], EXCLUDED_COLUMNS)

    left_out = analysis.excluded
    yield rows("sample", text_array(list(left_out)), text_array(list(left_out.values())))
    labels, start = text_array([texts.get(code, "") for code in Exclusion]), 0
    for batch in analysis.genotypes.variants.select(["snp", "excluded"]).to_batches(1 << 16):
        codes = exclusions[start : start + batch.num_rows]
        start += batch.num_rows
        snps = batch.filter(to_arrow(codes > 0))
        why = pc.coalesce(snps["excluded"], labels.take(to_arrow(codes[codes > 0])))
        yield rows("snp", snps["snp"], why)


def _warnings(exclusions: NDArray[np.uint8], reasons: Counter[str]) -> list[str]:
    counts = np.bincount(exclusions, minlength=len(Exclusion))
    tested, lost = counts[Exclusion.TESTED], counts[Exclusion.HARDY_WEINBERG]
    warnings = []
    if lost > USUAL_HARDY_WEINBERG_LOSS * (tested + lost):
        warnings.append(
            f"The Hardy-Weinberg filter removed {lost:,} of the {tested + lost:,} SNPs that "
            "reached it. If the samples come from several populations, name them in "
            "phenotype.groups; if they are inbred, set qc.min_hwe_p to 0."
        )
    if not tested:
        listed = "; ".join(f"{reason}: {count:,}" for reason, count in reasons.most_common())
        warnings.append(f"No SNP is left to test ({listed}).")
    return warnings
