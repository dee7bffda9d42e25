"""Write every SNP's main results as a gzipped TSV."""

from lmlpipe.pipeline.steps.job import Job
from lmlpipe.report.study.summary_statistics import write_summary_statistics


def run(job: Job) -> None:
    write_summary_statistics(job.input("association"), job.outputs["table"], job.threads)
