"""The finished scan, for the steps that follow it."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from lmlpipe.model.null import NullModel
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.signals.scanned import SNP_COLUMNS, Scanned


def scanned_of(job: Job) -> Scanned:
    """From `Job.analysis`, `null_model`, `association`, `locations` and any `removed`."""
    null = NullModel.load(job.input("null_model"), job.analysis)
    snps = pq.ParquetFile(job.input("association")).read(SNP_COLUMNS, use_threads=False).to_pandas()
    locations = np.load(job.input("locations"), mmap_mode="r")
    removed = pd.read_parquet(job.input("removed")) if "removed" in job.inputs else None
    return Scanned(snps, locations, null, removed)


def listed_rows(job: Job, scanned: Scanned) -> list[int]:
    """The rows of the scan that `selection.snps` chose, from `selected`; none without it."""
    if not job.values["listed"]:
        return []
    names = pd.read_parquet(job.input("selected"), columns=["snp"])["snp"]
    return scanned.snps.index[scanned.snps["snp"].isin(names)].tolist()
