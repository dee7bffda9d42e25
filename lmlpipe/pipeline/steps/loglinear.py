"""Enumerate the graphs or pool the chains, and write the log-linear results."""

import logging

import pandas as pd

from lmlpipe.io.exports import read_json
from lmlpipe.loglinear.analysis import analyse, conclude
from lmlpipe.loglinear.chains import Chain
from lmlpipe.loglinear.clustering import Clustering
from lmlpipe.loglinear.planning import Plan
from lmlpipe.loglinear.settings import Settings
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.report.adjusted_ties import AdjustedTies
from lmlpipe.report.loglinear.results import write_results
from lmlpipe.report.study.wording import study_title
from lmlpipe.tables import CountTable

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    plan = Plan(**read_json(job.input("plan")))
    frame, panel = pd.read_parquet(job.input("panel")), read_json(job.input("description"))
    table = CountTable.from_frame(frame[plan.variables or frame.columns[:1]])
    # The panel lists a SNP's genotypes as WM, WW, MM; odds ratios are read against WW.
    snps = set(panel["snps"]) & set(table.variables)
    wild = {snp: frame[snp].cat.categories[1] for snp in snps}
    table = table.with_baselines(
        {snp: level for snp, level in wild.items() if level in table.levels[table.axis(snp)]}
    )
    analysis = None
    if plan.method:
        settings = Settings.of(job.config.loglinear, job.config.seed)
        if files := job.inputs.get("chains"):
            runs = [[Chain(**chain) for chain in read_json(path)] for path in files]
            analysis = conclude(table, settings, plan.method, runs)
        else:
            analysis = analyse(table, settings, guide=plan.guide, threads=job.threads)
        if not analysis.converged:
            log.warning("Log-linear models: %s", analysis.status)
    write_results(
        job.outputs["result"].parent,
        table,
        analysis or plan.status,
        [Clustering.from_plain(each) for each in read_json(job.input("clusterings"))],
        plan.notes,
        highlight=frame.columns[:1].tolist(),
        subtitle=study_title(frame.columns[0]),
        back="../report.html",
        ties=AdjustedTies(panel),
    )
