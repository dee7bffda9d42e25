"""Join the shards of pairs, and add what needs all of them: q-values, bootstraps and verdicts."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lmlpipe.compute.parallel import threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.genotypes.labels import COUNT_COLUMNS
from lmlpipe.io.arrow import text_array, to_arrow, to_numpy
from lmlpipe.io.exports import write_json
from lmlpipe.lml.criterion import ALPHA, SMALL_EXPECTED
from lmlpipe.lml.three_by_three.search import EDGES
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import (
    Columns,
    TableWriter,
    as_table,
    export,
    read_columns,
    read_tables,
)
from lmlpipe.snp_graphs.pairs.bootstrap import (
    bootstrap_p,
    by_relevance,
    disagree,
    drop_shares,
    is_sparse,
)
from lmlpipe.snp_graphs.pairs.verdicts import VERDICTS, is_partial, verdicts
from lmlpipe.stats.arrays import Floats
from lmlpipe.stats.fdr import false_discovery_rates

log = logging.getLogger(__name__)

FIRST_COLUMNS = (
    "snp_a snp_b n missing_edges deviance df p_value bic distance r2 pooled_p pooled_q "
    "within_group_p groups_informative ld_model_p verdict"
)


def run(job: Job) -> None:
    shards, uncertainty = job.inputs["pairs"], job.config.uncertainty
    has_groups = bool(job.analysis.trait.group_names)
    q = {name: _q_values(shards, name) for name in ("pooled", "within_group")}
    partial = is_partial(*read_columns(shards, "model", "not_estimable_bits").values())
    chosen = np.zeros(len(partial), dtype=bool)
    if uncertainty.resamples:
        (strength,) = read_columns(shards, "neg_log10_pooled_p").values()
        chosen[by_relevance(partial, q["pooled"], strength)[: uncertainty.max_pairs]] = True
        chosen &= ~np.isnan(strength)

    tally: Counter[str] = Counter()
    by_verdict = np.zeros(len(VERDICTS), dtype=np.int64)
    rows = slice(0, 0)
    with TableWriter(job.outputs["table"]) as out:
        for table in progress(read_tables(shards), "Bootstrapping and merging pairs"):
            rows = slice(rows.stop, rows.stop + table.num_rows)
            columns: dict[str, Any] = {
                name: column
                if pa.types.is_string(column.type) or name == "distance"
                else to_numpy(column)
                for name, column in zip(table.column_names, table.columns, strict=True)
            }
            for name, values in q.items():
                columns[f"{name}_p"] = 10 ** -columns[f"neg_log10_{name}_p"]
                columns[f"{name}_q"] = values[rows]
            columns |= _bootstrap(columns, np.flatnonzero(chosen[rows]), job)
            codes = verdicts(columns, has_groups, len(partial))
            columns["verdict"] = text_array(VERDICTS).take(to_arrow(codes))
            out.write(as_table({name: columns[name] for name in FIRST_COLUMNS.split()} | columns))
            by_verdict += np.bincount(codes, minlength=len(VERDICTS))
            tally.update(_tally(columns))
    with TableWriter(job.outputs["by_group_table"]) as out:
        for table in read_tables(job.inputs["by_group"]):
            out.write(table)
    export(job.outputs["table"], job.outputs["pairs"])
    export(job.outputs["by_group_table"], job.outputs["by_group"])

    summary: dict[str, Any] = {
        "pairs": len(partial),
        "partial": int(partial.sum()),
        **tally,
        "resamples": uncertainty.resamples,
        "resampled": int(chosen.sum()),
        "verdicts": {text: n for text, n in zip(VERDICTS, by_verdict, strict=True) if n},
    }
    summary["notes"] = _notes(summary, has_groups)
    write_json(summary, job.outputs["summary"])
    log.info("%s", "\n".join(summary["notes"]))


def _q_values(shards: Sequence[Path], test: str) -> Floats:
    return 10 ** -false_discovery_rates(*read_columns(shards, f"neg_log10_{test}_p").values())


def _bootstrap(pairs: Columns, chosen: Any, job: Job) -> Columns:
    resamples, seed = job.config.uncertainty.resamples, job.config.seed
    sparse = is_sparse(pairs["df"], pairs["min_expected"])

    def resample(row: int) -> list[float]:
        table = np.array([pairs[name][row] for name in COUNT_COLUMNS], dtype=float).reshape(3, 3)
        p = bootstrap_p(table, int(pairs["model"][row]), resamples, seed) if sparse[row] else np.nan
        return [*drop_shares(table, resamples, seed), p]

    results = np.full((5, len(sparse)), np.nan)
    for row, result in zip(chosen, threaded_map(resample, chosen, job.threads), strict=True):
        results[:, row] = result
    columns = {f"dropped_{edge}": results[bit] for bit, edge in enumerate(EDGES)}
    return columns | {
        "bootstrap_p": results[4],
        "bootstrap_disagrees": disagree(pairs["p_value"], results[4]),
    }


def _tally(pairs: Columns) -> dict[str, int]:
    flags = {
        "with_model": ~np.isnan(pairs["deviance"]),
        "associated": pairs["pooled_q"] < ALPHA,
        "within_group_tested": pairs["groups_informative"] > 0,
        "within_group_associated": pairs["within_group_p"] < ALPHA,
        "sparse": is_sparse(pairs["df"], pairs["min_expected"]),
        "sparse_bootstrapped": ~np.isnan(pairs["bootstrap_p"]),
        "bootstrap_disagrees": pairs["bootstrap_disagrees"],
    }
    return {name: int(flag.sum()) for name, flag in flags.items()}


def _notes(summary: dict[str, Any], has_groups: bool) -> list[str]:
    if not summary["pairs"]:
        return ["No pair was searched: no two selected SNPs share a window."]
    notes = []
    if not has_groups:
        notes.append("There are no groups, so no pair was checked for an effect of pooling.")
    if not summary["resamples"]:
        return [*notes, "No pair was bootstrapped, because uncertainty.resamples is 0."]
    notes.append(
        f"Edge stability comes from {summary['resamples']:,} bootstrap resamples of each of "
        f"{summary['resampled']:,} pairs."
    )
    if summary["sparse"]:
        notes.append(
            f"Of {summary['sparse']:,} selected models with an expected count under "
            f"{SMALL_EXPECTED}, {summary['sparse_bootstrapped']:,} got a parametric bootstrap "
            f"p-value, which rejects {summary['bootstrap_disagrees'] or 'none'}."
        )
    if left_out := summary["with_model"] - summary["resampled"]:
        notes.append(
            f"{left_out:,} pairs were not bootstrapped (uncertainty.max_pairs). Associated pairs "
            "with a partial model came first, then the others by strength of association."
        )
    return notes
