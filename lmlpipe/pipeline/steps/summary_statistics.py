"""Export every SNP's additive test for other tools."""

import numpy as np

from lmlpipe.association.export import write_summary_statistics
from lmlpipe.pipeline.steps.job import Job


def run(job: Job) -> None:
    wild_is_alt = np.load(job.input("locations"), mmap_mode="r")["wild_is_allele1"]
    write_summary_statistics(
        job.input("association"), job.outputs["table"], wild_is_alt, job.threads
    )
