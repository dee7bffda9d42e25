"""The finished scan, for the steps that follow it."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from lmlpipe.association.null_model import NullModel
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.signals.scanned import SNP_COLUMNS, Scanned


def scanned_of(job: Job) -> Scanned:
    """From the inputs of `Job.analysis`, `null_model`, `association` and `locations`."""
    null = NullModel.load(job.input("null_model"))
    snps = pq.ParquetFile(job.input("association")).read(SNP_COLUMNS, use_threads=False).to_pandas()
    locations = np.load(job.input("locations"), mmap_mode="r")
    return Scanned.of(job.analysis.genotypes, null, snps, locations)


def listed_rows(job: Job, scanned: Scanned) -> list[int]:
    """The rows of the scan that `selection.snps` chose, from `selected`; none without it."""
    if not job.values["listed"]:
        return []
    names = pd.read_parquet(job.input("selected"), columns=["snp"])["snp"]
    return scanned.snps.index[scanned.snps["snp"].isin(names)].tolist()
