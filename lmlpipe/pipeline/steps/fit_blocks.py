"""Fit the whole union graph, block by block, cheapest first while the budget lasts."""

from typing import Any

import numpy as np
import pyarrow as pa

from lmlpipe.compute.parallel import threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.likelihood.fitting import fit_cost
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.union_files import FIT_SCHEMA, UnionStudy, finish
from lmlpipe.snp_graphs.union.fits import TOO_COSTLY, TOO_LARGE, fit_unions

# Reading a block's genotypes and setting up its fit.
SECONDS_A_BLOCK = 0.003
MOST_SECONDS_FOR_REPAIR = 30


def run(job: Job) -> None:
    study, budget = UnionStudy(job), job.config.union.max_fit_seconds
    blocks = study.missing.blocks()
    costs = np.array([fit_cost(block.graph) if block.graph else np.inf for block in blocks])
    order = np.argsort(costs, kind="stable")
    chosen = np.empty(len(blocks), dtype=bool)
    chosen[order] = np.cumsum(costs[order] + SECONDS_A_BLOCK) <= budget

    def fit_block(row: int) -> dict[str, Any]:
        block = blocks[row]
        if block.graph is None or not chosen[row]:
            problem = TOO_COSTLY if block.graph else TOO_LARGE
            return study.row(block.snps, block, f"{problem}; covered by its windows only")
        table = study.table(block.snps, block)
        (fit,) = fit_unions([table], [block.graph])
        columns = study.row(block.snps, block, fit) | {"cost": costs[row]}
        if fit.p_value < ALPHA:
            share = budget * costs[row] / total_cost
            columns |= study.repair(table, block, min(share, MOST_SECONDS_FOR_REPAIR))
        return columns

    total_cost = costs[chosen].sum()
    rows = threaded_map(fit_block, range(len(blocks)), job.threads)
    fits = pa.Table.from_pylist(list(progress(rows, "Fitting blocks", len(blocks))), FIT_SCHEMA)
    finish(job, fits, study, lambda row: (blocks[row].snps, blocks[row]), blocks=True)
