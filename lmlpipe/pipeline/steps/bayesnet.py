"""Learn the Bayesian network of the panel."""

import logging

import pandas as pd

from lmlpipe.bayesnet.analysis import Plan, analyse
from lmlpipe.bayesnet.panel import complete_table
from lmlpipe.errors import InputError
from lmlpipe.io.exports import read_json
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.report.adjusted_ties import AdjustedTies
from lmlpipe.report.bayesnet.page import write_no_result, write_results
from lmlpipe.report.bayesnet.results import overview
from lmlpipe.report.study.wording import study_title

log = logging.getLogger(__name__)

SAME_DATA = (
    "SNPs that were chosen for their association in these samples look more firmly tied to the "
    "phenotype than they would in new ones. The bootstrap does not repeat that choice."
)


def run(job: Job) -> None:
    panel = read_json(job.input("description"))
    table, left_out = complete_table(pd.read_parquet(job.input("panel")))
    notes = [*panel["notes"], *left_out]
    for note in left_out:
        log.warning(note)
    folder, title = job.outputs["result"].parent, study_title(panel["phenotype"])
    if len(table.variables) < 2 or table.shape[0] < 2:
        reason = (
            "There is no network: the panel has no variable besides the phenotype."
            if len(table.variables) < 2
            else "There is no network: the phenotype does not vary in the complete rows."
        )
        log.info(reason)
        write_no_result(table, reason, folder, notes, title, "../report.html")
        return
    try:
        plan = Plan.from_settings(
            table, job.config.bayesnet, job.config.seed, panel["phenotype"], panel["case_control"]
        )
        analysis = analyse(table, plan, job.threads)
    except InputError as error:
        raise InputError(
            f"In the `bayesnet` settings, which name variables of the panel: {error}"
        ) from None
    notes += [SAME_DATA] * bool(panel["snps"])
    write_results(analysis, folder, title, notes, "../report.html", AdjustedTies(panel))
    log.info("\n".join(overview(analysis)))
